"""Confidence is low where a text says nothing, and does not fall just because there are many labels."""

import math

import numpy as np
import pytest

from siftline import Classifier, Dictionary, Reference
from siftline.model.confidence.calibration import default_decision
from siftline.model.evidence import SAVING
from tests.model.samples import Topics, labels_of

TOPICS = Topics(labels=6, seed=3)
ROWS = [
    (f"the {text} {'thanks' * (number % 11 == 0)}{'.' * (number % 4)}", label)
    for number, (text, label) in enumerate(TOPICS.rows(600, noise=0.05))
]


@pytest.fixture(scope="module")
def model():
    # One label has most of the rows, so that a text without evidence leans towards it.
    return Classifier.build(references=ROWS[:150] + ROWS[150::6])


def test_words_that_every_label_has_get_little_confidence(model):
    assert model.classify(["the", "thanks", "thanks...", "The, thanks!"]).confidences.max() < 0.5


def test_punctuation_alone_gets_no_label(model):
    assert labels_of(model, ["...", ". ."]) == [None, None]


def test_one_telling_word_is_still_enough(model):
    assert np.median(model.classify(TOPICS.words("topic 0")).confidences) > 0.7


def test_a_swap_of_two_letters_costs_no_more_than_a_dropped_letter(model):
    words = [(word, label) for label in model.labels for word in TOPICS.words(label) if len(word) > 3]

    def right(misspell):
        found = labels_of(model, [misspell(word) for word, _ in words])
        return sum(label == truth for label, (_, truth) in zip(found, words, strict=True))

    assert right(lambda w: w[0] + w[2] + w[1] + w[3:]) > right(lambda w: w[0] + w[2:])


@pytest.mark.parametrize("count", [8, 90])
def test_with_one_label_confidence_says_how_like_its_references_a_text_is(count):
    own = [f"my parcel {text}" for text, _ in ROWS[::6]]
    model = Classifier.build(references=[(text, "parcels") for text in own[:count]])
    others = [f"my {text}" for text, _ in Topics(seed=9).rows(50)]
    assert model.classify(others).confidences.max() < 0.3
    assert model.classify([text + " today" for text in own[:8]]).confidences.min() > 0.7


def many_labels(count):
    return {f"label {number}": [f"term{number}", f"other{number}"] for number in range(count)}


def test_a_dictionary_is_as_confident_with_64_labels_as_with_three():
    texts = ["term0 other0", "term0", "term0 other0 term1"]
    few, many = (Classifier.build(many_labels(count)).classify(texts).confidences for count in (3, 64))
    assert many.tolist() == few.tolist() == sorted(few, reverse=True)
    assert many.min() > 0.5


def test_scores_and_substring_mode_keep_the_softmax_over_all_labels():
    softmax = pytest.approx(math.e / (math.e + 63), abs=1e-4)
    assert Dictionary(many_labels(64)).scores("term0")["label 0"] == softmax
    assert Classifier.build(many_labels(64), match="substring").classify(["term0"])[0].confidence == softmax


def test_beside_a_draft_of_64_labels_confidence_ranks_both_stages_truly():
    topics = Topics(labels=64, seed=1)
    pool, events = topics.rows(2_000, noise=0.05), topics.rows(1_000, noise=0.05)
    terms = {label: topics.words(label)[:3] for _, label in pool[:64]}
    guesses = zip(pool, labels_of(Classifier.build(terms), [text for text, _ in pool]), strict=True)
    draft = [Reference(text, label, machine=True) for (text, _), label in guesses if label]
    found = Classifier.build(terms, draft).classify([text for text, _ in events])
    right = np.array([each.label == label for each, (_, label) in zip(found, events, strict=True)])
    written = np.array([each.stage == "dictionary" for each in found])
    assert right[written].mean() > right[~written].mean()
    assert found.confidences[written].mean() > max(found.confidences[~written].mean(), 0.7)


def test_the_weight_of_deflate_grows_with_the_references_and_never_jumps():
    counts = range(10, 401)
    weights = [
        default_decision(learning=True, labels=10, by_people=n, by_machine=0).vote[SAVING] for n in counts
    ]
    steps = np.diff(weights) / weights[-1]
    assert 0 < weights[0] < weights[-1] / 10
    assert 0 <= steps.min() <= steps.max() < 0.01
