"""Events that are JSON objects. Only their text is parsed into Python.

Ordinary events are read by msgspec. Whatever it refuses goes to `irregular`, which either mends the event or
names its fault.
"""

import re
from collections.abc import Callable, Sequence
from itertools import chain, permutations
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from siftline.events import irregular
from siftline.events.codec import Arrival, Codec
from siftline.events.contract import Failure
from siftline.events.json_output import OpenEvent, OpenObjects
from siftline.events.labellers import Labellers
from siftline.events.splicing import new_members
from siftline.kernels.jit import Bytes, Longs, i64, kernel
from siftline.paths import Steps

_UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)
# msgspec takes no field whose name holds one of these.
_ESCAPED = re.compile(r'["\\\x00-\x1f]')


class JsonCodec(Codec):
    def __init__(self, labellers: Labellers) -> None:
        self._labellers = labellers
        (self._lead, *self._afters), self._order = new_members(labellers.outputs)
        readings = [[path.steps or () for path in paths] for paths in labellers.readings]
        paths = list(dict.fromkeys(chain(*readings)))
        in_order = list(self._order) == sorted(self._order)
        self._quick = in_order and _can_be_quick(paths, labellers.output_names)
        if self._quick:
            event_type = _event_type(paths, labellers.output_names)
            self._parse: Callable[[bytes], Any] = msgspec.json.Decoder(event_type).decode
            self._getters = [_text_getter(each, sure=len(paths) == 1) for each in readings]

    def decode(self, values: Sequence[bytes], arrival: Arrival | None = None) -> OpenObjects:
        labellers = self._labellers
        suspects = self._suspects(values) if self._quick else range(len(values))
        if not suspects and self._quick:
            try:
                events = list(map(self._parse, values))
                found = [list(map(getter, events)) for getter in self._getters]
            except _UNREADABLE:
                pass
            else:
                texts = [found[reading] for reading in labellers.reading_of]
                befores = [value.strip()[:-1] for value in values]
                afters = [[after] * len(values) for after in self._afters]
                return OpenObjects(range(len(values)), texts, {}, [befores, *afters], self._lead)
        outcomes = (
            irregular.read(value, labellers) if row in suspects else self._read(value)
            for row, value in enumerate(values)
        )
        return OpenObjects.of(outcomes, len(labellers))

    def _read(self, value: bytes) -> OpenEvent | Failure:
        try:
            event = self._parse(value)
            texts = [self._getters[reading](event) for reading in self._labellers.reading_of]
        except _UNREADABLE:
            return irregular.read(value, self._labellers)
        return OpenEvent(texts, (value.strip()[:-1] + self._lead, *self._afters), self._order)

    def _suspects(self, values: Sequence[bytes]) -> set[int]:
        """Rows with a fault that msgspec may pass over: size, depth, or bad UTF-8 in a field it skips."""
        sizes = np.fromiter(map(len, values), np.int64, len(values))
        joined, most_bytes = np.frombuffer(b"".join(values), np.uint8), self._labellers.first.max_event_bytes
        beyond, not_ascii = _survey(joined, sizes, most_bytes, irregular.MAX_DEPTH)
        suspects, foreign = set(beyond.tolist()), not_ascii.tolist()
        if foreign and not _is_utf8(b" ".join([values[row] for row in foreign])):
            suspects.update(row for row in foreign if not _is_utf8(values[row]))
        return suspects


@kernel
def _survey(values: Bytes, sizes: Longs, most_bytes: int, most_depth: int) -> tuple[Longs, Longs]:
    """For values end to end, of `sizes` (n): the rows that may pass a limit, and those beyond ASCII."""
    beyond, not_ascii = np.empty(len(sizes), np.int64), np.empty(len(sizes), np.int64)
    beyond_count = not_ascii_count = start = 0
    for row, size in enumerate(sizes):
        value = values[start : start + size]
        count, bits = np.int32(0), np.uint8(0)
        for at in range(len(value)):
            # The two brackets differ in one bit.
            count = np.int32(count + (value[at] | 0x20 == 0x7B))
            bits = np.uint8(bits | value[at])
        beyond[beyond_count] = not_ascii[not_ascii_count] = row
        # An event nests no deeper than it has opening brackets.
        beyond_count += i64(size > most_bytes or count > most_depth)
        not_ascii_count += i64(bits > 0x7F)
        start += size
    return beyond[:beyond_count], not_ascii[:not_ascii_count]


def _is_utf8(value: bytes) -> bool:
    try:
        value.decode()
    except UnicodeDecodeError:
        return False
    return True


class _Absent:
    """No JSON value decodes to this type, so a field of it can only be missing."""


def _attribute(key: str) -> str:
    """A Python name for any key."""
    return "f" + key.encode().hex()


def _can_be_quick(paths: list[Steps], output_names: list[str]) -> bool:
    """The quick reading follows plain names, and adds fields to the top level."""
    return (
        all(path and path[0] not in output_names for path in paths)
        and not any(inner[: len(outer)] == outer for outer, inner in permutations(paths, 2))
        and not _ESCAPED.search("".join(chain(output_names, *paths)))
    )


def _event_type(paths: list[Steps], output_names: list[str]) -> type:
    """A struct of only the text fields, which refuses an event that has an output field."""
    # One of several top-level fields may be absent. A deeper one may then hide under a key with a dot in it.
    top_level_text = (str,) if len(paths) == 1 else (str | None, None)

    def struct(paths: list[Steps], fields: dict[str, tuple[Any, ...]], text: tuple[Any, ...]) -> type:
        for key in dict.fromkeys(path[0] for path in paths):
            rests = [path[1:] for path in paths if path[0] == key]
            fields[key] = text if () in rests else (struct(rests, {}, (str,)),)
        declared: list[Any] = [(_attribute(key), *field) for key, field in fields.items()]
        return msgspec.defstruct(
            "Event",
            declared,
            rename={_attribute(key): key for key in fields},
            kw_only=True,
            gc=False,
        )

    return struct(paths, dict.fromkeys(output_names, (_Absent, None)), top_level_text)


def _text_getter(paths: list[Steps], *, sure: bool) -> Callable[[Any], str]:
    """`sure` says that there is one path, and that the struct has made certain of a string there."""
    getters = [attrgetter(".".join(map(_attribute, path))) for path in paths]
    if sure and len(getters) == 1:
        return getters[0]

    def joined(event: Any) -> str:
        texts = [text for getter in getters if (text := getter(event)) is not None]
        if not texts:
            raise ValueError("no text")
        return " ".join(texts)

    return joined


# Compiled now, and not while the first batch waits.
_survey(np.frombuffer(b"", np.uint8), np.empty(0, np.int64), 0, 0)
