"""The records of the references topic. They are stored for years, so a field never changes its meaning."""

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from siftline.model.text.labels import label_fault, tidy_label
from siftline.model.text.normalising import text_key
from siftline.stream.kafka.records import Record
from siftline.wording import problem

# A label is copied into every event and metric that gets it; anything longer is a text in the wrong field.
MAX_LABEL_CHARACTERS = 200


class ReferenceRecord(BaseModel):
    """The value of a record on the references topic. Other fields are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)

    text: str = Field(pattern=r"\S")
    label: str | None = Field(
        pattern=r"\S",
        max_length=MAX_LABEL_CHARACTERS,
        description="Null removes the text from the references, a file's row included.",
    )
    source: str | None = Field(default=None, description='"machine" if no person chose the label.')
    picked: str | None = Field(
        default=None, description='"random" if the text was drawn at random, to estimate the accuracy.'
    )

    @field_validator("label")
    @classmethod
    def _tidied(cls, label: str | None) -> str | None:
        if label is not None and (reason := label_fault(label)):
            raise ValueError(reason)
        return label and tidy_label(label)

    def to_record(self) -> Record:
        value = self.model_dump_json(exclude_defaults=True)
        return Record(text_key(self.text).encode(), value.encode())


def fault(error: ValidationError) -> str:
    """What is wrong with a record, without quoting it."""
    first = error.errors(include_input=False)[0]
    what = "should not be blank" if first["type"] == "string_pattern_mismatch" else problem(first)
    return ": ".join([*map(str, first["loc"]), what])
