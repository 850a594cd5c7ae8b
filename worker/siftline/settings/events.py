"""Settings of the events: their format, where their text is, and where their label goes."""

from itertools import permutations
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, field_validator, model_validator

from siftline.paths import Steps, parse_path


def _path(written: str) -> str:
    return parse_path(written).written


FieldPath = Annotated[str, AfterValidator(_path)]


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
            if outer.steps != inner.steps and leads_to(outer.steps, inner.steps):
                raise ValueError(
                    f"{inner.written!r} lies inside {outer.written!r}, which then cannot be a text: keep one"
                )
        return paths


class EventSettings(TextSettings):
    """The format of the events, and where their label goes."""

    format: Literal["json", "text", "connect"] = Field(
        default="json",
        description="json reads an object; text takes the whole value as the text; "
        "connect reads Kafka Connect's envelope of schema and payload.",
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
            if leads_to(self.output_steps, text.steps) or leads_to(text.steps, self.output_steps):
                raise ValueError(f"output_field {self.output_field!r} holds the text: choose another name")
        return self


def leads_to(outer: Steps | None, inner: Steps | None) -> bool:
    return outer is not None and inner is not None and inner[: len(outer)] == outer
