"""Settings of the worker: its topics, its group and its delivery."""

import re
from datetime import UTC, date, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from siftline.settings.connection import ConnectionSettings


def _topic_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in {".", ".."}:
        raise ValueError("a topic's name has 1 to 249 letters, digits, dots, hyphens or underscores")
    return name


TopicName = Annotated[str, AfterValidator(_topic_name)]


def as_list(given: object) -> object:
    """One value stands for a list of one."""
    return [] if given is None else [given] if isinstance(given, str | int) else given


def parse_time(given: object) -> datetime:
    """A time without a zone is UTC, so that workers in different zones agree."""
    text = (given.isoformat() if isinstance(given, date) else str(given)).strip()
    if re.fullmatch(r"[0-9]{10}([0-9]{3})?", text):
        return datetime.fromtimestamp(int(text.ljust(13, "0")) / 1000, UTC)
    time = datetime.fromisoformat(text.upper())
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _start(given: object) -> object:
    if (word := str(given).strip().lower()) in ("earliest", "latest"):
        return word
    try:
        return parse_time(given)
    except ValueError:
        raise ValueError(
            "give earliest, latest, or a time such as 2026-03-01, 2026-03-01T09:30+01:00 or 1772353800000"
        ) from None


class OutputSettings(BaseModel):
    """Where labelled events and dead letters go, and under which promise."""

    output: TopicName | None = Field(default=None, description="The topic of labelled events.")
    dead_letter_topic: TopicName | None = Field(
        default=None, description="The topic of events that cannot be labelled. Unset: <output>.dlq."
    )
    delivery: Literal["at-least-once", "exactly-once"] | None = Field(
        default=None,
        description="exactly-once writes events and offsets in one transaction. "
        "Unset: exactly-once to a compacted output or route, else at-least-once.",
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

    input: Annotated[
        list[TopicName],
        BeforeValidator(as_list, json_schema_input_type=str | list[str]),
        AfterValidator(lambda names: list(dict.fromkeys(names))),
    ] = Field(default=[], description="The topics of events to label.")
    group: str | None = Field(
        default=None, min_length=1, description="The consumer group. Unset: siftline-<output>."
    )
    start: Annotated[
        datetime | Literal["earliest", "latest"], BeforeValidator(_start, json_schema_input_type=str | int)
    ] = Field(
        default="earliest",
        description="Where a new group begins: earliest, latest, or a time. "
        "That is ISO 8601, in UTC unless it names an offset, or Unix seconds or milliseconds.",
    )
    stop_at_end: bool = Field(
        default=False, description="Exit once the group has committed all that the input held at the start."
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
    linger: float = Field(
        default=0.015,
        ge=0,
        le=0.5,
        description="Seconds for which events that come quickly are gathered, which saves CPU. "
        "A lone event is not held. 0 gives the lowest delay.",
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
