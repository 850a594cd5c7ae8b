"""Many strings in one array of UTF-8, and the few things that are done to all of them at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from siftline.kernels import lanes
from siftline.kernels.jit import Bytes, Flags, Longs, kernel, u64

Indices = NDArray[np.integer[Any]]

WHITE_SPACE = "".join(filter(str.isspace, map(chr, range(ord("\N{IDEOGRAPHIC SPACE}") + 1))))
"""All that `str.strip` takes away."""
# Up to so many strings are quicker to cut out one by one.
_FEW = 100
# The bytes that `lanes.copy` moves at once. A short string takes one such move, and not one for each byte.
_MOVE = lanes.LANES * np.dtype(np.int32).itemsize


class Strings:
    """String `i` is `data[bounds[i]:bounds[i + 1]]`."""

    def __init__(self, data: Bytes, bounds: Longs) -> None:
        self.data, self.bounds = data, bounds

    @classmethod
    def of(cls, strings: Iterable[bytes]) -> "Strings":
        listed = list(strings)
        bounds = np.zeros(len(listed) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, listed), np.int64, len(listed)), out=bounds[1:])
        return cls(as_array(b"".join(listed)), bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def between(self, start: int, stop: int) -> "Strings":
        bounds = self.bounds[start : stop + 1]
        return Strings(self.data[bounds[0] : bounds[-1]], bounds - bounds[0])

    def taken(self, indices: Indices) -> "Strings":
        bounds = np.concatenate([[0], np.diff(self.bounds)[indices].cumsum()])
        return Strings(joined([Picked(self, indices)]), bounds)

    def texts(self, indices: Indices) -> list[str]:
        """These strings as Python's own. Splitting one long text is the quickest way to make them."""
        if len(indices) > _FEW:
            texts = str(joined([Picked(self, indices), b"\0"]).data, "utf-8").split("\0")
            texts.pop()
            if len(texts) == len(indices):  # Or else one of them holds that character itself.
                return texts
        spans = zip(self.bounds[indices].tolist(), self.bounds[indices + 1].tolist(), strict=True)
        return [str(self.data[start:stop].data, "utf-8") for start, stop in spans]

    def translated(self, replacements: "Replacements") -> "Strings":
        """With each byte that has a replacement replaced."""
        found = replacements.replaced.positions_in(self.data)
        if not len(found):
            return self
        # Cut the data around each such byte. The even parts stay, and a replacement follows each.
        cuts = np.concatenate([[0], np.add.outer(found, [0, 1]).ravel(), [len(self.data)]])
        chosen = np.append(self.data[found].astype(np.int32), replacements.NOTHING)
        kept = Picked(Strings(self.data, cuts), np.arange(0, len(cuts), 2))
        growth = np.concatenate([[0], (np.diff(replacements.strings.bounds)[chosen[:-1]] - 1).cumsum()])
        bounds_after_each = np.diff(
            self.bounds.searchsorted(found, "right"), prepend=0, append=len(self.bounds)
        )
        bounds = self.bounds + growth.repeat(bounds_after_each)
        return Strings(joined([kept, Picked(replacements.strings, chosen)]), bounds)

    def holding(self, marks: "ByteSet", after: "ByteSet", across: "ByteSet") -> Flags:
        """Which strings have one of the `marks` at their start, or behind one of the bytes `after`.

        The bytes `across` may stand in between.
        """
        return _holding(self.data, self.bounds, marks.positions_in(self.data), after.flags, across.flags)

    def changed(self, chosen: Flags, change: Callable[[str], str]) -> "Strings":
        """With each of the `chosen` strings passed through a Python function."""
        old = self.texts(np.flatnonzero(chosen))
        if (texts := list(map(change, old))) == old:
            return self
        new = Strings.of(map(str.encode, texts))
        indices = np.arange(len(self))
        indices[chosen] = len(self) + np.arange(len(new))
        return _end_to_end([self, new]).taken(indices)


