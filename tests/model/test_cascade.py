import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftline import Classifier, InputError, Reference, UsageError
from siftline.model.evidence import SAVING
from siftline.model.text.chunks import Chunk
from tests.model.samples import Topics, accuracy, awkward_text, labels_of, quick, respell

TOPICS = Topics()
REFERENCES, EVENTS = TOPICS.rows(2_000), TOPICS.rows(3_000)
TEXTS = [text for text, _ in EVENTS]
TERMS = {"refunds": ["refund*"], "delivery": ["parcel"], "payments": ["card", "invoice"]}


@pytest.fixture(scope="module")
def model():
    return Classifier.build({"topic 0": [{"term": "urgent", "pin": True}], "legal": ["lawsuit"]}, REFERENCES)


def test_the_least_clear_tenth_really_goes_through_deflate(model):
    ambiguous = np.array([each.stage == "knn" for each in model.classify(TEXTS)])
    savings = model._cascade.run(Chunk(TEXTS)).evidence["measures"][:, :, SAVING]
    assert 0.1 <= ambiguous.mean() < 0.5
    assert savings[ambiguous].any(axis=1).mean() > 0.9
    assert not savings[~ambiguous].any()


@pytest.mark.parametrize("references", [None, REFERENCES])
def test_doubtful_texts_get_their_candidates_from_the_one_classification(references):
    model = Classifier.build(
        {"topic 0": TOPICS.words("topic 0"), "topic 1": TOPICS.words("topic 1")}, references
    )
    texts = TEXTS * 2  # More than one chunk.
    predictions, doubts = model.classify_with_doubts(texts, 0.7, 2)
    assert predictions == model.classify(texts)
    every = enumerate(zip(predictions, model.candidates(texts, 2), strict=True))
    assert doubts == {place: listed for place, (each, listed) in every if each.confidence < 0.7}
    assert 0 < len(doubts) < len(texts)


def test_confidence_tells_how_often_the_label_is_right(model):
    predictions = model.classify(TEXTS)
    right = np.array([each.label == label for each, (_, label) in zip(predictions, EVENTS, strict=True)])
    assert model.calibrated
    assert right.mean() > 0.85
    for band in np.array_split(np.argsort(predictions.confidences), 4):
        assert predictions.confidences[band].mean() == pytest.approx(right[band].mean(), abs=0.06)


@pytest.mark.parametrize("learn", [True, False])
def test_off_topic_text_gets_little_confidence_and_text_without_evidence_no_label(learn):
    model = Classifier.build(references=REFERENCES, learn=learn)
    stranger = f"quarterly photosynthesis workshop reviewed {TOPICS.word('topic 1')} yesterday evening"
    assert model.classify([stranger])[0].confidence < 0.5
    assert model.classify(["", " \n", "?!", "你好"]) == [(None, 0, "none", None)] * 4
    assert accuracy(model, EVENTS) > 0.8


def test_a_pin_outranks_a_known_text_which_outranks_the_terms():
    terms = {"a": [{"term": "now", "pin": True}, "one", "two"], "b": [{"term": "later", "pin": True}]}
    model = Classifier.build(
        terms, [("do it now", "b"), ("One  two", "b"), ("now or later", "b"), ("other", "a")]
    )
    predictions = model.classify(["do it now", "one two", "now or later"])
    assert [each[:3] for each in predictions] == [
        ("a", 1, "dictionary"),
        ("b", 1, "reference"),
        ("b", 1, "reference"),
    ]


def test_a_text_under_two_labels_falls_through_whatever_the_row_order():
    rows = [("reset my pin", "cards"), ("Reset my PIN", "account"), ("my pin is blocked", "cards")]
    first, second = (
        Classifier.build(references=each).classify(["reset my pin"])[0] for each in (rows, rows[::-1])
    )
    assert first == second
    assert first.stage == "knn"


def test_a_short_event_finds_the_long_reference_that_it_is_about():
    rows = [
        ("hello", "greeting"),
        ("I sent the boots back in May and would like a refund of the full price", "refunds"),
    ]
    for learn in (True, False):
        assert labels_of(Classifier.build(references=rows, learn=learn), ["refund"]) == ["refunds"]


@pytest.mark.parametrize("options", [{}, {"learn": False}, {"knn": "exact"}])
def test_a_tie_between_references_does_not_depend_on_the_labels_names(options):
    def winner(first, second):
        model = Classifier.build(references=[("order abc", first), ("order xyz", second)], **options)
        return [first, second].index(labels_of(model, ["order"])[0])

    assert winner("a", "b") == winner("b", "a")


@pytest.mark.parametrize("options", [{}, {"learn": False}, {"knn": "exact", "k": 9}])
def test_one_reference_and_numbers_as_labels_work(options):
    assert labels_of(Classifier.build(references=[("red apples", 1)], **options), ["green apples"]) == ["1"]


@pytest.mark.parametrize("knn", ["fast", "exact"])
def test_a_dictionary_and_one_reference_change_only_its_close_paraphrases(knn):
    model = Classifier.build(TERMS, [("the parcel with my birthday present was stolen", "payments")], knn=knn)
    close = [
        "The parcel with my birthday present was stolen",
        "help, my parcel with the birthday present got stolen",
    ]
    unrelated = [
        "the parcel was late",
        "my card was stolen",
        "what was the present price",
        "refund my parcel",
        "hello",
    ]
    assert labels_of(model, close) == ["payments"] * 2
    assert model.classify(unrelated) == Classifier.build(TERMS).classify(unrelated)


def test_a_label_that_only_the_dictionary_knows_takes_only_what_its_terms_match(model):
    assert "legal" not in labels_of(model, TEXTS)
    assert model.classify([TEXTS[0] + " lawsuit"])[0][::2] == ("legal", "dictionary")


