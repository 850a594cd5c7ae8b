"""Read the references into a vocabulary, and into a sparse matrix of references by features."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from siftline.kernels.hash_table import build_table, look_up
from siftline.kernels.jit import Bytes, Doubles, Flags, Floats, Ints, Keys, Longs, i64, kernel, u8, u64
from siftline.kernels.lanes import LANES
from siftline.model.features.tokens import (
    KINDS,
    PAIR,
    PART,
    new_features,
    read_features,
    split,
    split_parts,
)
from siftline.model.features.vocabulary import PART_SHARES, Vocabulary
from siftline.model.text.letters import FOLDED, LONGEST_FOLD, RUN, PackedTexts, fold_letters

_MOST_TOKENS_AND_PAIRS, _MOST_PARTS = 400_000, 200_000
"""The rarest beyond these numbers are dropped, which bounds the model whatever the texts."""
_REACH = 2_500
"""Tokens read of each text. It bounds the work on a huge one; less loses where the evidence is spread out."""
_MOST_TOKENS, _LEAST_REACH = 3_500_000, 150
"""Where the references hold more tokens than the first figure, the reach is cut, down to the second."""


class Corpus(NamedTuple):
    """The references as a sparse matrix. Each has one entry for each of its distinct tokens and pairs.

    Parts have no entries. They are listed once for each word of the vocabulary, which takes far less memory.
    """

    bounds: Longs
    """(references + 1,): into `ids` and `values`."""
    ids: Ints
    """By entry: its feature id."""
    values: Floats
    """By entry: the square root of its mass, scaled so that the weighted reference has length 1."""
    overlaps: Floats
    """By reference: its true squared length, which is over 1 where its words have parts in common."""
    gaps: Floats
    """By reference: the share of its squared length that must not teach, such as a possible footer."""
    part_bounds: Ints
    """(feature ids + 1,): into `parts`."""
    parts: Ints
    """The feature ids of each word's parts. The end is padded, so that they can be read eight at a time."""
    part_shares: Floats
    """By feature id: how much each of its parts counts."""
    weights: Floats
    """By feature id: its kind's factor times its inverse document frequency."""


class Vectorised(NamedTuple):
    """All that comes of reading the references once."""

    vocabulary: Vocabulary
    corpus: Corpus
    kinds: Bytes
    """By feature id: its kind, as `tokens.py` numbers them."""
    part_counts: Longs
    """By feature id: how many parts it has, counting those that the vocabulary dropped."""


def vectorise(texts: Sequence[str]) -> Vectorised:
    reach = _reach(texts)
    lengths, keys, masses, kinds = over_chunks(texts, _list_features, reach)
    bounds = np.r_[0, np.cumsum(lengths)]
    kept_keys = _commonest(keys, _MOST_TOKENS_AND_PAIRS)
    table, first_part_id = build_table(kept_keys, KINDS), KINDS + len(kept_keys)
    ids = _look_up_ids(table, keys, kinds)
    kind_by_id = np.zeros(first_part_id, np.uint8)
    kind_by_id[ids] = kinds
    kind_by_id[:KINDS] = range(KINDS)
    del keys, kinds

    owners, part_keys = over_chunks(texts, _list_parts, reach, table, np.arange(first_part_id) < KINDS)
    part_keys = part_keys[np.argsort(owners, kind="stable")]
    part_counts = np.bincount(owners, minlength=first_part_id)
    kept = _commonest(part_keys, _MOST_PARTS)
    part_table = build_table(kept, first_part_id)
    parts = np.pad(
        _look_up_ids(part_table, part_keys, np.full(len(part_keys), PART, np.uint8)), (0, 2 * LANES)
    )
    kind_by_id = np.r_[kind_by_id, np.full(len(kept), PART, np.uint8)]
    part_counts = np.r_[part_counts, np.zeros(len(kept), np.int64)]
    part_bounds = np.r_[0, np.cumsum(part_counts)].astype(np.int32)

    blank = np.zeros(len(kind_by_id), np.float32)
    overlaps, gaps = np.ones(len(texts), np.float32), np.zeros(len(texts), np.float32)
    corpus = Corpus(bounds, ids, masses, overlaps, gaps, part_bounds, parts, PART_SHARES[part_counts], blank)
    frequencies = count_holders(corpus, np.arange(len(texts)), np.zeros(len(texts), np.int32), 1)
    frequencies[:KINDS] = 1
    corpus.weights[:] = _factors(len(texts))[kind_by_id] * (
        1 + np.log((1 + len(texts)) / (1.0 + frequencies))
    )
    energies = np.stack([_normalise(corpus)] * 2, axis=1)
    return Vectorised(Vocabulary(reach, table, part_table, energies), corpus, kind_by_id, part_counts)


def _factors(references: int) -> Doubles:
    """By kind of feature: its weight, where a word has 1. Parts weigh more while few words are known."""
    factors = np.ones(KINDS)
    factors[[PAIR, PART]] = 0.75, 0.8 + 0.5 * 1000 / (1000 + references)
    # Windows overlap, and mostly repeat what their prefixes say.
    factors[RUN] = 0.5
    return factors


def _reach(texts: Sequence[str]) -> int:
    """Less of each text is read where the references would hold too many tokens for the build's memory."""
    counts = over_chunks(texts, _count_tokens)[0]
    reach = _REACH
    while reach > _LEAST_REACH and np.minimum(counts, reach).sum() > _MOST_TOKENS:
        reach -= 50
    return reach


