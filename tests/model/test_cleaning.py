import itertools
import random

import pytest

from benchmarks.mail.wrappers import DESK, PROGRAMS, wrap
from siftline import Classifier, Reference
from siftline.model.text import text_key

TOPICS = {
    "cards": ["card", "pin", "chip", "declined", "wallet", "contactless"],
    "delivery": ["parcel", "courier", "late", "doorstep", "tracking", "box"],
    "refunds": ["refund", "money", "back", "return", "repay", "credit"],
}
ROWS = [
    (" ".join(some), label) for label, words in TOPICS.items() for some in itertools.combinations(words, 3)
]


def reply(said, quoted):
    return f"{said}\n\nOn Tue, 9 Mar 2027 at 16:41, {DESK} wrote:\n> {quoted}"


def labels(model, *texts):
    return [prediction.label for prediction in model.classify(texts)]


@pytest.fixture(scope="module")
def model():
    return Classifier.build({"refunds": ["money back"]}, ROWS)


def test_mail_gets_the_very_answer_of_its_words(model):
    mails = [wrap(wrapper, "my chip broke", "refund money back return") for wrapper in PROGRAMS.values()]
    assert list(model.classify(mails)) == list(model.classify(["my chip broke"])) * len(mails)


@pytest.mark.parametrize("options", [{"clean": False}, {"knn": "exact"}])
def test_raw_text_is_read_where_that_is_asked_for(options):
    raw, text = Classifier.build(references=ROWS, **options), reply("chip", "refund money back return repay")
    assert labels(raw, text) == ["refunds"]
    assert raw.explain(text).set_aside == []


def test_references_are_cleaned_too():
    wrappers = itertools.cycle(PROGRAMS.values())
    mails = [(wrap(next(wrappers), text, "thank you for writing"), label) for text, label in ROWS]
    model = Classifier.build(references=mails)
    assert {prediction.stage for prediction in model.classify(text for text, _ in ROWS)} == {"reference"}
    assert {row.text for row in model.references} == {text for text, _ in mails}
    words = {word for term in model.learned_terms() for word in term.term.strip("^").split()}
    assert words <= {word for listed in TOPICS.values() for word in listed}


def test_a_correction_decides_its_words_in_any_mail_and_a_file_keeps_its_own_text(model):
    text = ROWS[0][0]
    correction = Reference(f"{text}\n\nSent from my iPhone", "delivery", offset=0)
    for corrected in (model.with_known([correction]), model.refitted([*ROWS, correction])):
        assert labels(corrected, correction.text, f"<p>{text}</p>", text) == ["delivery", "delivery", "cards"]


def test_two_mails_that_say_the_same_each_keep_their_label():
    mails = [(reply("yes", "A new card?"), "cards"), (reply("yes", "A refund?"), "refunds")]
    model = Classifier.build(references=ROWS + mails)
    assert labels(model, mails[0][0], mails[1][0]) == ["cards", "refunds"]
    assert model.classify([reply("yes", "A parcel?")])[0].stage != "reference"


def test_the_quoted_part_counts_where_it_helps_and_a_saved_model_remembers(tmp_path):
    choose = random.Random(0).choice
    replies = [(reply(choose(["yes please", "go ahead", "any news"]), text), label) for text, label in ROWS]
    Classifier.build(references=replies).to_disk(tmp_path)
    model = Classifier.from_disk(tmp_path)
    assert labels(model, reply("go ahead", "my parcel"), reply("go ahead", "my pin")) == ["delivery", "cards"]


def test_the_quoted_part_does_not_count_where_it_is_noise():
    choose = random.Random(0).choice
    model = Classifier.build(references=[(reply(text, choose(ROWS)[0]), label) for text, label in ROWS])
    assert "quote" in {part.kind for part in model.explain(reply("pin", "parcel")).set_aside}


def test_explain_points_into_the_original_and_only_at_what_counted(model):
    text = "<p>Hi team,</p><p>my <b>money</b> back</p><blockquote>money back?</blockquote>"
    why = model.explain(text)
    assert [text[match.start : match.end] for match in why.matches] == ["money</b> back"]
    assert [text[start:end] for start, end, kind in why.set_aside if kind != "markup"] == [
        "Hi team,",
        "money back?",
    ]


def test_no_clean_is_saved(tmp_path):
    Classifier.build(references=ROWS, clean=False).to_disk(tmp_path)
    assert not Classifier.from_disk(tmp_path).options.clean


@pytest.mark.parametrize("before", ["\0\0", "\0", "\u200b", " ", "."])
def test_a_text_is_known_exactly_if_it_has_a_reference_s_key(model, before):
    text = ROWS[0][0]
    assert (model.classify([before + text])[0].stage == "reference") == (
        text_key(before + text) == text_key(text)
    )
