"""A fixed map from 32-bit keys to rows, in which a look-up reads one cache line and never branches."""

import numpy as np

from siftline.kernels.jit import Keys, helper, i64, kernel, u64
from siftline.kernels.lanes import LANES, aligned_zeros, pick, prefetch

_BUCKET = 2 * LANES
"""Eight keys, then their rows."""
_LOAD = 3
"""Keys to a bucket. About one key in 600 finds its bucket full and stays unknown."""


def build_table(keys: Keys, first_value: int) -> Keys:
    """Map distinct keys to the rows from `first_value` on. Earlier keys go in first."""
    table = aligned_zeros((max(len(keys) // _LOAD, min(len(keys), 1024), 1) * _BUCKET,), np.uint32)
    _fill(table, keys, first_value)
    return table


@kernel
def _fill(table: Keys, keys: Keys, first_value: int) -> None:
    for index, key in enumerate(keys):
        start = _bucket(table, key)
        for slot in range(start, start + LANES):
            if not table[slot + LANES]:
                table[slot], table[slot + LANES] = key, first_value + index
                break


@helper
def _bucket(table: Keys, key: int) -> int:
    return i64(u64(key) * u64(len(table) >> 4) >> u64(32)) * _BUCKET


@helper
def expect(table: Keys, key: int) -> None:
    """Start fetching what a look-up will need."""
    prefetch(table, _bucket(table, key))


@helper
def look_up(table: Keys, key: int, default: int) -> int:
    """The key's row, or `default`, which must be below every row."""
    return max(i64(pick(table, _bucket(table, key), key)), i64(default))
