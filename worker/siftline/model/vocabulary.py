"""The terms that the references hold, and a text as a weighted list of them."""

import math
from typing import NamedTuple

import numpy as np

from siftline.model.jit import Floats, Hashes, f32, step, u64
from siftline.model.table import look_up
from siftline.model.tokens import KINDS, MOST_PARTS, PAIR, PART, PARTED, Terms, split_parts

FACTORS = np.ones(KINDS)
FACTORS[[PAIR, PART]] = 0.75, 0.8
"""By kind of term: how much it counts beside a word."""
SHARES = (np.maximum(np.arange(MOST_PARTS + 1), 1) ** -0.25).astype(np.float32)
"""By a word's number of parts: how much each counts, so that a long word does not drown a short one."""


class Vocabulary(NamedTuple):
    """Its rows are the unknown term of each kind, which counts as seen once; then terms; then parts."""

    reach: int
    """Tokens read of each text."""
    table: Hashes
    energies: Floats
    """By row: the squared length that one occurrence adds to a text, its parts included."""


@step
def weigh(vocabulary: Vocabulary, familiar: Floats, terms: Terms, count: int) -> tuple[int, float, float]:
    """Fill `terms.rows` and `terms.values`: first the terms, then the parts of the unknown ones.

    Give their number, the text's length, and the share of its energy that `familiar` (by row) covers.
    """
    rows, values, size = terms.rows, terms.values, count
    # A loop of its own, so that the look-ups wait for memory together.
    for term in range(count):
        rows[u64(term)] = look_up(vocabulary.table, terms.keys[u64(term)], terms.kinds[u64(term)])
        values[u64(term)] = math.sqrt(terms.masses[u64(term)])
    for term in range(count):
        if 1 << min(rows[u64(term)], KINDS) & PARTED:
            parts = split_parts(terms, term)
            for part in range(parts):
                rows[u64(size)] = look_up(vocabulary.table, terms.parts[u64(part)], PART)
                values[u64(size)] = values[u64(term)] * SHARES[parts]
                size += 1
    energy, covered = f32(1e-9), f32(0)
    for entry in range(size):
        mass, row = values[u64(entry)] * values[u64(entry)], u64(rows[u64(entry)])
        energy += mass * vocabulary.energies[row]
        covered += mass * familiar[row]
    return size, math.sqrt(energy), covered / energy
