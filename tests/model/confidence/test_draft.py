"""A draft gives way to answers that do better, and to no others."""

import pytest

from siftline import Classifier, Reference
from tests.model.samples import Topics, accuracy

TOPICS = Topics(labels=5, seed=2)
POOL, EVENTS = TOPICS.rows(3_000), TOPICS.rows(1_000)


def drafted(rows, confused):
    """The `confused` labels are each taken for the next."""
    wrong = dict(zip(confused, confused[1:] + confused[:1], strict=True))
    return [Reference(text, wrong.get(label, label), machine=True) for text, label in rows]


@pytest.mark.parametrize("count", [100, 300, 1_000])
def test_a_poor_draft_does_not_outvote_the_answers(count):
    answers, draft = POOL[:count], drafted(POOL[1_000:], ["topic 0", "topic 1", "topic 2"])
    alone, both = (Classifier.build(references=rows) for rows in (answers, answers + draft))
    assert accuracy(both, EVENTS) >= accuracy(alone, EVENTS) - 0.01


def test_a_good_draft_keeps_its_say():
    draft = drafted(POOL[1_000:], [])
    alone, both = (Classifier.build(references=rows) for rows in (draft, POOL[:100] + draft))
    assert accuracy(both, EVENTS) >= accuracy(alone, EVENTS) - 0.01
    assert not both.calibrated


def test_among_chosen_answers_only_the_random_ones_are_a_sample(tmp_path):
    spare = POOL[300:]
    doubts = Classifier.build(references=POOL[:300]).classify([text for text, _ in spare]).confidences
    lines = [f"{text},{label},random" for text, label in POOL[:80]]
    lines += [f"{spare[index][0]},{spare[index][1]},chosen" for index in doubts.argsort()[:320]]
    (tmp_path / "answers.csv").write_text("\n".join(["text,label,picked", *lines]))
    model = Classifier.build(references=tmp_path / "answers.csv")
    confidence = model.classify([text for text, _ in EVENTS]).confidences.mean()
    assert confidence == pytest.approx(accuracy(model, EVENTS), abs=0.08)
    assert not model.calibrated

    model.to_disk(tmp_path / "model")
    opened = Classifier.from_disk(tmp_path / "model")
    assert sum(row.random for row in opened.references) == 80
    assert Classifier.build(references=[row[:2] for row in opened.references]).version != opened.version
