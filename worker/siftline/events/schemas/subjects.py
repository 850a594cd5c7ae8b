"""Where the schemas of labelled events, and of their keys, stand in the registry, and how they get there."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import structlog

from siftline.events.codec import Unavailable
from siftline.events.contract import Reason
from siftline.events.schemas.framing import SchemaId
from siftline.events.schemas.registry import Refused, Registered, Registry
from siftline.events.schemas.schema import Schema, SchemaCodec, Unusable

log = structlog.get_logger(__name__)


class Standing(NamedTuple):
    """A schema's place among those of its topic."""

    suffix: str
    """What follows the topic's name in its subject's, and so in the subjects of the topics written."""
    earlier: list[Schema] | None
    """The subject's versions before it, oldest first. None if it is not among the topic's schemas."""


class Subjects:
    def __init__(self, registry: Registry, *, may_register: bool) -> None:
        self._registry, self._may_register = registry, may_register

    def standing(self, topic: str, schema_id: SchemaId, name: str | None) -> Standing:
        """Tries each of Confluent's three ways to name a subject: by topic, by both, and by record."""
        homes = [(f"{topic}-value", "value"), *([(f"{topic}-{name}", name), (name, name)] if name else [])]
        for subject, suffix in homes:
            if (earlier := self.before(subject, schema_id)) is not None:
                return Standing(suffix, earlier)
        return Standing("value", None)

    def before(self, subject: str, schema_id: SchemaId) -> list[Schema] | None:
        """The subject's versions before the one with this id, oldest first. None if it has no such one."""
        versions = list(self._registry.versions(subject))[::-1]
        place = next((at for at, version in enumerate(versions) if version.has_id(schema_id)), None)
        return None if place is None else [version.schema for version in versions[:place]]

    def find(self, subject: str, codec: SchemaCodec) -> Registered | None:
        """The version of a subject that is the codec's derived schema."""
        wanted = codec.essence(codec.derived())
        for version in self._registry.versions(subject):
            with suppress(Unusable):
                if version.schema.kind == codec.kind and codec.essence(version.schema) == wanted:
                    return version
        return None

    def provide(self, topic: str, codec: SchemaCodec, standing: Standing) -> Registered:
        """The derived schema, as registered for a written topic. Raises `Unusable` or `Unavailable`."""
        subject = f"{topic}-{standing.suffix}"
        if found := self.find(subject, codec):
            return found
        if not self._may_register:
            missing = (
                f"subject {subject!r} lacks the schema of the labelled events: "
                "set --register-schemas, or register what `siftline check` prints"
            )
            # A new version of the topic's own schema is worth waiting for: that keeps its events in order.
            if standing.earlier is None:
                raise Unusable(missing, Reason.SCHEMA_NOT_REGISTERED)
            raise Unavailable(missing)
        # The registry checks each version against the one before, so they go in in the input's order.
        for schema in standing.earlier or ():
            with suppress(Unusable, Refused):
                if schema.kind == codec.kind and not self.find(subject, older := codec.in_version(schema)):
                    self._register(subject, older.derived())
        try:
            return self._register(subject, codec.derived())
        except Refused as refusal:
            detail = f"the registry refuses the labelled events' schema for subject {subject!r} ({refusal})"
            raise Unusable(detail, Reason.SCHEMA_NOT_REGISTERED) from None

    def copy_key_schema(self, source: str, schema_id: SchemaId, topics: Sequence[str]) -> None:
        """Keys leave as they came, and readers find their schema by its id, so a refusal stops nothing."""
        earlier = self.before(f"{source}-key", schema_id)
        if earlier is None or not (schema := self._registry.by_id(schema_id)):
            return
        for subject in (f"{topic}-key" for topic in topics):
            present = [version.schema for version in self._registry.versions(subject)]
            for each in (*earlier, schema) if schema not in present else ():
                try:
                    if each not in present:
                        self._register(subject, each)
                except Refused as refusal:
                    log.warning("the registry refuses a key's schema", subject=subject, cause=str(refusal))

    def _register(self, subject: str, schema: Schema) -> Registered:
        try:
            registered = self._registry.register(subject, schema)
        except Refused:
            # Of two requests that make a subject at once, Apicurio refuses the later. A retry is answered.
            registered = self._registry.register(subject, schema)
        log.info("schema registered", subject=subject, id=registered.number)
        return registered
