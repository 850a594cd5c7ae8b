"""The features that the references hold, and a text as a weighted list of them."""

import math
from typing import NamedTuple

import numpy as np

from siftline.kernels.hash_table import expect, look_up
from siftline.kernels.jit import Floats, Keys, f32, helper, i64, u8, u32, u64
from siftline.kernels.lanes import prefetch
from siftline.model.features.tokens import (
    KINDS,
    MOST_PARTS,
    PART,
    PARTED,
    TextFeatures,
    split_parts,
    swapped_key,
)
from siftline.model.text.letters import WORD

PART_SHARES = (np.maximum(np.arange(MOST_PARTS + 1), 1) ** -0.25).astype(np.float32)
"""By a word's number of parts: how much each counts, so that a long word does not drown a short one."""
_SHORTEST_SWAPPED, _LONGEST_SWAPPED = 4, 14
"""An unknown word of such a length may be a known one with two letters swapped. A shorter one is as likely to
be another word, and a longer one keeps most of its parts anyway."""
_MOST_FEATURES_FOR_SWAPS = 48
"""In a text with more, some 25 words, one slip hardly matters and the search would cost much."""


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
def identify_features(vocabulary: Vocabulary, features: TextFeatures, count: int) -> None:
    """Fill `features.ids` and `features.values` for the tokens and pairs.

    Each loop asks for the memory that a later one will read, since waiting for it is most of the cost.
    """
    keys, ids, values = features.keys, features.ids, features.values
    for feature in range(count):
        values[u64(feature)] = math.sqrt(features.masses[u64(feature)])
    for feature in range(count):
        ids[u64(feature)] = look_up(
            vocabulary.tokens_and_pairs, keys[u64(feature)], features.kinds[u64(feature)]
        )
        prefetch(vocabulary.energies, 2 * ids[u64(feature)])


@helper
def identify_parts(vocabulary: Vocabulary, features: TextFeatures, count: int) -> int:
    """After `identify_features`, add the parts of unknown words to `features.ids` and `features.values`.

    Give the number of entries that they then have.
    """
    ids, values, size = features.ids, features.values, count
    for feature in range(count):
        if ids[u64(feature)] == WORD and count <= _MOST_FEATURES_FOR_SWAPS:
            ids[u64(feature)] = _unswapped(vocabulary, features, feature)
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
        prefetch(vocabulary.energies, 2 * ids[u64(entry)])
    return size


@helper
def weigh_features(vocabulary: Vocabulary, features: TextFeatures, size: int) -> tuple[float, float]:
    """The length of a text's vector, and the share of its square that the references have seen."""
    ids, values = features.ids, features.values
    energy, familiar = f32(1e-9), f32(0)
    for entry in range(size):
        mass, feature_id = values[u64(entry)] * values[u64(entry)], u64(ids[u64(entry)])
        energy += mass * vocabulary.energies[feature_id, 0]
        familiar += mass * vocabulary.energies[feature_id, 1]
    return math.sqrt(energy), familiar / energy


@helper
def _unswapped(vocabulary: Vocabulary, features: TextFeatures, feature: int) -> int:
    """The id of a known word that a swap of two neighbouring letters makes of this one, or else WORD.

    A swap breaks nearly all of a short word's parts, where a dropped letter leaves some.
    """
    start, stop, found = i64(features.spans[u64(feature), 0]), i64(features.spans[u64(feature), 1]), WORD
    if _SHORTEST_SWAPPED <= stop - start <= _LONGEST_SWAPPED:
        for at in range(start, stop - 1):
            found = look_up(vocabulary.tokens_and_pairs, swapped_key(features, start, stop, at), i64(WORD))
            if found != WORD:
                break
    return found
