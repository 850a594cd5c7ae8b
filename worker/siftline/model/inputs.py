"""What a model is built from: written terms and references."""

from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field, field_validator

from siftline.model.options import Matching

LEAST_WEIGHT, MOST_WEIGHT = 1e-8, 1e12
"""A smaller weight would tie with none at all. Larger ones could overflow the 32-bit scores."""


class Term(BaseModel):
    """A written term. Options left unset follow the dictionary; a trailing `*` makes a prefix."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    term: str = Field(pattern=r"\S")
    weight: float = 1.0
    match: Matching | None = None
    case_sensitive: bool | None = None
    pin: bool = False

    @field_validator("weight")
    @classmethod
    def _within_range(cls, weight: float) -> float:
        if weight and not LEAST_WEIGHT <= abs(weight) <= MOST_WEIGHT:
            raise ValueError(f"should be 0, or from {LEAST_WEIGHT:g} to {MOST_WEIGHT:g} with either sign")
        return weight


Label = str | tuple[str, ...]
"""One label or, in multi_label mode, any number of them. An empty tuple says that a text has none."""


def labels_of(label: Label) -> tuple[str, ...]:
    return (label,) if isinstance(label, str) else label


def label_of(stored: str | list[str]) -> Label:
    """A label that has been through JSON."""
    return stored if isinstance(stored, str) else tuple(stored)


class Reference(NamedTuple):
    """A labelled example."""

    text: str
    label: Label
    machine: bool = False
    """Labelled by `bootstrap`, not by a person."""
    offset: int | None = None
    """Its place in the references topic; None for a file's row. Only the order of offsets counts."""
    random: bool = False
    """The answer to a question that was drawn at random, and so a fair sample of the traffic."""

    @property
    def labels(self) -> tuple[str, ...]:
        return labels_of(self.label)
