"""Which partition a record goes to. Decided here, so that it cannot depend on the client."""

import numpy as np

from siftline.kernels.jit import Bytes, Longs, i64, kernel
from siftline.stream.kafka.records import Batch, lengths

_SEED, _MIX, _WORD = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF


def choose_partitions(batch: Batch, count: int) -> list[int]:
    """By the key's hash, as Java's producer chooses; without a key, the record's partition modulo `count`."""
    choices = np.array(batch.partitions, np.int64)
    keys = np.frombuffer(b"".join(filter(None, batch.keys)), np.uint8)
    _choose(keys, lengths(batch.keys), count, choices)
    return choices.tolist()  # type: ignore[no-any-return]


@kernel
def _choose(keys: Bytes, sizes: Longs, count: int, choices: Longs) -> None:
    """Turn the input partitions in `choices` (n) into the chosen ones. `keys` lie end to end; `sizes` (n).

    The hash is murmur2.
    """
    start = 0
    for row, size in enumerate(sizes):
        if size < 0:
            choices[row] %= count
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
        choices[row] = ((state ^ state >> 15) & 0x7FFFFFFF) % count
        start += size


# Compiled now, and not while the first batch waits.
choose_partitions(Batch(""), 1)
