"""A pipeline whose events are written and read by confluent-kafka's own serializers."""

import json

from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import json_format, message_factory

from siftline.events.schemas.protobuf.descriptors import link, load_files
from siftline.events.schemas.schema import Schema as OwnSchema
from siftline.events.schemas.schema import UsedSchema
from tests.commands import siftline

REFUND, PARCEL = "where is my refund", "the parcel is late"
PROTO = """syntax = "proto3"; package shop; import "who.proto"; import "google/protobuf/timestamp.proto";
message Order { int32 id = 1; }
message Ticket { int32 id = 1; string text = 2; Who who = 3; google.protobuf.Timestamp at = 4; }"""
WHO = 'syntax = "proto3"; package shop; message Who { string name = 1; }'
CLOSED = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "title": "Ticket",
    "type": "object",
    "properties": {"id": {"type": "integer"}, "text": {"type": "string"}},
    "additionalProperties": False,
}


def avro(name="Ticket", **fields):
    declared = [
        {"name": field, "type": kind} for field, kind in ({"id": "int", "text": "string"} | fields).items()
    ]
    return json.dumps({"type": "record", "name": name, "fields": declared})


def ticket_class(text, who=WHO):
    schema = OwnSchema("PROTOBUF", text, (UsedSchema("who.proto", "", 1, who),))
    return message_factory.GetMessageClass(link(load_files(schema)).message_types_by_name["Ticket"])


class Shop:
    """A pipeline whose events have schemas."""

    def __init__(self, pipeline, front, client):
        self.pipeline, self.front, self.registry = pipeline, front, client
        pipeline.settings |= {"schema_registry": front.url, "register_schemas": True}
        self.flags = [f"--{name}={pipeline.settings[name]}" for name in ("brokers", "input", "dictionary")]
        self.flags.append(f"--schema-registry={front.url}")

    def serializer(self, form, schema=None, **conf):
        if form == "protobuf":
            ticket = ticket_class(PROTO)
            own = ProtobufSerializer(ticket, self.registry, conf)
            return lambda event, context: own(ticket(**event), context)
        if form == "json":
            return JSONSerializer(json.dumps(CLOSED), self.registry, conf=conf)
        return AvroSerializer(self.registry, schema or avro(), conf=conf)

    def records(self, serializer, *events):
        contexts = [SerializationContext(self.pipeline.input, "value", [("trace", b"1")]) for _ in events]
        return [
            {"value": serializer(event, context), "headers": context.headers}
            for event, context in zip(events, contexts, strict=True)
        ]

    def read(self, form, message):
        context = SerializationContext(message.topic(), "value", message.headers())
        if form == "protobuf":
            derived = self.registry.get_latest_version(f"{message.topic()}-value").schema.schema_str
            read = ProtobufDeserializer(ticket_class(derived), {}, self.registry)(message.value(), context)
            return json_format.MessageToDict(read, True)
        if form == "json":
            return JSONDeserializer(None, schema_registry_client=self.registry)(message.value(), context)
        return AvroDeserializer(self.registry)(message.value(), context)

    def labels(self, form, messages):
        return [self.read(form, message)["classification"].get("label") for message in messages]

    def subjects(self):
        ours = (self.pipeline.output, self.pipeline.settings.get("review_topic", "?"))
        return sorted(name for name in self.registry.get_subjects() if name.startswith(ours))

    def check(self, *more):
        return siftline("check", *self.flags, f"--output={self.pipeline.output}", *more)
