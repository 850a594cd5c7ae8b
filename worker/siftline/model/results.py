"""What a model answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Literal, NamedTuple, get_args, overload

import numpy as np
from numpy.typing import NDArray

from siftline.model.inputs import Label
from siftline.model.text.cleaning.spans import SetAside

Stage = Literal["none", "dictionary", "reference", "knn"]
STAGES: tuple[Stage, ...] = get_args(Stage)
NONE, DICTIONARY, REFERENCE, KNN = range(len(STAGES))
_STAGE_AT = list(STAGES).__getitem__

Step = Literal["pinned term", "known text", "dictionary pass", "gzip-kNN", "no evidence", "low confidence"]


class Prediction(NamedTuple):
    """One text's label. `labels` is set in multi_label mode only."""

    label: str | None
    confidence: float
    stage: Stage
    labels: tuple[str, ...] | None = None


@dataclass(slots=True, eq=False)
class Predictions(Sequence[Prediction]):
    """A batch's predictions, held as columns so that a stream needs no object per event."""

    names: tuple[str, ...]
    """The model's labels."""
    codes: NDArray[np.int32]
    """Index into `names`; -1 for the label null."""
    confidences: NDArray[np.float64]
    """Rounded to four places."""
    stages: NDArray[np.uint8]
    """Index into `STAGES`."""
    multi_labels: list[tuple[str, ...]] | None = None

    def __len__(self) -> int:
        return len(self.codes)

    @overload
    def __getitem__(self, index: int) -> Prediction: ...
    @overload
    def __getitem__(self, index: slice) -> list[Prediction]: ...
    def __getitem__(self, index: int | slice) -> Prediction | list[Prediction]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        code = self.codes.item(index)
        return Prediction(
            self.names[code] if code >= 0 else None,
            self.confidences.item(index),
            STAGES[self.stages.item(index)],
            None if self.multi_labels is None else self.multi_labels[index],
        )

    def __iter__(self) -> Iterator[Prediction]:
        # No Python code runs for a row, since that would take a tenth of the time of labelling it.
        rows = zip(
            map([*self.names, None].__getitem__, self.codes.tolist()),
            self.confidences.tolist(),
            map(_STAGE_AT, self.stages.tolist()),
            self.multi_labels or repeat(None),
            strict=False,
        )
        return map(tuple.__new__, repeat(Prediction), rows)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


class Match(NamedTuple):
    """A written term found in a text; `start` and `end` are offsets into the original text."""

    label: str
    term: str
    start: int
    end: int
    weight: float
    pin: bool


class Candidate(NamedTuple):
    """A label that was in the running, with its probability."""

    label: str
    score: float


class Neighbour(NamedTuple):
    """A near reference. `distance` is the NCD in exact mode, and one minus the cosine in fast mode."""

    text: str
    label: Label
    distance: float


class LearnedTerm(NamedTuple):
    """A word or word pair, with the weight that the fit gave it for a label."""

    label: str
    term: str
    weight: float


class Threshold(NamedTuple):
    """A label's threshold, beside its probability for one text."""

    label: str
    probability: float
    threshold: float
    decided: bool
    """Whether `label_thresholds` gave or withheld this label, where the model alone would not have."""


@dataclass(frozen=True, slots=True)
class Explanation:
    """Why a text got its label."""

    text: str
    prediction: Prediction
    step: Step
    matches: list[Match]
    learned_terms: list[LearnedTerm]
    neighbours: list[Neighbour]
    candidates: list[Candidate]
    set_aside: list[SetAside] = field(default_factory=list)
    """The parts of `text` that cleaning took away, in order. They do not overlap."""
    thresholds: list[Threshold] = field(default_factory=list)
    """Those of the labels that were in the running."""
