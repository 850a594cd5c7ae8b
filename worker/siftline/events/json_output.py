"""Write the label into a JSON object's own bytes, so that every other value leaves exactly as it came.

The label's shape is that of `contract.Classification`. To be quick, it is cut into pieces once for each
model, and an event's label is then put together from pieces that are looked up.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from siftline.events.codec import Answers, Decoded
from siftline.events.contract import Classification, Failure, ReviewCandidate
from siftline.model.results import STAGES, Candidate, Stage

_CONFIDENCE_STEPS = 10_000
_CONFIDENCE = b'"confidence":'


class OpenEvent(NamedTuple):
    """One event's text, and its bytes before and after the value of its output field."""

    text: str
    before: bytes
    after: bytes


@dataclass(slots=True)
class OpenObjects(Decoded):
    """Events as JSON objects, each with a gap where its label goes."""

    befores: list[bytes]
    afters: list[bytes]
    """For each text: its event's bytes on either side of the gap."""
    lead: bytes = b""
    """What every one of `befores` lacks at its end. Kept apart, it costs no copy of each event."""

    @classmethod
    def of(cls, events: Iterable[OpenEvent | Failure]) -> Self:
        rows: list[int] = []
        opened = cls(rows, [], {}, [], [])
        for row, event in enumerate(events):
            if isinstance(event, Failure):
                opened.failures[row] = event
            else:
                rows.append(row)
                opened.texts.append(event.text)
                opened.befores.append(event.before)
                opened.afters.append(event.after)
        return opened

    def labelled(self, answers: Answers) -> list[bytes]:
        return list(map(b"".join, zip(*self._pieces(answers, b"}"), strict=True)))

    def labelled_lines(self, answers: Answers) -> bytes:
        """One join for the whole batch takes half the time of one for each event."""
        columns = self._pieces(answers, b"}")
        pieces = [b"\n"] * ((len(columns) + 1) * len(self.texts))
        for place, column in enumerate(columns):
            pieces[place :: len(columns) + 1] = column
        return b"".join(pieces)

    def for_review(self, answers: Answers, candidates: Mapping[int, Sequence[Candidate]]) -> list[bytes]:
        *columns, afters = self._pieces(answers, b',"candidates":')
        return [
            b"".join([*(column[at] for column in columns), _candidates_json(listed), b"}", afters[at]])
            for at, listed in candidates.items()
        ]

    def _pieces(self, answers: Answers, end: bytes) -> list[list[bytes]]:
        """Columns of bytes. An event's entries, joined, are that event, with `end` closing its label."""
        predictions, several = answers.predictions, answers.predictions.multi_labels
        labels, stages = _label_pieces(self.lead, predictions.names, answers.version, b"" if several else end)
        steps = np.rint(predictions.confidences * _CONFIDENCE_STEPS).astype(np.intp)
        lists = [[b',"labels":' + msgspec.json.encode(names) + end for names in several]] if several else []
        return [
            self.befores,
            labels[predictions.codes].tolist(),
            _confidences()[steps].tolist(),
            stages[predictions.stages].tolist(),
            *lists,
            self.afters,
        ]


def _candidates_json(candidates: Sequence[Candidate]) -> bytes:
    listed = [ReviewCandidate(label=label, score=round(float(score), 4)) for label, score in candidates]
    return msgspec.json.encode([each.model_dump() for each in listed])


@cache
def _confidences() -> NDArray[np.object_]:
    """Every confidence as JSON: looking one up is ten times as fast as formatting it."""
    return np.array([b"%r" % (step / _CONFIDENCE_STEPS) for step in range(_CONFIDENCE_STEPS + 1)], object)


@lru_cache(maxsize=8)
def _label_pieces(
    lead: bytes, names: tuple[str, ...], version: str, end: bytes
) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
    """The JSON before the confidence, for each label and then null; and after it, for each stage."""

    def around_confidence(label: str | None, stage: Stage) -> tuple[bytes, bytes]:
        written = Classification(label=label, confidence=1, stage=stage, model=version)
        before, _, after = (
            written.model_dump_json(exclude_unset=True).encode().rpartition(_CONFIDENCE + b"1.0")
        )
        return before + _CONFIDENCE, after.removesuffix(b"}") + end

    labels = [lead + around_confidence(name, "none")[0] for name in (*names, None)]
    return np.array(labels, object), np.array([around_confidence(None, each)[1] for each in STAGES], object)
