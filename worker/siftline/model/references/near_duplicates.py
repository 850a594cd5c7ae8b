"""Texts that are nearly the same: they differ in numbers, punctuation or word order, and in one word at most.

A few copies of a text are one example, so they must share a fold. Very many come from a template, which the
traffic repeats too. A fit needs only a few of those, and the rest would crowd out the other labels.
"""

from collections.abc import Sequence

import numpy as np

from siftline.kernels.jit import Flags, Hashes, Ints, Longs, i64, kernel, u64
from siftline.model.features.corpus import over_chunks
from siftline.model.features.tokens import HASH_BASE, TOKEN_WORDS, has_digit, new_features, read_features
from siftline.model.text.letters import PackedTexts

_REACH = 1_000
"""Tokens that are compared."""
_FEWEST_WORDS = 7
"""In a shorter text, one other word is likely to change the meaning."""
_EDGE = 12
"""The word that differs is looked for among so many at each end of a text."""
_TEMPLATE_ROWS = 12
"""A template has more rows than this."""
_FITTED_ROWS = 30
"""So many of them are fitted. Fewer show less of what varies in it."""
_BEYOND_USUAL = 5
"""A group is a template if it is so many times the usual group's size, or most of its label."""


def near_duplicate_groups(texts: Sequence[str]) -> Longs:
    """By text: the position of the first text that a chain of near-duplicates joins it to."""
    counts, signatures = over_chunks(texts, _list_signatures)
    _, shared, holders = np.unique(signatures, return_inverse=True, return_counts=True)
    owners, shared = (
        np.repeat(np.arange(len(texts)), counts)[holders[shared] > 1],
        shared[holders[shared] > 1],
    )
    groups = np.arange(len(texts))
    while True:
        firsts, joined = np.full(len(holders), len(texts)), groups.copy()
        np.minimum.at(firsts, shared, groups[owners])
        np.minimum.at(joined, groups[owners], firsts[shared])
        joined = joined[joined[groups]]
        if (joined == groups).all():
            return groups
        groups = joined


def templated(groups: Longs, codes: Ints | Longs) -> Flags:
    """By text: whether its group is a template."""
    sizes = np.bincount(groups)
    unusual = sizes[groups] > _BEYOND_USUAL * np.median(sizes[sizes > 0])
    found: Flags = (sizes[groups] > _TEMPLATE_ROWS) & (
        unusual | (2 * sizes[groups] > np.bincount(codes)[codes])
    )
    return found


def surplus(groups: Longs, codes: Ints | Longs) -> Flags:
    """By text: whether enough earlier ones stand for its template.

    A template that has several labels is needed whole, since what varies in it then decides the label.
    """
    mixed = np.bincount(groups, codes != codes[groups])[groups] > 0
    return templated(groups, codes) & ~mixed & (places_in_group(groups) >= _FITTED_ROWS)


def places_in_group(groups: Longs) -> Longs:
    """By text: how many of its group come before it."""
    order, places = np.argsort(groups, kind="stable"), np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


@kernel
def _list_signatures(packed: PackedTexts) -> tuple[Ints, Hashes]:
    """Each text's number of signatures, and those end to end. Near-duplicates have one in common.

    A signature is the sum of the hashes of a text's distinct words without digits, or of all but one of them.
    """
    features, counts = new_features(packed.longest, i64(_REACH)), np.empty(len(packed.bounds) - 1, np.int32)
    signatures, size = np.empty(len(counts) * (2 * _EDGE + 1), np.uint64), 0
    hashes = np.empty(len(features.keys), np.uint64)
    for text in range(len(counts)):
        letters, count = read_features(packed, text, i64(_REACH), features)
        total, tokens, words = u64(0), 0, 0.0
        for feature in range(count):
            start, stop = features.spans[feature]
            if TOKEN_WORDS[features.kinds[feature]] and not has_digit(features.letters, start, stop):
                mixed = u64(features.keys[feature]) * HASH_BASE
                hashes[tokens] = mixed ^ mixed >> u64(32)
                total, words = total + hashes[tokens], words + TOKEN_WORDS[features.kinds[feature]]
                tokens += 1
        first = size
        signatures[size], size = total if tokens else features.prefixes[letters], size + 1
        for token in range(tokens if words >= _FEWEST_WORDS else 0):
            if token < _EDGE or token >= tokens - _EDGE:
                signatures[size], size = total - hashes[token], size + 1
        counts[text] = size - first
    return counts, signatures[:size].copy()
