"""The records of the references topic. They are stored for years, so a field never changes its meaning."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from siftline.model.text.labels import label_fault, tidy_label
from siftline.model.text.normalising import text_key
from siftline.stream.kafka.records import Record
from siftline.wording import problem

# A label is copied into every event and metric that gets it; anything longer is a text in the wrong field.
MAX_LABEL_CHARACTERS = 200


def _tidied(label: str) -> str:
    if reason := label_fault(label):
        raise ValueError(reason)
    return tidy_label(label)


_Name = Annotated[str, Field(pattern=r"\S", max_length=MAX_LABEL_CHARACTERS), AfterValidator(_tidied)]


class ReferenceRecord(BaseModel):
    """The value of a record on the references topic. Other fields are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)

    text: str = Field(pattern=r"\S")
    label: _Name | tuple[_Name, ...] | None = Field(
        description="A list is for multi_label mode, where an empty one says that the text has no label. "
        "Null removes the text from the references, a file's row included.",
    )
    source: str | None = Field(default=None, description='"machine" if no person chose the label.')
    picked: str | None = Field(
        default=None, description='"random" if the text was drawn at random, to estimate the accuracy.'
    )

    def to_record(self) -> Record:
        value = self.model_dump_json(exclude_defaults=True)
        return Record(text_key(self.text).encode(), value.encode())


def fault(error: ValidationError) -> str:
    """What is wrong with a record, without quoting it."""
    # A label is tried as a text and as a list. That it is not of the other kind says least.
    errors = error.errors(include_input=False)
    first = min(
        errors, key=lambda each: (each["loc"][:1] != errors[0]["loc"][:1], each["type"].endswith("_type"))
    )
    what = "should not be blank" if first["type"] == "string_pattern_mismatch" else problem(first)
    return ": ".join([*map(str, first["loc"][:1]), what])
