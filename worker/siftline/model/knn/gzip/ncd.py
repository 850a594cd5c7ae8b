"""Normalised compression distance from a text to every reference, equal to what `gzip.compress` gives."""

import gzip
import hashlib
import zlib
from collections.abc import Sequence

import numpy as np

from siftline.kernels.jit import Bytes, Doubles, Keys, Longs, helper, i64, kernel, u64
from siftline.model.knn.gzip.deflate import END_OF_BLOCK, link, longest_match, new_window, parse, unlink
from siftline.model.knn.gzip.huffman import block_size, new_trees
from siftline.model.text.normalising import utf8

_ONE_BLOCK = 16_000
_LONGEST_CHAIN = 500
"""Past so many bytes zlib may start a second block, and past so many positions with one hash it may cut its
search short. The kernels do neither, so such pairs of texts are left to zlib itself."""
_BUCKETS = 2**15
_GZIP_FRAME = 18
"""The bytes of gzip's header and trailer."""


def _gzip_size(data: bytes) -> int:
    return len(gzip.compress(data, compresslevel=9))


def _count_matches_zlib() -> bool:
    """Whether Python's zlib is the compressor that the kernels count for. Some builds carry another.

    zlib-ng gives the same size for all but a few texts in a hundred, so no single text can tell. It is known
    by its name. The trial is for the others: noise of four letters offers many repeats to choose between.
    """
    if hasattr(zlib, "ZLIBNG_VERSION") or "zlib-ng" in zlib.ZLIB_RUNTIME_VERSION:
        return False
    noise = bytes(b"abcd"[byte % 4] for byte in hashlib.shake_128(b"probe").digest(8_000))
    query = noise[:50] + b" "
    texts = [noise[length : 2 * length] for length in (*range(5, 500, 5), *range(520, 4_000, 160))]
    counted = _joined_sizes(*_pack([query]), *_pack(texts))
    return bool(counted.tolist() == [_gzip_size(query + text) for text in texts])


class Distances:
    """Distances from any text to some references. What depends on a reference alone is worked out once."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = [utf8(text) for text in texts]
        self._sizes = np.array([_gzip_size(text) for text in self._texts])
        self._packed = _pack(self._texts)
        # Otherwise every size comes from Python's zlib, so that a distance never mixes two compressors.
        self._counting_holds = _count_matches_zlib()

    def to(self, text: str) -> Doubles:
        query = utf8(text)
        if self._counting_holds:
            joined = _joined_sizes(*_pack([query + b" "]), *self._packed)
        else:
            joined = np.zeros(len(self._texts), np.int64)
        if not joined.all():
            # The text is compressed once, so that a huge one costs little more for each reference.
            primed = zlib.compressobj(level=9, wbits=31)
            written = len(primed.compress(query + b" "))
            for index in np.flatnonzero(joined == 0).tolist():
                rest = primed.copy()
                joined[index] = written + len(rest.compress(self._texts[index])) + len(rest.flush())
        size = _gzip_size(query)
        distances: Doubles = (joined - np.minimum(size, self._sizes)) / np.maximum(size, self._sizes)
        return distances


def _pack(texts: list[bytes]) -> tuple[Bytes, Longs, Keys, Longs]:
    """The texts end to end, their bounds, and the two arrays of `_own_matches`."""
    data = np.frombuffer(b"".join(texts), np.uint8)
    bounds = np.cumsum([0, *map(len, texts)])
    return data, bounds, *_own_matches(data, bounds)


@helper
def _zlib_hash(data: Bytes, position: int) -> int:
    return i64((data[position] << 10 ^ data[position + 1] << 5 ^ data[position + 2]) % _BUCKETS)


@kernel
def _own_matches(data: Bytes, bounds: Longs) -> tuple[Keys, Longs]:
    """By byte: its best match within its own text. By text: its length.

    A text that must be left to zlib gets a length above `_ONE_BLOCK`.
    """
    own, room = np.zeros(len(data), np.uint32), np.full(len(bounds) - 1, _ONE_BLOCK + 1)
    window, chains = new_window(i64(_ONE_BLOCK + 1), i64(_BUCKETS)), np.zeros(_BUCKETS, np.int32)
    for text in range(len(room)):
        start, end = bounds[text], bounds[text + 1] - bounds[text] + 1
        if end > _ONE_BLOCK:
            continue
        for position in range(1, end):
            window.data[position] = data[start + position - 1]
        link(window, i64(1), end - 2)
        longest = 0
        for position in range(1, end - 2):
            chains[_zlib_hash(window.data, position)] += 1
            longest = max(longest, chains[_zlib_hash(window.data, position)])
        for position in range(1, end - 2):
            chains[_zlib_hash(window.data, position)] = 0
            if longest <= _LONGEST_CHAIN:
                own[start + position - 1] = longest_match(
                    window, position, end, i64(window.links[position]), i64(0)
                )
        unlink(window, i64(1), end - 2)
        if longest <= _LONGEST_CHAIN:
            room[text] = end - 1
    return own, room


@kernel
def _joined_sizes(
    query: Bytes,
    _bounds: Longs,
    _own: Keys,
    query_room: Longs,
    data: Bytes,
    bounds: Longs,
    own: Keys,
    room: Longs,
) -> Longs:
    """By reference, the gzip size of the query followed by it; 0 where that cannot be counted.

    The arguments are what `_pack` gives for the query and for the references. The query is parsed once, as
    far as no reference can change that, and the parse is resumed from there for each reference.
    """
    sizes, split = np.zeros(len(room), np.int64), len(query)
    if query_room[0] > _ONE_BLOCK:
        return sizes
    window, trees = new_window(i64(_ONE_BLOCK), i64(_BUCKETS)), new_trees()
    for position in range(split):
        window.data[position] = query[position]
    seam = max(split - 2, 0)
    link(window, i64(0), seam)
    window.counts[END_OF_BLOCK] = 1
    position, held = parse(window, i64(0), i64(0), split, own_matches=None, more_follows=True)
    settled = window.counts.copy()
    for text in range(len(room)):
        start, end = bounds[text], split + room[text]
        if end > _ONE_BLOCK:
            continue
        for offset in range(room[text]):
            window.data[u64(split + offset)] = data[u64(start + offset)]
        for symbol in range(len(settled)):
            window.counts[symbol] = settled[symbol]
        link(window, seam, min(split, end - 2))
        parse(window, position, held, end, own[start : bounds[text + 1]], more_follows=False)
        unlink(window, seam, min(split, end - 2))
        size = block_size(window.counts, end, trees)
        sizes[text] = size + _GZIP_FRAME if size >= 0 else 0
    return sizes
