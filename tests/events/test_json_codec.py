import json
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftline.events import irregular
from siftline.events.contract import Failure, LabelledEvent, ReviewEvent
from siftline.events.formats import open_codec
from siftline.events.json_output import OpenObjects
from siftline.events.labellers import Labellers
from siftline.model.results import Candidate
from siftline.settings import Settings
from tests.events.labelling import ADDED, LABEL, answers

NEIGHBOUR = b'{"text": "x", "a": {"b": "x"}}'
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


def through(value, **options):
    """The text and the labelled event, or the failure."""
    codec = open_codec(Settings(**options))
    decoded = codec.decode([value, NEIGHBOUR])
    if 0 in decoded.failures:
        return decoded.failures[0]
    return decoded.texts[0][0], decoded.labelled(answers(len(decoded.rows)))[0]


def nested(depth):
    return b'{"text": "x", "a": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b'{"text": "\xff"}', "not_utf8"),
        (b'{"text": "x", "other": "\xed\xa0\x80"}', "not_utf8"),
        ('{"text": "x"}'.encode("utf-16"), "not_utf8"),
        (b"", "not_json"),
        (b'{"text": "x"', "not_json"),
        (b'{"text": "x"} {}', "not_json"),
        (b'{"text": "x", "n": NaN}', "not_json"),
        (b'{"text": "x", "n": "a\nb"}', "not_json"),
        (b'"x"', "not_object"),
        (b"null", "not_object"),
        (b"{}", "no_text"),
        (b'{"text": null}', "no_text"),
        (b'{"text": 7}', "text_not_string"),
        (b'{"text": ["x", {}]}', "text_not_string"),
        (b'\0\0\0\0\1{"text": "x"}', "schema_registry"),
        (b'{"text": "x", "classification": false}', "output_field_taken"),
        (b'{"text": "x", "cl\\u0061ssification": {}}', "output_field_taken"),
        (b'{"text": "x", "classification": 1, "classification": null}', "output_field_taken"),
        pytest.param(nested(irregular.MAX_DEPTH + 1), "too_deep", id="just-too-deep"),
        pytest.param(b"[" * 100_000, "too_deep", id="far-too-deep"),
        pytest.param(b'{"text": "%b"}' % (b"x" * 2**23), "too_large", id="too-large"),
    ],
)
def test_a_bad_value_fails_with_its_own_reason(value, reason):
    assert through(value).reason == reason


@pytest.mark.parametrize(
    "kept",
    [
        b'"n": 123456789012345678901234567890',
        b'"n": 1.10',
        b'"n": 1e400',
        b'"s": "\\ud83d"',
        b'"\\udc00": 1',
        b'"n": 1,"n": 2',
        b'"inner": {"classification": 1}',
        pytest.param(b'"n": ' + b"9" * 10_000, id="long-number"),
        pytest.param(b'"s": "\\\\\\"%b"' % (b"[{" * 500), id="brackets-in-a-string"),
        pytest.param(b'"wide": [%b[]]' % (b"{}," * 500), id="wide"),
        pytest.param(nested(irregular.MAX_DEPTH)[14:-1], id="as-deep-as-allowed"),
    ],
)
@pytest.mark.parametrize("form", [b"{%b}", b"\xef\xbb\xbf \n{%b}\r\n", b'{"classification" : null, %b}'])
def test_other_values_leave_as_they_came(kept, form):
    text, labelled = through(form % (b'"text": "x",' + kept))
    assert text == "x"
    assert labelled.startswith(b'{"text": "x",' + kept + b',"classification":{')


def test_half_an_emoji_in_the_text_does_not_cost_the_label():
    text, labelled = through(b'{"text": "refund \\ud83d"}')
    assert (text, json.loads(labelled)["text"]) == ("refund \ufffd", "refund \ud83d")


def test_a_taken_field_is_named_or_overwritten_leaving_one_key():
    value = b'{"classification": {"a": "}"}, "text": "x", "classification": 2}'
    assert "output_field" in through(value).detail
    pairs = json.loads(through(value, overwrite=True)[1], object_pairs_hook=list)
    assert pairs == [("text", "x"), ("classification", list(ADDED.items()))]
    assert json.loads(through(value, output_field="tag")[1])["tag"] == ADDED


@pytest.mark.parametrize(
    ("event", "text"),
    [
        ({"title": "a", "data": {"text": "b"}}, "a b"),
        ({"title": None, "data": {"text": "b"}}, "b"),
        ({"title": "a", "data": None}, "a"),
        ({"title": "a", "data": "flat"}, "a"),
        ({"title": "", "data": {}}, ""),
        ({"data": {}}, None),
    ],
)
def test_text_fields_are_joined_and_absent_ones_skipped(event, text):
    result = through(json.dumps(event).encode(), text_fields=["title", "data.text"])
    assert result[0] == ("no_text" if text is None else text)


