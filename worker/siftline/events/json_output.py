"""Write the label into a JSON object's own bytes, so that every other value leaves exactly as it came.

The label's shape is that of `contract.Classification`. To be quick, it is cut into pieces once for each
model, and an event's label is then put together from pieces that are looked up.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from siftline.events.codec import Answers, Decoded
from siftline.events.contract import Classification, Failure, ReviewCandidate
from siftline.model.results import STAGES, Candidate, Stage

_CONFIDENCE_STEPS = 10_000
_CONFIDENCE = b'"confidence":'


@dataclass(slots=True)
class OpenObjects(Decoded):
    """Events as JSON objects that are left open for one more field."""

    bodies: list[bytes]
    """For each text: its event, without the output field and the closing brace."""
    output_field: str

    @classmethod
    def of(cls, events: Iterable[tuple[str, bytes] | Failure], output_field: str) -> Self:
        """From each value's text and body, or its failure."""
        rows, texts, bodies, failures = [], [], [], {}
        for row, event in enumerate(events):
            if isinstance(event, Failure):
                failures[row] = event
            else:
                rows.append(row)
                texts.append(event[0])
                bodies.append(event[1])
        return cls(rows, texts, failures, bodies, output_field)

    def labelled(self, answers: Answers) -> list[bytes]:
        return list(map(b"".join, zip(*self._pieces(answers, b"}}"), strict=True)))

    def labelled_lines(self, answers: Answers) -> bytes:
        """One join for the whole batch takes half the time of one for each event."""
        columns = self._pieces(answers, b"}}\n")
        pieces = [b""] * (len(columns) * len(self.texts))
        for place, column in enumerate(columns):
            pieces[place :: len(columns)] = column
        return b"".join(pieces)

    def for_review(self, answers: Answers, candidates: Mapping[int, Sequence[Candidate]]) -> list[bytes]:
        columns = self._pieces(answers, b',"candidates":')
        return [
            b"".join([*(column[at] for column in columns), _candidates_json(listed), b"}}"])
            for at, listed in candidates.items()
        ]

    def _pieces(self, answers: Answers, end: bytes) -> list[list[bytes]]:
        """Columns of bytes. Joining an event's entry of each gives that event, up to and with `end`."""
        predictions = answers.predictions
        labels, stages = _label_pieces(self.output_field, predictions.names, answers.version)
        steps = np.rint(predictions.confidences * _CONFIDENCE_STEPS).astype(np.intp)
        endings = [end] * len(predictions)
        if predictions.multi_labels is not None:
            endings = [b',"labels":' + msgspec.json.encode(names) + end for names in predictions.multi_labels]
        return [
            self.bodies,
            labels[predictions.codes].tolist(),
            _confidences()[steps].tolist(),
            stages[predictions.stages].tolist(),
            endings,
        ]


def _candidates_json(candidates: Sequence[Candidate]) -> bytes:
    listed = [ReviewCandidate(label=label, score=round(float(score), 4)) for label, score in candidates]
    return msgspec.json.encode([each.model_dump() for each in listed])


@cache
def _confidences() -> NDArray[np.object_]:
    """Every confidence as JSON: looking one up is ten times as fast as formatting it."""
    return np.array([b"%r" % (step / _CONFIDENCE_STEPS) for step in range(_CONFIDENCE_STEPS + 1)], object)


@lru_cache(maxsize=2)
def _label_pieces(
    field: str, names: tuple[str, ...], version: str
) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
    """The JSON before the confidence, for each label and then null; and after it, for each stage."""

    def around_confidence(label: str | None, stage: Stage) -> tuple[bytes, bytes]:
        written = Classification(label=label, confidence=1, stage=stage, model=version)
        before, _, after = (
            written.model_dump_json(exclude_unset=True).encode().rpartition(_CONFIDENCE + b"1.0")
        )
        return before + _CONFIDENCE, after.removesuffix(b"}")

    opening = b",%b:" % msgspec.json.encode(field)
    labels = [opening + around_confidence(name, "none")[0] for name in (*names, None)]
    return np.array(labels, object), np.array([around_confidence(None, each)[1] for each in STAGES], object)
