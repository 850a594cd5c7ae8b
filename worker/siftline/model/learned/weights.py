"""Learned terms: a table of weights by feature and label, and one pass over a text that sums them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from siftline.kernels.jit import Floats, Longs, f32, helper, kernel, u64
from siftline.kernels.lanes import LANES, aligned_zeros, load, spread, store
from siftline.model.features.corpus import Corpus
from siftline.model.features.tokens import TextFeatures
from siftline.model.learned import svm

_MOST_DENSE_BYTES = 40 * 2**20
"""The most memory for the table that has a weight for every feature and label."""
_STRONGEST = 8
"""Where the full table would be larger, the rarer features keep only so many of their labels."""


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
        _enter(
            learned,
            weights.reshape(-1, LANES),
            block * LANES,
            min(LANES, label_count - block * LANES),
            weakest,
        )
    return learned


@kernel
def _enter(learned: LearnedWeights, weights: Floats, first: int, lanes: int, weakest: Floats) -> None:
    """Store (feature ids, LANES) weights under the codes from `first` on.

    `weakest` is by rare feature: the size of the smallest weight that it keeps so far.
    """
    scales, common = learned.scales, len(learned.dense)
    for feature_id in range(len(weights)):
        for lane in range(lanes):
            scales[first + lane] = max(
                scales[first + lane], abs(weights[feature_id, lane]) / f32(32_000), f32(1e-9)
            )
    for feature_id in range(len(weights)):
        for lane in range(lanes):
            code, weight = first + lane, weights[feature_id, lane]
            if feature_id < common:
                learned.dense[feature_id, code] = round(weight / scales[code])
            elif abs(weight) > weakest[feature_id - common]:
                kept, least, next_least, place = learned.sparse[feature_id - common], np.inf, abs(weight), 0
                for slot in range(_STRONGEST):
                    size = abs(kept[1, slot]) * scales[kept[0, slot]]
                    next_least = min(next_least, max(size, least))
                    if size < least:
                        least, place = size, slot
                kept[0, place], kept[1, place] = code, round(weight / scales[code])
                weakest[feature_id - common] = next_least


@helper
def sum_weights(
    learned: LearnedWeights, features: TextFeatures, size: int, length: float, scores: Floats
) -> None:
    """Fill `scores`, by code. `size` and `length` are what `weigh_features` gave for the text."""
    common, width = learned.dense.shape
    ids, values = features.ids, features.values
    for first in range(0, width, LANES):
        total = spread(f32(0))
        for entry in range(size if common else 0):
            feature_id = ids[u64(entry)]
            # A rare feature reads id 0 here, which weighs nothing, and is added in the next loop.
            feature_id = feature_id if feature_id < common else 0
            total = total + load(learned.dense, feature_id * width + first) * spread(values[u64(entry)])
        store(scores, first, total)
    for entry in range(size if len(learned.sparse) else 0):
        if ids[entry] >= common:
            kept = learned.sparse[ids[entry] - common]
            for slot in range(_STRONGEST):
                scores[u64(kept[0, slot])] += kept[1, slot] * values[entry]
    for first in range(0, width, LANES):
        scaled = load(scores, first) * load(learned.scales, first) * spread(f32(1 / length))
        store(scores, first, scaled + load(learned.biases, first))


def weights_of(learned: LearnedWeights, code: int) -> Floats:
    """By feature id: its weight for one label."""
    rare = (learned.sparse[:, 1] * (learned.sparse[:, 0] == code)).sum(axis=1)
    weights: Floats = np.r_[learned.dense[:, code], rare].astype(np.float32) * learned.scales[code]
    return weights
