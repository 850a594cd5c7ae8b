"""Protobuf bodies, with Google's library as the judge."""

import base64
import json

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, unknown_fields
from hypothesis import given, settings
from hypothesis import strategies as st

from siftline.events.schemas.framing import Mark, by_message, message_indices
from siftline.events.schemas.protobuf.codec import ProtobufCodec
from siftline.events.schemas.protobuf.descriptors import link, load_files, to_base64
from siftline.events.schemas.schema import Schema, Unusable, UsedSchema
from siftline.model.results import Candidate
from siftline.paths import NotText, find_text, parse_path
from tests.events.labelling import ADDED, LABEL, answers, label, labellers

Field = descriptor_pb2.FieldDescriptorProto
WHO = UsedSchema("who.proto", "who", 1, 'syntax = "proto3"; package people; message Who { string name = 1; }')
SHOP = """
syntax = "proto3";
package shop;
import "who.proto";
import "google/protobuf/any.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "google/type/money.proto";
import "confluent/type/decimal.proto";
message Order { int64 id = 1; google.type.Money price = 2; confluent.type.Decimal tax = 3; }
message Ticket {
  message Note { string text = 1; }
  string text = 1;
  people.Who who = 2;
  repeated Note notes = 3;
  map<string, string> fields = 4;
  google.protobuf.StringValue title = 5;
  google.protobuf.Struct extra = 6;
  google.protobuf.Timestamp at = 7;
  google.protobuf.Any attached = 8;
  optional string mood = 9;
  reserved 1000 to max;
}
"""
SCHEMA = Schema("PROTOBUF", SHOP, (WHO,))


def class_of(schema, name="shop.Ticket"):
    return message_factory.GetMessageClass(link(load_files(schema)).pool.FindMessageTypeByName(name))


def as_dict(message):
    return json_format.MessageToDict(message, True, preserving_proto_field_name=True)


def codec_of(*several, schema=SCHEMA, message=(1,), **one):
    return ProtobufCodec(schema, labellers(*several, **one), message)


@pytest.fixture(scope="module")
def ticket():
    event = class_of(SCHEMA)(text="hi", who={"name": "Ann"}, notes=[{"text": "a"}, {"text": "b"}])
    event.fields["subject"], event.title.value, event.extra["body"] = "late", "help", "deep"
    event.at.seconds, event.attached.type_url = 2**63 - 1, "example.invalid/unknown.Type"
    return event.SerializeToString()


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("text", "hi"),
        ("who.name", "Ann"),
        ("notes[*].text", "a b"),
        ("fields.subject", "late"),
        ("title", "help"),
        ("extra.body", "deep"),
    ],
)
def test_text_is_found_wherever_a_message_keeps_it_and_unknown_fields_stay(ticket, path, text):
    body, codec = ticket + b"\xf8\x07\x2a", codec_of(text_fields=[path])
    found, labelled = label(codec, body)
    event = class_of(codec.derived()).FromString(labelled)
    assert (found, labelled[: len(body)], as_dict(event.classification)) == (
        text,
        body,
        ADDED | {"labels": []},
    )
    assert [(each.field_number, each.data) for each in unknown_fields.UnknownFieldSet(event)] == [(127, 42)]
    (copy,) = codec.decode([body]).for_review(answers(1), 0, {0: [Candidate("b", 0.5)]})
    assert find_text(json.loads(copy), [parse_path(path)]) == text


def test_a_nested_message_gains_the_label_and_its_neighbours_do_not():
    codec = codec_of(message=(1, 0))
    labelled = label(codec, class_of(SCHEMA, "shop.Ticket.Note")(text="hi").SerializeToString())[1]
    assert class_of(codec.derived(), "shop.Ticket.Note").FromString(labelled).classification.label == LABEL
    assert "classification" not in class_of(codec.derived()).DESCRIPTOR.fields_by_name


def test_an_empty_proto3_text_is_a_text_and_an_unset_optional_one_is_missing():
    assert label(codec_of(), b"")[0] == ""
    for path in ("mood", "who.name", "nowhere"):
        assert label(codec_of(text_fields=[path]), b"").reason == "no_text"
    assert label(codec_of(text_fields=["mood"]), class_of(SCHEMA)(mood="").SerializeToString())[0] == ""


