import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftline import Answer, Classifier, InputError, Lesson, Reference, UsageError
from siftline.model.text.normalising import text_key
from siftline.teaching.choosing import _NOISE, _greedy
from siftline.teaching.scoring.pool import sample
from tests.model.samples import Topics, accuracy, awkward_text, quick

TOPICS = Topics(labels=8)
ROWS, EVENTS = TOPICS.rows(1_200), TOPICS.rows(800)
TRUTH = dict(ROWS)
NAMES = sorted(set(TRUTH.values()))
TERMS = {label: TOPICS.words(label)[:4] for label in NAMES}


class Knowing:
    """A teacher that knows each label's words, and that they go with its name."""

    def __init__(self):
        self.asked = []

    def encode(self, texts):
        self.asked += texts
        return [
            [0.1 + (text == label) + len(set(text.split()) & set(TOPICS.words(label))) for label in NAMES]
            for text in texts
        ]


class Babbling:
    def encode(self, texts):
        return [np.random.default_rng(zlib.crc32(text.encode())).normal(size=32) for text in texts]


@pytest.fixture(scope="module")
def lesson():
    return Lesson(TRUTH, NAMES)


def answered(lesson, *counts):
    for count in counts:
        lesson = lesson.with_answers(each.answer(TRUTH[each.text]) for each in lesson.questions(count))
    return lesson


def test_a_draft_beside_few_answers_beats_the_answers_alone(lesson):
    taught = answered(lesson, 30, 30)
    alone = Classifier.build(references=[answer[:2] for answer in taught.answers])
    assert accuracy(taught.classifier(), EVENTS) > accuracy(alone, EVENTS) + 0.1


def test_a_draft_beside_many_answers_does_no_harm(lesson):
    alone = Classifier.build(references=ROWS[:800])
    assert accuracy(lesson.with_answers(ROWS[:800]).classifier(), EVENTS) > accuracy(alone, EVENTS) - 0.01


def test_a_draft_from_terms_beats_the_terms_alone():
    assert (
        accuracy(Lesson(TRUTH, TERMS).classifier(), EVENTS) > accuracy(Classifier.build(TERMS), EVENTS) + 0.2
    )


def test_answers_to_the_least_confident_texts_cost_nothing():
    lesson, accuracies = Lesson(TRUTH, TERMS), []
    for _ in range(3):
        model, texts = lesson.classifier(), [row.text for row in lesson.draft()]
        accuracies.append(accuracy(model, EVENTS))
        least = np.argsort(model.classify(texts).confidences)[:100]
        lesson = lesson.with_answers((texts[row], TRUTH[texts[row]]) for row in least)
    assert np.diff(accuracies).min() > -0.01


def test_a_teacher_drafts_from_the_names_alone_and_reads_each_text_once():
    teacher, reports = Knowing(), []
    lesson = Lesson(TRUTH, NAMES, teacher=teacher, progress=lambda *report: reports.append(report))
    assert accuracy(lesson.classifier(), EVENTS) > 0.75
    answered(lesson, 20, 20).with_answers([("from elsewhere", NAMES[0])]).draft()
    assert sorted(teacher.asked) == sorted([*TRUTH, *NAMES, "from elsewhere"])
    assert reports[0] < reports[-1] == (len(TRUTH), len(TRUTH))


def test_answers_silence_a_teacher_that_knows_nothing(lesson):
    misled = Lesson(TRUTH, NAMES, ROWS[:120], teacher=Babbling())
    assert misled.teacher_share < 0.1
    plain = lesson.with_answers(ROWS[:120])
    assert accuracy(misled.classifier(), EVENTS) > accuracy(plain.classifier(), EVENTS) - 0.01


def test_questions_are_new_and_every_fifth_is_random_also_one_at_a_time(lesson):
    taught = answered(lesson, 40, *[1] * 10)
    assert (len(taught.answers), sum(answer.random for answer in taught.answers)) == (50, 10)
    skipped = [question.text for question in taught.questions(10)]
    asked = [question.text for question in taught.questions(2_000, skip=skipped)]
    assert sorted([*asked, *skipped, *(answer.text for answer in taught.answers)]) == sorted(TRUTH)
    assert not any(question.random for question in taught.questions(50, random=False))


def test_the_first_questions_reach_a_rare_kind_of_text():
    common, rare = Topics(2, seed=1).rows(900), dict(Topics(1, seed=2).rows(45))
    questions = Lesson([*dict(common), *rare]).questions(10, random=False)
    assert rare.keys() & {question.text for question in questions}


def test_the_estimate_rests_on_random_answers_and_holds_the_truth(lesson):
    assert lesson.with_answers(ROWS[:300]).estimate() is None
    taught = answered(lesson, 100, 100)
    estimate = taught.estimate()
    assert {answer for answer, _ in estimate.trials} == {each for each in taught.answers if each.random}
    assert estimate.low < accuracy(taught.classifier(), EVENTS) < estimate.high < estimate.low + 0.3


