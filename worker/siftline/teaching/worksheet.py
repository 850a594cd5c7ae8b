"""The review topic as a table for a person to fill in."""

from collections import OrderedDict
from typing import Any

import msgspec

from siftline.events.json_codec import Codec
from siftline.live.references.store import ReferenceStore
from siftline.model.text.normalising import text_key
from siftline.settings.stream import EventSettings
from siftline.stream.kafka.records import Batch

# `label` is left blank. Filled with the prediction, rows that nobody read would return as a person's word.
COLUMNS = ("text", "label", "predicted", "confidence", "candidates", "events")


class _Candidate(msgspec.Struct):
    label: str
    score: float


class _Verdict(msgspec.Struct):
    label: str | None
    confidence: float
    candidates: list[_Candidate] = []


class Worksheet:
    """The `limit` texts that were most recently in doubt, each once."""

    def __init__(self, settings: EventSettings, limit: int, settled: ReferenceStore | None = None) -> None:
        self._limit, self._settled = limit, settled
        fields = ["text"] if settings.format == "text" else settings.text_fields
        form = {"format": "json", "text_fields": fields, "overwrite": True, "max_event_bytes": 2**31}
        self._codec = Codec(settings.model_copy(update=form))
        event = msgspec.defstruct("Event", [("verdict", _Verdict)], rename={"verdict": settings.output_field})
        self._decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(event)
        self._rows: OrderedDict[str, tuple[str, _Verdict, int]] = OrderedDict()
        self.unreadable = self.already_settled = 0
        self.overflowed = False

    def add(self, batch: Batch) -> None:
        values = [value for value in batch.values if value is not None]
        decoded = self._codec.decode(values)
        self.unreadable += len(decoded.failures)
        keys = list(map(text_key, decoded.texts))
        settled = self._settled.mentioned(keys) if self._settled else set()
        for row, text, key in zip(decoded.rows, decoded.texts, keys, strict=True):
            if key in settled:
                self.already_settled += 1
            elif text.strip():
                self._add(key, text, values[row])

    def _add(self, key: str, text: str, value: bytes) -> None:
        try:
            verdict = self._decoder.decode(value).verdict
        except ValueError:
            self.unreadable += 1
            return
        earlier = self._rows.pop(key, None)
        self._rows[key] = text, verdict, earlier[2] + 1 if earlier else 1
        if len(self._rows) > self._limit:
            self._rows.popitem(last=False)
            self.overflowed = True

    def rows(self) -> list[tuple[object, ...]]:
        """As `COLUMNS`. A correction helps the frequent most, then the least confident: they come first."""
        ordered = sorted(self._rows.values(), key=lambda row: (-row[2], row[1].confidence))
        return [
            (
                text,
                "",
                verdict.label,
                verdict.confidence,
                ", ".join(f"{each.label} ({each.score:.2f})" for each in verdict.candidates),
                events,
            )
            for text, verdict, events in ordered
        ]