class Picked(NamedTuple):
    """A column of an output: for each row, one of these strings."""

    strings: Strings
    indices: Indices


class ByteSet:
    """Some of the 256 values of a byte."""

    def __init__(self, members: Iterable[int]) -> None:
        listed = set(members)
        self.flags = np.array([byte in listed for byte in range(256)])
        self._least_absent = next((byte for byte in range(256) if byte not in listed), 256)
        self._others = [byte for byte in listed if byte > self._least_absent]

    def positions_in(self, data: Bytes) -> Longs:
        """For a set of a few bytes. numpy compares each with all the data faster than it looks up `flags`."""
        found = data < self._least_absent
        for byte in self._others:
            found |= data == byte
        return np.flatnonzero(found)


class Replacements:
    """What some bytes are to become."""

    NOTHING = 256
    """The index of an empty string among `strings`, which are otherwise by byte."""

    def __init__(self, by_byte: Mapping[int, bytes]) -> None:
        self.replaced = ByteSet(by_byte)
        self.strings = Strings.of(by_byte.get(byte, b"") for byte in range(self.NOTHING + 1))


def joined(columns: Sequence[Picked | bytes]) -> Bytes:
    """Row after row, the entry of each column. Plain bytes are the same in every row."""
    picked = [column for column in columns if isinstance(column, Picked)]
    constants = Strings.of(column for column in columns if isinstance(column, bytes))
    sources = [constants, *dict.fromkeys(column.strings for column in picked)]
    first_of = dict(zip(sources, accumulate(map(len, sources), initial=0), strict=False))
    picks, constant = np.empty((len(columns), len(picked[0].indices)), np.int32), 0
    for own, column in zip(picks, columns, strict=True):
        if isinstance(column, Picked):
            np.add(column.indices, first_of[column.strings], out=own, casting="unsafe", dtype=np.int32)
        else:
            own[:], constant = constant, constant + 1
    pool = _end_to_end([*sources, _PADDING])
    return _join(pool.data, pool.bounds, picks)


def as_array(data: bytes) -> Bytes:
    """A writable copy, since numba would compile each kernel again for an array that is not."""
    return np.frombuffer(bytearray(data), np.uint8)


def _end_to_end(parts: Sequence[Strings]) -> Strings:
    starts = accumulate((len(part.data) for part in parts), initial=0)
    bounds = [part.bounds[1:] + start for part, start in zip(parts, starts, strict=False)]
    return Strings(np.concatenate([part.data for part in parts]), np.concatenate([[0], *bounds]))


_PADDING = Strings.of([bytes(_MOVE)])


@kernel
def _join(data: Bytes, bounds: Longs, picks: NDArray[np.int32]) -> Bytes:
    """The strings `picks` (columns, rows) end to end, row after row. `data` has `_MOVE` bytes to spare."""
    size = 0
    for column in range(picks.shape[0]):
        for row in range(picks.shape[1]):
            size += bounds[u64(picks[column, row] + 1)] - bounds[u64(picks[column, row])]
    out, end = np.empty(size + _MOVE, np.uint8), 0
    for row in range(picks.shape[1]):
        for column in range(picks.shape[0]):
            start, stop = bounds[u64(picks[column, row])], bounds[u64(picks[column, row] + 1)]
            while start < stop:
                lanes.copy(data, start, out, end)
                end += min(_MOVE, stop - start)
                start += _MOVE
    return out[:size]


@kernel
def _holding(data: Bytes, bounds: Longs, marks: Longs, after: Flags, across: Flags) -> Flags:
    """(strings,), as `Strings.holding` describes. `marks` are ascending positions, and the sets (256,)."""
    found, string = np.zeros(len(bounds) - 1, np.bool_), 0
    for mark in marks:
        while bounds[u64(string + 1)] <= mark:
            string += 1
        if not found[string]:
            before = mark - 1
            while before >= bounds[string] and across[data[before]] and not after[data[before]]:
                before -= 1
            found[string] = before < bounds[string] or after[data[before]]
    return found
