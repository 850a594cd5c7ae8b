"""The codec of a worker with a Schema Registry: each value is read by the codec of its own schema."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

import structlog
from cachetools import LRUCache, TTLCache

from siftline.errors import UsageError
from siftline.events import irregular
from siftline.events.codec import Answers, Arrival, Codec, Decoded, Destinations, Doubts, Headers, Unavailable
from siftline.events.contract import VALUE_ID_HEADER, Failure, Reason
from siftline.events.labellers import Labellers
from siftline.events.mixed import Group, combine, take
from siftline.events.schemas.avro.codec import AvroCodec
from siftline.events.schemas.framing import Mark, SchemaId, by_mark, by_message, message_indices, without_id
from siftline.events.schemas.json_schema import JsonSchemaCodec
from siftline.events.schemas.protobuf.codec import ProtobufCodec
from siftline.events.schemas.registry import CACHE_CHARACTERS, Misconfigured, Registry
from siftline.events.schemas.schema import Schema, SchemaCodec, Unusable
from siftline.events.schemas.subjects import Subjects
from siftline.settings import Settings

log = structlog.get_logger(__name__)

# What an entry of a cache counts for beside its schema's text. So about 1,000 small schemas are held.
ENTRY_CHARACTERS = 2**14
# Seconds for which the registry is not asked again about a schema that was unknown, unusable or refused.
FAILURE_SECONDS = 10.0
# Seconds between two looks at a topic's keys, where they start like framed ones and have no subject.
UNFRAMED_KEYS_SECONDS = 60.0
# Entries in each of the caches of failures and of keys, which bad records could otherwise fill without end.
MOST_REMEMBERED = 10_000


class _Plan(NamedTuple):
    """How the values of one mark in one topic are labelled."""

    codec: SchemaCodec
    labelled_mark: Mark


class RegistryCodec(Codec):
    """Values without framing are left to `unframed`, so that a topic can move from JSON to a schema."""

    def __init__(
        self, settings: Settings, labellers: Labellers, destinations: Destinations | None, unframed: Codec
    ) -> None:
        self._labellers, self._destinations, self._unframed = labellers, destinations, unframed
        self._may_register = settings.register_schemas
        self.registry = Registry(settings)
        self.subjects = Subjects(self.registry, may_register=settings.register_schemas)
        self._schemas: LRUCache[bytes, Schema] = LRUCache(CACHE_CHARACTERS, _weight)
        self._plans: LRUCache[tuple[str, Mark], _Plan] = LRUCache(
            CACHE_CHARACTERS, lambda plan: _weight(plan.codec.schema)
        )
        self._failures: TTLCache[tuple[str, Mark], Failure] = TTLCache(MOST_REMEMBERED, FAILURE_SECONDS)
        self._key_marks: LRUCache[tuple[str, Mark], bool] = LRUCache(MOST_REMEMBERED)
        self._unframed_keys: TTLCache[str, bool] = TTLCache(MOST_REMEMBERED, UNFRAMED_KEYS_SECONDS)

    def close(self) -> None:
        self.registry.close()

    def prepare(self, inputs: Sequence[str]) -> None:
        try:
            has_schemas = [self.registry.version_numbers(f"{topic}-value") for topic in inputs]
            written = self._destinations.labelled if self._destinations else ()
            for topic in written if any(has_schemas) and not self._may_register else ():
                if not self.registry.version_numbers(f"{topic}-value"):
                    raise UsageError(
                        f"the registry has no schema for topic {topic!r}: "
                        "set --register-schemas, or register what `siftline check` prints"
                    )
        except Misconfigured as error:
            raise UsageError(str(error)) from None
        except Unavailable as error:
            log.warning("events that need the registry will wait for it", cause=str(error))

    def decode(self, values: Sequence[bytes], arrival: Arrival | None = None) -> Decoded:
        topic, headers = arrival or ("", ())
        groups, failures, settings = list[Group](), dict[int, Failure](), self._labellers.first
        if max(map(len, values), default=0) > settings.max_event_bytes:
            sized = ((row, irregular.too_large(value, settings)) for row, value in enumerate(values))
            failures = {row: failure for row, failure in sized if failure}
        for mark, all_rows in self.marks(topic, values, headers):
            rows = [row for row in all_rows if row not in failures] if failures else all_rows
            if mark is None:
                groups.append(Group(rows, self._unframed.decode(take(values, rows))))
            elif isinstance(plan := self._plan(topic, mark), Failure):
                failures |= dict.fromkeys(rows, plan)
            else:
                groups.append(Group(rows, _read(plan, mark, take(values, rows), rows, headers)))
        return combine(groups, failures, len(self._labellers))

    def note_keys(self, keys: Sequence[bytes | None], arrival: Arrival) -> None:
        """A plain number starts with the byte 0 too. A key is framed if the topic's subject has its id."""
        topic, written = arrival.topic, self._destinations
        if (
            not (self._may_register and written and written.labelled and any(keys))
            or topic in self._unframed_keys
        ):
            return
        for mark in by_mark([key or b"" for key in keys], arrival.headers, keys=True):
            if mark is None or (topic, mark) in self._key_marks:
                continue
            if not self.registry.version_numbers(f"{topic}-key"):
                self._unframed_keys[topic] = True
                return
            with suppress(Unusable):
                self.subjects.copy_key_schema(topic, mark.schema_id(), [*written.labelled, *written.others])
            self._key_marks[topic, mark] = True

    def marks(
        self, topic: str, values: Sequence[bytes], headers: Sequence[Headers | None]
    ) -> Iterator[tuple[Mark | None, Sequence[int]]]:
        """The rows that have each mark, a Protobuf message's indices included."""
        for mark, rows in by_mark(values, headers).items():
            kind = None
            if mark and (topic, mark) not in self._failures:
                try:
                    kind = self._schema(mark).kind
                except Unusable as error:
                    self._failures[topic, mark] = error.failure
            yield from (
                by_message(mark, values, rows).items() if mark and kind == "PROTOBUF" else [(mark, rows)]
            )

    def codec_of(self, mark: Mark) -> SchemaCodec:
        """Raises `Unusable`."""
        schema = self._schema(mark)
        if schema.kind == ProtobufCodec.kind:
            return ProtobufCodec(schema, self._labellers, message_indices(mark))
        return self.codec_for(schema)

    def codec_for(self, schema: Schema) -> SchemaCodec:
        """Of a Protobuf file, it reads the first message. Raises `Unusable`."""
        for codec in (AvroCodec, ProtobufCodec, JsonSchemaCodec):
            if schema.kind == codec.kind:
                return codec(schema, self._labellers)
        raise Unusable(f"schemas of type {schema.kind[:20]!r} are not read")

    def _schema(self, mark: Mark) -> Schema:
        if (schema := self._schemas.get(mark.start)) is None:
            if (schema := self.registry.by_id(schema_id := mark.schema_id())) is None:
                raise Unusable(f"the registry has no schema with the id {schema_id}", Reason.UNKNOWN_SCHEMA)
            self._schemas[mark.start] = schema
        return schema

    def _plan(self, topic: str, mark: Mark) -> _Plan | Failure:
        if known := self._plans.get((topic, mark)) or self._failures.get((topic, mark)):
            return known
        try:
            codec = self.codec_of(mark)
            plan = _Plan(codec, mark.with_id(self._labelled_id(topic, mark.schema_id(), codec)))
        except Unusable as error:
            self._failures[topic, mark] = error.failure
            return error.failure
        self._plans[topic, mark] = plan
        return plan

    def _labelled_id(self, topic: str, schema_id: SchemaId, codec: SchemaCodec) -> SchemaId:
        """A reader finds a schema by its id alone, so the output's serves the routes too."""
        if self._destinations is not None:
            codec.derived()
        if not (self._destinations and self._destinations.labelled):
            return schema_id
        standing = self.subjects.standing(topic, schema_id, codec.name)
        output, *_ = [self.subjects.provide(each, codec, standing) for each in self._destinations.labelled]
        return output.guid if output.guid and isinstance(schema_id, UUID) else int(output.number or 0)


