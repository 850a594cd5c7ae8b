"""Write the label into a JSON object's own bytes, so that every other value leaves exactly as it came.

The label's shape is that of `contract.Classification`. To be quick, it is cut into pieces once for each
model, and an event's label is then put together from pieces that are looked up.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from siftline.events.codec import Answers, Decoded, Doubts, sift
from siftline.events.contract import Classification, Failure, ReviewCandidate
from siftline.model.results import STAGES, Candidate, Predictions, Stage

CONFIDENCE_STEPS = 10_000
_CONFIDENCE = b'"confidence":'


class _Label(NamedTuple):
    """One labeller's answer to each event as JSON, in three columns."""

    starts: list[bytes]
    confidences: list[bytes]
    ends: list[bytes]


class OpenEvent(NamedTuple):
    """One event's text for each labeller, and its bytes around the places of their answers."""

    texts: Sequence[str]
    pieces: Sequence[bytes]
    order: tuple[int, ...]
    """As in `splicing.Gaps`."""


@dataclass(slots=True)
class OpenObjects(Decoded):
    """Events as JSON objects, each with a gap for each labeller's answer."""

    pieces: list[Sequence[bytes]]
    """Columns: each event's bytes before its first gap, after that gap, after its second, and so on."""
    lead: bytes = b""
    """What every entry of the first column lacks at its end. Kept apart, it costs no copy of each event."""
    orders: dict[int, tuple[int, ...]] = field(default_factory=dict)
    """For the events whose gaps are not in the labellers' order: the labeller of each gap."""

    @classmethod
    def of(cls, events: Iterable[OpenEvent | Failure], labellers: int) -> Self:
        rows, read, failures = sift(events)
        in_order = tuple(range(labellers))
        return cls(
            rows,
            [[event.texts[labeller] for event in read] for labeller in in_order],
            failures,
            [[event.pieces[place] for event in read] for place in range(labellers + 1)],
            orders={at: event.order for at, event in enumerate(read) if event.order != in_order},
        )

    def labelled(self, answers: Sequence[Answers]) -> list[bytes]:
        return list(map(b"".join, zip(*self._around(self._labels(answers)), strict=True)))

    def labelled_lines(self, answers: Sequence[Answers]) -> bytes:
        """One join for the whole batch takes half the time of one for each event."""
        columns = self._around(self._labels(answers))
        pieces = [b"\n"] * ((len(columns) + 1) * len(self.rows))
        for place, column in enumerate(columns):
            pieces[place :: len(columns) + 1] = column
        return b"".join(pieces)

    def for_review(self, answers: Sequence[Answers], labeller: int, doubts: Doubts) -> list[bytes]:
        labels = self._labels(answers)
        ends = labels[labeller].ends
        for at, candidates in doubts.items():
            ends[at] = b'%b,"candidates":%b}' % (ends[at][:-1], _candidates_json(candidates))
        columns = self._around(labels)
        return [b"".join([column[at] for column in columns]) for at in doubts]

    def _labels(self, answers: Sequence[Answers]) -> list[_Label]:
        return [_label(each, b"" if labeller else self.lead) for labeller, each in enumerate(answers)]

    def _around(self, labels: list[_Label]) -> list[Sequence[bytes]]:
        """Columns of bytes. An event's entries, joined, are that event."""
        for at, order in self.orders.items():
            for columns in zip(*labels, strict=True):
                for column, entry in zip(columns, [columns[each][at] for each in order], strict=True):
                    column[at] = entry
        joined = [self.pieces[0]]
        for label, after in zip(labels, self.pieces[1:], strict=True):
            joined += *label, after
        return joined


def confidence_steps(predictions: Predictions) -> NDArray[np.intp]:
    """Each confidence as a whole number up to `CONFIDENCE_STEPS`, by which its bytes are looked up."""
    return np.rint(predictions.confidences * CONFIDENCE_STEPS).astype(np.intp)


def _label(answers: Answers, lead: bytes) -> _Label:
    predictions = answers.predictions
    starts, ends_by_stage = label_pieces(lead, predictions.names, answers.version)
    return _Label(
        starts[predictions.codes].tolist(),
        written_confidences()[confidence_steps(predictions)].tolist(),
        label_ends(predictions, ends_by_stage),
    )


def label_ends(predictions: Predictions, ends_by_stage: NDArray[np.object_]) -> list[bytes]:
    """Each label's JSON after its confidence."""
    ends: list[bytes] = ends_by_stage[predictions.stages].tolist()
    if predictions.multi_labels is None:
        return ends
    lists = map(msgspec.json.encode, predictions.multi_labels)
    return [b'%b,"labels":%b}' % (end[:-1], names) for end, names in zip(ends, lists, strict=True)]


def _candidates_json(candidates: Sequence[Candidate]) -> bytes:
    listed = [ReviewCandidate(label=label, score=round(float(score), 4)) for label, score in candidates]
    return msgspec.json.encode([each.model_dump() for each in listed])


@cache
def written_confidences() -> NDArray[np.object_]:
    """Every confidence as JSON: looking one up is ten times as fast as formatting it."""
    return np.array([b"%r" % (step / CONFIDENCE_STEPS) for step in range(CONFIDENCE_STEPS + 1)], object)


@lru_cache(maxsize=32)
def label_pieces(
    lead: bytes, names: tuple[str, ...], version: str
) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
    """The JSON before the confidence, for each label and then null; and after it, for each stage."""

    def around_confidence(label: str | None, stage: Stage) -> tuple[bytes, bytes]:
        written = Classification(label=label, confidence=1, stage=stage, model=version)
        before, _, after = (
            written.model_dump_json(exclude_unset=True).encode().rpartition(_CONFIDENCE + b"1.0")
        )
        return before + _CONFIDENCE, after

    labels = [lead + around_confidence(name, "none")[0] for name in (*names, None)]
    return np.array(labels, object), np.array([around_confidence(None, each)[1] for each in STAGES], object)
