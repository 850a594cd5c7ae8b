"""Settings of a running worker that are not about moving events: its port, its log and its live updates."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from siftline.settings.stream import TopicName

MAX_AUTHOR_CHARACTERS = 200


def _none_if_empty(given: object) -> object:
    """So that a flag can take back what a config file sets."""
    return None if given == "" else given


class OpsSettings(BaseModel):
    """How a worker is watched."""

    metrics_host: str = Field(
        default="127.0.0.1", description="Address that serves /metrics, /healthz and /readyz."
    )
    metrics_port: int = Field(
        default=9464, ge=0, le=65535, description="Their port; 0 takes a free one and logs it."
    )
    stuck_after: float = Field(
        default=120.0, gt=0, description="Seconds without a turn of the loop before /healthz fails."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="The least severe message that is logged."
    )
    log_format: Literal["auto", "text", "json"] = Field(
        default="auto", description="auto writes text to a terminal and JSON Lines elsewhere."
    )


class ReferencesTopicSettings(BaseModel):
    """Where corrections are kept."""

    references_topic: Annotated[TopicName | None, BeforeValidator(_none_if_empty)] = Field(
        default=None,
        description="Compacted topic of one partition whose references are laid over the files. Empty: none.",
    )


class AuthorSettings(BaseModel):
    """Who writes to the references topic."""

    author: str | None = Field(
        default=None,
        max_length=MAX_AUTHOR_CHARACTERS,
        description="The name on what you write to the references topic. Unset: your login name.",
    )


class HoldoutSettings(BaseModel):
    """What a model must pass."""

    holdout: Annotated[str | None, BeforeValidator(_none_if_empty)] = Field(
        default=None, description="Labelled rows that are no references. Each new model is scored on them."
    )
    min_accuracy: float | None = Field(
        default=None, ge=0, le=1, description="A build, a start or a reload under this share is refused."
    )


class ReviewTopicSettings(BaseModel):
    """Where doubtful events are copied."""

    review_topic: TopicName | None = Field(
        default=None, description="Topic that holds a copy of each doubtful event, with its best candidates."
    )


class LiveSettings(OpsSettings, HoldoutSettings, ReferencesTopicSettings, ReviewTopicSettings):
    """All of the above, and what only the worker needs."""

    review_below: float = Field(
        default=0.5, ge=0, le=1, description="Events under this confidence go to the review topic too."
    )
    reload_interval: float = Field(
        default=1.0,
        ge=0,
        description="Seconds between looks at the model's files; 0 reloads them on SIGHUP only.",
    )