def test_a_term_that_the_references_contradict_does_no_harm_and_an_unseen_one_helps():
    wrong = {"topic 0": [TOPICS.word("topic 1"), TOPICS.word("topic 2")], "topic 3": ["zeppelin"]}
    with_terms, without = Classifier.build(wrong, REFERENCES), Classifier.build(None, REFERENCES)
    assert accuracy(with_terms, EVENTS) >= accuracy(without, EVENTS) - 0.003
    assert labels_of(with_terms, ["zeppelin"]) == ["topic 3"]


def test_a_term_at_the_end_of_a_huge_text_still_matches(model):
    huge = " ".join(text for text, label in EVENTS * 3 if label == "topic 2")
    assert len(huge) > 100 * 1024
    assert labels_of(model, [huge, huge + " urgent"]) == ["topic 2", "topic 0"]


@pytest.mark.parametrize("learn", [True, False])
@pytest.mark.parametrize("label", ["topic 3", "brand new"])
def test_a_correction_decides_its_paraphrases_and_little_else(label, learn):
    before = Classifier.build(references=REFERENCES, learn=learn)
    text = max(TEXTS[::4][:50], key=lambda each: before.classify([each])[0].confidence)
    after = before.refitted([*before.references, Reference(text, label, offset=0)])
    assert labels_of(before, [text]) == ["topic 0"]
    assert labels_of(after, [text, text + " please", text.partition(" ")[2]]) == [label] * 3
    assert sum(map(str.__ne__, labels_of(before, TEXTS), labels_of(after, TEXTS))) < 0.03 * len(TEXTS)


def test_with_known_relabels_exactly_those_texts(model):
    patched = model.with_known(
        [Reference(REFERENCES[0][0], "fresh", offset=1), Reference(TEXTS[0], "TOPIC 2", offset=2)]
    )
    assert labels_of(patched, [REFERENCES[0][0].upper(), TEXTS[0]]) == ["fresh", "topic 2"]
    assert patched.classify(TEXTS[1:]) == model.classify(TEXTS[1:])
    assert patched.version != model.version


def test_machine_rows_teach_but_are_neither_known_texts_nor_calibration():
    model = Classifier.build(references=[Reference(*row, machine=True) for row in REFERENCES])
    assert not model.calibrated
    assert model.classify([REFERENCES[0][0]])[0].stage == "knn"
    assert accuracy(model, EVENTS) > 0.85


def test_labels_are_matched_across_the_two_inputs():
    model = Classifier.build({"Refunds": ["refund"]}, [("money back", "refunds "), ("hello", "other")])
    assert model.labels == ("Refunds", "other")


def test_under_min_confidence_the_label_is_null(model):
    cautious = Classifier.build(model.dictionary, REFERENCES, min_confidence=0.8)
    expected = [
        each if each.confidence >= 0.8 else each._replace(label=None, stage="none")
        for each in model.classify(TEXTS)
    ]
    assert cautious.classify(TEXTS) == expected != model.classify(TEXTS)


def test_an_alphabet_without_spaces_is_classified():
    references, events = respell(REFERENCES, 0x0E01), respell(EVENTS, 0x0E01)
    assert accuracy(Classifier.build(references=references), events) > 0.8


@quick
@given(st.lists(awkward_text | st.sampled_from(TEXTS[:50]) | st.just("\ud800 urgent"), max_size=6))
def test_a_prediction_does_not_depend_on_its_batch_and_explain_agrees(model, texts):
    assert model.classify(texts) == [model.explain(text).prediction for text in texts]


@quick
@given(st.lists(st.tuples(awkward_text, st.sampled_from("ab")), max_size=5), awkward_text, st.booleans())
def test_any_small_reference_set_gives_a_label_of_its_own_or_none(rows, text, learn):
    prediction = Classifier.build(references=rows, learn=learn).classify([text])[0]
    assert prediction.label in {None, *(label for _, label in rows)}
    assert 0 <= prediction.confidence <= 1


def test_explain_shows_the_terms_and_neighbours_behind_a_label(model):
    word = TOPICS.word("topic 1")
    why = model.explain(word.upper())
    assert (why.prediction.label, why.candidates[0].label, why.learned_terms[0].term) == (
        "topic 1",
        "topic 1",
        word,
    )
    assert word in why.neighbours[0].text
    assert word in {each.term for each in model.learned_terms(40) if each.label == "topic 1"}


def test_threads_and_copies_give_the_same_answers(model):
    models = [model, model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda each: each.classify(TEXTS), models)) == [model.classify(TEXTS)] * 4


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, UsageError, "--dictionary"),
        ({"references": [("a", ["b", "c"])]}, InputError, "multi_label"),
        ({"dictionary": TERMS, "min_confidense": 1}, UsageError, "min_confidence"),
        ({"dictionary": TERMS, "k": 0}, UsageError, "k should"),
        ({"references": [("a", "b"), "no label"]}, InputError, "Reference 2"),
        ({"references": [("text", None)]}, InputError, "label is empty"),
    ],
)
def test_a_wrong_call_names_its_cause(arguments, error, message):
    with pytest.raises(error, match=message):
        Classifier.build(**arguments)


def test_one_string_is_not_taken_for_a_list_of_letters(model):
    with pytest.raises(TypeError, match="list"):
        model.classify("a text")


def test_importing_the_classifier_loads_no_kafka_client():
    program = "import sys; from siftline import Classifier; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "siftline.api" in modules
    assert not {"kafka", "confluent_kafka", "prometheus_client"} & set(modules)
