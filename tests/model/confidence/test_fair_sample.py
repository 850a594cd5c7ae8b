"""Corrections are no fair sample of the traffic, and no count of a person's rows is a threshold."""

import numpy as np
import pytest

from siftline import Classifier, Reference
from siftline.teaching.lesson import Lesson
from tests.model.samples import Topics, accuracy, labels_of

TOPICS = Topics(labels=7)
POOL, EVENTS = TOPICS.rows(9_000), TOPICS.rows(1_400)
TEXTS = [text for text, _ in EVENTS]
TERMS = {label: TOPICS.words(label)[:6] for _, label in POOL[:7]}
COUNTS = (0, 20, 50, 99, 100, 105, 200, 500)


def mistakes(model, rows):
    found = labels_of(model, [text for text, _ in rows])
    return [row for row, label in zip(rows, found, strict=True) if label != row[1]]


def as_references(rows, live):
    return [Reference(*row, offset=offset if live else None) for offset, row in enumerate(rows)]


def standings(models):
    """Each model's accuracy and mean confidence."""
    return np.array([(accuracy(each, EVENTS), each.classify(TEXTS).confidences.mean()) for each in models]).T


@pytest.fixture(scope="module")
def draft():
    return Lesson((text for text, _ in POOL[:2_000]), TERMS).draft(150)


@pytest.mark.parametrize("live", [False, True], ids=["file rows", "live records"])
def test_corrected_mistakes_of_a_draft_cause_no_jump(draft, live):
    wrong = as_references(mistakes(Classifier.build(TERMS, draft), POOL[2_000:]), live)
    assert len(wrong) >= COUNTS[-1]
    models = [Classifier.build(TERMS, draft + wrong[:count]) for count in COUNTS]
    accuracies, confidences = standings(models)
    assert (accuracies > np.maximum.accumulate(accuracies) - 0.015).all()
    assert np.diff(confidences).min() > -0.01
    assert np.ptp(confidences[3:6]) < 0.01
    assert abs(confidences - accuracies).max() < 0.15
    assert not any(model.calibrated for model in models)
    assert all((model.classify(TEXTS).confidences < 0.4).mean() < 1 / 3 for model in models)


def test_random_answers_beside_a_draft_set_its_confidence_even_among_live_corrections(draft):
    answers = as_references(POOL[2_000:2_300], live=False)
    wrong = mistakes(Classifier.build(TERMS, draft + answers), POOL[2_300:])[:120]
    model = Classifier.build(TERMS, draft + answers + as_references(wrong, live=True))
    [right], [confidence] = standings([model])
    assert confidence == pytest.approx(right, abs=0.05)
    assert np.mean([each.stage == "knn" for each in model.classify(TEXTS)]) >= 0.1


def test_answers_to_the_least_confident_texts_do_not_pass_for_a_sample(draft):
    before, pool = Classifier.build(TERMS, draft), POOL[2_000:]
    least = np.argsort(before.classify([text for text, _ in pool]).confidences)[:300]
    after = Classifier.build(TERMS, draft + [pool[index] for index in least])
    assert not after.calibrated
    assert accuracy(after, EVENTS) > accuracy(before, EVENTS) - 0.01


@pytest.mark.parametrize("terms", [None, TERMS], ids=["no terms", "terms"])
def test_the_hundredth_row_of_a_file_changes_little(terms):
    models = [Classifier.build(terms, POOL[:count]) for count in range(96, 104)]
    assert [model.calibrated for model in models] == [False] * 4 + [True] * 4
    assert abs(np.diff(standings(models))[:, 3]).max() < 0.04


@pytest.mark.parametrize("refit", [False, True], ids=["built", "refitted"])
def test_corrections_piled_on_a_small_file_leave_confidence_near_accuracy(refit):
    small = Classifier.build(references=POOL[:200])
    wrong = as_references(mistakes(small, POOL[200:]), live=True)
    build = small.refitted if refit else lambda rows: Classifier.build(references=rows)
    models = [build([*small.references, *wrong[:count]]) for count in (0, 20, 200, 1_000)]
    accuracies, confidences = standings(models)
    assert accuracies.min() > accuracies[0] - 0.01
    assert abs(confidences - accuracies).max() < 0.1
    assert [model.calibrated for model in models] == [True, True, False, False]


def test_corrections_of_a_rare_label_do_not_give_it_the_traffic():
    def mostly_one(rows):
        """Nine in ten have the first label."""
        return [row for number, row in enumerate(rows) if number % 2 == 0 or number % 18 == 1]

    topics = Topics(labels=2)
    pool, events = mostly_one(topics.rows(12_000, noise=0.1)), mostly_one(topics.rows(2_000, noise=0.1))
    small = Classifier.build(references=pool[:20])
    piled = small.refitted([*small.references, *as_references(mistakes(small, pool[20:]), live=True)])
    assert accuracy(piled, events) > accuracy(small, events) - 0.02


@pytest.mark.parametrize("guesses", [1, 20])
def test_a_few_machine_rows_do_not_discredit_a_large_file(draft, guesses):
    assert Classifier.build(references=[*draft[:guesses], *POOL[2_000:3_000]]).calibrated


def test_a_random_sample_is_calibrated_also_as_live_records():
    model = Classifier.build(references=as_references(POOL[:1_500], live=True))
    [right], [confidence] = standings([model])
    assert model.calibrated
    assert confidence == pytest.approx(right, abs=0.04)
