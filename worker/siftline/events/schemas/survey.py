"""What `siftline check` says of an input's schemas: whether their labelled events have theirs."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from siftline.events.codec import Arrival, Destinations
from siftline.events.schemas.framing import Mark, SchemaId
from siftline.events.schemas.protobuf.codec import ProtobufCodec
from siftline.events.schemas.registry_codec import RegistryCodec
from siftline.events.schemas.schema import Schema, SchemaCodec, Unusable
from siftline.wording import counted

SHOWN_FAILURES = 3


class Finding(NamedTuple):
    line: str
    fault: bool = False
    """Whether it would hold up a worker, or turn the topic's usual events into dead letters."""


class _Met(NamedTuple):
    schema_id: SchemaId
    codec: SchemaCodec
    needed: bool
    """It is in use, or the newest. An older version matters only if the topic still has its events."""


class Survey:
    """It registers nothing. `codec` is one that only reads."""

    def __init__(self, codec: RegistryCodec, destinations: Destinations, *, will_register: bool) -> None:
        self._codec, self._destinations, self._will_register = codec, destinations, will_register

    def of_topic(self, topic: str, latest: Iterable[tuple[Sequence[bytes], Arrival]]) -> Iterator[Finding]:
        """Covers each version of the topic's subjects, oldest first, and its latest events' schemas."""
        marks: set[Mark] = set()
        failures, events = Counter[str](), 0
        for values, arrival in latest:
            marks.update(mark for mark, _ in self._codec.marks(topic, values, arrival.headers) if mark)
            failures.update(
                failure.detail for failure in self._codec.decode(values, arrival).failures.values()
            )
            events += len(values)
        for detail, count in failures.most_common(SHOWN_FAILURES):
            share = f"{count:,} of the latest {counted(events, 'event')}"
            yield Finding(
                f"topic {topic}: {share} cannot be labelled: {detail}", failures.total() > events / 2
            )
        in_use: list[_Met] = []
        for mark in sorted(marks):
            with suppress(Unusable):
                in_use.append(_Met(mark.schema_id(), self._codec.codec_of(mark), True))
        met = list(self._versions(topic, in_use))
        known = {(each.codec.schema, each.codec.name) for each in met}
        met += [each for each in in_use if (each.codec.schema, each.codec.name) not in known]
        if not met:
            yield Finding(f"topic {topic}: no schema in subject {topic}-value, nor in its latest events")
        for each in met:
            yield from self._of_schema(topic, each)
        yield from self._of_keys(topic)

    def _versions(self, topic: str, in_use: list[_Met]) -> Iterator[_Met]:
        """Of a Protobuf file, the messages that are in use; if none is, the first."""
        messages = {each.codec.name: each.codec for each in in_use if isinstance(each.codec, ProtobufCodec)}
        versions = list(self._codec.registry.versions(f"{topic}-value"))
        for version in reversed(versions):
            needed = version is versions[0] or any(version.has_id(each.schema_id) for each in in_use)
            openers: list[Callable[[Schema], SchemaCodec]] = [
                codec.in_version for codec in messages.values() if codec.kind == version.schema.kind
            ]
            for opener in openers or [self._codec.codec_for]:
                with suppress(Unusable):
                    yield _Met(version.number or 0, opener(version.schema), needed)

    def _of_schema(self, topic: str, met: _Met) -> Iterator[Finding]:
        schema_id, codec, needed = met
        title = f"topic {topic}: schema {schema_id} ({' '.join(filter(None, (codec.kind, codec.name)))})"
        try:
            request = codec.derived().as_request()
        except Unusable as error:
            yield Finding(f"{title} cannot be labelled: {error}", needed)
            return
        suffix = self._codec.subjects.standing(topic, schema_id, codec.name).suffix
        for subject in (f"{written}-{suffix}" for written in self._destinations.labelled):
            if found := self._codec.subjects.find(subject, codec):
                yield Finding(f"{title} leaves as schema {found.number} of subject {subject}")
            else:
                yield from self._missing(title, subject, request, needed=needed)

    def _of_keys(self, topic: str) -> Iterator[Finding]:
        registry = self._codec.registry
        for version in list(registry.versions(f"{topic}-key"))[::-1]:
            title = f"topic {topic}: key schema {version.number}"
            for written in (*self._destinations.labelled, *self._destinations.others):
                if all(each.schema != version.schema for each in registry.versions(f"{written}-key")):
                    yield from self._missing(
                        title, f"{written}-key", version.schema.as_request(), needed=False
                    )

    def _missing(self, title: str, subject: str, request: object, *, needed: bool) -> Iterator[Finding]:
        if self._will_register:
            yield Finding(f"{title}: subject {subject} will get its schema")
        else:
            yield Finding(
                f"{title}: subject {subject} lacks its schema. POST /subjects/{subject}/versions", needed
            )
            yield Finding(json.dumps(request))  # In ASCII, so that a terminal gets no control character.
