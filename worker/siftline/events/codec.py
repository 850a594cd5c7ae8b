"""The codec interface: from a batch of values to their texts, and from those and their answers to new values.

A codec can fail in two ways. One value that it cannot read is a `Failure`, and becomes a dead letter. If it
cannot read anything just now it raises `Unavailable`, and the worker waits and commits nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from siftline.errors import SiftlineError
from siftline.events.contract import Failure
from siftline.model.results import Candidate, Predictions


class Unavailable(SiftlineError):
    """Something that the codec needs does not answer. The same call may work later."""


class Answers(NamedTuple):
    """What a model made of a batch's texts."""

    predictions: Predictions
    version: str
    """The model's."""


@dataclass(slots=True)
class Decoded(ABC):
    """A batch of values that has been read. What it keeps of them is the codec's own business."""

    rows: Sequence[int]
    """For each text: the place of its event in the batch."""
    texts: list[str]
    failures: dict[int, Failure]
    """By place in the batch: the events that have no text to label."""

    @abstractmethod
    def labelled(self, answers: Answers) -> list[bytes]:
        """For each text: its event, with the answer added."""

    @abstractmethod
    def for_review(self, answers: Answers, candidates: Mapping[int, Sequence[Candidate]]) -> list[bytes]:
        """For each text that `candidates` has, by its index: the labelled event as JSON, with them added."""

    def labelled_lines(self, answers: Answers) -> bytes:
        """The labelled events, each followed by a line feed."""
        return b"".join(value + b"\n" for value in self.labelled(answers))


class Codec(Protocol):
    """Reads one format of event. `formats.open_codec` gives the one that the settings name."""

    def decode(self, values: Sequence[bytes]) -> Decoded: ...
