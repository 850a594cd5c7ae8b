"""Some references as sequences of tokens, and the phrases that they share word for word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Doubles, Flags, Hashes, Ints, Keys, Longs, kernel
from siftline.model.features.corpus import Vectorised, over_chunks
from siftline.model.features.tokens import HASH_BASE, has_digit, new_features, read_features, token_features
from siftline.model.text.letters import LONGEST_FOLD, PackedTexts

_PHRASE = 4
"""Tokens in a phrase. The start and the end of a text count as tokens, so at an edge three are enough."""


class Tokens(NamedTuple):
    """The tokens of some references, end to end."""

    bounds: Longs
    """(texts + 1,): into the five arrays that follow."""
    owners: Longs
    """By token, as are the next four: its text, counted from 0 among these texts."""
    entries: Longs
    """The token's feature, as an index into the corpus's `ids`."""
    keys: Keys
    starts: Ints
    """Its first letter in the normalised text."""
    lettered: Flags
    """Whether it has no digit."""
    feature_entries: Longs
    """By feature of these texts, pairs included: its index into the corpus's `ids`."""
    feature_tokens: Longs
    """(features, 2): the first and the last token of its first occurrence."""


def list_tokens(vectorised: Vectorised, every_text: Sequence[str], texts: Longs) -> Tokens:
    """The tokens of the references at `texts`."""
    lengths, features, keys, letters, lettered, feature_tokens = over_chunks(
        [every_text[text] for text in texts.tolist()], _list_tokens, vectorised.vocabulary.reach
    )
    bounds, owners = np.r_[0, np.cumsum(lengths)], np.repeat(np.arange(len(texts)), lengths)
    starts, sizes = vectorised.corpus.bounds[texts], np.diff(vectorised.corpus.bounds)[texts]
    feature_entries = np.arange(sizes.sum()) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes)
    feature_tokens = feature_tokens + np.repeat(bounds[:-1], sizes)[:, None]
    return Tokens(
        bounds, owners, starts[owners] + features, keys, letters, lettered, feature_entries, feature_tokens
    )


def shared_phrases(tokens: Tokens, groups: Longs | Ints, weights: Doubles, length: int = _PHRASE) -> Doubles:
    """By token: the weight of the heaviest shared phrase that it is part of, or 0.

    `groups` is by text and `weights` by group. A phrase is shared if two groups or more hold it, and weighs
    as much as they do together.
    """
    # Each text stands between two zeros, which mark its edges.
    places = np.arange(len(tokens.keys)) + 2 * tokens.owners + 1
    owners = np.repeat(np.arange(len(groups)), np.diff(tokens.bounds) + 2)
    padded = np.zeros(len(owners), np.uint64)
    padded[places] = np.where(tokens.lettered, tokens.keys, 1)  # All numbers are alike.
    starts = np.flatnonzero(owners[: 1 - length] == owners[length - 1 :])
    hashes: Hashes = np.zeros(len(starts), np.uint64)
    for offset in range(length):
        hashes = (hashes + padded[starts + offset]) * HASH_BASE
    phrases = np.unique(hashes, return_inverse=True)[1]
    held, holders = np.divmod(np.unique(phrases * len(weights) + groups[owners[starts]]), len(weights))
    totals = (np.bincount(held, weights[holders]) * (np.bincount(held) > 1))[phrases]
    heaviest = np.zeros(len(padded))
    for offset in range(length):
        heaviest[starts + offset] = np.maximum(heaviest[starts + offset], totals)
    return heaviest[places]


def first_occurrences(tokens: Tokens) -> Flags:
    """By token: whether it is the first of its feature in its text."""
    first = np.zeros(len(tokens.entries), bool)
    first[np.unique(tokens.entries, return_index=True)[1]] = True
    return first


@kernel
def _list_tokens(packed: PackedTexts, reach: int) -> tuple[Ints, Ints, Keys, Ints, Flags, Ints]:
    """Each text's number of tokens; the arrays of `Tokens` that are by token; and each feature's tokens."""
    features, lengths = new_features(packed.longest, reach), np.empty(len(packed.bounds) - 1, np.int32)
    room, size, listed = min(len(lengths) * len(features.keys), LONGEST_FOLD * len(packed.points) + 2), 0, 0
    indices, keys = np.empty(room, np.int32), np.empty(room, np.uint32)
    starts, lettered = np.empty(room, np.int32), np.ones(room, np.bool_)
    covered = np.empty((2 * room, 2), np.int32)
    for text in range(len(lengths)):
        letters, count = read_features(packed, text, reach, features)
        lengths[text] = token_features(features, letters, count, reach, indices[size:])
        token = 0
        for feature in range(count):
            # Features are in order of first occurrence, a pair right after its second token.
            while token + 1 < lengths[text] and features.starts[token] < features.spans[feature, 0]:
                token += 1
            while features.starts[token] > features.spans[feature, 0]:
                token -= 1
            is_pair = indices[size + token] != feature and feature > 1
            covered[listed, 0], covered[listed, 1] = token, min(token + is_pair, lengths[text] - 1)
            listed += 1
        for token in range(lengths[text]):
            keys[size + token], starts[size + token] = (
                features.keys[indices[size + token]],
                features.starts[token],
            )
            lettered[size + token] = not has_digit(
                features.letters, features.starts[token], features.starts[token + 1]
            )
        size += lengths[text]
    return (
        lengths,
        indices[:size].copy(),
        keys[:size].copy(),
        starts[:size].copy(),
        lettered[:size].copy(),
        covered[:listed].copy(),
    )
