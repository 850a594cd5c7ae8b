"""The contract with the readers of our topics. The codecs write these shapes, and our readers use them."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import msgspec
from pydantic import BaseModel, ConfigDict, Field

from siftline.model.results import Stage
from siftline.paths import Steps

SOURCE_HEADER = "siftline.source"
REASON_HEADER = "siftline.reason"
DETAIL_HEADER = "siftline.detail"
TRUNCATED_HEADER = "siftline.truncated"
REPLAYED_HEADER = "siftline.replayed"
TOPIC_ID_HEADER = "siftline.topic_id"
TIMESTAMP_HEADER = "siftline.timestamp"
LABEL_HEADER = "siftline.label."
"""The classifier's name follows."""
DOUBT_HEADER = "siftline.doubt"
"""On a copy for review: the output field of the classifier that is in doubt."""
# Confluent's, for a schema's id that is not in the first bytes.
KEY_ID_HEADER, VALUE_ID_HEADER = "__key_schema_id", "__value_schema_id"


class Reason(StrEnum):
    """Why a record is a dead letter. Stored in topics, so a value never changes its meaning."""

    NO_VALUE = "no_value"
    BAD_HEADER = "bad_header"
    TOO_LARGE = "too_large"
    SCHEMA_REGISTRY = "schema_registry"
    NOT_UTF8 = "not_utf8"
    TOO_DEEP = "too_deep"
    NOT_JSON = "not_json"
    NOT_OBJECT = "not_object"
    NO_TEXT = "no_text"
    TEXT_NOT_STRING = "text_not_string"
    OUTPUT_FIELD_TAKEN = "output_field_taken"
    OUTPUT_TOO_LARGE = "output_too_large"
    OUTPUT_REFUSED = "output_refused"
    ROUTE_REFUSED = "route_refused"
    NOT_ENVELOPE = "not_envelope"
    UNKNOWN_SCHEMA = "unknown_schema"
    BAD_SCHEMA = "bad_schema"
    BAD_BODY = "bad_body"
    SCHEMA_NOT_REGISTERED = "schema_not_registered"


class Failure(NamedTuple):
    """Why one record has no label. The detail never quotes the event."""

    reason: Reason
    detail: str


class Classification(BaseModel):
    """The field that siftline adds to an event."""

    model_config = ConfigDict(extra="forbid")

    label: str | None = Field(description="Null without evidence, or under min_confidence.")
    confidence: float = Field(ge=0, le=1)
    stage: Stage = Field(description="The step of the cascade that decided.")
    model: str = Field(description="The model's version.")
    labels: list[str] | None = Field(
        default=None, description="In multi_label mode only: every label that applies, best first."
    )


class InputEvent(BaseModel):
    """An event to label, under the default settings. Other fields pass through untouched."""

    model_config = ConfigDict(extra="allow")

    text: str


class LabelledEvent(InputEvent):
    """An event on the output topic, under the default settings."""

    classification: Classification


class ReviewCandidate(BaseModel):
    """A label that was in the running."""

    label: str
    score: float


class ReviewClassification(Classification):
    candidates: list[ReviewCandidate] = Field(description="Best first.")


class ReviewEvent(InputEvent):
    """The copy of a doubtful event on the review topic, under the default settings."""

    classification: ReviewClassification


class ReadClassification(ReviewClassification):
    """The field as our own readers take it: from the output or the review topic, and from any release."""

    model_config = ConfigDict(extra="ignore")

    stage: Stage = "none"
    model: str = ""
    candidates: list[ReviewCandidate] = []


def classification_reader(output: Steps) -> Callable[[bytes], ReadClassification]:
    """A function that takes the output field from a labelled JSON event, or raises `ValueError`."""
    members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode

    def read(value: bytes) -> ReadClassification:
        for step in output:
            value = bytes(members(value).get(step, b""))
        return ReadClassification.model_validate_json(value)

    return read


class DeadLetterHeaders(BaseModel):
    """The headers that follow a dead letter's own. Their values are UTF-8 text."""

    reason: Reason = Field(alias=REASON_HEADER)
    detail: str = Field(alias=DETAIL_HEADER, description="The cause in words, for a person.")
    timestamp: int | None = Field(
        default=None,
        alias=TIMESTAMP_HEADER,
        description="The record's own time, in milliseconds. If absent, it is the dead letter's.",
    )
    topic_id: str | None = Field(
        default=None, alias=TOPIC_ID_HEADER, description="The input topic's id, where the brokers keep one."
    )
    source: str = Field(alias=SOURCE_HEADER, pattern=r"^[^/]+/\d+/\d+$", description="topic/partition/offset")
    truncated: bool = Field(
        default=False, alias=TRUNCATED_HEADER, description="The value did not fit, and was left out."
    )
