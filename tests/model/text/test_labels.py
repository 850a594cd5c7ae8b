import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftline import Classifier, InputError, Reference
from siftline.model.text.labels import tidy_label
from siftline.model.text.normalising import label_key
from tests.model.samples import quick

SCOTLAND, WALES = ("🏴" + "".join(chr(0xE0000 + ord(c)) for c in f"gb{code}\x7f") for code in ("sct", "wls"))


@pytest.mark.parametrize("label", ["\u200b", "\u200d \ufe0f", "\u3164", "\u2800", "\0", "half \udc00"])
def test_a_label_that_no_event_could_show_is_refused_wherever_it_enters(label):
    model = Classifier.build({"a": ["x"]})
    for enter in (
        lambda: Classifier.build({label: ["x"]}),
        lambda: Classifier.build(references=[("some text", label)]),
        lambda: model.with_known([Reference("some text", label)]),
        lambda: model.refitted([Reference("some text", label)]),
    ):
        with pytest.raises(InputError, match=r"no visible character|lone surrogate"):
            enter()


@pytest.mark.parametrize(
    "typed", ["\ufeffrefund", "refund \u200b", "re\u00adfund", "re\u200dfund", "\u202erefund"]
)
def test_invisible_characters_make_no_second_label(typed):
    model = Classifier.build(references=[("one text", typed), ("another", typed), ("a third", "refund")])
    assert model.with_known([Reference("a fourth", typed)]).labels == ("refund",)


def test_invisible_characters_that_shape_a_label_stay():
    labels = ["❤\ufe0f", "👩\u200d💻", "❤\ufe0f\u200d🔥", "می\u200cخواهم", SCOTLAND, WALES]
    assert Classifier.build(dict.fromkeys(labels, ("x",))).labels == tuple(sorted(labels))


@quick
@given(st.text("aé \u200b\u200c\u200d\ufe0f\u3164\u2800\0\x85\u0301🏴\U000e0067"))
def test_a_tidy_label_stays_as_it_is_and_is_empty_only_if_nothing_shows(label):
    tidy = tidy_label(label)
    assert tidy_label(tidy) == tidy
    assert label_key(tidy) == label_key(label)
    assert bool(tidy) == bool(label_key(label))
