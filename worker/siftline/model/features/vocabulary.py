"""The terms that the references hold, and a text as a weighted list of them."""

import math
from typing import NamedTuple

import numpy as np

from siftline.kernels.hash_table import expect, look_up
from siftline.kernels.jit import Floats, Keys, f32, step, u8, u32, u64
from siftline.kernels.lanes import prefetch
from siftline.model.features.tokens import KINDS, MOST_PARTS, PART, PARTED, Terms, split_parts

SHARES = (np.maximum(np.arange(MOST_PARTS + 1), 1) ** -0.25).astype(np.float32)
"""By a word's number of parts: how much each counts, so that a long word does not drown a short one."""


class Vocabulary(NamedTuple):
    """Its rows are the unknown term of each kind, which counts as seen once; then terms; then parts."""

    reach: int
    """Tokens read of each text."""
    terms: Keys
    parts: Keys
    energies: Floats
    """(rows, 2): the squared length that one occurrence adds to a text, its parts included; and how much of
    that the references have seen."""


@step
def weigh(vocabulary: Vocabulary, terms: Terms, count: int) -> tuple[int, float, float]:
    """Fill `terms.rows` and `terms.values`: first the terms, then the parts of the unknown ones.

    Give their number, the text's length, and the share of it that is familiar. Each loop fetches ahead for
    the next, since memory is what this waits for.
    """
    keys, rows, values, size = terms.keys, terms.rows, terms.values, count
    for term in range(count):
        expect(vocabulary.terms, keys[u64(term)])
        values[u64(term)] = math.sqrt(terms.masses[u64(term)])
    for term in range(count):
        rows[u64(term)] = look_up(vocabulary.terms, keys[u64(term)], terms.kinds[u64(term)])
        prefetch(vocabulary.energies, 2 * rows[u64(term)])
    for term in range(count):
        if 1 << min(rows[u64(term)], KINDS) & PARTED:
            parts = split_parts(terms, term)
            for part in range(parts):
                expect(vocabulary.parts, terms.parts[u64(part)])
                rows[u64(size)], values[u64(size)] = (
                    terms.parts[u64(part)],
                    values[u64(term)] * SHARES[u64(parts)],
                )
                size += 1
    for entry in range(count, size):
        rows[u64(entry)] = look_up(vocabulary.parts, u32(rows[u64(entry)]), u8(PART))
    energy, familiar = f32(1e-9), f32(0)
    for entry in range(size):
        mass, row = values[u64(entry)] * values[u64(entry)], u64(rows[u64(entry)])
        energy += mass * vocabulary.energies[row, 0]
        familiar += mass * vocabulary.energies[row, 1]
    return size, math.sqrt(energy), familiar / energy
