"""The codec of one Avro schema."""

import json
from collections.abc import Sequence
from functools import cached_property
from io import BytesIO
from typing import Any, cast

import fastavro
import numpy as np

from siftline.events import irregular
from siftline.events.contract import Failure, Reason
from siftline.events.labellers import Labellers
from siftline.events.schemas.appending import NOT_UTF8, AppendingCodec, Scan
from siftline.events.schemas.avro import walk
from siftline.events.schemas.avro.layout import lay_out
from siftline.events.schemas.avro.types import LABEL_FIELDS, LABEL_NAME, NOT_VALID, Types
from siftline.events.schemas.schema import Schema, Unusable

_LABEL = fastavro.parse_schema(["null", {"type": "record", "name": LABEL_NAME, "fields": LABEL_FIELDS}])
_FAILURES = {
    walk.CUT: Failure(Reason.BAD_BODY, "the Avro body ends before its schema does"),
    walk.GARBLED: Failure(
        Reason.BAD_BODY, "the Avro body has a length or a choice that its schema rules out"
    ),
    walk.OVERLONG: Failure(Reason.BAD_BODY, "the Avro body goes on after its schema ends"),
    walk.TOO_DEEP: irregular.TOO_DEEP,
    walk.TOO_MANY: Failure(
        Reason.BAD_BODY, f"the Avro body claims over {walk.VALUES_PER_BYTE} values for each of its bytes"
    ),
    walk.NOT_RECORD: Failure(
        Reason.NOT_OBJECT, "the Avro value is no record, so it has no place for a label"
    ),
}


class AvroCodec(AppendingCodec):
    kind = "AVRO"

    def __init__(self, schema: Schema, labellers: Labellers) -> None:
        super().__init__(schema, labellers)
        self._types = Types.of(schema)
        self.name = self._types.root if self._types.is_record(self._types.root) else None
        self._all_careful = not all(path.steps for path in self.paths)
        try:
            self._layout = lay_out(
                self._types, [path.steps or () for path in self.paths], labellers.output_names
            )
            self._plain = fastavro.parse_schema(self._types.written(logical=False))
        except Exception as error:  # fastavro raises many kinds.
            raise Unusable.because_of(error, NOT_VALID) from None

    def derived(self) -> Schema:
        return self._derived

    @cached_property
    def _derived(self) -> Schema:
        types, names = self._types, self.output_names()
        if not types.records():
            raise Unusable(_FAILURES[walk.NOT_RECORD].detail, Reason.NOT_OBJECT)
        for record in types.records():
            for field in () if types.ends_in_labels(record, names) else types.named[record]["fields"]:
                if field["name"] in names:
                    raise self.taken(field["name"])
        return Schema(self.kind, json.dumps(types.with_labels(names).written(), separators=(",", ":")))

    @staticmethod
    def essence(schema: Schema) -> object:
        return json.dumps(Types.of(schema).written(), sort_keys=True)

    def scan(self, bodies: Sequence[bytes]) -> Scan:
        sizes = np.fromiter(map(len, bodies), np.int64, len(bodies))
        outcomes, careful, spans = walk.walk(self._layout, b"".join(bodies), sizes)
        failures = {row: _FAILURES[outcomes.item(row)] for row in np.flatnonzero(outcomes).tolist()}
        columns = [_strings(bodies, starts, ends, failures) for starts, ends in spans[:-1].tolist()]
        rows = range(len(bodies)) if self._all_careful else np.flatnonzero(careful).tolist()
        # The last slot has where the labels start that an earlier worker added. Null ones are all zeros.
        kept = list(bodies)
        for row in np.flatnonzero(spans[-1, 0] >= 0).tolist():
            start = spans.item(-1, 0, row)
            kept[row] = bodies[row][:start]
            if row not in failures and any(bodies[row][start:]) and (taken := self._taken(bodies[row])):
                failures[row] = taken
        return Scan(columns, set(rows), failures, kept)

    def _taken(self, body: bytes) -> Failure | None:
        """For an event that has a label already."""
        guarded = [at for at, output in enumerate(self.labellers.outputs) if not output.overwrite]
        event = self.parse(body, strict=False) if guarded else {}
        return next(
            (self.labellers.taken(at) for at in guarded if event[self.labellers.output_names[at]]), None
        )

    def parse(self, body: bytes, *, strict: bool = True) -> dict[str, Any]:
        errors = "strict" if strict else "replace"
        event = fastavro.schemaless_reader(BytesIO(body), self._plain, None, handle_unicode_errors=errors)
        return cast(dict[str, Any], event)

    def encode(self, labeller: int, answer: dict[str, Any]) -> bytes:
        labels, written = answer["labels"], BytesIO()
        fastavro.schemaless_writer(
            written, _LABEL, answer | {"labels": None if labels is None else list(labels)}
        )
        return written.getvalue()


def _strings(
    bodies: Sequence[bytes], starts: list[int], ends: list[int], failures: dict[int, Failure]
) -> list[str | None]:
    spans = list(zip(bodies, starts, ends, strict=True))
    try:
        return [body[start:end].decode() if end >= 0 else None for body, start, end in spans]
    except UnicodeDecodeError:
        pass
    strings: list[str | None] = [None] * len(bodies)
    for row, (body, start, end) in enumerate(spans):
        try:
            strings[row] = body[start:end].decode() if end >= 0 else None
        except UnicodeDecodeError:
            failures.setdefault(row, NOT_UTF8)
    return strings
