import math
import re

import pytest
from clear_bow.classifier import DictionaryClassifier
from hypothesis import given
from hypothesis import strategies as st

from siftline import Classifier, Dictionary, InputError, UsageError
from siftline.model.text import normalise
from tests.model.samples import awkward_text, quick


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
        assert prediction[:3] == (
            (best, round(scores[best], 4), "dictionary") if leads else (None, 0, "none")
        )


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
