import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftline import Classifier, InputError, Reference, UsageError
from tests.model.samples import Tags, awkward_text, f1, quick

TAGS = Tags(labels=10, seed=1)
ROWS, EVENTS = TAGS.rows(1200), TAGS.rows(600)
TEXTS = [text for text, _ in EVENTS]
TERMS = {"delivery": ["parcel"], "refunds": ["refund", {"term": "chargeback", "pin": True}]}


def build(references=None, dictionary=None, **options):
    return Classifier.build(dictionary, references, mode="multi_label", **options)


def lists(model, *texts):
    return model.classify(texts).multi_labels


@pytest.fixture(scope="module")
def model():
    return build(ROWS)


def test_the_labels_are_those_that_reach_their_own_thresholds_best_first(model):
    predictions, thresholds = model.classify(TEXTS), np.array(list(model.thresholds.values()))
    assert f1(model, EVENTS) > 0.8
    assert {len(labels) for labels in predictions.multi_labels} >= {0, 1, 2, 3}
    for prediction, row in zip(predictions, model.probabilities(TEXTS), strict=True):
        scores = [row[model.labels.index(label)] for label in prediction.labels]
        assert scores == sorted(row[row >= thresholds], reverse=True)
        assert prediction.label == next(iter(prediction.labels), None)
        assert not scores or prediction.confidence == scores[0]


def test_confidence_is_calibrated_and_the_least_clear_tenth_goes_through_gzip_knn(model):
    predictions = model.classify(TEXTS)
    right = [p.label in has if p.labels else not has for p, (_, has) in zip(predictions, EVENTS, strict=True)]
    assert model.calibrated
    assert np.mean(right) == pytest.approx(predictions.confidences.mean(), abs=0.05)
    assert 0.1 <= np.mean([each.stage == "knn" for each in predictions]) < 0.3


def test_a_label_that_is_hard_to_tell_gets_a_lower_threshold():
    thresholds = build([(text, has + ["vague"] * (len(text) % 5 == 0)) for text, has in ROWS]).thresholds
    assert thresholds.pop("vague") < min(thresholds.values())


def test_a_known_text_has_exactly_its_labels_and_an_empty_list_is_an_answer(model):
    for prediction, (_, has) in zip(model.classify([text.upper() for text, _ in ROWS]), ROWS, strict=True):
        assert prediction == (next(iter(has), None), 1, "reference", tuple(has))
    assert list(model.classify(["", "?!"])) == [(None, 0, "none", ())] * 2
    assert model.classify([]).multi_labels == []


def test_neither_the_order_of_rows_nor_the_names_nor_the_batch_changes_an_answer(model):
    turned = build([(text, has[::-1]) for text, has in reversed(ROWS)])
    assert turned.version == model.version
    assert [turned.classify([text])[0] for text in TEXTS[:50]] == model.classify(TEXTS)[:50]
    renamed = build([(text, [str(9 - int(label[-1])) for label in has]) for text, has in ROWS])
    assert (renamed.probabilities(TEXTS)[:, ::-1] == model.probabilities(TEXTS)).all()


def test_label_thresholds_override_the_measured_ones_and_min_confidence(model):
    changed = build(ROWS, label_thresholds={"topic 0": 0.02, "topic 1": 0.999}, min_confidence=0.6)
    before, after = (sum(lists(each, *TEXTS), ()) for each in (model, changed))
    assert after.count("topic 0") > before.count("topic 0")
    assert after.count("topic 1") < before.count("topic 1")
    for labels, row in zip(lists(changed, *TEXTS), changed.probabilities(TEXTS), strict=True):
        assert sorted(labels) == np.array(changed.labels)[row >= [0.02, 0.999, *[0.6] * 8]].tolist()


def test_a_text_is_doubtful_if_any_one_of_its_labels_is(model):
    predictions, doubts = model.classify_with_doubts(TEXTS, 0.7)
    assert predictions == model.classify(TEXTS)
    assert set(np.flatnonzero(predictions.confidences < 0.7)) < doubts.keys()
    for text, row in enumerate(model.probabilities(TEXTS)):
        if (abs(row - 0.5) < 0.19).any():
            assert {each.label for each in doubts[text]} >= set(predictions[text].labels)
    assert len(doubts) < len(TEXTS) * 0.7


def test_a_correction_mends_its_paraphrases_and_little_else(model):
    text, has = next(row for row in EVENTS if len(row[1]) == 2 and sorted(*lists(model, row[0])) == row[1])
    mended = [has[0], "new"]
    corrected = build([*ROWS, Reference(text, mended, offset=0)])
    assert sorted(*lists(corrected, f"so {text}")) == sorted(mended)
    assert sum("new" in labels for labels in lists(corrected, *TEXTS)) == 1
    assert lists(model.with_known([Reference(text, mended), Reference(TEXTS[-1], [])]), text, TEXTS[-1]) == [
        tuple(sorted(mended)),
        (),
    ]