def over_chunks(texts: Sequence[str], function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """Call a kernel on each packed chunk of the texts, and join each of the arrays that it returns."""
    pieces = [function(packed, *arguments) for _, packed in FOLDED.chunks(texts)]
    return [np.concatenate(arrays) for arrays in zip(*pieces, strict=True)]


def _commonest(keys: Keys, most: int) -> Keys:
    """The commonest first, so that the features in most use share cache lines."""
    distinct, frequencies = np.unique(keys, return_counts=True)
    return distinct[np.argsort(-frequencies, kind="stable")[:most]]


@kernel
def _count_tokens(packed: PackedTexts) -> tuple[Ints]:
    features, counts = new_features(packed.longest, i64(0)), np.empty(len(packed.bounds) - 1, np.int32)
    for text in range(len(counts)):
        counts[text] = split(features, fold_letters(packed, text, features.letters, None))
    return (counts,)


@kernel
def _list_features(packed: PackedTexts, reach: int) -> tuple[Ints, Keys, Floats, Bytes]:
    """Each text's number of features, and their keys, masses and kinds end to end."""
    features, lengths = new_features(packed.longest, reach), np.empty(len(packed.bounds) - 1, np.int32)
    room, size = min(len(lengths) * len(features.keys), 2 * LONGEST_FOLD * len(packed.points) + 2), 0
    keys, masses, kinds = np.empty(room, np.uint32), np.empty(room, np.float32), np.empty(room, np.uint8)
    for text in range(len(lengths)):
        lengths[text] = read_features(packed, text, reach, features)[1]
        for feature in range(lengths[text]):
            keys[size], masses[size], kinds[size] = (
                features.keys[feature],
                features.masses[feature],
                features.kinds[feature],
            )
            size += 1
    return lengths, keys[:size].copy(), masses[:size].copy(), kinds[:size].copy()


@kernel
def _list_parts(packed: PackedTexts, reach: int, table: Keys, listed: Flags) -> tuple[Ints, Keys]:
    """For each part of the words that are not `listed` yet: the word's feature id, and the part's key."""
    features, size = new_features(packed.longest, reach), 0
    room = min((len(packed.bounds) - 1) * len(features.ids), 3 * LONGEST_FOLD * len(packed.points))
    owners, keys = np.empty(room, np.int32), np.empty(room, np.uint32)
    for text in range(len(packed.bounds) - 1):
        for feature in range(read_features(packed, text, reach, features)[1]):
            feature_id = look_up(table, features.keys[feature], u8(0))
            if not listed[feature_id]:
                listed[feature_id] = True
                for part in range(split_parts(features, feature)):
                    owners[size], keys[size] = feature_id, features.parts[part]
                    size += 1
    return owners[:size].copy(), keys[:size].copy()


@kernel
def _look_up_ids(table: Keys, keys: Keys, kinds: Bytes) -> Ints:
    ids = np.empty(len(keys), np.int32)
    for index in range(len(keys)):
        ids[index] = look_up(table, keys[index], kinds[index])
    return ids


@kernel
def count_holders(corpus: Corpus, texts: Longs, groups: Ints, width: int) -> Floats:
    """(feature ids × width,): how many of these references hold each feature.

    They are counted apart by their `groups`, which are numbered from 0 to `width` - 1.
    """
    counts, last = (
        np.zeros(len(corpus.weights) * width, np.float32),
        np.full(len(corpus.weights), -1, np.int32),
    )
    for index, text in enumerate(texts):
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            feature_id = corpus.ids[u64(entry)]
            counts[u64(feature_id * width + groups[index])] += 1
            for place in range(corpus.part_bounds[feature_id], corpus.part_bounds[feature_id + 1]):
                part = corpus.parts[u64(place)]
                counts[u64(part * width + groups[index])] += last[u64(part)] != index
                last[u64(part)] = index
    for unknown in range(KINDS * width):
        counts[unknown] = 0
    return counts


@kernel
def feature_energies(corpus: Corpus, weights: Floats) -> Floats:
    """By feature id: its energy, the squared length of one occurrence of it together with its parts."""
    energies = np.empty(len(weights), np.float32)
    for feature_id in range(len(weights)):
        energies[feature_id] = weights[feature_id] ** 2
        for place in range(corpus.part_bounds[feature_id], corpus.part_bounds[feature_id + 1]):
            energies[feature_id] += (corpus.part_shares[feature_id] * weights[corpus.parts[place]]) ** 2
    return energies


@kernel
def _normalise(corpus: Corpus) -> Floats:
    """Turn the masses in `values` into values, fill `overlaps`, and give each feature's energy."""
    energies = feature_energies(corpus, corpus.weights)
    sums, last = np.zeros(len(energies), np.float32), np.full(len(energies), -1, np.int32)
    for text in range(len(corpus.overlaps)):
        energy = shared = 0.0
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            energy += corpus.values[entry] * energies[corpus.ids[entry]]
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            feature_id = corpus.ids[entry]
            corpus.values[entry] = math.sqrt(corpus.values[entry] / energy)
            for place in range(corpus.part_bounds[feature_id], corpus.part_bounds[feature_id + 1]):
                part = u64(corpus.parts[u64(place)])
                value = (
                    corpus.values[entry]
                    * corpus.part_shares[feature_id]
                    * corpus.weights[part]
                    * (part >= KINDS)
                )
                before = sums[part] * (last[part] == text)
                shared += 2 * value * before
                sums[part], last[part] = before + value, text
        corpus.overlaps[text] = 1 + shared
    return energies