def test_plain_text_leaves_as_an_object():
    _, labelled = through('{"é"\n'.encode(), format="text")
    assert json.loads(labelled) == {"text": '{"é"\n', "classification": ADDED}


def test_null_labels_several_labels_and_candidates_fit_the_schemas():
    codec = open_codec(Settings())
    decoded = codec.decode([NEIGHBOUR])
    (unlabelled,) = decoded.labelled(answers(1, -1))
    (several,) = decoded.for_review(answers(1, 0, [(LABEL, "b")]), 0, {0: [Candidate("b", 0.25)]})
    assert LabelledEvent.model_validate_json(unlabelled).classification.label is None
    review = ReviewEvent.model_validate_json(several).classification
    assert (review.labels, review.candidates[0].score) == ([LABEL, "b"], 0.25)


def test_lines_hold_the_same_events():
    decoded = open_codec(Settings()).decode([NEIGHBOUR, b'{"text": "y"}'])
    assert decoded.labelled_lines(answers(2)).splitlines() == decoded.labelled(answers(2))


def test_a_detail_never_quotes_the_event():
    for value in (
        b"secret",
        b'{"text": {"secret": 1}}',
        b'{"secret": 1}',
        b"secret\xff",
        b'{"text": "secret',
    ):
        assert "secret" not in through(value).detail


@settings(derandomize=True, deadline=None)
@given(
    st.dictionaries(st.text(max_size=5), JSON, max_size=4), st.text(), st.booleans(), st.none() | st.just(1)
)
def test_any_object_gains_the_label_and_nothing_else(others, text, ascii_only, indent):
    event = others | {"text": text}
    found, labelled = through(json.dumps(event, ensure_ascii=ascii_only, indent=indent).encode())
    assert (found, json.loads(labelled)) == (text, event | {"classification": ADDED})


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.integers(0, 70),
    st.integers(0, 2),
    st.sampled_from([bytes([byte]) for byte in b'"\\{}[],:0-.e u\0\n\x0c\xc3']),
)
def test_the_quick_and_the_careful_reading_agree_on_a_damaged_event(at, dropped, inserted):
    whole = b'{"id": -1.5e3, "tags": [true, {"k": "\\u00e9\\n"}], "text": "caf\xc3\xa9 x"}'
    value = whole[:at] + inserted + whole[at + dropped :]
    decoded = open_codec(Settings()).decode([value])
    careful = irregular.read(value, Labellers([Settings()]))
    if isinstance(careful, Failure):
        assert decoded.failures[0] == careful
    else:
        assert decoded.texts == [careful.texts]
        assert decoded.labelled(answers(1)) == OpenObjects.of([careful], 1).labelled(answers(1))


@pytest.mark.parametrize("fields", [["body", "body.text"], ["a.b.c", "title", "a.b"]])
def test_a_text_field_inside_another_is_refused_on_loading(fields):
    with pytest.raises(ValueError, match="lies inside"):
        Settings(text_fields=fields)


@settings(derandomize=True, deadline=None)
@given(
    st.permutations(["a.x", "b", "a.y", "c.d.e"]),
    st.integers(2, 4),
    st.lists(
        st.sampled_from([{}, {"a": {"z": 1}}, {"c": {"d": {}}, "a": {}}, {"b": None}]), min_size=1, max_size=3
    ),
)
def test_each_labeller_reads_its_own_text_and_writes_its_own_field(outputs, count, others):
    fields = [["text"], ["title", "text"], ["text"], ["title"]]
    labellers = [Settings(text_fields=fields[at], output_field=outputs[at]) for at in range(count)]
    events = [{"text": "t", "title": "u"} | each for each in others]
    decoded = open_codec(labellers[0], labellers).decode([json.dumps(event).encode() for event in events])
    assert decoded.texts == [[text] * len(events) for text in ["t", "u t", "t", "u"][:count]]
    given = [answers(len(events))[0]._replace(version=str(at)) for at in range(count)]
    for event, labelled in zip(json.loads(json.dumps(events)), decoded.labelled(given), strict=True):
        for at in range(count):
            *parents, last = outputs[at].split(".")
            reduce(lambda inner, name: inner.setdefault(name, {}), parents, event)[last] = ADDED | {
                "model": str(at)
            }
        assert json.loads(labelled) == event
    (copy,) = decoded.for_review(given, 1, {0: [Candidate("b", 0.25)]})
    doubted = reduce(dict.get, outputs[1].split("."), json.loads(copy))
    assert (doubted["model"], len(doubted["candidates"]), copy.count(b"candidates")) == ("1", 1, 1)


def test_an_event_is_a_dead_letter_if_one_labeller_misses_a_text_that_it_needs():
    needs = Settings(output_field="a")
    spares = Settings(output_field="b", text_fields=["title"], missing_text="pass")
    decoded = open_codec(needs, [needs, spares]).decode([b'{"text": "t"}', b'{"title": "u"}'])
    assert (decoded.texts, decoded.failures[1].reason) == ([["t"], [""]], "no_text")
