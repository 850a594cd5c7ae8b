"""One-against-the-rest squared-hinge SVMs by dual coordinate descent, eight labels at a time.

scikit-learn's solver would need every word's parts written out in every reference, ten times the memory,
and a scaled copy of that matrix for each label.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from siftline.kernels.jit import Doubles, Flags, Floats, Ints, Longs, f32, i64, kernel, step, u64
from siftline.kernels.lanes import LANES, aligned_zeros, copy, load, prefetch, spread, store
from siftline.model.features.corpus import Corpus, count_holders
from siftline.model.features.tokens import MOST_PARTS

_EPOCHS = 5
_COST = 1.5
"""The SVM's C."""
_BALANCE = 0.5
"""How much dearer it is to get a rare label's reference wrong: 0 not at all, 1 in inverse proportion."""
_BIAS_GAIN = 0.5
"""The square of the constant feature that carries a label's bias."""
_GAP_GAIN = 4.0
"""The terms that are left out of a reference still take their part of its error, as terms of this scale
that no other text holds. Else its remaining terms would have to bear it all."""
_ODDS_SHARE = 0.95
"""How much of naive Bayes is added to the fit. It steadies short texts and misleads on long ones."""
_SMOOTHING = 3.0
"""Prior counts behind a term's log-odds."""
_LEAST_SCALE = 0.3
"""Added to a term's log-odds before they scale it, so that no term is muted."""
_MOST_WORK = 100_000_000
"""Terms and parts read in one epoch, over all blocks of labels. Past this, each block is fitted to its own
references and their nearest rivals only."""
_LEAST_RIVALS = 6
"""For each of its own references."""


