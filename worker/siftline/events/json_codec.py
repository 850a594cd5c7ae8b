"""Event bytes to texts, and labels back into the same bytes.

Only the text is parsed into Python; the label is spliced in before the closing brace, so every other value
leaves exactly as it came. Ordinary events are read by msgspec. Whatever it refuses goes to `irregular`,
which either mends the event or names its fault.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from siftline.events import irregular
from siftline.events.contract import Failure
from siftline.kernels.jit import Bytes, Flags, Longs, kernel
from siftline.model.results import STAGES, Candidate, Predictions
from siftline.settings.stream import EventSettings

_CONFIDENCE_STEPS = 10_000
_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


@dataclass(slots=True)
class Decoded:
    """A batch of values, split into those with a text and those without."""

    rows: Sequence[int]
    """Where each text's event is in the batch."""
    texts: list[str]
    bodies: list[bytes]
    """Each text's event as a JSON object that lacks its closing brace and the output field."""
    failures: dict[int, Failure]
    """By row."""


class Codec:
    """Reads and writes events as the settings describe them."""

    def __init__(self, settings: EventSettings) -> None:
        self._settings = settings
        paths = [path.split(".") for path in settings.text_fields]
        self._parse: Callable[[bytes], Any] = msgspec.json.Decoder(
            _event_type(paths, settings.output_field)
        ).decode
        self._text = _text_getter(paths)

    def decode(self, values: Sequence[bytes]) -> Decoded:
        """Find the text of each value."""
        suspects = self._suspects(values)
        if not suspects:
            try:
                texts = list(map(self._text, map(self._parse, values)))
            except _UNREADABLE:
                pass
            else:
                return Decoded(range(len(values)), texts, [value.strip()[:-1] for value in values], {})

        rows, texts, bodies, failures = [], [], [], {}
        for row, value in enumerate(values):
            event = irregular.read(value, self._settings) if row in suspects else self._read(value)
            if isinstance(event, Failure):
                failures[row] = event
            else:
                rows.append(row)
                texts.append(event[0])
                bodies.append(event[1])
        return Decoded(rows, texts, bodies, failures)

    def encode(self, decoded: Decoded, predictions: Predictions, version: str) -> list[bytes]:
        """The labelled events, one for each of `decoded.rows`."""
        return list(map(b"".join, zip(*self._pieces(decoded, predictions, version, b"}}"), strict=True)))

    def encode_lines(self, decoded: Decoded, predictions: Predictions, version: str) -> bytes:
        """The same events as JSON Lines, in half the time that joining them would take."""
        columns = self._pieces(decoded, predictions, version, b"}}\n")
        pieces = [b""] * (len(columns) * len(predictions))
        for place, column in enumerate(columns):
            pieces[place :: len(columns)] = column
        return b"".join(pieces)

    def _pieces(
        self, decoded: Decoded, predictions: Predictions, version: str, end: bytes
    ) -> list[list[bytes]]:
        """Columns whose rows, joined, are the events."""
        labels, stages = _fragments(self._settings.output_field, predictions.names, version)
        steps = np.rint(predictions.confidences * _CONFIDENCE_STEPS).astype(np.intp)
        endings = [end] * len(predictions)
        if predictions.multi_labels is not None:
            endings = [b',"labels":' + msgspec.json.encode(names) + end for names in predictions.multi_labels]
        return [
            decoded.bodies,
            labels[predictions.codes].tolist(),
            _confidences()[steps].tolist(),
            stages[predictions.stages].tolist(),
            endings,
        ]

    def _read(self, value: bytes) -> tuple[str, bytes] | Failure:
        try:
            return self._text(self._parse(value)), value.strip()[:-1]
        except _UNREADABLE:
            return irregular.read(value, self._settings)

    def _suspects(self, values: Sequence[bytes]) -> set[int] | range:
        """Rows with a fault that msgspec may pass over: size, depth, or bad UTF-8 in a field it skips."""
        if self._settings.format == "text":
            return range(len(values))
        sizes = np.fromiter(map(len, values), np.int64, len(values))
        openers, not_ascii = _survey(np.frombuffer(b"".join(values), np.uint8), sizes)
        # An event nests no deeper than it has opening brackets.
        beyond = (sizes > self._settings.max_event_bytes) | (openers > irregular.MAX_DEPTH)
        foreign = np.flatnonzero(not_ascii).tolist()
        broken = []
        if not _is_utf8(b" ".join([values[row] for row in foreign])):
            broken = [row for row in foreign if not _is_utf8(values[row])]
        return {*np.flatnonzero(beyond).tolist(), *broken}


