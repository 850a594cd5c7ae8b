"""Which partition a record goes to. Decided here, so that it cannot depend on the client."""

import numpy as np
from numba import int64, njit, types, uint8, void
from numpy.typing import NDArray

from siftline.stream.records import Batch, lengths

BYTES = types.Array(uint8, 1, "C", readonly=True)

_SEED, _MIX, _WORD = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF


def choose_partitions(batch: Batch, count: int) -> list[int]:
    """By the key's hash, as Java's producer chooses; without a key, the record's partition modulo `count`."""
    choices = np.array(batch.partitions, np.int64)
    keys = np.frombuffer(b"".join(filter(None, batch.keys)), np.uint8)
    _hash_keys(keys, lengths(batch.keys), choices)
    return (choices % count).tolist()  # type: ignore[no-any-return]


@njit(void(BYTES, int64[::1], int64[::1]), cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _hash_keys(keys: NDArray[np.uint8], sizes: NDArray[np.int64], hashes: NDArray[np.int64]) -> None:
    """Put each key's murmur2 in `hashes` (n), but for null keys. `keys` holds them end to end; `sizes` (n)."""
    start = 0
    for row, size in enumerate(sizes):
        if size < 0:
            continue
        state = _SEED ^ size
        for at in range(0, size, 4):
            word = 0
            for byte in range(min(4, size - at)):
                word |= int(keys[start + at + byte]) << 8 * byte
            if size - at < 4:
                state = (state ^ word) * _MIX & _WORD
            else:
                word = word * _MIX & _WORD
                state = (state * _MIX ^ (word ^ word >> 24) * _MIX) & _WORD
        state = (state ^ state >> 13) * _MIX & _WORD
        hashes[row] = (state ^ state >> 15) & 0x7FFFFFFF
        start += size
