"""A correction that shares a footer or a header with the events moves only its paraphrases."""

import functools
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftline import Classifier, Reference
from tests.model.samples import Topics, accuracy, awkward_text, labels_of, quick, respell

TOPICS = Topics(labels=6)
REFERENCES, EVENTS, SPARE = TOPICS.rows(1_200), TOPICS.rows(600), TOPICS.rows(240)
NOTICE = (
    "This message is meant only for the person named above. Should it have reached you by mistake, kindly "
    "tell the sender, keep no copy, and pass nothing on. The firm answers for no loss or damage whatever."
)
WRAPPERS = {
    "device": "{text} Sent from my Pocketphone with Quickmail",
    "notice": "{text} " + NOTICE,
    "header": "Vorsicht, diese Nachricht kommt von außerhalb des Hauses: {text}",
    "chinese": "{text} 本邮件只供收件人阅读，如果误收，请马上通知发件人并且删除全部内容。",
    "numbered": "[Outside mail, take care] {text} Ticket {number}. " + NOTICE + " Ref {number}",
}
NUMBERS = itertools.count(1_000)


def wrap(wrapper, rows):
    return [(WRAPPERS[wrapper].format(text=text, number=next(NUMBERS)), label) for text, label in rows]


def live(rows):
    return [Reference(text, label, offset=offset) for offset, (text, label) in enumerate(rows)]


@functools.cache
def model_of(wrapper=None, learn=True):
    return Classifier.build(references=wrap(wrapper, REFERENCES) if wrapper else REFERENCES, learn=learn)


def harm(before, after, events):
    """The share of the events that were right and are now wrong."""
    texts, labels = zip(*events, strict=True)
    answers = zip(labels_of(before, texts), labels_of(after, texts), labels, strict=True)
    return sum(old == label != new for old, new, label in answers) / len(events)


def paraphrases_of(text):
    words = text.split()
    return [f"hello, {text} please", " ".join(words[1:]), " ".join([*words[:4], "really", *words[5:]])]


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("carried", [False, True], ids=["clean references", "wrapped references"])
@pytest.mark.parametrize(
    "rows",
    [SPARE[:1], SPARE[:3], SPARE[:30], SPARE[::6][:3], SPARE[::6][:30]],
    ids=["1", "3", "30", "3 alike", "30 alike"],
)
def test_right_corrections_with_the_events_footer_do_no_harm(wrapper, carried, rows):
    before = model_of(wrapper if carried else None)
    after = before.refitted([*before.references, *live(wrap(wrapper, rows))])
    assert harm(before, after, wrap(wrapper, EVENTS)) < 0.025


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("learn", [True, False])
@pytest.mark.parametrize(("label", "offset"), [("topic 3", 0), ("new", 0), ("new", None)])
def test_a_correction_with_a_footer_decides_its_paraphrases_and_no_more(wrapper, learn, label, offset):
    [(text, _)] = wrap(wrapper, SPARE[:1])
    after = Classifier.build(references=[*REFERENCES, Reference(text, label, offset=offset)], learn=learn)
    assert accuracy(after, wrap(wrapper, [(each, label) for each in paraphrases_of(SPARE[0][0])])) == 1
    assert harm(model_of(learn=learn), after, wrap(wrapper, EVENTS)) < 0.025


def test_each_of_many_corrections_with_one_footer_is_still_found():
    rows = [(text, f"topic {(number + 1) % 6}") for number, (text, _) in enumerate(SPARE[:150])]
    after = model_of().refitted([*REFERENCES, *live(wrap("notice", rows))])
    assert accuracy(after, wrap("notice", [(text + " please", label) for text, label in rows])) > 0.95


def test_a_new_footer_does_no_harm_after_many_clean_corrections():
    rows = [*TOPICS.rows(400), *wrap("device", SPARE[::6][:15])]
    before, after = (model_of().refitted([*REFERENCES, *live(each)]) for each in (rows[:400], rows))
    assert harm(before, after, wrap("device", EVENTS)) < 0.025


def test_a_footer_in_an_alphabet_without_spaces_does_no_harm():
    references, correction, events = (
        respell(rows, 0x0E01) for rows in (REFERENCES, wrap("notice", SPARE[:1]), wrap("notice", EVENTS))
    )
    before = Classifier.build(references=references)
    assert harm(before, before.refitted([*references, *live(correction)]), events) < 0.025


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_beside_a_dictionary_a_long_footer_makes_no_paraphrase_of_a_short_text(wrapper):
    terms = {"refunds": ["refund"], "delivery": ["parcel"], "payments": ["card"]}
    correction = wrap(wrapper, [("the parcel with my birthday present was stolen", "payments")])
    events = [
        ("refund my order", "refunds"),
        ("parcel?", "delivery"),
        ("where is my parcel", "delivery"),
        ("the parcel with my birthday present got stolen", "payments"),
    ]
    assert accuracy(Classifier.build(terms, live(correction)), wrap(wrapper, events)) == 1


def test_live_records_teach_a_new_label_without_teaching_their_footer():
    novel = Topics(labels=1, seed=1).rows(130)
    rows, events = ([(text, "new") for text, _ in part] for part in (novel[:30], novel[30:]))
    after = model_of().refitted([*REFERENCES, *live(wrap("notice", rows))])
    assert accuracy(after, events) > 0.9
    assert harm(model_of(), after, wrap("notice", EVENTS)) < 0.025


def test_live_records_of_one_template_teach_it():
    rows = [(f"disk usage on host web{number} is above {number} percent", "alerts") for number in range(30)]
    after = model_of().refitted([*REFERENCES, *live(rows)])
    assert labels_of(after, ["disk usage above limit"]) == ["alerts"]


@quick
@given(st.lists(st.tuples(awkward_text, st.sampled_from("ab")), max_size=5), awkward_text, awkward_text)
def test_any_corrections_with_any_footer_give_a_sound_answer(rows, footer, text):
    references = [("plain words", "a"), *live([(each + footer, label) for each, label in rows])]
    for prediction in Classifier.build(references=references).classify([text + footer, footer]):
        assert prediction.label in {None, "a", "b"}
        assert 0 <= prediction.confidence <= 1
