import math
import re
from unittest import mock

import pytest
from clear_bow.classifier import DictionaryClassifier
from hypothesis import given
from hypothesis import strategies as st

from siftline import Classifier, Dictionary, InputError, UsageError
from siftline.model.inputs import LEAST_WEIGHT, MOST_WEIGHT
from siftline.model.text.normalising import normalise
from siftline.model.written import scan
from siftline.model.written.capitals import capitals
from siftline.model.written.dictionary import MAX_MATCHES
from tests.model.samples import Topics, awkward_text, labels_of, quick


def found(terms, text, **options):
    return [text[match.start : match.end] for match in Dictionary({"a": terms}, **options).matches(text)]


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["art", "fee"], "a party for coffee", []),
        (["5%"], "up 25% or 5%?", ["5%"]),
        (["c++", ".net"], "C++ or ASP.NET", ["C++", ".NET"]),
        (["ber"], "Über uns", []),
        (["退款"], "我要申请退款3次", ["退款"]),
        (["iphone"], "我的iPhone坏了", ["iPhone"]),
        (["คืนเงิน"], "ขอคืนเงินด้วยครับ", ["คืนเงิน"]),
        (["カート"], "カードとｶｰﾄ", ["ｶｰﾄ"]),
        (["카드*"], "카드가 카듬", ["카드가"]),
        (["parcel"], "İİ ﬁne parcel", ["parcel"]),
        (["VPN"], "ｖｐｎ and Vpn", ["ｖｐｎ", "Vpn"]),
        (["grüße"], "GRÜSSE", ["GRÜSSE"]),
        (["crédit"], "cre\u0301dit, credit", ["cre\u0301dit"]),
        (["cafe*"], "café cafeteria", ["cafeteria"]),
        (["can't pay"], "I can’t \r\n pay", ["can’t \r\n pay"]),
        (["gift card", "card number"], "gift card number", ["gift card", "card number"]),
        (["fee", "late fee"], "late fee, and a fee", ["late fee", "fee"]),
        (["ship*"], "Shipments, not worship", ["Shipments"]),
        ([{"term": "ship", "match": "prefix"}], "shipped", ["shipped"]),
        ([{"term": "ship", "match": "substring"}], "worshipped", ["ship"]),
        ([{"term": "US", "case_sensitive": True}], "send us to the US", ["US"]),
        ([{"term": "Pay*", "case_sensitive": True}], "payment PayPal", ["PayPal"]),
        (["x"], "", []),
    ],
)
def test_terms_match_as_an_analyst_expects(terms, text, expected):
    assert found(terms, text) == expected


def test_without_lowercase_every_term_is_case_sensitive_unless_it_says_otherwise():
    terms = ["Visa", {"term": "amex", "case_sensitive": False}]
    assert found(terms, "visa Visa AMEX", lowercase=False) == ["Visa", "AMEX"]


words = st.text("ab1", min_size=1, max_size=3)


@quick
@given(
    st.lists(st.lists(words, min_size=1, max_size=2).map(" ".join), min_size=1), st.text("ab1 .", max_size=40)
)
def test_one_scan_finds_what_a_search_for_each_term_finds(terms, text):
    spans = {
        match.span(1)
        for term in terms
        for match in re.finditer(rf"(?=(\b{term.replace(' ', ' +')}\b))", text)
    }
    outermost = [
        one for one in spans if not any(o != one and o[0] <= one[0] and one[1] <= o[1] for o in spans)
    ]
    assert [match[2:4] for match in Dictionary({"a": terms}).matches(text)] == sorted(outermost)


@quick
@given(
    awkward_text,
    awkward_text.filter(lambda term: normalise(term) and not term.rstrip().endswith("*")),
    awkward_text,
)
def test_offsets_point_at_the_term_in_the_original_text(before, term, after):
    text = f"{before} \0 {term} \0 {after}"
    assert any(normalise(term) in normalise(each) for each in found([term], text))


letters = st.text("abAB é*Σσςİi\u0307%中", max_size=30)
term_lists = st.lists(letters.map(lambda text: text[:3]).filter(normalise), max_size=6)


@quick
@given(
    st.dictionaries(st.sampled_from("xyz"), term_lists, min_size=1),
    letters,
    st.sampled_from(["multi_class", "multi_label"]),
)
def test_substring_scores_equal_clear_bows(terms, text, mode):
    theirs = DictionaryClassifier(classifier_type=mode, label_dictionary=terms).predict_single(
        text, round_preds=False
    )
    assert Dictionary(terms, mode=mode, match="substring").scores(text) == pytest.approx(theirs, abs=1e-12)


def test_substring_offsets_survive_a_letter_that_lowers_to_two():
    assert found(["fee"], "İİ coffee", match="substring") == ["fee"]


def test_a_label_scores_the_weights_of_its_distinct_terms():
    terms = {
        "a": ["red", "RED", {"term": "hot", "weight": 2}, {"term": "ice", "weight": -0.5}],
        "b": ["blue"],
    }
    text = "red red hot ice"
    assert Dictionary(terms).scores(text)["a"] == pytest.approx(math.exp(2.5) / (math.exp(2.5) + 1))
    assert Dictionary(terms, "multi_label").scores(text) == pytest.approx(
        {"a": 1 / (1 + math.exp(-2.5)), "b": 0.5}
    )
    assert Dictionary(terms).scores("green") == {"a": 0, "b": 0, "no_label": 1}


