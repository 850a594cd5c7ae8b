"""A schema as the registry holds it, and the interface of the codecs that read values under one."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple, Self

from siftline.events.codec import Codec
from siftline.events.contract import Failure, Reason
from siftline.events.labellers import Labellers


class UsedSchema(NamedTuple):
    """Another schema that a schema uses. The registry calls it a reference."""

    name: str
    subject: str
    version: int
    text: str


class Schema(NamedTuple):
    kind: str
    """AVRO, PROTOBUF or JSON."""
    text: str
    references: tuple[UsedSchema, ...] = ()
    """Direct and indirect ones, each after those that it uses."""

    @property
    def size(self) -> int:
        return len(self.text) + sum(len(reference.text) for reference in self.references)

    @property
    def reference_names(self) -> set[tuple[str, str, int]]:
        return {(name, subject, version) for name, subject, version, _ in self.references}

    def as_request(self) -> dict[str, object]:
        """The body of the request that registers it."""
        references = [
            {"name": name, "subject": subject, "version": version}
            for name, subject, version, _ in self.references
        ]
        return {"schemaType": self.kind, "schema": self.text, "references": references}


class Unusable(Exception):
    """No event under this schema can be labelled."""

    def __init__(self, detail: str, reason: Reason = Reason.BAD_SCHEMA) -> None:
        super().__init__(detail)
        self.failure = Failure(reason, detail)

    @classmethod
    def because_of(cls, error: Exception, problem: str) -> Self:
        """The `problem`, and the start of what a parser said of it."""
        return cls(f"{problem} ({type(error).__name__}: {error!s:.100})")


class SchemaCodec(Codec):
    """Reads the bodies of one schema's values: what follows their framing. It may raise `Unusable`."""

    kind: ClassVar[str]
    name: str | None
    """The full name of the events' type, which a subject may be named after."""

    def __init__(self, schema: Schema, labellers: Labellers) -> None:
        self.schema, self.labellers = schema, labellers

    @abstractmethod
    def derived(self) -> Schema:
        """The schema of the labelled events."""

    @staticmethod
    @abstractmethod
    def essence(schema: Schema) -> object:
        """What is equal for two spellings of one schema. A registry may return another than it got."""

    def in_version(self, schema: Schema) -> Self:
        """The codec for the same type of event, in another version of its schema."""
        return type(self)(schema, self.labellers)
