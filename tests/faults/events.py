"""The events of a fault run, as JSON or as Avro: how they are written, and how they are read back."""

import json
from functools import cache
from io import BytesIO

import fastavro
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from tests.stream.harness import event

FORMATS = ("json", "avro", "mixed")
# Three events in five have the first, and are routed.
TEXTS = ("where is my refund", "where is my parcel")


class Events:
    """A mixed stream changes between the two formats at every third event."""

    def __init__(self, form="json", registry=None):
        self._form, self._registry = form, registry and SchemaRegistryClient({"url": registry})
        self._fields = [{"name": "id", "type": "long"}, {"name": "text", "type": ["null", "string"]}]
        self._schema = cache(lambda number: fastavro.parse_schema(json.loads(self._text_of(number))))

    def new_version(self, topics):
        """Give the Avro events that follow one more field, under an id that no worker has seen."""
        if self._registry:
            self._fields.append({"name": f"extra{len(self._fields)}", "type": "int", "default": 7})
            schema = Schema(json.dumps({"type": "record", "name": "Event", "fields": self._fields}))
            (self._id,) = {self._registry.register_schema(f"{topic}-value", schema) for topic in topics}

    def write(self, number, *, with_text):
        value = event(number, TEXTS[number % 5 % 2]) if with_text else json.dumps({"id": number}).encode()
        if self._form == "json" or (self._form == "mixed" and number // 3 % 2):
            return value
        schema_id, written = self._id, BytesIO()
        fastavro.schemaless_writer(written, self._schema(schema_id), json.loads(value))
        return schema_id.to_bytes(5) + written.getvalue()

    def read(self, value):
        if value[0]:
            return json.loads(value)
        return fastavro.schemaless_reader(BytesIO(value[5:]), self._schema(int.from_bytes(value[:5])))

    @staticmethod
    def keeps(original, labelled):
        """Whether the labelled value has the original's bytes, in its format."""
        if original[0]:
            return labelled.rpartition(b',"classification":')[0] + b"}" == original
        return not labelled[0] and labelled[5:].startswith(original[5:])

    def close(self):
        if self._registry:
            self._registry.close()

    def _text_of(self, schema_id):
        return self._registry.get_schema(schema_id).schema_str
