"""A fixed map from 32-bit keys to rows, by cuckoo hashing: a look-up reads two slots and never branches."""

import numpy as np

from siftline.model.jit import Hashes, Keys, i64, kernel, step, u64

_MOST_KICKS = 500


@step
def _slots(table: Hashes, key: int) -> tuple[int, int]:
    mask = u64(len(table) - 1)
    return u64(key) & mask, u64(key) * u64(0x9E3779B97F4A7C15) >> u64(36) & mask


@step
def look_up(table: Hashes, key: int, default: int) -> int:
    """A slot holds its key in the low half and its row, which is never 0, in the high half."""
    first, second = _slots(table, key)
    one, other = table[first], table[second]
    row = (one >> u64(32)) * u64(one & u64(0xFFFFFFFF) == key) | (other >> u64(32)) * u64(
        other & u64(0xFFFFFFFF) == key
    )
    return i64(row) if row else default


@kernel
def build_table(keys: Keys, first_row: int) -> Hashes:
    """Map distinct keys to the rows from `first_row` on."""
    size = 16
    while size < 2.2 * len(keys):
        size *= 2
    while True:
        table, entry = np.zeros(size, np.uint64), u64(0)
        for index in range(len(keys)):
            entry, slot = u64(index + first_row) << u64(32) | u64(keys[index]), u64(size)
            for _ in range(_MOST_KICKS):
                first, second = _slots(table, entry & u64(0xFFFFFFFF))
                slot = second if slot == first else first
                entry, table[slot] = table[slot], entry
                if not entry:
                    break
            if entry:
                break
        if not entry:
            return table
        size *= 2
