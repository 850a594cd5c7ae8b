"""What Avro and Protobuf share: an event is labelled by appending bytes, so that its own stay as they are."""

import re
import struct
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from siftline.events.codec import Answers, Arrival, Decoded, Doubts, sift
from siftline.events.contract import Failure, Reason
from siftline.events.json_output import CONFIDENCE_STEPS, OpenEvent, OpenObjects, confidence_steps
from siftline.events.labellers import Labellers
from siftline.events.schemas.schema import Schema, SchemaCodec, Unusable
from siftline.events.splicing import new_members
from siftline.model.results import STAGES
from siftline.paths import Path

# Encoded labels that one schema's codec remembers: each label at each stage, for a thousand labels.
REMEMBERED_LABELS = 4096

# A label is encoded once with this confidence, and cut there. Its bytes are no UTF-8, so no text has them.
_STAND_IN_BYTES = b"\xff\xfe\xfd\xfc\xfb\xfa\xe9\x3f"
(_STAND_IN,) = struct.unpack("<d", _STAND_IN_BYTES)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

NOT_UTF8 = Failure(Reason.NOT_UTF8, "a string in the event is not UTF-8")


class Scan(NamedTuple):
    """The quick reading of a batch of bodies."""

    columns: list[list[str | None]]
    """For each of the codec's `paths`: each event's string there, or None."""
    careful: set[int]
    """The rows that have to be parsed whole. Their entries in `columns` mean nothing."""
    failures: dict[int, Failure]
    kept: Sequence[bytes]
    """The bodies, without any labels that are to be overwritten."""


class AppendingCodec(SchemaCodec):
    def __init__(self, schema: Schema, labellers: Labellers) -> None:
        super().__init__(schema, labellers)
        distinct = {path.written: path for paths in labellers.readings for path in paths}
        self.paths: list[Path] = list(distinct.values())
        self._readings = [
            [list(distinct).index(path.written) for path in each] for each in labellers.readings
        ]
        self.label_pieces = lru_cache(REMEMBERED_LABELS)(self._label_pieces)

    @abstractmethod
    def scan(self, bodies: Sequence[bytes]) -> Scan: ...

    @abstractmethod
    def parse(self, body: bytes, *, strict: bool = True) -> dict[str, Any]:
        """A body that `scan` has passed, as plain values. With `strict` it can raise `UnicodeError`."""

    @abstractmethod
    def encode(self, labeller: int, answer: dict[str, Any]) -> bytes:
        """What is appended for one labeller's answer, which has the fields of `contract.Classification`."""

    def output_names(self) -> list[str]:
        """The labels' fields. Raises `Unusable` for a name that the format cannot have."""
        for settings in self.labellers.settings:
            if not _NAME.fullmatch(settings.output_field):
                raise Unusable(
                    f"output_field {settings.output_field!r} cannot name a field at the end of a "
                    f"{self.kind.title()} schema: use letters, digits and underscores, and no dots"
                )
        return self.labellers.output_names

    def taken(self, name: str) -> Unusable:
        detail = f"the schema has a field {name!r} of its own: choose another output_field"
        return Unusable(detail, Reason.OUTPUT_FIELD_TAKEN)

    def decode(self, values: Sequence[bytes], arrival: Arrival | None = None) -> Decoded:
        columns, careful, failures, kept = self.scan(values)
        found = [_joined([columns[path] for path in reading]) for reading in self._readings]
        if not (careful or failures or any(None in texts for texts in found)):
            texts = [cast(list[str], found[reading]) for reading in self.labellers.reading_of]
            return _Appended(range(len(values)), texts, {}, self, values, kept)

        def outcome(row: int) -> list[str] | Failure:
            if row not in careful:
                return self.labellers.complete([texts[row] for texts in found])
            try:
                return self.labellers.texts_of(self.parse(values[row]))
            except UnicodeDecodeError:
                return NOT_UTF8

        rows, read, failures = sift(failures.get(row) or outcome(row) for row in range(len(values)))
        texts = [[each[labeller] for each in read] for labeller in range(len(self.labellers))]
        return _Appended(
            rows, texts, failures, self, [values[row] for row in rows], [kept[row] for row in rows]
        )

    def _label_pieces(
        self, labeller: int, version: str, label: str | None, stage: str, labels: tuple[str, ...] | None
    ) -> tuple[bytes, bytes]:
        """An encoded answer, before and after its confidence."""
        answer = {"label": label, "confidence": _STAND_IN, "stage": stage, "model": version, "labels": labels}
        before, _, after = self.encode(labeller, answer).partition(_STAND_IN_BYTES)
        return before, after


def _joined(columns: list[list[str | None]]) -> list[str | None]:
    if len(columns) == 1:
        return columns[0]
    present = ([text for text in texts if text is not None] for texts in zip(*columns, strict=True))
    return [" ".join(texts) if texts else None for texts in present]


@cache
def _confidences() -> NDArray[np.object_]:
    """Every confidence, as both formats write a double."""
    steps = range(CONFIDENCE_STEPS + 1)
    return np.array([struct.pack("<d", step / CONFIDENCE_STEPS) for step in steps], object)


@dataclass(slots=True)
class _Appended(Decoded):
    codec: AppendingCodec
    bodies: Sequence[bytes]
    kept: Sequence[bytes]

    def labelled(self, answers: Sequence[Answers]) -> list[bytes]:
        columns = [self.kept]
        for labeller, each in enumerate(answers if self.rows else ()):
            befores, afters = self._around_confidences(labeller, each)
            columns += befores, _confidences()[confidence_steps(each.predictions)].tolist(), afters
        return list(map(b"".join, zip(*columns, strict=True)))

    def _around_confidences(self, labeller: int, answers: Answers) -> tuple[list[bytes], list[bytes]]:
        (predictions, version), pieces = answers, self.codec.label_pieces
        if predictions.multi_labels is not None:
            pairs = [pieces(labeller, version, each.label, each.stage, each.labels) for each in predictions]
            return [before for before, _ in pairs], [after for _, after in pairs]
        names, stages = (*predictions.names, None), len(STAGES)
        # One number for each pair of a label and a stage. The label null has the code -1, the last name.
        kinds = (predictions.codes * stages + predictions.stages).tolist()
        known = {
            kind: pieces(labeller, version, names[kind // stages], STAGES[kind % stages], None)
            for kind in set(kinds)
        }
        return [known[kind][0] for kind in kinds], [known[kind][1] for kind in kinds]

    def for_review(self, answers: Sequence[Answers], labeller: int, doubts: Doubts) -> list[bytes]:
        labellers = self.codec.labellers
        (lead, *rest), order = new_members(labellers.outputs)
        unused = OpenEvent([""] * len(labellers), (b"", *rest), order)
        events = [unused] * len(self.rows)
        for at in doubts:
            event = self.codec.parse(self.bodies[at], strict=False)
            others = {name: value for name, value in event.items() if name not in labellers.output_names}
            start = msgspec.json.encode(others)[:-1] + (lead if others else lead[1:])
            events[at] = unused._replace(pieces=(start, *rest))
        return OpenObjects.of(events, len(labellers)).for_review(answers, labeller, doubts)