def test_the_estimate_is_not_fooled_by_answers_that_the_model_has_learned_by_heart(lesson):
    noise = [Answer(text, NAMES[number // 8 % 8], True) for number, text in enumerate(list(TRUTH)[:64])]
    assert lesson.with_answers(noise).estimate().accuracy < 0.3


def test_nothing_depends_on_the_order_of_texts_or_on_the_rounds(lesson):
    by_rounds = lesson.with_answers(ROWS[:20]).with_answers(ROWS[20:40])
    at_once = Lesson([*reversed(TRUTH), *TRUTH], NAMES, ROWS[:40][::-1])
    assert (by_rounds.draft(), by_rounds.questions(20)) == (at_once.draft(), at_once.questions(20))


def test_a_later_answer_wins_and_an_answer_can_be_taken_back(lesson):
    text = ROWS[0][0]
    first = lesson.with_answers(
        [Answer(text, "TOPIC 1", random=True), Reference(ROWS[1][0], "x", machine=True)]
    )
    assert first.answers == (Answer(text, "topic 1", True),)
    changed = first.with_answers([(text.upper(), "new")])
    assert (changed.answers, changed.labels) == ((Answer(text.upper(), "new", True),), ("new", *NAMES))
    assert changed.with_answers([], replace=True).labels == lesson.labels
    assert len(first.answers) == 1


def test_likely_labels_are_given_for_any_text(lesson):
    assert lesson.likely(ROWS[0][0]) == []
    taught = lesson.with_answers(ROWS[:200])
    for rows in (ROWS[200:300], EVENTS[:100]):
        assert sum(taught.likely(text)[0].label == label for text, label in rows) > 50
    assert taught.scores.shape == (len(taught.vectors), len(NAMES))


def test_a_pin_decides_and_a_label_with_nothing_for_it_gets_no_rows():
    word = TOPICS.word(NAMES[0])
    draft = Lesson(TRUTH, TERMS | {"legal": [{"term": word, "pin": True}], "other": [], "zzzz": []}).draft()
    assert {row.label for row in draft if word in row.text.split()} == {"legal"}
    assert {row.label for row in draft} == {*NAMES, "legal"}


def test_a_label_without_a_rival_takes_only_the_texts_that_hold_its_terms():
    word = TOPICS.word(NAMES[0])
    draft = Lesson(TRUTH, {"urgent": [word], "other": []}).draft()
    assert {row.text for row in draft} == {text for text in TRUTH if word in text.split()}


def test_the_draft_fits_the_bounds_beside_the_answers():
    model = Lesson(TRUTH, TERMS, ROWS[:40], max_references=200).classifier()
    assert (len(model.references), model.left_out, sum(not row.machine for row in model.references)) == (
        200,
        0,
        40,
    )


def test_mistakes_are_named(lesson):
    with pytest.raises(InputError, match="Add terms"):
        Lesson(["one thing", "another"], ["xx", "yy"]).draft()
    with pytest.raises(UsageError, match="two labels"):
        Lesson(["one thing"], ["thing"]).draft()
    with pytest.raises(InputError, match="no texts"):
        Lesson([" "], NAMES)
    with pytest.raises(InputError, match="Text 2 is a float"):
        Lesson(["a", float("nan")], NAMES)
    with pytest.raises(InputError, match="Answer 1"):
        lesson.with_answers([3])


@settings(quick, max_examples=40)
@given(st.lists(awkward_text, max_size=6))
def test_any_few_texts_get_a_label_or_a_question(texts):
    lesson = Lesson([*texts, "a"], ["yes", "no"], [("a", "yes"), ("b", "no")])
    unanswered = sorted(text for text in lesson.texts if text_key(text) not in map(text_key, "ab"))
    assert sorted(row.text for row in lesson.draft()) == unanswered
    assert sorted(question.text for question in lesson.questions(10)) == unanswered
    assert np.isfinite(lesson.scores).all()


def test_a_long_source_is_sampled_the_same_in_any_order():
    texts = [f"text {number}" for number in range(500)]
    assert sample(texts, 40) == sample(texts[::-1], 40) == dict(list(sample(texts).items())[:40])


def test_the_quick_greedy_choice_equals_the_obvious_one():
    chance = np.random.default_rng(0)
    points, weights = chance.normal(size=(60, 20)), chance.uniform(0.3, 1, 60)
    covariance, expected = points @ points.T / 20, []
    picks = _greedy(covariance.astype(np.float32), weights.astype(np.float32), 12)
    for _ in picks:
        worth = covariance**2 @ weights / (covariance.diagonal() + _NOISE) * np.sqrt(weights)
        worth[expected] = -1
        expected.append(pick := worth.argmax())
        covariance = covariance - np.outer(covariance[pick], covariance[pick]) / (
            covariance[pick, pick] + _NOISE
        )
    assert picks == expected


def test_mail_is_read_without_its_markup_and_drafted_as_it_came():
    mails = {
        f"<html><style>p {{ margin: {len(text)}px }}</style><p>{text}</p></html>": text for text in TRUTH
    }
    teacher = Knowing()
    draft = Lesson(mails, NAMES, teacher=teacher).draft()
    assert {row.text for row in draft} == mails.keys()
    assert {text.strip() for text in teacher.asked} == {*TRUTH, *NAMES}