@quick
@given(
    st.lists(st.lists(st.sampled_from(["red", "hot", "ice", "blue", "sky", "x"])).map(" ".join), max_size=5)
)
def test_a_dictionary_alone_gives_the_one_positive_leader_and_its_score(texts):
    dictionary = Dictionary(
        {"a": ["red", "hot", {"term": "ice", "weight": -1}], "b": ["blue", "sky"], "c": []}
    )
    for text, prediction in zip(texts, Classifier.build(dictionary).classify(texts), strict=True):
        scores = dictionary.scores(text)
        best, second, *_ = sorted("abc", key=scores.get, reverse=True)
        leads = scores[best] > max(scores[second], scores["c"])
        rivals = {match.label for match in dictionary.matches(text)} | {"c"}  # "c" stands for the absent.
        confidence = pytest.approx(scores[best] / sum(map(scores.get, rivals)), abs=1e-4) if leads else 0
        assert prediction[:3] == ((best, confidence, "dictionary") if leads else (None, 0, "none"))


def test_multi_label_lists_the_positive_labels_best_first():
    terms = {"a": ["red"], "b": ["blue", "sky"], "c": [{"term": "red", "weight": -1}]}
    predictions = Classifier.build(terms, mode="multi_label").classify(["red blue sky", "green"])
    assert [(each.label, each.labels) for each in predictions] == [("b", ("b", "a")), (None, ())]


def test_labels_that_differ_in_case_or_padding_keep_all_their_terms():
    dictionary = Dictionary({"Fees": ["fee"], "fees ": ["charge"], 7: [404]})
    assert [match.label for match in dictionary.matches("fee charge 404")] == ["Fees", "Fees", "7"]


@pytest.mark.parametrize(
    "terms",
    [
        {},
        {"a": "word"},
        {"a": [""]},
        {"a": ["*"]},
        {"": ["x"]},
        {"a": [{"term": "x", "wieght": 2}]},
        {"a": [None]},
    ],
)
def test_a_malformed_dictionary_is_refused(terms):
    with pytest.raises(InputError):
        Dictionary(terms)


def test_an_unknown_mode_is_refused():
    with pytest.raises(UsageError, match="multi_class"):
        Dictionary({"a": ["x"]}, mode="multi")


DENSE = "aaA  ßsİ\u0301哈½1"
dense_terms = st.fixed_dictionaries(
    {
        "term": st.text(DENSE, min_size=1, max_size=4).filter(normalise),
        "match": st.sampled_from(["word", "prefix", "substring"]),
        "case_sensitive": st.booleans(),
    }
)


@quick
@given(
    st.dictionaries(st.sampled_from("xy"), st.lists(dense_terms, max_size=5), min_size=1),
    st.lists(st.text(DENSE, max_size=40), max_size=4),
    st.sampled_from(["word", "substring"]),
)
def test_a_scan_in_short_stretches_finds_what_one_long_scan_finds(terms, texts, match):
    def findings():
        dictionary = Dictionary(terms, match=match)
        bounds, entries, _ = dictionary.hits(texts)
        distinct = [set(entries[bounds[text] : bounds[text + 1]]) for text in range(len(texts))]
        return distinct, [sorted(dictionary.matches(text)) for text in texts]

    whole = findings()
    with mock.patch.object(scan, "_STRETCH_MEMORY", 1):
        assert findings() == whole


@quick
@given(st.text("aAßǅﬁİ½ 1", min_size=1, max_size=3).filter(normalise), st.text("aAsSßǅﬁFIİ½ 1", max_size=30))
def test_a_case_sensitive_term_keeps_the_matches_with_its_capitals(term, text):
    def spans(sensitive):
        entry = {"term": term, "case_sensitive": sensitive}
        return [match[2:4] for match in Dictionary({"a": [entry]}, match="prefix").matches(text)]

    wanted = capitals(term)
    assert spans(True) == [
        span for span in spans(False) if capitals(text[slice(*span)])[: len(wanted)] == wanted
    ]


@pytest.mark.parametrize(("unit", "match"), [("a", "substring"), ("a ", "word"), ("哈", "prefix")])
def test_a_text_with_too_many_matches_to_list_is_still_labelled(unit, match):
    terms = {"dense": [unit * count for count in (1, 2, 3)], "last": [{"term": "end", "weight": 9}]}
    model, text = Classifier.build(terms, match=match), unit * (MAX_MATCHES + 9)
    assert labels_of(model, [text, f"{text} end"]) == ["dense", "last"]
    with pytest.raises(InputError, match="250,000 times"):
        model.explain(text)


def test_a_flood_of_ligatures_stops_unfolding_and_hides_no_term():
    matches = Dictionary({"a": ["الله", "end"]}).matches("\ufdfa" * 70_000 + " END")
    assert (len(matches), matches[-1][1:4]) == (2**16 + 1, ("end", 70_001, 70_004))


@pytest.mark.parametrize("learn", [True, False])
def test_many_terms_of_the_largest_weight_give_sound_answers(learn):
    topics, words = Topics(), [f"w{number}" for number in range(500)]
    terms = {
        "topic 0": [{"term": word, "weight": MOST_WEIGHT} for word in (*words, topics.word("topic 0"))],
        **{f"topic {n}": [{"term": word, "weight": -MOST_WEIGHT} for word in words] for n in (1, 2, 3)},
    }
    model = Classifier.build(terms, topics.rows(300), learn=learn)
    predictions = model.classify([" ".join(words), *(text for text, _ in topics.rows(50))])
    assert predictions[0].label == "topic 0"
    assert all(0 <= each.confidence <= 1 for each in predictions)


def test_the_smallest_weight_still_decides():
    assert labels_of(Classifier.build({"a": [{"term": "x", "weight": LEAST_WEIGHT}], "b": []}), ["x"]) == [
        "a"
    ]