def test_several_labellers_null_labels_and_lists_of_labels(ticket):
    codec = codec_of(
        {"output_field": "intent"}, {"output_field": "tags", "text_fields": ["who.name", "text"]}
    )
    decoded = codec.decode([ticket])
    (labelled,) = decoded.labelled([*answers(1, -1), *answers(1, 0, [(LABEL, "x")])])
    event = class_of(codec.derived()).FromString(labelled)
    assert decoded.texts == [["hi"], ["Ann hi"]]
    assert (event.intent.HasField("label"), event.intent.model, event.tags.labels) == (
        False,
        "abc",
        [LABEL, "x"],
    )
    assert [field.number for field in event.DESCRIPTOR.fields][-2:] == [100_000, 100_001]


def test_a_labelled_event_is_labelled_again_only_on_request_or_in_another_field():
    first = codec_of()
    derived, labelled = first.derived(), label(first, b"\n\2hi")[1]
    assert label(codec_of(schema=derived), labelled).reason == "output_field_taken"
    assert label(codec_of(schema=derived, overwrite=True), labelled) == ("hi", labelled)
    assert first.essence(codec_of(schema=derived).derived()) == first.essence(derived)
    second = codec_of(schema=derived, output_field="tone")
    event = class_of(second.derived()).FromString(label(second, labelled)[1])
    assert (event.classification.label, event.tone.label) == (LABEL, LABEL)
    # A service with the original schema has passed the label on, as an unknown field.
    assert label(first, labelled).reason == "output_field_taken"


def test_a_derived_schema_that_a_person_wrote_as_text_is_recognised():
    written = """syntax = "proto3"; package shop; // by hand
    message Ticket {
      string text = 1; map<string, int32> n = 2; SiftlineClassification classification = 100000;
    }
    message SiftlineClassification {
      optional string label = 1; double confidence = 2; string stage = 3;
      string model = 4; repeated string labels = 5;
    }"""
    own = 'syntax = "proto3"; package shop; message Ticket { string text = 1; map<string, int32> n = 2; }'
    codec = codec_of(schema=Schema("PROTOBUF", own), message=(0,))
    assert codec.essence(Schema("PROTOBUF", written)) == codec.essence(codec.derived())
    assert codec.essence(Schema("PROTOBUF", written.replace("int32", "sint32"))) != codec.essence(
        codec.derived()
    )


@pytest.mark.parametrize("start", ['syntax = "proto3";', 'edition = "2023";', '\ufeffsyntax = "proto3";'])
def test_a_schema_leaves_as_text_or_as_a_descriptor_as_it_came(start):
    own = start + " /* é } */\tmessage A {\tmessage B { string text = 1; reserved 5, 99 to max;\t} } // end"
    as_text = codec_of(schema=Schema("PROTOBUF", own), message=(0, 0))
    compiled = codec_of(schema=Schema("PROTOBUF", to_base64(load_files(as_text.schema)[-1])), message=(0, 0))
    assert "/* é } */" in as_text.derived().text
    assert base64.b64decode(compiled.derived().text, validate=True)
    assert as_text.essence(as_text.derived()) == compiled.essence(compiled.derived())


def test_proto2_with_a_default_extensions_and_bad_text():
    own = 'syntax = "proto2"; message Old { optional string text = 1 [default = "x"]; extensions 10 to max; }'
    codec = codec_of(schema=Schema("PROTOBUF", own), message=(0,))
    labelled = label(codec, b"\n\1x")[1]
    assert class_of(codec.derived(), "Old").FromString(labelled).classification.label == LABEL
    assert [label(codec, body).reason for body in (b"", b"\n\1\xff")] == ["no_text", "not_utf8"]


@pytest.mark.parametrize(
    ("text", "message", "said"),
    [
        ("message {", (0,), "not valid"),
        ('syntax = "proto3"; import "/etc/hostname"; message A {}', (0,), "not valid"),
        ('syntax = "proto3"; message A {}', (3,), "lacks the message"),
        ('syntax = "proto3"; message A { string classification = 1; }', (0,), "of its own"),
    ],
)
def test_a_schema_that_cannot_take_the_label_says_why(text, message, said):
    with pytest.raises(Unusable, match=said):
        codec_of(schema=Schema("PROTOBUF", text), message=message).derived()