@kernel
def _survey(values: Bytes, sizes: Longs) -> tuple[Longs, Flags]:
    """For values end to end, of `sizes` (n): each one's count of "[" and "{", and whether it leaves ASCII."""
    openers, not_ascii = np.empty(len(sizes), np.int64), np.empty(len(sizes), np.bool_)
    start = 0
    for row, size in enumerate(sizes):
        value = values[start : start + size]
        count, bits = np.int32(0), np.uint8(0)
        for at in range(len(value)):
            # The two brackets differ in one bit.
            count = np.int32(count + (value[at] | 0x20 == 0x7B))
            bits = np.uint8(bits | value[at])
        openers[row], not_ascii[row] = count, bits > 0x7F
        start += size
    return openers, not_ascii


def with_candidates(labelled: bytes, candidates: Sequence[Candidate]) -> bytes:
    """An event from `Codec.encode`, with the labels that were in the running beside its own."""
    listed = [{"label": label, "score": round(float(score), 4)} for label, score in candidates]
    return b'%b,"candidates":%b}}' % (labelled[:-2], msgspec.json.encode(listed))


def _is_utf8(value: bytes) -> bool:
    try:
        value.decode()
    except UnicodeDecodeError:
        return False
    return True


class _Absent:
    """No JSON value decodes to this type, so a field of it can only be missing."""


def _attribute(key: str) -> str:
    return "f" + key.encode().hex()


def _event_type(paths: list[list[str]], output_field: str) -> type:
    """A struct of only the text fields, which refuses an event that has the output field."""
    text = (str,) if len(paths) == 1 else (str | None, None)

    def struct(paths: list[list[str]], fields: dict[str, tuple[Any, ...]]) -> type:
        for key in dict.fromkeys(path[0] for path in paths):
            rests = [path[1:] for path in paths if path[0] == key]
            fields[key] = text if [] in rests else (struct(rests, {}),)
        declared: list[Any] = [(_attribute(key), *field) for key, field in fields.items()]
        return msgspec.defstruct(
            "Event",
            declared,
            rename={_attribute(key): key for key in fields},
            kw_only=True,
            gc=False,
        )

    return struct(paths, {output_field: (_Absent, None)})


def _text_getter(paths: list[list[str]]) -> Callable[[Any], str]:
    getter: Callable[[Any], Any] = attrgetter(*(".".join(map(_attribute, path)) for path in paths))
    if len(paths) == 1:
        return getter

    def joined(event: Any) -> str:
        texts = [text for text in getter(event) if text is not None]
        if not texts:
            raise ValueError("no text")
        return " ".join(texts)

    return joined


@cache
def _confidences() -> NDArray[np.object_]:
    """Every confidence as JSON: looking one up is ten times as fast as formatting it."""
    return np.array([b"%r" % (step / _CONFIDENCE_STEPS) for step in range(_CONFIDENCE_STEPS + 1)], object)


@lru_cache(maxsize=2)
def _fragments(
    field: str, names: tuple[str, ...], version: str
) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
    """The JSON before the confidence, by label code, and after it, by stage."""

    def quoted(text: str | None) -> str:
        return json.dumps(text, ensure_ascii=False)

    labels = [f',{quoted(field)}:{{"label":{quoted(name)},"confidence":'.encode() for name in (*names, None)]
    stages = [f',"stage":"{stage}","model":{quoted(version)}'.encode() for stage in STAGES]
    return np.array(labels, object), np.array(stages, object)


# Compiled now, and not while the first batch waits.
_survey(np.frombuffer(b"", np.uint8), np.empty(0, np.int64))
