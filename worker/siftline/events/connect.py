"""Kafka Connect's JSON envelope. The label goes into the payload, and the schema beside it grows to match."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from siftline.events import irregular
from siftline.events.codec import Answers, Arrival, Codec, Decoded, Doubts, sift
from siftline.events.contract import Failure, Reason
from siftline.events.json_codec import JsonCodec
from siftline.events.labellers import Labellers
from siftline.events.mixed import Group, combine
from siftline.events.splicing import Output, open_gaps
from siftline.paths import Steps

# Grown schemas are remembered up to this count, if they are no longer than this: 32 MiB at most.
REMEMBERED_SCHEMAS, REMEMBERED_SCHEMA_BYTES = 128, 2**17

_LABEL_FIELDS = [
    {"type": "string", "optional": True, "field": "label"},
    {"type": "double", "optional": False, "field": "confidence"},
    {"type": "string", "optional": False, "field": "stage"},
    {"type": "string", "optional": False, "field": "model"},
    {"type": "array", "items": {"type": "string", "optional": False}, "optional": True, "field": "labels"},
]
_LABEL = {"type": "struct", "fields": _LABEL_FIELDS, "optional": True, "name": "siftline.Classification"}
_NOT_ENVELOPE = Failure(
    Reason.NOT_ENVELOPE, 'not {"schema", "payload"}; for a converter without schemas, set format to "json"'
)
_NOT_STRUCT = Failure(Reason.NOT_OBJECT, "the envelope's schema has no struct where output_field points")


class _Envelope(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    schema: msgspec.Raw
    payload: msgspec.Raw


class _Grown(NamedTuple):
    start: bytes
    """The labelled envelope, up to its payload."""
    parents: list[Steps]
    """The structs inside the original payload's schema that hold a label, outermost first."""


class _Opened(NamedTuple):
    grown: _Grown
    payload: bytes


class ConnectCodec(Codec):
    def __init__(self, labellers: Labellers) -> None:
        self._labellers, self._payloads = labellers, JsonCodec(labellers)
        self._parse = msgspec.json.Decoder(_Envelope).decode
        self._grow_known = lru_cache(REMEMBERED_SCHEMAS)(self._grow)

    def decode(self, values: Sequence[bytes], arrival: Arrival | None = None) -> Decoded:
        rows, opened, failures = sift(map(self._open, values))
        # A null payload is an event without text.
        inner = self._payloads.decode([b"{}" if each.payload == b"null" else each.payload for each in opened])
        read = _Envelopes(inner.rows, inner.texts, inner.failures, inner, [opened[row] for row in inner.rows])
        return combine([Group(rows, read)], failures, len(self._labellers))

    def _open(self, value: bytes) -> _Opened | Failure:
        settings = self._labellers.first
        if failure := irregular.too_large(value, settings):
            return failure
        try:
            envelope = self._parse(value.removeprefix(BOM_UTF8))
            schema = bytes(envelope.schema)
            grown = (self._grow_known if len(schema) <= REMEMBERED_SCHEMA_BYTES else self._grow)(schema)
        except (msgspec.DecodeError, ValueError, RecursionError):
            fault = irregular.as_object(value, settings)
            return fault if isinstance(fault, Failure) else _NOT_ENVELOPE
        return grown if isinstance(grown, Failure) else _Opened(grown, bytes(envelope.payload))

    def _grow(self, written: bytes) -> _Grown | Failure:
        """The schema with a field for each label."""
        schema = json.loads(written.decode())
        outputs = [output.steps for output in self._labellers.outputs] if schema is not None else []
        try:
            parents = {parent for steps in outputs for parent in _declared_parents(schema, steps)}
            for steps in outputs:
                _declare(schema, steps)
        except (LookupError, TypeError, AttributeError):
            return _NOT_STRUCT
        grown = json.dumps(schema, separators=(",", ":")).encode()
        return _Grown(b'{"schema":%b,"payload":' % grown, sorted(parents, key=len))


def _field(struct: dict[str, Any], name: str) -> dict[str, Any] | None:
    """Raises `LookupError` if it is no struct."""
    return next((field for field in struct["fields"] if field["field"] == name), None)


def _declared_parents(struct: dict[str, Any], steps: Steps) -> Iterator[Steps]:
    """The paths of those fields on the way to an output that the schema has already."""
    for depth, step in enumerate(steps[:-1], 1):
        if not (parent := _field(struct, step)):
            return
        struct = parent
        yield steps[:depth]


def _declare(struct: dict[str, Any], steps: Steps) -> None:
    """Make the label the last field of the struct at the end of `steps`."""
    name, rest, fields = steps[0], steps[1:], struct["fields"]
    parent = _field(struct, name)
    if not rest:
        fields[:] = [*(field for field in fields if field is not parent), _LABEL | {"field": name}]
        return
    if parent is None:
        fields.append(parent := {"type": "struct", "fields": [], "optional": True, "field": name})
    # Debezium's `before` and `after` are one named type, and must stay one for a converter to Avro.
    for field in fields:
        if field is parent or ("name" in parent and field.get("name") == parent["name"]):
            _declare(field, rest)


@dataclass(slots=True)
class _Envelopes(Decoded):
    payloads: Decoded
    opened: list[_Opened]

    def labelled(self, answers: Sequence[Answers]) -> list[bytes]:
        return [
            b"%b%b}" % (grown.start, _with_nulls(payload, labelled, grown.parents))
            for (grown, payload), labelled in zip(self.opened, self.payloads.labelled(answers), strict=True)
        ]

    def for_review(self, answers: Sequence[Answers], labeller: int, doubts: Doubts) -> list[bytes]:
        return self.payloads.for_review(answers, labeller, doubts)


_members = msgspec.json.Decoder(dict[str, msgspec.Raw] | None).decode


def _with_nulls(payload: bytes, labelled: bytes, parents: list[Steps]) -> bytes:
    """A struct that was null stays null, as a delete's `after`. With only a label it would be invalid."""
    if payload == b"null":
        return payload
    nulls: list[Steps] = []
    for steps in parents:
        value = payload
        for step in steps:
            value = bytes((_members(value) or {}).get(step, b"null"))
        if value == b"null" and not any(steps[: len(outer)] == outer for outer in nulls):
            nulls.append(steps)
    if not nulls:
        return labelled
    return b"null".join(
        open_gaps(labelled.decode(), [Output(steps, overwrite=True) for steps in nulls]).pieces
    )
