"""Settings of the event codec, the connection to Kafka and the worker."""

import re
from itertools import permutations
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, SecretStr, field_validator, model_validator

from siftline.paths import Steps, parse_path


def _topic_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in {".", ".."}:
        raise ValueError("a topic's name has 1 to 249 letters, digits, dots, hyphens or underscores")
    return name


def _path(written: str) -> str:
    return parse_path(written).written


FieldPath = Annotated[str, AfterValidator(_path)]
TopicName = Annotated[str, AfterValidator(_topic_name)]


class TextSettings(BaseModel):
    """Where an event's text is."""

    text_fields: list[FieldPath] = Field(
        default=["text"],
        min_length=1,
        description="Where the text is: dotted paths, or JMESPath expressions.",
    )

    @property
    def chosen_text_fields(self) -> list[str]:
        """`text_fields` if the user has set it. A file's text is otherwise in its text column."""
        return self.text_fields if "text_fields" in self.model_fields_set else []

    @field_validator("text_fields")
    @classmethod
    def _no_text_inside_another(cls, paths: list[str]) -> list[str]:
        for outer, inner in permutations(map(parse_path, paths), 2):
            if outer.steps != inner.steps and _leads_to(outer.steps, inner.steps):
                raise ValueError(
                    f"{inner.written!r} lies inside {outer.written!r}, which then cannot be a text: keep one"
                )
        return paths


class EventSettings(TextSettings):
    """The format of the events, and where their label goes."""

    format: Literal["json", "text"] = Field(
        default="json", description="json reads an object; text takes the whole value as the text."
    )
    missing_text: Literal["dead-letter", "pass"] = Field(
        default="dead-letter", description="pass sends an event without text on, with the label null."
    )
    output_field: FieldPath = Field(
        default="classification", description="The dotted path of the field that receives the label."
    )
    overwrite: bool = Field(
        default=False, description="Replace a value already in output_field instead of refusing the event."
    )
    max_event_bytes: int = Field(default=8 * 2**20, ge=1, description="Larger events are dead letters.")

    @property
    def output_steps(self) -> Steps:
        return parse_path(self.output_field).steps or (self.output_field,)

    @model_validator(mode="after")
    def _label_spares_the_text(self) -> Self:
        for text in map(parse_path, ["text"] if self.format == "text" else self.text_fields):
            if _leads_to(self.output_steps, text.steps) or _leads_to(text.steps, self.output_steps):
                raise ValueError(f"output_field {self.output_field!r} holds the text: choose another name")
        return self


def _leads_to(outer: Steps | None, inner: Steps | None) -> bool:
    return outer is not None and inner is not None and inner[: len(outer)] == outer


class ConnectionSettings(BaseModel):
    """How to reach Kafka."""

    brokers: str | None = Field(default=None, description="Bootstrap brokers: host:port, comma-separated.")
    client: Literal["kafka-python", "librdkafka"] = Field(
        default="kafka-python", description="The Kafka client library."
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = Field(
        default=None,
        description="Unset: SASL_SSL with a SASL user, SSL with a certificate file, else PLAINTEXT.",
    )
    ssl_cafile: Path | None = Field(
        default=None, description="PEM file of the authorities to trust. Unset: the system's."
    )
    ssl_certfile: Path | None = Field(default=None, description="PEM client certificate, for mutual TLS.")
    ssl_keyfile: Path | None = Field(default=None, description="PEM key of the client certificate.")
    ssl_key_password: SecretStr | None = Field(default=None, description="Password of that key.")
    ssl_key_password_file: Path | None = Field(default=None, description="File that holds ssl_key_password.")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        default="PLAIN", description="How the SASL user logs in."
    )
    sasl_username: str | None = Field(default=None, description="The SASL user.")
    sasl_password: SecretStr | None = Field(default=None, description="The SASL user's password.")
    sasl_password_file: Path | None = Field(default=None, description="File that holds sasl_password.")
    client_properties: dict[str, str | int | float | bool] = Field(
        default={},
        repr=False,
        description="Further properties of the chosen client. Those that delivery rests on are refused.",
    )

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _any_letter_case(cls, value: object) -> object:
        return value.upper() if isinstance(value, str) else value


class OutputSettings(BaseModel):
    """Where labelled events and dead letters go, and under which promise."""

    output: TopicName | None = Field(default=None, description="The topic of labelled events.")
    dead_letter_topic: TopicName | None = Field(
        default=None, description="The topic of events that cannot be labelled. Unset: <output>.dlq."
    )
    delivery: Literal["at-least-once", "exactly-once"] | None = Field(
        default=None,
        description="exactly-once writes events and offsets in one transaction. "
        "Unset: exactly-once to a compacted output, else at-least-once.",
    )
    transaction_timeout: float = Field(
        default=10.0, ge=1, description="Seconds after which the broker aborts a dead worker's transaction."
    )

    @property
    def dead_letters(self) -> str:
        """The dead-letter topic in effect."""
        return self.dead_letter_topic or f"{self.output}.dlq"


class StreamSettings(OutputSettings, ConnectionSettings):
    """The worker."""

    input: TopicName | None = Field(default=None, description="The topic of events to label.")
    group: str | None = Field(
        default=None, min_length=1, description="The consumer group. Unset: siftline-<output>."
    )
    create_topics: bool = Field(default=False, description="Create the topics that are missing.")
    instance_id: str | None = Field(
        default=None,
        pattern=r"^[A-Za-z0-9._-]{1,249}$",
        description="Static membership: a name that this worker alone has, and keeps over restarts.",
    )
    session_timeout: float = Field(
        default=15.0, ge=1, description="Seconds of silence after which a worker's partitions move."
    )
    commit_interval: float = Field(
        default=0.1, ge=0, le=5, description="Seconds between commits while the worker keeps up."
    )
    max_in_flight_bytes: int = Field(
        default=32 * 2**20, ge=2**16, description="Most event bytes held between poll and commit."
    )
    max_dead_letter_share: float = Field(
        default=0.95,
        gt=0,
        le=1,
        description="Pause when this share of the last 10,000 records are dead letters, "
        "and no good events wait. 1 never pauses.",
    )
    shutdown_timeout: float = Field(
        default=15.0, gt=0, description="Seconds from SIGTERM to exit, whatever the brokers do."
    )

    @property
    def group_id(self) -> str:
        """The group in effect. Two outputs that shared one would each get a part of the events."""
        return self.group or f"siftline-{self.output}"

    @model_validator(mode="after")
    def _transactions_end_in_time(self) -> Self:
        if self.delivery == "exactly-once" and self.transaction_timeout < 2 * self.commit_interval:
            raise ValueError("transaction_timeout must be at least twice commit_interval")
        return self
