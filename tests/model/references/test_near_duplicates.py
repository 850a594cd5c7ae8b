"""Near-duplicates count as one example, and a template does not crowd out the other labels."""

import pytest

from siftline import Classifier
from siftline.analysis.evaluate import cross_validate
from siftline.model.references.near_duplicates import near_duplicate_groups
from tests.model.samples import Topics, accuracy

TOPICS = Topics(labels=10, seed=4)
ROWS, EVENTS = TOPICS.rows(300), TOPICS.rows(1_000)


def copied(rows, marks):
    return [
        (f"{text} {mark}".format(number), label)
        for number, (text, label) in enumerate(rows)
        for mark in marks
    ]


def test_texts_that_differ_in_a_number_or_one_of_many_words_are_grouped():
    texts = [
        "Parcel 12 is late",
        "parcel #A7 is late!",
        "Parcel 12 is here",
        "Ann here, the blue kettle arrived with a cracked lid",
        "Bob here, the blue kettle arrived with a cracked lid",
        "Bob here, the red kettle arrived with a cracked lid",
        "Eve here, the green toaster arrived with a cracked lid",
        "404",
        "500",
    ]
    assert near_duplicate_groups(texts).tolist() == [0, 0, 2, 3, 3, 3, 6, 7, 8]


@pytest.mark.parametrize("marks", [("#1{}", "#2{}", "#3{}"), ("", "cheers", "ta")], ids=["numbers", "words"])
def test_copies_flatter_neither_confidence_nor_cross_validation(marks):
    model, events = Classifier.build(references=copied(ROWS, marks)), copied(EVENTS, marks[:1])
    result, truth = cross_validate(model, 10, lambda *_: None)[0], accuracy(model, events)
    assert result.accuracy == pytest.approx(truth, abs=0.07)
    assert result.near_duplicates == 600
    assert result.notes[0].startswith("Near-duplicates: 600 rows")
    assert model.classify([text for text, _ in events]).confidences.mean() == pytest.approx(truth, abs=0.08)


def test_copies_do_not_count_towards_calibration():
    assert not Classifier.build(references=copied(ROWS[:50], ("#1{}", "#2{}", "#3{}"))).calibrated


def test_small_labels_hold_beside_a_template():
    template = [(f"{ROWS[100][0]} order {number}", "topic 0") for number in range(2_010)]
    plain, crowded = (Classifier.build(references=ROWS[:100] + added) for added in ([], template[:2_000]))
    assert accuracy(crowded, EVENTS) > accuracy(plain, EVENTS) - 0.02
    assert accuracy(crowded, template[2_000:]) == 1
    assert cross_validate(crowded, 5, lambda *_: None)[0].accuracy > 0.9


def test_a_template_whose_number_decides_the_label_is_fitted_whole():
    rows = [(f"fault e{number} on the pump", "ab"[number % 7 % 2]) for number in range(100, 200)]
    assert (
        accuracy(Classifier.build(references=rows), [(f"{text} again", label) for text, label in rows]) > 0.9
    )
