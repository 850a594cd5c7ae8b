"""The records of the references topic. They are stored for years, so a field never changes its meaning."""

import codecs
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    RootModel,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from siftline.model.text.labels import label_fault, tidy_label
from siftline.model.text.normalising import label_key, text_key
from siftline.settings.live import MAX_AUTHOR_CHARACTERS
from siftline.stream.kafka.records import Record
from siftline.wording import problem

# A label is copied into every event and metric that gets it; anything longer is a text in the wrong field.
MAX_LABEL_CHARACTERS = 200


def _tidied(label: str) -> str:
    if reason := label_fault(label):
        raise ValueError(reason)
    return tidy_label(label)


_Name = Annotated[str, Field(pattern=r"\S", max_length=MAX_LABEL_CHARACTERS), AfterValidator(_tidied)]


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Another producer may have used this name in its own way, before it had a meaning here."""
    with suppress(ValidationError):
        return validate(value)
    return None


_Label = _Name | tuple[_Name, ...] | None
_Author = Annotated[
    Annotated[str, Field(max_length=MAX_AUTHOR_CHARACTERS)] | None,
    WrapValidator(_or_none),
    Field(description="Who wrote it."),
]
_Written = Annotated[
    AwareDatetime | None,
    WrapValidator(_or_none),
    Field(description="When it was first written, if `undo` has brought it back. Unset: its timestamp."),
]


class Entry(BaseModel):
    """What a record said of its text."""

    label: _Label
    source: str | None = None
    picked: str | None = None
    author: _Author = None
    written: AwareDatetime | None = None


_Earlier = Annotated[
    tuple[Entry, ...] | None,
    WrapValidator(_or_none),
    Field(description="What the text's earlier records said, oldest first, for `undo`."),
]


class ReferenceRecord(BaseModel):
    """A text with its label. Other fields are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)

    text: str = Field(pattern=r"\S")
    label: _Label = Field(
        description="A list is for multi_label mode, where an empty one says that the text has no label. "
        "Null removes the text from the references, as a removal does, but leaves it in the topic.",
    )
    source: str | None = Field(default=None, description='"machine" if no person chose the label.')
    picked: str | None = Field(
        default=None, description='"random" if the text was drawn at random, to estimate the accuracy.'
    )
    author: _Author = None
    written: _Written = None
    earlier: _Earlier = None

    @property
    def identity(self) -> str:
        return text_key(self.text)

    def entry(self, stamped: datetime | None) -> Entry:
        said = {name: getattr(self, name) for name in Entry.model_fields}
        return Entry.model_validate(said | {"written": self.written or stamped})

    def to_record(self) -> Record:
        return Record(self.identity.encode(), self.model_dump_json(exclude_defaults=True).encode())


class Removal(BaseModel):
    """The text with this key is no reference, whatever a file says. Other fields are ignored."""

    # It has no field `text`, so a release that does not know it takes it for a bad record, and a tombstone.
    model_config = ConfigDict(hide_input_in_errors=True)

    text_key: str = Field(pattern="^[0-9a-f]{64}$", description="The SHA-256 of the normalised text.")
    label: None
    erased: bool = Field(default=False, description="Workers also wipe their copies, and `undo` refuses.")
    author: _Author = None
    written: _Written = None
    earlier: _Earlier = None

    @property
    def identity(self) -> str:
        return self.text_key

    def entry(self, stamped: datetime | None) -> Entry:
        return Entry(label=None, author=self.author, written=self.written or stamped)

    def to_record(self) -> Record:
        return Record(self.identity.encode(), self.model_dump_json(exclude_defaults=True).encode())


class TopicValue(RootModel[ReferenceRecord | Removal]):
    """The value of a record on the references topic."""


def parse(value: bytes) -> ReferenceRecord | Removal:
    """Raises `ValidationError`, with what keeps the value from being a reference."""
    value = value.removeprefix(codecs.BOM_UTF8)
    try:
        return ReferenceRecord.model_validate_json(value)
    except ValidationError:
        with suppress(ValidationError):
            return Removal.model_validate_json(value)
        raise


def parsed_or_none(value: bytes | None) -> ReferenceRecord | Removal | None:
    """None for a tombstone, and for a bad record, which acts as one."""
    with suppress(ValidationError):
        return None if value is None else parse(value)
    return None


def time_of(timestamp: int) -> datetime | None:
    """A record's timestamp as a time. A producer may have given none, or any number."""
    with suppress(OverflowError):
        return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=timestamp) if timestamp > 0 else None
    return None


def written_by(
    entry_author: str | None, written: datetime | None, author: str | None, since: datetime | None
) -> bool:
    """Whether a record is this author's, in any case, and no older than this. None asks for nothing."""
    return (author is None or label_key(author) == label_key(entry_author or "")) and (
        since is None or (written is not None and written >= since)
    )


def fault(error: ValidationError) -> str:
    """What is wrong with a record, without quoting it."""
    # A label is tried as a text and as a list. That it is not of the other kind says least.
    errors = error.errors(include_input=False)
    first = min(
        errors, key=lambda each: (each["loc"][:1] != errors[0]["loc"][:1], each["type"].endswith("_type"))
    )
    what = "should not be blank" if first["type"] == "string_pattern_mismatch" else problem(first)
    return ": ".join([*map(str, first["loc"][:1]), what])
