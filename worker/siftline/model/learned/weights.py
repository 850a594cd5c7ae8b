"""Learned terms: a table of weights by term and label, and one pass over a text that sums them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from siftline.kernels.jit import Floats, Ints, Longs, f32, kernel, step, u64
from siftline.kernels.lanes import LANES, aligned_zeros, load, spread, store
from siftline.model.features.corpus import Corpus
from siftline.model.features.tokens import Terms
from siftline.model.learned import svm

_MOST_DENSE_BYTES = 40 * 2**20
_STRONGEST = 8
"""Where the full table would be larger, the rarer terms keep only so many of their labels."""


class Learned(NamedTuple):
    """Weights in 16 bits. Labels are padded to a multiple of `LANES`."""

    dense: NDArray[np.int16]
    """(common rows, labels)."""
    sparse: NDArray[np.int16]
    """(other rows, 2, strongest): labels, then their weights."""
    scales: Floats
    """By label: what a stored 1 is worth."""
    biases: Floats


def nothing_learned(count: int) -> Learned:
    zeros = np.zeros(-(-count // LANES) * LANES, np.float32)
    return Learned(
        np.zeros((0, len(zeros)), np.int16), np.zeros((0, 2, _STRONGEST), np.int16), zeros, zeros.copy()
    )


def learn(corpus: Corpus, texts: Longs, labels: Ints, count: int, holders: Floats) -> Learned:
    """Fit the references at `texts` to their `labels`, of which there are `count`. `holders` is by row."""
    blank, rows = nothing_learned(count), len(corpus.weights)
    width = len(blank.scales)
    common = min(rows, _MOST_DENSE_BYTES // (2 * width))
    learned = blank._replace(
        dense=aligned_zeros((common, width), np.int16),
        sparse=np.zeros((rows - common, 2, _STRONGEST), np.int16),
    )
    weakest = np.zeros(rows - common, np.float32)
    for block, (weights, biases) in enumerate(svm.fit(corpus, texts, labels, count, holders)):
        learned.biases[block * LANES : (block + 1) * LANES] = biases
        _enter(learned, weights.reshape(-1, LANES), block * LANES, min(LANES, count - block * LANES), weakest)
    return learned


@kernel
def _enter(learned: Learned, weights: Floats, first: int, lanes: int, weakest: Floats) -> None:
    """Store (rows, LANES) weights under the labels from `first` on. `weakest` is each sparse row's least."""
    scales, common = learned.scales, len(learned.dense)
    for row in range(len(weights)):
        for lane in range(lanes):
            scales[first + lane] = max(scales[first + lane], abs(weights[row, lane]) / f32(32_000), f32(1e-9))
    for row in range(len(weights)):
        for lane in range(lanes):
            label, weight = first + lane, weights[row, lane]
            if row < common:
                learned.dense[row, label] = round(weight / scales[label])
            elif abs(weight) > weakest[row - common]:
                kept, least, next_least, place = learned.sparse[row - common], np.inf, abs(weight), 0
                for slot in range(_STRONGEST):
                    size = abs(kept[1, slot]) * scales[kept[0, slot]]
                    next_least = min(next_least, max(size, least))
                    if size < least:
                        least, place = size, slot
                kept[0, place], kept[1, place] = label, round(weight / scales[label])
                weakest[row - common] = next_least


@step
def score(learned: Learned, terms: Terms, size: int, length: float, scores: Floats) -> None:
    """Fill `scores`, by label, from the first `size` weighed terms of a text of this `length`."""
    common, width = learned.dense.shape
    rows, values = terms.rows, terms.values
    for first in range(0, width, LANES):
        total = spread(f32(0))
        for entry in range(size if common else 0):
            row = rows[u64(entry)]
            row = row if row < common else 0
            total = total + load(learned.dense, row * width + first) * spread(values[u64(entry)])
        store(scores, first, total)
    for entry in range(size if len(learned.sparse) else 0):
        if rows[entry] >= common:
            kept = learned.sparse[rows[entry] - common]
            for slot in range(_STRONGEST):
                scores[u64(kept[0, slot])] += kept[1, slot] * values[entry]
    for first in range(0, width, LANES):
        scaled = load(scores, first) * load(learned.scales, first) * spread(f32(1 / length))
        store(scores, first, scaled + load(learned.biases, first))


def weights_of(learned: Learned, label: int) -> Floats:
    """By row: its weight for one label."""
    rare = (learned.sparse[:, 1] * (learned.sparse[:, 0] == label)).sum(axis=1)
    weights: Floats = np.r_[learned.dense[:, label], rare].astype(np.float32) * learned.scales[label]
    return weights
