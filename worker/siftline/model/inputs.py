"""What a model is built from: written terms and references."""

from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from siftline.model.options import Matching


class Term(BaseModel):
    """A written term. Options left unset follow the dictionary; a trailing `*` makes a prefix."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    term: str = Field(pattern=r"\S")
    weight: float = 1.0
    match: Matching | None = None
    case_sensitive: bool | None = None
    pin: bool = False


class Reference(NamedTuple):
    """A labelled example."""

    text: str
    label: str
    machine: bool = False
    """Labelled by `bootstrap`, not by a person."""
    offset: int | None = None
    """Its place in the references topic; None for a file's row."""
