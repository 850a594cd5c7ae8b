"""Learned terms: a table of weights by feature and label, and one pass over a text that sums them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from siftline.kernels.jit import Floats, Longs, f32, helper, inlined, kernel, u64
from siftline.kernels.lanes import CACHE_LINE, LANES, aligned_zeros, load, prefetch, spread, store
from siftline.model.features.corpus import Corpus
from siftline.model.features.tokens import TextFeatures
from siftline.model.learned import svm

_MOST_DENSE_BYTES = 40 * 2**20
"""The most memory for the table that has a weight for every feature and label."""
_STRONGEST = 8
"""Where the full table would be larger, the rarer features keep only so many of their labels."""
_LONG_ROW = 256 * LANES
_WEIGHTS_IN_A_LINE = CACHE_LINE // 2


class LearnedWeights(NamedTuple):
    """Weights in 16 bits. Labels are padded to a multiple of `LANES`."""

    dense: NDArray[np.int16]
    """(common feature ids, labels): the whole table, as far as `_MOST_DENSE_BYTES` goes."""
    sparse: NDArray[np.int16]
    """(other feature ids, 2, _STRONGEST): each rare feature's strongest labels, then their weights."""
    scales: Floats
    """By code: what a stored 1 is worth."""
    biases: Floats


def nothing_learned(label_count: int) -> LearnedWeights:
    zeros = np.zeros(math.ceil(label_count / LANES) * LANES, np.float32)
    return LearnedWeights(
        np.zeros((0, len(zeros)), np.int16), np.zeros((0, 2, _STRONGEST), np.int16), zeros, zeros.copy()
    )