def _weight(schema: Schema) -> int:
    return schema.size + ENTRY_CHARACTERS


def _read(
    plan: _Plan, mark: Mark, values: Sequence[bytes], rows: Sequence[int], headers: Sequence[Headers | None]
) -> Decoded:
    start = 0 if mark.in_header else len(mark.start)
    bodies = plan.codec.decode([value[start:] for value in values])
    others = [without_id(headers[rows[row]]) for row in bodies.rows] if mark.in_header else []
    return _Framed(bodies.rows, bodies.texts, bodies.failures, bodies, plan.labelled_mark, others)


@dataclass(slots=True)
class _Framed(Decoded):
    """Events of one schema. Each leaves with the derived schema's id, in the place where its own came."""

    bodies: Decoded
    mark: Mark
    other_headers: list[Headers]
    """Where the id is in a header: each event's headers without that one."""

    def labelled(self, answers: Sequence[Answers]) -> list[bytes]:
        bodies, start = self.bodies.labelled(answers), self.mark.start
        return bodies if self.mark.in_header else [start + body for body in bodies]

    def for_review(self, answers: Sequence[Answers], labeller: int, doubts: Doubts) -> list[bytes]:
        return self.bodies.for_review(answers, labeller, doubts)

    def new_headers(self, *, for_review: bool = False) -> Mapping[int, Headers]:
        added = [] if for_review else [(VALUE_ID_HEADER, self.mark.start)]
        return {at: [*headers, *added] for at, headers in enumerate(self.other_headers)}
