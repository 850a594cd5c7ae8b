"""The same events in each format that siftline reads, with a real Schema Registry."""

import json
from copy import copy

import httpx2

from benchmarks.stream.rig import PEERS
from siftline.events.labellers import Labellers
from siftline.events.schemas.avro.codec import AvroCodec
from siftline.events.schemas.protobuf.codec import ProtobufCodec
from siftline.events.schemas.protobuf.descriptors import load_files, to_base64
from siftline.events.schemas.schema import Schema
from siftline.settings import Settings
from tests.brokers.registry import JSON

FORMATS = ("json", "avro", "protobuf", "connect")
_AVRO = {
    "type": "record",
    "name": "Event",
    "fields": [{"name": "text", "type": "string"}, {"name": "id", "type": "long"}],
}
_PROTO = 'syntax = "proto3"; message Event { string text = 1; int64 id = 2; }'
_CONNECT = {
    "type": "struct",
    "fields": [{"type": "string", "field": "text"}, {"type": "int64", "field": "id"}],
}


def _varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def in_format(data, form, registry):
    """A `DataSet` whose events, and whose contestants' commands, are for this format."""
    if form == "json":
        return data
    changed, texts = copy(data), [row["text"].encode() for row in data.rows]
    if form == "connect":
        envelope = b'{"schema":%b,"payload":%%b}' % json.dumps(_CONNECT).encode()
        changed.value = lambda number: envelope % data.value(number)
        changed.command = lambda *arguments: [*data.command(*arguments), "--format=connect"]
        return changed
    if form == "avro":
        codec = AvroCodec(Schema("AVRO", json.dumps(_AVRO)), Labellers([Settings()]))
    else:
        descriptor = to_base64(load_files(Schema("PROTOBUF", _PROTO))[-1])
        codec = ProtobufCodec(Schema("PROTOBUF", descriptor), Labellers([Settings()]))
    answer = httpx2.post(f"{registry}/subjects/{form}/versions", json=codec.schema.as_request(), headers=JSON)
    start = answer.json()["id"].to_bytes(5)

    def value(number):
        text = b"%b %d" % (texts[number % len(texts)], number)
        if form == "avro":
            return start + _varint(2 * len(text)) + text + _varint(2 * number)
        return start + b"\0\n" + _varint(len(text)) + text + b"\x10" + _varint(number)

    def command(contestant, *places):
        plain = data.command(contestant, *places)
        if PEERS in plain:
            return [*plain, "100", form, registry, codec.derived().text]
        return [*plain, f"--schema-registry={registry}", "--register-schemas"]

    changed.value, changed.command = value, command
    return changed
