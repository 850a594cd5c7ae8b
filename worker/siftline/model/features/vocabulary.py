"""The features that the references hold, and a text as a weighted list of them."""

import math
from typing import NamedTuple

import numpy as np

from siftline.kernels.hash_table import expect, look_up
from siftline.kernels.jit import Floats, Keys, f32, helper, u8, u32, u64
from siftline.kernels.lanes import prefetch
from siftline.model.features.tokens import KINDS, MOST_PARTS, PART, PARTED, TextFeatures, split_parts

PART_SHARES = (np.maximum(np.arange(MOST_PARTS + 1), 1) ** -0.25).astype(np.float32)
"""By a word's number of parts: how much each counts, so that a long word does not drown a short one."""


class Vocabulary(NamedTuple):
    """Gives each feature that the references hold a number, its feature id.

    The first `KINDS` ids stand for any unknown feature of each kind, weighted as if one reference held it.
    Tokens and pairs come next, and then parts.
    """

    reach: int
    """Tokens read of each text."""
    tokens_and_pairs: Keys
    """A hash table from a feature's key to its id."""
    parts: Keys
    """The same for parts."""
    energies: Floats
    """(feature ids, 2): the squared length that one occurrence adds to a text, its parts included; and how
    much of that the references have seen."""


@helper
def weigh_features(vocabulary: Vocabulary, features: TextFeatures, count: int) -> tuple[int, float, float]:
    """Fill `features.ids` and `features.values`: the tokens and pairs, then the parts of unknown words.

    Give their number, the length of the text's vector, and the share of its square that the references have
    seen. Each loop asks for the memory that the next will read, since waiting for it is most of the cost.
    """
    keys, ids, values, size = features.keys, features.ids, features.values, count
    for feature in range(count):
        expect(vocabulary.tokens_and_pairs, keys[u64(feature)])
        values[u64(feature)] = math.sqrt(features.masses[u64(feature)])
    for feature in range(count):
        ids[u64(feature)] = look_up(
            vocabulary.tokens_and_pairs, keys[u64(feature)], features.kinds[u64(feature)]
        )
        prefetch(vocabulary.energies, 2 * ids[u64(feature)])
    for feature in range(count):
        if 1 << min(ids[u64(feature)], KINDS) & PARTED:
            parts = split_parts(features, feature)
            for part in range(parts):
                expect(vocabulary.parts, features.parts[u64(part)])
                ids[u64(size)], values[u64(size)] = (
                    features.parts[u64(part)],
                    values[u64(feature)] * PART_SHARES[u64(parts)],
                )
                size += 1
    for entry in range(count, size):
        ids[u64(entry)] = look_up(vocabulary.parts, u32(ids[u64(entry)]), u8(PART))
    energy, familiar = f32(1e-9), f32(0)
    for entry in range(size):
        mass, feature_id = values[u64(entry)] * values[u64(entry)], u64(ids[u64(entry)])
        energy += mass * vocabulary.energies[feature_id, 0]
        familiar += mass * vocabulary.energies[feature_id, 1]
    return size, math.sqrt(energy), familiar / energy
