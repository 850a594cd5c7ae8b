"""Settings of a worker with several classifiers, and of what it does with their labels."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from siftline.model.options import ModelOptions
from siftline.settings.sources import SourceSettings
from siftline.settings.stream import TopicName, as_list

PER_CLASSIFIER = (
    *SourceSettings.model_fields,
    *ModelOptions.model_fields,
    *("text_fields", "missing_text", "output_field", "overwrite"),
    *("holdout", "min_accuracy"),
    *("references_topic", "review_topic", "review_below", "reload_interval"),
)
"""The settings that may stand in a classifier's table. Every other one is the worker's."""
WITHOUT_FLAGS = ("classifiers", "routes")


class Route(BaseModel):
    """Events with one of these labels are copied to a topic."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    classifier: str | None = Field(default=None, description="Whose labels count. Unset: the only one's.")
    labels: Annotated[
        list[Annotated[str, Field(pattern=r"\S")]],
        BeforeValidator(as_list, json_schema_input_type=str | list[str | int]),
    ] = Field(min_length=1, description="One of them is enough.")
    topic: TopicName = Field(description="The topic of the copies.")


class SeveralSettings(BaseModel):
    """Classifiers and routes."""

    classifiers: dict[str, dict[str, Any]] = Field(
        default={},
        description="By name: each classifier's own settings. The top-level ones are its defaults. No flag.",
    )
    routes: list[Route] = Field(
        default=[], description="Each copies the events with one of its `labels` to its `topic`. No flag."
    )
    label_header: bool = Field(
        default=False, description="Add the header siftline.label.<name>, once for each label."
    )
