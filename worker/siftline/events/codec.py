"""The codec interface: from a batch of values to their texts, and from those and their answers to new values.

A codec serves one or more labellers, and reads each value once for all of them. It can fail in two ways. One
value that it cannot read is a `Failure`, and becomes a dead letter. If it cannot read anything just now it
raises `Unavailable`, and the worker waits and commits nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from siftline.errors import SiftlineError
from siftline.events.contract import Failure
from siftline.model.results import Candidate, Predictions

Read = TypeVar("Read")
Headers = list[tuple[str, bytes | None]]
Doubts = Mapping[int, Sequence[Candidate]]
"""By the index of an event among those that were read: the labels that were in the running."""


class Unavailable(SiftlineError):
    """Something that the codec needs does not answer. The same call may work later."""


class Answers(NamedTuple):
    """What one labeller's model made of a batch's texts."""

    predictions: Predictions
    version: str
    """The model's."""


class Arrival(NamedTuple):
    """What came with a batch's values, where they came from a topic."""

    topic: str
    headers: Sequence[Headers | None]
    """For each value."""


class Destinations(NamedTuple):
    """The topics that a codec's work is written to. A Schema Registry keeps schemas for each."""

    labelled: Sequence[str] = ()
    """Those that get labelled values, the output first."""
    others: Sequence[str] = ()
    """Those that get the records' keys with other values: dead letters, and copies for review."""


@dataclass(slots=True)
class Decoded(ABC):
    """A batch of values that has been read. What it keeps of them is the codec's own business."""

    rows: Sequence[int]
    """For each event that was read: its place in the batch. In ascending order."""
    texts: list[list[str]]
    """For each labeller: the text of each of those events. Those with the same fields may share a list."""
    failures: dict[int, Failure]
    """By place in the batch: the events that cannot be labelled."""

    @abstractmethod
    def labelled(self, answers: Sequence[Answers]) -> list[bytes]:
        """Each event that was read, with every labeller's answer added."""

    @abstractmethod
    def for_review(self, answers: Sequence[Answers], labeller: int, doubts: Doubts) -> list[bytes]:
        """Each event in `doubts`, labelled and as JSON, with the candidates in that labeller's answer."""

    def labelled_lines(self, answers: Sequence[Answers]) -> bytes:
        """The labelled events, each followed by a line feed."""
        return b"".join(value + b"\n" for value in self.labelled(answers))

    def new_headers(self, *, for_review: bool = False) -> Mapping[int, Headers]:
        """By index among the events that were read: the headers that replace its own, where they differ."""
        return {}


class Codec(ABC):
    """Reads one format of event. `formats.open_codec` gives the one that the settings name."""

    @abstractmethod
    def decode(self, values: Sequence[bytes], arrival: Arrival | None = None) -> Decoded: ...

    def prepare(self, inputs: Sequence[str]) -> None:  # noqa: B027
        """Before a worker starts on these topics: raise `UsageError` if it could not work."""

    def note_keys(self, keys: Sequence[bytes | None], arrival: Arrival) -> None:  # noqa: B027
        """Hear of the keys that are about to be written, those of tombstones and dead letters too."""

    def close(self) -> None:  # noqa: B027
        """Let go of connections."""


def sift(outcomes: Iterable[Read | Failure]) -> tuple[list[int], list[Read], dict[int, Failure]]:
    """The places of the events that were read, what was read of each, and the others' failures by place."""
    rows, read, failures = [], [], {}
    for row, outcome in enumerate(outcomes):
        if isinstance(outcome, Failure):
            failures[row] = outcome
        else:
            rows.append(row)
            read.append(outcome)
    return rows, read, failures


def header_values(headers: Sequence[Headers | None], name: str) -> dict[int, bytes]:
    """By row: the value of the last header of this name, which is the one that Java reads."""
    return {
        row: value
        for row, own in (enumerate(headers) if any(headers) else ())
        for header, value in own or ()
        if header == name and value is not None
    }