def test_a_first_reference_leaves_a_dictionary_its_answers_and_a_pin_always_adds_its_label():
    texts = ["the parcel is late", "refund the parcel", "is the shop open", "the charger is smoking badly"]
    model = build([Reference("the charger is smoking", ["safety"], offset=0)], TERMS)
    assert lists(model, *texts) == [*lists(build(None, TERMS), *texts[:3]), ("safety",)]
    pinned = build([*ROWS[:200], ("a chargeback", ["topic 0"])], TERMS)
    assert lists(pinned, "a chargeback") == [("refunds", "topic 0")]
    assert pinned.classify([f"{TEXTS[0]} chargeback"])[0][:2] == ("refunds", 1)


def test_a_dictionary_alone_lists_each_positive_sum_unless_its_threshold_is_higher():
    texts = ["parcel refund", "parcel", "chargeback", "nothing"]
    assert lists(build(None, TERMS), *texts) == [("delivery", "refunds"), ("delivery",), ("refunds",), ()]
    strict = build(None, TERMS, label_thresholds={"refunds": 0.9}).classify(texts)
    assert [(each.label, each.labels) for each in strict[::2]] == [
        ("delivery", ("delivery",)),
        ("refunds", ("refunds",)),
    ]


def test_a_poor_draft_does_not_outvote_the_answers():
    wrong = [
        Reference(text, has, machine=True) for (text, _), (_, has) in zip(ROWS[400:], ROWS, strict=False)
    ]
    assert f1(build([*ROWS[:400], *wrong]), EVENTS) > f1(build(ROWS[:400]), EVENTS) - 0.03


def test_mail_gets_the_labels_of_what_its_writer_said(model):
    mails = [
        f"<p>Hello,</p><p>{text}</p>"
        f"<div class='gmail_quote'>On Mon, Jo wrote:<blockquote>{other}</blockquote></div>"
        for text, other in zip(TEXTS[:100], TEXTS[100:], strict=False)
    ]
    assert lists(model, *mails) == lists(model, *TEXTS[:100])


def test_the_bounds_keep_a_rare_label():
    rare = [(f"{text} smoke", ["topic 0", "zz rare"]) for text, _ in EVENTS[:20]]
    model = build([*ROWS, *rare], max_references=150)
    assert len(model.references) == 150
    assert sum("zz rare" in row.label for row in model.references) >= 7


def test_a_saved_or_pickled_model_answers_alike_and_the_first_release_must_refuse_it(model, tmp_path):
    model = model.with_known([Reference(TEXTS[0], ["new", "topic 1"])])
    model.to_disk(tmp_path)
    for copy in Classifier.from_disk(tmp_path), pickle.loads(pickle.dumps(model)):
        assert (copy.version, copy.classify(TEXTS)) == (model.version, model.classify(TEXTS))
    assert Classifier.from_disk(tmp_path, max_references=5000).classify(TEXTS) == model.classify(TEXTS)
    build(ROWS[:5]).to_disk(tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["format"] == 2


def test_explain_gives_each_labels_threshold_terms_and_neighbours(model):
    text = next(text for text, labels in zip(TEXTS, lists(model, *TEXTS), strict=True) if len(labels) == 2)
    why = model.explain(text)
    assert {each.label for each in why.learned_terms} == set(why.prediction.labels)
    assert {each.label for each in why.thresholds if each.probability >= each.threshold} == set(
        why.prediction.labels
    )
    assert set(why.prediction.labels) & {label for each in why.neighbours for label in each.label}
    best = {each.term for each in model.learned_terms(3) if each.label == "topic 0"}
    assert best & set(TAGS.words("topic 0"))


def test_what_the_mode_cannot_do_is_refused():
    with pytest.raises(InputError, match="--mode multi_label"):
        Classifier.build(references=[("a", ["x", "y"])])
    with pytest.raises(InputError, match="multi_label mode only"):
        Classifier.build(references=[("a", [])])
    for options, flag in ({"knn": "exact"}, "--knn exact"), ({"learn": False}, "--no-learn"):
        with pytest.raises(UsageError, match=flag):
            build(ROWS[:5], **options)


@settings(quick, max_examples=60)
@given(
    st.lists(
        st.tuples(awkward_text, st.lists(st.sampled_from("abcA"), max_size=3), st.booleans(), st.booleans()),
        max_size=14,
    ),
    st.sampled_from([None, {"a": ["e"], "z": ["b*"]}]),
    awkward_text,
)
def test_any_few_references_give_a_model_with_sound_answers(rows, terms, text):
    references = [
        Reference(text, has, machine, number if live else None)
        for number, (text, has, machine, live) in enumerate(rows)
    ]
    model = build(references, terms)
    for each in [
        *model.classify([text, *(f"{row.text} b" for row in references)]),
        model.explain(text).prediction,
    ]:
        assert 0 <= each.confidence <= 1
        assert len(set(each.labels)) == len(each.labels)
        assert set(each.labels) <= set(model.labels)
