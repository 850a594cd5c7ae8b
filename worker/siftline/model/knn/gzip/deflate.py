"""DEFLATE's search for repeats, as gzip does it at level 9, counting symbols instead of writing them.

zlib spends most of a short call on setting up and on output, and cannot reuse what it knows of a
reference. This does the same parse, and its sizes are tested to equal zlib's to the byte.
"""

from typing import Any, NamedTuple

import numpy as np

from siftline.kernels.internals import trailing_zeros
from siftline.kernels.jit import Bytes, Keys, Shorts, allocating, helper, i64, u64

END_OF_BLOCK, DISTANCES, SYMBOLS = 256, 286, 316
"""Symbols are bytes, the end of the block, then match lengths, and from `DISTANCES` on match distances."""
_SHORTEST, _LONGEST = 3, 258
_TOO_FAR = 4096
"""gzip drops a three-byte match from further back than this."""

_LENGTH_BITS = np.append(np.maximum(np.arange(28) // 4 - 1, 0), 0)
_DISTANCE_BITS = np.maximum(np.arange(30) // 2 - 1, 0)
_LENGTH_SYMBOL = np.r_[0, 0, 0, np.repeat(np.arange(257, 285), 2 ** _LENGTH_BITS[:28])[:-1], 285].astype(
    np.uint16
)
_DISTANCE_SYMBOL = np.r_[0, np.repeat(np.arange(30), 2**_DISTANCE_BITS)].astype(np.uint8)
EXTRA_BITS = np.r_[np.zeros(257), _LENGTH_BITS, _DISTANCE_BITS].astype(np.uint16)
FIXED_BITS = np.repeat([8, 9, 7, 8, 5], [144, 112, 24, 6, 30]).astype(np.uint16) + EXTRA_BITS


class Window(NamedTuple):
    """The bytes being compressed. Positions whose next three bytes have the same hash form a chain."""

    data: Bytes
    heads: Shorts
    """By hash: the last position with it. As in gzip, 0 ends a chain, so byte 0 is never matched."""
    links: Shorts
    """By position: the one before it with the same hash."""
    counts: Shorts
    """(SYMBOLS,): how often the parse has used each symbol."""


@allocating
def new_window(size: int, buckets: int) -> Window:
    """`buckets` is 65,536 at most. It changes the speed of a parse and not its result."""
    return Window(
        np.empty(size + 16, np.uint8),
        np.zeros(buckets, np.uint16),
        np.empty(size + 1, np.uint16),
        np.zeros(SYMBOLS, np.uint16),
    )


@helper
def _eight_bytes(data: Bytes, position: int) -> Any:
    """Eight bytes as one integer, with the first lowest. The compiler makes a single load of this loop."""
    word = u64(0)
    for index in range(8):
        word |= u64(data[u64(position) + u64(index)]) << u64(8 * index)
    return word


@helper
def _bucket(window: Window, position: int) -> Any:
    """A 16-bit hash of the three bytes at a position, scaled to the number of buckets."""
    three = _eight_bytes(window.data, position) << u64(40)
    return (three * u64(0x9E3779) >> u64(48)) * u64(len(window.heads)) >> u64(16)


@helper
def link(window: Window, start: int, stop: int) -> None:
    """Add these positions to their chains, so that later bytes can match them."""
    for position in range(start, stop):
        slot = _bucket(window, position)
        window.links[u64(position)] = window.heads[slot]
        window.heads[slot] = position


@helper
def unlink(window: Window, start: int, stop: int) -> None:
    """Undo `link`, which is cheaper than clearing every head."""
    for position in range(stop - 1, start - 1, -1):
        window.heads[_bucket(window, position)] = window.links[u64(position)]


@helper
def longest_match(window: Window, position: int, end: int, candidate: int, best: int) -> int:
    """Walk a chain for a match longer than `best`. A match is 65,536 × its length + its distance."""
    data, limit = window.data, min(_LONGEST, end - position)
    while candidate and best >> 16 < limit:
        length, differs = 0, _eight_bytes(data, candidate) ^ _eight_bytes(data, position)
        while not differs and length < limit:
            length += 8
            differs = _eight_bytes(data, candidate + length) ^ _eight_bytes(data, position + length)
        length = min(length + i64(trailing_zeros(differs) >> u64(3)), limit)
        best = length << 16 | position - candidate if length > best >> 16 else best
        candidate = i64(window.links[u64(candidate)])
    return best


@helper
def parse(
    window: Window, position: int, held: int, end: int, own_matches: Keys | None, more_follows: bool
) -> tuple[int, int]:
    """Count the symbols of `data[position:end]`, each match held back one byte in case a longer one follows.

    `held` is the match that is being held back at `position`, or 0. If `own_matches` is given, that many
    bytes at the end are not linked, and it has each one's best match among those bytes. If `more_follows`,
    the parse stops where bytes past `end` could change it. Give the `position` and `held` to resume from.
    """
    data, counts, split = window.data, window.counts, end
    if own_matches is not None:
        split -= len(own_matches)
    while position < end:
        held_length = held >> 16
        found = max(held_length, _SHORTEST - 1) << 16
        if position + _SHORTEST <= end:
            if own_matches is None or position < split:
                candidate = i64(window.links[u64(position)])
            else:
                candidate = i64(window.heads[_bucket(window, position)])
                found = max(found, i64(own_matches[u64(position - split)]))
            found = longest_match(window, position, end, candidate, found)
        if more_follows and position + (found >> 16) >= end:
            return position, held
        if found >> 16 == _SHORTEST and found & 0xFFFF > _TOO_FAR:
            found = _SHORTEST - 1 << 16
        if held_length >= _SHORTEST and found >> 16 <= held_length:
            counts[_LENGTH_SYMBOL[u64(held_length)]] += 1
            counts[u64(DISTANCES + _DISTANCE_SYMBOL[u64(held & 0xFFFF)])] += 1
            position, held = position + held_length - 1, 0
        else:
            if held:
                counts[data[u64(position - 1)]] += 1
            position, held = position + 1, found
    if held and not more_follows:
        counts[data[position - 1]] += 1
    return position, held


@helper
def cost(counts: Shorts, bits: Shorts) -> int:
    """The bits that the counted symbols take, at `bits` each."""
    total = np.int32(0)
    for symbol in range(SYMBOLS):
        total = np.int32(total + np.int32(counts[symbol]) * np.int32(bits[symbol]))
    return i64(total)