def work(corpus: Corpus, count: int) -> int:
    """What one epoch over all the references and `count` labels reads."""
    return int(len(corpus.rows) + np.diff(corpus.part_bounds)[corpus.rows].sum()) * -(-count // LANES)


def fit(
    corpus: Corpus, texts: Longs, labels: Ints, count: int, holders: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """For each block of labels: (rows × LANES,) weights, a word's parts added to its row; and the biases."""
    usage, breadth = _usage(corpus, texts, holders)
    affordable = len(corpus.overlaps) * _MOST_WORK // work(corpus, count)
    priors = (np.bincount(labels, minlength=count + LANES) + 0.5) / (len(texts) + 1)
    state = aligned_zeros((len(holders), 2, LANES), np.float32)
    random = np.random.RandomState(0)  # The one generator whose stream numpy never changes.
    for first in range(0, count, LANES):
        lanes, prior = labels - np.int32(first), priors[first : first + LANES]
        own = (lanes >= 0) & (lanes < LANES)
        gains, odds = _scale(
            corpus, holders, count_holders(corpus, texts[own], lanes[own], LANES), prior, usage
        )
        chosen = np.arange(len(texts))
        if (most := max(affordable, (1 + _LEAST_RIVALS) * own.sum())) < len(texts):
            rivalry = np.where(own, np.inf, _products(corpus, texts, odds, False).max(axis=1))
            chosen = np.argsort(-rivalry, kind="stable")[:most]
        curvatures = _products(corpus, texts[chosen], _with_parts(corpus, gains, True), True)
        order = _order(corpus.gaps[texts[chosen]] > 0, random)
        ridges = 0.5 / _COST * np.stack([np.ones(LANES), (prior * count) ** _BALANCE])
        biases = np.where(np.arange(first, first + LANES) < count, 0, -2).astype(np.float32)
        state[:, 0], state[:, 1] = 0, gains.reshape(-1, LANES)
        del gains  # These tables are a build's peak of memory, so each goes as soon as it can.
        _descend(corpus, _Problem(texts[chosen], lanes[chosen], curvatures, ridges), order, state, biases)
        odds *= _ODDS_SHARE / breadth**1.5
        odds.reshape(-1, LANES)[:] += state[:, 0]
        odds = _with_parts(corpus, odds, False)
        yield odds, biases


def _order(added: Flags, random: np.random.RandomState) -> Longs:
    """The texts, shuffled anew for each epoch.

    The `added` ones are spread among the others, whose order they leave as it is. A few epochs do not reach
    the optimum, so another order alone would change the labels of some events after every correction.
    """
    usual, extra, second = np.flatnonzero(~added), np.flatnonzero(added), np.random.RandomState(1)
    places = np.linspace(0, len(usual), len(extra), endpoint=False).astype(np.int64)
    return np.concatenate(
        [np.insert(random.permutation(usual), places, second.permutation(extra)) for _ in range(_EPOCHS)]
    )


@kernel
def _usage(corpus: Corpus, texts: Longs, holders: Floats) -> tuple[Floats, float]:
    """By row, its squared values summed over the references; and a reference's mean sum of values."""
    squares, sums = np.zeros(len(holders), np.float32), np.zeros(len(holders), np.float32)
    for text in texts:
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            squares[corpus.rows[entry]] += corpus.values[entry] ** 2
            sums[corpus.rows[entry]] += corpus.values[entry]
    total = 1e-9
    for row in range(len(holders)):
        for place in range(corpus.part_bounds[row], corpus.part_bounds[row + 1]):
            squares[corpus.parts[place]] += squares[row] * corpus.shares[row] ** 2
            sums[corpus.parts[place]] += sums[row] * corpus.shares[row]
        squares[row] *= corpus.weights[row] ** 2 * (holders[row] > 0)
        total += sums[row] * corpus.weights[row]
    return squares, total / len(texts)


@kernel
def _scale(
    corpus: Corpus, holders: Floats, counts: Floats, priors: Doubles, usage: Floats
) -> tuple[Floats, Floats]:
    """(rows × LANES,) twice: each term's squared scale, as NB-SVM gives it, and its weighted log-odds.

    The odds take the place of `counts`.
    """
    gains, odds = np.empty(len(counts), np.float32), counts
    absent = np.empty((256, LANES), np.float32)
    for held in range(len(absent)):
        for lane in range(LANES):
            absent[held, lane] = math.log(_SMOOTHING / (held / (1 - priors[lane]) + _SMOOTHING))
    means, total = np.full(LANES, 1e-9), 1e-9
    for row in range(len(holders)):
        held, weight = int(holders[row]), corpus.weights[row] * (holders[row] > 0)
        total += usage[row]
        for lane in range(LANES):
            at = u64(row * LANES + lane)
            if counts[at] == 0 and held < len(absent):
                ratio = absent[u64(held), lane]
            else:
                against = (held - counts[at]) / (1 - priors[lane])
                ratio = f32(math.log((counts[at] / priors[lane] + _SMOOTHING) / (against + _SMOOTHING)))
            scale = abs(ratio) + f32(_LEAST_SCALE)
            means[lane] += usage[row] * scale
            gains[at], odds[at] = scale * weight * weight, max(ratio, ratio / f32(2)) * weight
    factors = np.empty(LANES, np.float32)
    for lane in range(LANES):
        factors[lane] = total / means[lane]
    for at in range(0, len(gains), LANES):
        store(gains, at, load(gains, at) * load(factors, 0))
    return gains, odds


@step
def _word(corpus: Corpus, table: Floats, row: int, share: float) -> Any:
    parts = spread(f32(0))
    for place in range(corpus.part_bounds[u64(row)], corpus.part_bounds[u64(row + 1)]):
        parts = parts + load(table, corpus.parts[u64(place)] * LANES)
    return load(table, row * LANES) + parts * spread(share)


@kernel
def _with_parts(corpus: Corpus, table: Floats, squared: bool) -> Floats:
    """A copy of a (rows × LANES,) table in which each row also holds its parts."""
    folded = np.empty(len(table), np.float32)
    for row in range(len(corpus.weights)):
        share = corpus.shares[row]
        store(folded, row * LANES, _word(corpus, table, i64(row), share * share if squared else share))
    return folded


@kernel
def _products(corpus: Corpus, texts: Longs, table: Floats, squared: bool) -> Floats:
    """(texts, LANES): each reference's values, or their squares, times a (rows × LANES,) table."""
    products = np.empty((len(texts), LANES), np.float32)
    for index, text in enumerate(texts):
        total = spread(f32(0))
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            value = corpus.values[u64(entry)]
            total = total + load(table, corpus.rows[u64(entry)] * LANES) * spread(
                value * value if squared else value
            )
        store(products, index * LANES, total)
    return products


class _Problem(NamedTuple):
    """One block's references."""

    texts: Longs
    lanes: Ints
    """By text: its own lane, or a number out of range."""
    curvatures: Floats
    """(texts, LANES)."""
    ridges: Doubles
    """(2, LANES): 1 / 2C for the others' texts, and for a lane's own."""


@kernel
def _descend(corpus: Corpus, problem: _Problem, order: Longs, state: Floats, biases: Floats) -> None:
    """Visit the texts in this `order`, updating `biases` and the weights in `state`.

    `state` is (rows, 2, LANES): the weights, multiplied by their scales; and how far a push moves them.
    """
    duals = np.zeros((len(problem.texts), LANES), np.float32)
    scores, moves = np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    most = np.diff(corpus.bounds).max() * (1 + MOST_PARTS)
    places, values = np.empty(most + 2 * LANES, np.int32), np.empty(most + 2 * LANES, np.float32)
    for index in order:
        text, total = problem.texts[index], load(biases, 0)
        size = _write_out(corpus, text, places, values)
        for entry in range(size):
            total = total + load(state, places[u64(entry)] * 2 * LANES) * spread(values[u64(entry)])
        store(scores, 0, total)
        if _move(problem, index, corpus.overlaps[text], corpus.gaps[text], scores, duals, moves):
            move = load(moves, 0)
            store(biases, 0, load(biases, 0) + move * spread(f32(_BIAS_GAIN)))
            for entry in range(size):
                at = places[u64(entry)] * 2 * LANES
                store(
                    state, at, load(state, at) + move * spread(values[u64(entry)]) * load(state, at + LANES)
                )


@step
def _write_out(corpus: Corpus, text: int, rows: Ints, values: Floats) -> int:
    """List one reference's terms and parts, so that the loops over them are flat."""
    start, stop, size = corpus.bounds[text], corpus.bounds[text + 1], 0
    for entry in range(start, stop):
        row = rows[u64(size)] = corpus.rows[u64(entry)]
        values[u64(size)], size = corpus.values[u64(entry)], size + 1
        prefetch(corpus.parts, corpus.part_bounds[u64(row)])
        prefetch(corpus.shares, row)
    for entry in range(stop - start):
        row = rows[u64(entry)]
        first, count = (
            corpus.part_bounds[u64(row)],
            corpus.part_bounds[u64(row + 1)] - corpus.part_bounds[u64(row)],
        )
        value, copied = spread(values[u64(entry)] * corpus.shares[u64(row)]), 0
        while (
            copied == 0 or copied < count
        ):  # Whole registers, and mostly one turn: the overshoot is overwritten.
            for offset in (copied, copied + LANES):
                copy(corpus.parts, first + offset, rows, size + offset)
                store(values, size + offset, value)
            copied += 2 * LANES
        size += count
    return size


@step
def _move(
    problem: _Problem, index: int, overlap: float, gap: float, scores: Floats, duals: Floats, moves: Floats
) -> bool:
    """Solve for one text's dual in each lane; `moves` gets the signed changes. Say whether there is any."""
    moved = False
    for lane in range(LANES):
        own = int(problem.lanes[index] == lane)
        sign, ridge = 2 * own - 1, problem.ridges[own, lane] + _GAP_GAIN * gap
        slope = sign * scores[lane] - 1 + ridge * duals[index, lane]
        curvature = problem.curvatures[index, lane] * overlap + ridge + _BIAS_GAIN
        change = max(-slope / curvature, -duals[index, lane])
        duals[index, lane] += change
        moves[lane] = sign * change
        moved |= change != 0
    return moved
