import json

import pytest
from jsonschema import Draft7Validator, Draft202012Validator
from referencing import Registry
from referencing.jsonschema import DRAFT7

from siftline.events.schemas.json_schema import JsonSchemaCodec
from siftline.events.schemas.schema import Schema, Unusable, UsedSchema
from tests.events.labelling import label, labellers

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
CLOSED = TEXT | {"additionalProperties": False}
OTHERS = {
    "ticket.json": {"$id": "ticket.json", "$ref": "#/definitions/T", "definitions": {"T": CLOSED}},
    "order.json": {"type": "object", "required": ["price"]},
}
EVENT = {"text": "hi"}


def codec_of(schema, **options):
    references = tuple(UsedSchema(name, name, 1, json.dumps(each)) for name, each in OTHERS.items())
    return JsonSchemaCodec(Schema("JSON", json.dumps(schema), references), labellers(**options))


def is_valid(event, schema):
    known = Registry().with_resources((name, DRAFT7.create_resource(each)) for name, each in OTHERS.items())
    validator = Draft202012Validator if "unevaluatedProperties" in schema else Draft7Validator
    return validator(schema, registry=known).is_valid(event)


@pytest.mark.parametrize("output_field", ["classification", "meta.intent"])
@pytest.mark.parametrize(
    "schema",
    [
        CLOSED,
        TEXT | {"additionalProperties": {"type": "string"}},
        TEXT | {"maxProperties": 1, "propertyNames": {"maxLength": 4}},
        TEXT | {"patternProperties": {"[a-z]": {"type": "string"}}},
        {"allOf": [TEXT], "unevaluatedProperties": False},
        {"allOf": [CLOSED, {"minProperties": 1}]},
        {"if": TEXT, "then": CLOSED},
        {"$ref": "#/$defs/a~1b", "$defs": {"a/b": CLOSED}},
        {"oneOf": [{"$ref": "ticket.json"}, {"$ref": "order.json"}, {"type": "null"}]},
        {"$ref": "ticket.json#/definitions/T"},
    ],
)
def test_the_output_is_valid_under_the_derived_schema_which_stays_as_strict(schema, output_field):
    codec = codec_of(schema, output_field=output_field)
    labelled, derived = (
        json.loads(label(codec, json.dumps(EVENT).encode())[1]),
        json.loads(codec.derived().text),
    )
    assert [is_valid(EVENT, schema), is_valid(labelled, schema)] == [True, False]
    assert is_valid(labelled, derived)
    assert not is_valid(labelled | {"stray": 1}, derived)
    assert codec_of(derived, output_field=output_field).derived() == codec.derived()


def test_a_reference_that_leads_nowhere_says_so():
    with pytest.raises(Unusable, match=r"no reference named lost\.json"):
        codec_of({"$ref": "lost.json"}).derived()