@st.composite
def generated(draw):
    """A schema of three messages, each of which may hold the next, and an event of the first."""
    file = descriptor_pb2.FileDescriptorProto(
        name="g.proto", syntax=draw(st.sampled_from(["proto2", "proto3"]))
    )
    values = {Field.TYPE_STRING: st.text(max_size=5), Field.TYPE_SINT32: st.integers(-9, 9)}
    for depth in (2, 1, 0):
        message, fields = file.message_type.add(name=f"M{depth}"), {}
        for number, name in enumerate(draw(st.permutations("abc")), 1):
            kind, repeated = draw(st.sampled_from([*values, Field.TYPE_STRING])), draw(st.integers(0, 3)) == 0
            field = message.field.add(name=name, number=number * 9, type=kind, label=3 if repeated else 1)
            if kind == Field.TYPE_MESSAGE:
                field.type_name = f".M{depth + 1}"
            fields[name] = st.lists(values[kind], max_size=2) if repeated else values[kind]
        values[Field.TYPE_MESSAGE] = st.fixed_dictionaries({}, optional=fields)
    own = message_factory.GetMessageClass(
        descriptor_pool.DescriptorPool().Add(file).message_types_by_name["M0"]
    )
    schema = Schema("PROTOBUF", base64.b64encode(file.SerializeToString()).decode())
    return schema, own(**draw(values[Field.TYPE_MESSAGE]))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    generated(),
    st.lists(st.sampled_from(["a", "b.a", "b.c.a", "c[*].a"]), min_size=1, max_size=2, unique=True),
)
def test_the_text_found_is_protobufs_and_the_original_bytes_are_kept(drawn, paths):
    (schema, event), body = drawn, drawn[1].SerializeToString()
    codec = codec_of(schema=schema, message=(2,), text_fields=paths, missing_text="pass")
    outcome = label(codec, body)
    try:
        text = find_text(as_dict(event), list(map(parse_path, paths)))
    except NotText:
        assert outcome.reason == "text_not_string"
    else:
        assert (outcome[0], outcome[1][: len(body)]) == (text or "", body)
        labelled = class_of(codec.derived(), "M0").FromString(outcome[1])
        assert as_dict(labelled) == as_dict(event) | {"classification": ADDED | {"labels": []}}


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 90), st.integers(0, 90), st.binary(max_size=11)), max_size=8))
def test_a_damaged_body_is_a_dead_letter_or_else_a_whole_event(ticket, cuts):
    bodies = [ticket[:at] + new + ticket[at + gone :] for at, gone, new in cuts]
    codec = codec_of(text_fields=["text", "notes[*].text"])
    decoded = codec.decode([b"\n" + b"\x80" * 8 + b"\x10x", *bodies])
    assert decoded.failures[0].reason == "bad_body"
    for body in decoded.labelled(answers(len(decoded.rows))):
        assert class_of(codec.derived()).FromString(body).classification.label == LABEL


@settings(derandomize=True)
@given(st.lists(st.lists(st.integers(0, 300), min_size=1, max_size=4), min_size=1), st.binary(max_size=6))
def test_message_indices_are_read_as_confluent_writes_them_and_garbage_is_refused(chosen, garbage):
    from confluent_kafka.schema_registry.common.serde import SchemaId

    values = [SchemaId("PROTOBUF", 7, None, indices).id_to_bytes() + b"\0\2" for indices in chosen]
    values.append(values[0][:5] + garbage)
    groups = by_message(Mark(values[0][:5], False), values, range(len(values)))
    assert sorted(row for rows in groups.values() for row in rows) == list(range(len(values)))
    for mark, rows in groups.items():
        assert all(values[row].startswith(mark.start) for row in rows)
        assert all(list(message_indices(mark)) == chosen[row] for row in rows if row < len(chosen))
        if not mark.after_id:
            with pytest.raises(Unusable, match="framing"):
                message_indices(mark)
