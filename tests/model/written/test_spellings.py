import pytest

from siftline import Classifier, Dictionary


def found(term, text, **options):
    dictionary = Dictionary({"label": [term]}, **options)
    spans = [text[match.start : match.end] for match in dictionary.matches(text)]
    assert ("no_label" not in dictionary.scores(text)) == bool(spans)
    return spans


@pytest.mark.parametrize(
    ("term", "text", "spans"),
    [
        ("فاتورة", "أين الـ فَاتُورَةُ؟", ["فَاتُورَةُ"]),
        ("حساب", "حســـاب جديد", ["حســـاب"]),
        ("أمان", "لا امان هنا", ["امان"]),
        ("کارت", "كارت من", ["كارت"]),
        ("שלום", "שָׁלוֹם לך", ["שָׁלוֹם"]),
        ("kırık", "EKRAN KIRIK", ["KIRIK"]),
        ("iade", "İADE", ["İADE"]),
        ("배송", "배송이 늦어요", ["배송"]),
        ("카드", "카드로는 안 되고 카드가 없어요", ["카드", "카드"]),
        ("취소", "취소해 주세요 취소", ["취소", "취소"]),
        ("사과", "사과를 샀어요", ["사과"]),
        ("visa", "VISA로 결제", ["VISA"]),
        ("물", "물건이 왔어요", []),
        ("참", "참가 신청", []),
        ("차", "참 좋아요", []),
        ("ـ", "a ـ b", ["ـ"]),
    ],
)
def test_a_term_is_found_however_its_language_spells_it(term, text, spans):
    assert found(term, text) == spans


@pytest.mark.parametrize(
    ("term", "text", "spans"),
    [
        ("refund", "https://shop.example/help?q=refund#top", []),
        ("refund", "www.refund.example, shop.example/refund or refund@shop.example", []),
        ("refund", "a@refund.example", []),
        ("refund*", "<https://shop.example/refunds>Refund", ["Refund"]),
        (
            "refund",
            "Refund:https://shop.example/a refund/exchange @refund, late.Refund",
            ["Refund", "refund", "refund", "Refund"],
        ),
        ("退款", "见https://shop.example/a请退款", ["退款"]),
        ("shop.example", "a@shop.example https://shop.example/a", ["shop.example"] * 2),
        ("boss@shop.example", "cc boss@shop.example", ["boss@shop.example"]),
        ("http*", "see https://shop.example", ["https"]),
        ({"term": "refund", "match": "substring"}, "https://shop.example/refund", ["refund"]),
    ],
)
def test_only_a_link_or_a_domain_matches_inside_a_link(term, text, spans):
    assert found(term, text) == spans


def test_matches_see_through_html_and_point_into_the_original():
    assert found("money back", "my <b>money</b>&nbsp;back") == ["money</b>&nbsp;back"]
    assert found("kündigen", "Bitte k&uuml;ndigen") == ["k&uuml;ndigen"]
    assert found("card", '<style>.card{}</style><p class="card">Card</p>') == ["Card"]


def test_substring_mode_reads_the_raw_text():
    text = '<p class="card">Hello</p>'
    assert found("card", text, match="substring") == ["card"]
    assert found("kırık", "kirik", match="substring") == []
    assert Classifier.build({"cards": ["card"]}, match="substring").classify([text])[0].label == "cards"


def test_two_spellings_of_a_term_count_once():
    assert len(Dictionary({"label": ["أمان", "امان"]}).matches("امان")) == 1
