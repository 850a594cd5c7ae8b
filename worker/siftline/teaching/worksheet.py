"""The review topic as a table for a person to fill in."""

from collections import OrderedDict
from collections.abc import Iterable

from siftline.events.contract import DOUBT_HEADER, ReadClassification, ReviewCandidate, classification_reader
from siftline.events.formats import open_review_codec
from siftline.live.references.store import ReferenceStore
from siftline.model.results import Candidate
from siftline.model.text.normalising import text_key
from siftline.settings import Settings
from siftline.stream.kafka.records import Batch, Record

# `label` is left blank. Filled with the prediction, rows that nobody read would return as a person's word.
COLUMNS = ("text", "label", "predicted", "confidence", "candidates", "events")


def listed_candidates(candidates: Iterable[Candidate | ReviewCandidate]) -> str:
    return ", ".join(f"{each.label} ({each.score:.2f})" for each in candidates)


class Worksheet:
    """The `limit` texts that were most recently in doubt, each once."""

    def __init__(self, settings: Settings, limit: int, settled: ReferenceStore | None = None) -> None:
        self._limit, self._settled = limit, settled
        self._codec = open_review_codec(settings)
        self._read_answer = classification_reader(settings.output_steps)
        self._field = settings.output_field.encode()
        self._rows: OrderedDict[str, tuple[str, ReadClassification, int]] = OrderedDict()
        """By text key, the latest last: the text, its latest classification, and its number of events."""
        self.unreadable = self.already_settled = 0
        self.overflowed = False

    def add(self, batch: Batch) -> None:
        values = [
            each.value
            for each in batch
            if each.value is not None and not self._is_for_another_classifier(each)
        ]
        decoded = self._codec.decode(values)
        self.unreadable += len(decoded.failures)
        (texts,) = decoded.texts
        keys = list(map(text_key, texts))
        settled = self._settled.mentioned(keys) if self._settled else set()
        for row, text, key in zip(decoded.rows, texts, keys, strict=True):
            if key in settled:
                self.already_settled += 1
            elif text.strip():
                self._add(key, text, values[row])

    def _is_for_another_classifier(self, copy: Record) -> bool:
        """Whether the copy has this classifier's answer, but was made for another one's doubt."""
        if dict(copy.headers or ()).get(DOUBT_HEADER, self._field) == self._field:
            return False
        try:
            self._read_answer(copy.value or b"")
        except ValueError:
            return False
        return True

    def _add(self, key: str, text: str, value: bytes) -> None:
        try:
            answer = self._read_answer(value)
        except ValueError:
            self.unreadable += 1
            return
        earlier = self._rows.pop(key, None)
        self._rows[key] = text, answer, earlier[2] + 1 if earlier else 1
        if len(self._rows) > self._limit:
            self._rows.popitem(last=False)
            self.overflowed = True

    def texts(self) -> list[str]:
        return [text for text, *_ in self._rows.values()]

    def labels(self) -> list[str]:
        """Those that the workers had in the running."""
        return sorted({each.label for _, answer, _ in self._rows.values() for each in answer.candidates})

    def rows(self) -> list[tuple[object, ...]]:
        """As `COLUMNS`. A correction helps the frequent most, then the least confident: they come first."""
        ordered = sorted(self._rows.values(), key=lambda row: (-row[2], row[1].confidence))
        return [
            (
                text,
                "",
                answer.label if answer.labels is None else answer.labels,
                answer.confidence,
                listed_candidates(answer.candidates),
                events,
            )
            for text, answer, events in ordered
        ]
