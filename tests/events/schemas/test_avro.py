"""Avro bodies, with fastavro and Apache's own library as the judges."""

import json
from io import BytesIO
from itertools import count

import avro.io
import avro.schema
import fastavro
import pytest
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType
from hypothesis import given, settings
from hypothesis import strategies as st

from siftline.events.contract import Failure
from siftline.events.schemas.avro.codec import AvroCodec
from siftline.events.schemas.schema import Schema, Unusable, UsedSchema
from siftline.model.results import Candidate
from siftline.paths import NotText, find_text, parse_path
from tests.events.labelling import ADDED, LABEL, answers, label, labellers

READ_BACK = ADDED | {"labels": None}


def record(record_name, **fields):
    return {
        "type": "record",
        "name": record_name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


def codec_of(schema, *several, references=(), **one):
    used = tuple(UsedSchema(each["name"], "s", 1, json.dumps(each)) for each in references)
    return AvroCodec(Schema("AVRO", json.dumps(schema), used), labellers(*several, **one))


def write(schema, event):
    fastavro.schemaless_writer(written := BytesIO(), schema, event)
    return written.getvalue()


def read(schema, body):
    event = fastavro.schemaless_reader(rest := BytesIO(body), schema)
    assert not rest.read()
    return event


def read_labelled(codec, body):
    return read(json.loads(codec.derived().text), body)


def long(number):
    return write("long", number)


@st.composite
def typed(draw, names, depth=0, in_union=False):
    """A schema, and a strategy for its values."""
    leaves = {
        "string": st.text(max_size=8),
        "null": st.none(),
        "boolean": st.booleans(),
        "int": st.integers(-(2**31), 2**31 - 1),
        "long": st.integers(-(2**63), 2**63 - 1),
        "float": st.floats(width=32, allow_nan=False),
        "double": st.floats(allow_nan=False),
        "bytes": st.binary(max_size=5),
    }
    nested = ["record", "record", "array", "map", *["union"] * 3 * (not in_union)] * (depth < 3)
    form = (
        "record"
        if not depth
        else draw(st.sampled_from([*leaves, "string", "string", "enum", "fixed", *nested]))
    )
    if form in leaves:
        return form, leaves[form]
    name, inner = f"n{depth % 2}.T{next(names)}", typed(names, depth + 1, form == "union")
    if form == "enum":
        return {"type": form, "name": name, "symbols": ["A", "B"]}, st.sampled_from("AB")
    if form == "fixed":
        return {"type": form, "name": name, "size": 3}, st.binary(min_size=3, max_size=3)
    if form == "record":
        fields = {field: draw(inner) for field in draw(st.permutations("abc"))[: draw(st.integers(0, 3))]}
        values = st.fixed_dictionaries({field: each[1] for field, each in fields.items()})
        return record(name, **{field: each[0] for field, each in fields.items()}), values
    if form == "union":
        drawn = draw(st.lists(inner, min_size=1, max_size=3))
        branches = {each[0] if isinstance(each[0], str) else each[0]["type"]: each for each in drawn}.values()
        return [each[0] for each in branches], st.one_of([each[1] for each in branches])
    schema, values = draw(inner)
    if form == "array":
        return {"type": form, "items": schema}, st.lists(values, max_size=3)
    return {"type": form, "values": schema}, st.dictionaries(st.sampled_from("abé"), values)


PATHS = st.lists(
    st.sampled_from(["a", "b", "c.a", "c.b.a", "c.c", "c[*].a"]), min_size=1, max_size=2, unique=True
)


@settings(derandomize=True, deadline=None, max_examples=250)
@given(st.data(), PATHS)
def test_the_text_found_is_fastavros_and_the_original_bytes_are_kept(data, paths):
    schema, values = data.draw(typed(count()))
    bodies = [write(schema, event) for event in data.draw(st.lists(values, min_size=1, max_size=3))]
    codec = codec_of(schema, text_fields=paths, missing_text="pass")
    decoded = codec.decode(bodies)
    labelled = dict(zip(decoded.rows, decoded.labelled(answers(len(decoded.rows))), strict=True))
    texts = dict(zip(decoded.rows, decoded.texts[0], strict=True))
    for row, body in enumerate(bodies):
        event = read(schema, body)
        try:
            assert texts.get(row) == (find_text(event, list(map(parse_path, paths))) or "")
        except NotText:
            assert decoded.failures[row].reason == "text_not_string"
        else:
            assert labelled[row].startswith(body)
            assert read_labelled(codec, labelled[row]) == event | {"classification": READ_BACK}


@settings(derandomize=True, deadline=None, max_examples=250)
@given(st.data())
def test_a_damaged_body_is_a_dead_letter_or_else_a_whole_event(data):
    schema, values = data.draw(typed(count()))
    whole, codec = write(schema, data.draw(values)), codec_of(schema, text_fields=["a"], missing_text="pass")
    cuts = st.tuples(st.integers(0, len(whole)), st.integers(0, 3), st.binary(max_size=11))
    bodies = [
        whole[:at] + new + whole[at + gone :] for at, gone, new in data.draw(st.lists(cuts, max_size=8))
    ]
    bodies += [whole[:size] for size in range(len(whole))]
    decoded = codec.decode(bodies)
    assert sorted([*decoded.rows, *decoded.failures]) == list(range(len(bodies)))
    assert all(len(bodies) - 1 - cut in decoded.failures for cut in range(len(whole)))
    for body in decoded.labelled(answers(len(decoded.rows))):
        derived, rest = json.loads(codec.derived().text), BytesIO(body)
        event = fastavro.schemaless_reader(rest, derived, handle_unicode_errors="replace")
        assert (event["classification"], rest.read()) == (READ_BACK, b"")


def test_bytes_that_decoding_would_change_are_kept():
    schema = record(
        "Payment",
        party=[record("Payer", name="string"), record("Payee", name="string")],
        at={"type": "long", "logicalType": "timestamp-millis"},
        amount={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        text="string",
    )
    body = (
        long(1) + write("string", "Ann") + long(2**63 - 1) + write("bytes", b"\0\x05") + write("string", "hi")
    )
    for fields, text in ((["text"], "hi"), (["[party.name, text]"], "Ann hi")):
        codec = codec_of(schema, text_fields=fields)
        found, labelled = label(codec, body)
        assert (found, labelled[: len(body)]) == (text, body)
    assert codec.derived().text.count("logicalType") == 2
    (copy,) = codec.decode([body]).for_review(answers(1), 0, {0: [Candidate("b", 0.5)]})
    doubted = ADDED | {"candidates": [{"label": "b", "score": 0.5}]}
    event = {"party": {"name": "Ann"}, "at": 2**63 - 1, "amount": "AAU=", "text": "hi"}
    assert json.loads(copy) == event | {"classification": doubted}


@pytest.mark.parametrize(
    ("field", "body", "reason"),
    [
        ("string", long(2**60) + b"x", "bad_body"),
        ("string", long(-3), "bad_body"),
        ("string", long(1) + b"x\0", "bad_body"),
        ("string", long(1) + b"\xff", "not_utf8"),
        ("long", b"\xff" * 10 + b"\0", "bad_body"),
        ("long", long(5), "text_not_string"),
        ("boolean", b"\2", "bad_body"),
        (["null", "string"], long(2), "bad_body"),
        (["null", "string"], long(0), "no_text"),
        ({"type": "array", "items": "null"}, long(2**60) + b"\0", "bad_body"),
        ({"type": "array", "items": "null"}, long(-(2**63)) + b"\0\0", "bad_body"),
        ({"type": "map", "values": "null"}, long(1) + long(2**62), "bad_body"),
        (["null", "Event"], long(1) * 5000 + long(0), "too_deep"),
        ("Event", b"", "too_deep"),
    ],
)
def test_a_bad_body_is_a_dead_letter_with_its_reason(field, body, reason):
    assert label(codec_of(record("Event", text=field)), body).reason == reason


def test_blocks_that_state_their_size_are_read():
    body = long(-1) + long(2) + write("string", "a") + long(1) + write("string", "b") + long(0)
    assert label(codec_of(record("Event", text={"type": "array", "items": "string"})), body)[0] == "a b"


def test_each_record_of_a_union_of_references_gains_the_label():
    chat, mail = (
        record("shop.Chat", text="string"),
        record("shop.Mail", quoted="Chat", text=["null", "string"]),
    )
    codec = codec_of(["shop.Chat", "shop.Mail", "string"], references=[chat, mail])
    for body, event in (
        (long(0) + write("string", "hi"), {"text": "hi"}),
        (
            long(1) + write("string", "old") + long(1) + write("string", "hi"),
            {"quoted": {"text": "old"}, "text": "hi"},
        ),
    ):
        text, labelled = label(codec, body)
        assert (text, read_labelled(codec, labelled)) == ("hi", event | {"classification": READ_BACK})
    assert label(codec, long(2) + write("string", "hi")).reason == "not_object"


def test_a_record_that_holds_itself_is_labelled_once_and_old_readers_still_read_it():
    schema = record("shop.Ticket", parent=["null", "Ticket"], text="string")
    event = {"parent": {"parent": None, "text": "first"}, "text": "second"}
    codec = codec_of(schema)
    _, labelled = label(codec, write(schema, event))
    assert read_labelled(codec, labelled) == event | {"classification": READ_BACK}
    derived = json.loads(codec.derived().text)
    assert fastavro.schemaless_reader(BytesIO(labelled), derived, schema) == event


def test_apaches_library_reads_the_output_and_finds_the_schemas_compatible_both_ways():
    schema = record("shop.Ticket", text="string") | {"doc": "A ticket.", "connect.name": "shop.Ticket"}
    codec = codec_of(schema)
    own, derived = avro.schema.parse(json.dumps(schema)), avro.schema.parse(codec.derived().text)
    labelled = label(codec, write(schema, {"text": "hi"}))[1]
    event = avro.io.DatumReader(derived).read(avro.io.BinaryDecoder(BytesIO(labelled)))
    assert event == {"text": "hi", "classification": READ_BACK}
    assert (derived.doc, derived.get_prop("connect.name")) == ("A ticket.", "shop.Ticket")
    for reader, writer in ((own, derived), (derived, own)):
        verdict = ReaderWriterCompatibilityChecker().get_compatibility(reader, writer)
        assert verdict.compatibility is SchemaCompatibilityType.compatible
    assert codec.essence(Schema("AVRO", json.dumps(derived.to_json()))) == codec.essence(codec.derived())


def test_several_labellers_null_labels_and_lists_of_labels():
    schema = record("Event", title="string", text="string")
    codec = codec_of(
        schema, {"output_field": "intent"}, {"output_field": "tags", "text_fields": ["title", "text"]}
    )
    decoded = codec.decode([write(schema, {"title": "a", "text": "b"})])
    (labelled,) = decoded.labelled([*answers(1, -1), *answers(1, 0, [(LABEL, "x")])])
    assert decoded.texts == [["b"], ["a b"]]
    event = read_labelled(codec, labelled)
    assert (event["intent"], event["tags"]) == (READ_BACK | {"label": None}, ADDED | {"labels": [LABEL, "x"]})


def test_a_labelled_event_is_labelled_again_only_on_request_or_in_another_field():
    schema = record("Event", text="string")
    first = codec_of(schema)
    body = write(schema, {"text": "hi"})
    derived, labelled = json.loads(first.derived().text), label(first, body)[1]
    assert label(codec_of(derived), labelled).reason == "output_field_taken"
    assert label(codec_of(derived), body + b"\0") == label(codec_of(derived, overwrite=True), labelled)
    assert label(codec_of(derived), body + b"\0") == ("hi", labelled)
    assert codec_of(derived).derived() == first.derived()
    second = codec_of(derived, output_field="mood")
    event = read_labelled(second, label(second, labelled)[1])
    assert event == {"text": "hi", "classification": READ_BACK, "mood": READ_BACK}


@pytest.mark.parametrize(
    ("schema", "options", "said"),
    [
        ("string", {}, "no record"),
        (record("Event", text="string", classification="string"), {}, "field 'classification' of its own"),
        (record("Event", text="string"), {"output_field": "meta.label"}, "no dots"),
        (record("Event", text="Missing"), {}, "unknown type Missing"),
        ({"type": "record", "name": "Event"}, {}, "not valid"),
        (record("Event", text={"type": "fixed", "name": "F", "size": -1}), {}, "not valid"),
    ],
)
def test_a_schema_that_cannot_take_the_label_says_why(schema, options, said):
    with pytest.raises(Unusable, match=said):
        codec_of(schema, **options).derived()


def test_a_failure_never_quotes_the_event():
    failure = label(codec_of(record("Event", text="bytes")), write("bytes", b"secret"))
    assert isinstance(failure, Failure)
    assert "secret" not in failure.detail