def learn(
    corpus: Corpus, texts: Longs, targets: svm.Targets, holders: Floats, tuning: svm.Tuning
) -> LearnedWeights:
    """Fit the references at `texts` to their labels. `holders` counts them by feature id."""
    label_count = targets.label_count
    blank, id_count = nothing_learned(label_count), len(corpus.weights)
    width = len(blank.scales)
    common = min(id_count, _MOST_DENSE_BYTES // (2 * width))
    learned = blank._replace(
        dense=aligned_zeros((common, width), np.int16),
        sparse=np.zeros((id_count - common, 2, _STRONGEST), np.int16),
    )
    weakest = np.zeros(id_count - common, np.float32)
    for block, (weights, biases) in enumerate(svm.fit(corpus, texts, targets, holders, tuning)):
        learned.biases[block * LANES : (block + 1) * LANES] = biases
        lanes = min(LANES, label_count - block * LANES)
        learned.scales[block * LANES : block * LANES + lanes] = _scales(weights)[:lanes]
        _enter(learned, weights.reshape(-1, LANES), block * LANES, lanes, weakest)
    return learned


def _scales(weights: Floats) -> Floats:
    """By lane of (feature ids × LANES,) weights: the scale at which the largest just fits 16 bits."""
    # numpy is quick only along long rows, so all but the first few weights are taken many lanes at a time.
    rest = len(weights) % _LONG_ROW
    rows = weights[rest:].reshape(-1, _LONG_ROW)
    extremes = np.concatenate([weights[:rest], rows.max(axis=0, initial=0), rows.min(axis=0, initial=0)])
    scales: Floats = np.maximum(abs(extremes).reshape(-1, LANES).max(axis=0) / f32(32_000), f32(1e-9))
    return scales


@kernel
def _enter(learned: LearnedWeights, weights: Floats, first: int, lanes: int, weakest: Floats) -> None:
    """Store (feature ids, LANES) weights under the codes from `first` on.

    `weakest` is by rare feature: the size of the smallest weight that it keeps so far.
    """
    scales, common = learned.scales, len(learned.dense)
    for feature_id in range(common):
        for lane in range(lanes):
            learned.dense[feature_id, first + lane] = round(weights[feature_id, lane] / scales[first + lane])
    for rare in range(len(weakest)):
        row, any_stronger = u64(common + rare), False
        for lane in range(LANES):
            any_stronger |= abs(weights[row, lane]) > weakest[u64(rare)]
        for lane in range(lanes if any_stronger else 0):
            if abs(weights[row, lane]) > weakest[u64(rare)]:
                weakest[u64(rare)] = _replace_weakest(
                    learned.sparse[u64(rare)], scales, first + lane, weights[row, lane]
                )


@helper
def _replace_weakest(kept: NDArray[np.int16], scales: Floats, code: int, weight: float) -> float:
    """Put a label among one rare feature's strongest. Give the size of the smallest weight there now."""
    least, next_least, place = f32(np.inf), abs(weight), 0
    for slot in range(_STRONGEST):
        size = abs(f32(kept[1, slot])) * scales[u64(kept[0, slot])]
        next_least = min(next_least, max(size, least))
        place, least = slot if size < least else place, min(least, size)
    kept[0, u64(place)], kept[1, u64(place)] = code, round(weight / scales[u64(code)])
    return next_least


@helper
def expect_weights(learned: LearnedWeights, features: TextFeatures, start: int, stop: int) -> None:
    """Start fetching what `sum_weights` will need for these entries of `features`."""
    width = learned.dense.shape[1]
    for offset in range(0, width, _WEIGHTS_IN_A_LINE):
        for entry in range(start, stop):
            prefetch(learned.dense, features.ids[u64(entry)] * width + offset)


@helper
def sum_weights(
    learned: LearnedWeights, features: TextFeatures, size: int, length: float, scores: Floats
) -> None:
    """Fill `scores`, by code. `size` is from `identify_parts`, and `length` from `weigh_features`."""
    common, width = learned.dense.shape
    ids, values = features.ids, features.values
    first = 0
    while width - first >= 4 * LANES:
        first = _sum_blocks(learned.dense, features, size, first, 4, scores)
    if width - first == 3 * LANES:
        _sum_blocks(learned.dense, features, size, first, 3, scores)
    elif width - first == 2 * LANES:
        _sum_blocks(learned.dense, features, size, first, 2, scores)
    elif width - first == LANES:
        _sum_blocks(learned.dense, features, size, first, 1, scores)
    for entry in range(size if len(learned.sparse) else 0):
        if ids[entry] >= common:
            kept = learned.sparse[ids[entry] - common]
            for slot in range(_STRONGEST):
                scores[u64(kept[0, slot])] += kept[1, slot] * values[entry]
    for first in range(0, width, LANES):
        scaled = load(scores, first) * load(learned.scales, first) * spread(f32(1 / length))
        store(scores, first, scaled + load(learned.biases, first))


@inlined
def _sum_blocks(
    dense: NDArray[np.int16], features: TextFeatures, size: int, first: int, blocks: int, scores: Floats
) -> int:
    """Sum one to four blocks of labels in one pass, from the code `first` on. Give the next code.

    `blocks` is a constant wherever this is inlined, so no test of it remains in the loop.
    """
    common, width = dense.shape
    one = two = three = four = spread(f32(0))
    for entry in range(size if common else 0):
        feature_id, value = features.ids[u64(entry)], spread(features.values[u64(entry)])
        # A rare feature reads id 0 here, which weighs nothing. `sum_weights` adds its own weights.
        at = (feature_id if feature_id < common else 0) * width + first
        one = one + load(dense, at) * value
        two = two + load(dense, at + LANES) * value if blocks > 1 else two
        three = three + load(dense, at + 2 * LANES) * value if blocks > 2 else three
        four = four + load(dense, at + 3 * LANES) * value if blocks > 3 else four
    totals = one, two, three, four
    for block in range(blocks):
        store(scores, first + block * LANES, totals[block])
    return first + blocks * LANES


def weights_of(learned: LearnedWeights, code: int) -> Floats:
    """By feature id: its weight for one label."""
    rare = (learned.sparse[:, 1] * (learned.sparse[:, 0] == code)).sum(axis=1)
    weights: Floats = np.r_[learned.dense[:, code], rare].astype(np.float32) * learned.scales[code]
    return weights
