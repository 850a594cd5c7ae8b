"""Which partition a record goes to. Decided here, so that it cannot depend on the client."""

import numpy as np

from siftline.kernels.jit import Bytes, Longs, i64, kernel
from siftline.stream.kafka.records import Batch, lengths

_SEED, _MIX, _WORD = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF


def choose_partitions(batch: Batch, count: int) -> list[int]:
    """By the key's hash, as Java's producer chooses; without a key, the record's partition modulo `count`."""
    choices = np.array(batch.partitions, np.int64)
    keys = np.frombuffer(b"".join(filter(None, batch.keys)), np.uint8)
    _hash_keys(keys, lengths(batch.keys), choices)
    return (choices % count).tolist()  # type: ignore[no-any-return]


@kernel
def _hash_keys(keys: Bytes, sizes: Longs, hashes: Longs) -> None:
    """Put the murmur2 of each key that is not null in `hashes` (n). `keys` lie end to end; `sizes` (n)."""
    start = 0
    for row, size in enumerate(sizes):
        if size < 0:
            continue
        state = _SEED ^ size
        for at in range(0, size, 4):
            word = 0
            for byte in range(min(4, size - at)):
                word |= i64(keys[start + at + byte]) << 8 * byte
            if size - at < 4:
                state = (state ^ word) * _MIX & _WORD
            else:
                word = word * _MIX & _WORD
                state = (state * _MIX ^ (word ^ word >> 24) * _MIX) & _WORD
        state = (state ^ state >> 13) * _MIX & _WORD
        hashes[row] = (state ^ state >> 15) & 0x7FFFFFFF
        start += size


# Compiled now, and not while the first batch waits.
choose_partitions(Batch(""), 1)
