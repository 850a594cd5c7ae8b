"""Settings of the worker: its topics, its group and its delivery."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from siftline.settings.connection import ConnectionSettings


def _topic_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in {".", ".."}:
        raise ValueError("a topic's name has 1 to 249 letters, digits, dots, hyphens or underscores")
    return name


TopicName = Annotated[str, AfterValidator(_topic_name)]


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
