"""Events that are JSON objects. Only their text is parsed into Python.

Ordinary events are read by msgspec. Whatever it refuses goes to `irregular`, which either mends the event or
names its fault.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from siftline.events import irregular
from siftline.events.contract import Failure
from siftline.events.json_output import OpenObjects
from siftline.kernels.jit import Bytes, Flags, Longs, kernel
from siftline.settings.stream import EventSettings

_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


class JsonCodec:
    def __init__(self, settings: EventSettings) -> None:
        self._settings = settings
        paths = [path.split(".") for path in settings.text_fields]
        self._parse: Callable[[bytes], Any] = msgspec.json.Decoder(
            _event_type(paths, settings.output_field)
        ).decode
        self._text = _text_getter(paths)

    def decode(self, values: Sequence[bytes]) -> OpenObjects:
        suspects, field = self._suspects(values), self._settings.output_field
        if not suspects:
            try:
                texts = list(map(self._text, map(self._parse, values)))
            except _UNREADABLE:
                pass
            else:
                return OpenObjects(
                    range(len(values)), texts, {}, [each.strip()[:-1] for each in values], field
                )
        events = (
            irregular.read(value, self._settings) if row in suspects else self._read(value)
            for row, value in enumerate(values)
        )
        return OpenObjects.of(events, field)

    def _read(self, value: bytes) -> tuple[str, bytes] | Failure:
        try:
            return self._text(self._parse(value)), value.strip()[:-1]
        except _UNREADABLE:
            return irregular.read(value, self._settings)

    def _suspects(self, values: Sequence[bytes]) -> set[int]:
        """Rows with a fault that msgspec may pass over: size, depth, or bad UTF-8 in a field it skips."""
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


# Compiled now, and not while the first batch waits.
_survey(np.frombuffer(b"", np.uint8), np.empty(0, np.int64))
