"""One squared-hinge SVM for each label against the rest, by dual coordinate descent, eight labels at a time.

scikit-learn's solver would need every word's parts written out in every reference, which takes ten times the
memory, and a scaled copy of that matrix for each label.

The mathematics, for one label
------------------------------
Reference i has the value v[i,j] for feature j, and y[i] is 1 if it has the label, else -1. Its score is

    f[i] = Σ_j w[j] v[i,j] + b

1. Scale the features (`_scale`), after the NB-SVM of Wang and Manning (2012). Let p be the label's share of
   the references, and let own[j] references with the label hold feature j, and other[j] without it. Then

       r[j] = log((own[j] / p + _SMOOTHING) / (other[j] / (1 - p) + _SMOOTHING))       its log-odds
       g[j] = u[j]² (|r[j]| + _LEAST_SCALE) / m                                        its gain

   u is `Corpus.weights`, and m is the mean of the bracket over the features, weighted by `_usage`.

2. State the problem. A feature with a high gain pays less for a large weight:

       minimise   Σ_j w[j]² / 2g[j]  +  b² / 2β  +  Σ_i max(0, 1 - y[i] f[i])² / 2D[i]

   β is `_BIAS_GAIN`. The ridge D[i] is the usual 1 / 2C, with C = `_COST`. For the label's own references it
   is multiplied by (p over the labels' mean p) ** `_BALANCE`. Then `_GAP_GAIN` × `Corpus.gaps[i]` is added.

3. Solve its dual (`_descend`), as in Hsieh et al. (2008). It has one variable a[i] ≥ 0 for each reference:

       minimise   ½ Σ_i Σ_k a[i] a[k] Q[i,k]  +  ½ Σ_i D[i] a[i]²  -  Σ_i a[i]
       where      Q[i,k] = y[i] y[k] (Σ_j g[j] v[i,j] v[k,j] + β)
       and then   w[j] = g[j] Σ_i a[i] y[i] v[i,j],    b = β Σ_i a[i] y[i]

   A visit to reference i moves a[i] alone to its best value (`_move`), and updates w and b to match:

       slope = y[i] f[i] - 1 + D[i] a[i]
       a[i] ← max(0, a[i] - slope / (Q[i,i] + D[i]))

   Q[i,i] is only estimated, since words share parts: it is summed as if they did not, and multiplied by
   `Corpus.overlaps[i]`. That changes the size of a move, but not the optimum. The descent stops short of the
   optimum, after `_EPOCHS` visits to each reference.

4. Add some naive Bayes, with negative log-odds at half their size:

       w[j] += u[j] max(r[j], r[j] / 2) × _ODDS_SHARE / breadth ** _BREADTH_POWER

   breadth is the mean of Σ_j u[j] v[i,j] over the references. It grows with the length of the texts.

Eight labels form a block, and each takes one lane of a vector register (`kernels/lanes.py`).
"""

import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from siftline.kernels.jit import Doubles, Flags, Floats, Ints, Longs, f32, helper, kernel, u64
from siftline.kernels.lanes import LANES, aligned_zeros, copy, load, spread, store
from siftline.model.features.corpus import Corpus, count_holders
from siftline.model.features.tokens import MOST_PARTS
from siftline.threads import in_thread

_EPOCHS = 5
"""Visits to each reference. More come closer to the optimum, and the fit takes longer in proportion."""
_COST = 1.5
"""The SVM's C. More follows the references more closely, their noise included."""
_BALANCE = 0.5
"""How much dearer it is to get a rare label's reference wrong: 0 not at all, 1 in inverse proportion."""
_BIAS_GAIN = 0.5
"""The gain of the constant feature whose weight is the bias."""
_GAP_GAIN = 4.0
"""The gain of a stand-in for what is withheld from a reference. It acts as a feature that no other text
holds, and takes its part of the reference's error. Otherwise the remaining features would bear all of it."""
_ODDS_SHARE = 0.95
"""How much of naive Bayes is added to the fit. It steadies short texts and misleads on long ones."""
_BREADTH_POWER = 1.5
"""How quickly that share falls as texts get longer."""
_SMOOTHING = 3.0
"""Prior counts behind a feature's log-odds. More makes a rare feature's log-odds smaller."""
_LEAST_SCALE = 0.3
"""Added to the size of a feature's log-odds, so that no feature has a gain of 0."""
_MOST_WORK = 100_000_000
"""Features read in one epoch, over all blocks of labels. Past this, each block is fitted only to its own
references and to the others that naive Bayes finds most like them."""
_LEAST_RIVALS = 6
"""However much work that is, so many of those others are kept for each of a block's own references."""
_BLOCKS_AT_ONCE = 2
"""One is solved while the next is prepared. Their tables are a build's peak of memory."""
_FEW = 256
"""For up to so many holders, the log-odds of a feature that a label lacks are looked up in a table."""
_UNUSED_BIAS = -2
"""For a lane that has no label. Every reference is then already on the right side, so none moves it."""


class Targets(NamedTuple):
    """Which of the fitted references has which label. The two arrays list those pairs side by side."""

    places: Longs
    """The reference's place among the fitted ones, in ascending order."""
    codes: Ints
    label_count: int


class Tuning(NamedTuple):
    """The constants that differ between a choice of one label and a choice of any number."""

    cost: float
    balance: float
    odds_share: float
    usual_bias: float
    """The bias is drawn to this, and not to 0."""


def for_one_label() -> Tuning:
    return Tuning(cost=_COST, balance=_BALANCE, odds_share=_ODDS_SHARE, usual_bias=0.0)


def work(corpus: Corpus, label_count: int) -> int:
    """How many features one epoch reads, over all the references and all the blocks of labels."""
    return int(len(corpus.ids) + np.diff(corpus.part_bounds)[corpus.ids].sum()) * math.ceil(
        label_count / LANES
    )


class _Problem(NamedTuple):
    """One block's references."""

    texts: Longs
    own_lanes: Ints
    """By text: one bit for each lane whose label it has."""
    gain_factors: Floats
    """By lane: 1 / m, which the gains in the state still lack."""
    ridges: Doubles
    """(2, LANES): the ridge D before any gap is added, for the other labels' texts and for a lane's own."""


class _Block(NamedTuple):
    """Eight labels, ready to be solved."""

    problem: _Problem
    order: Longs
    state: Floats
    """As `_descend` takes it."""
    biases: Floats
    odds: Floats
    """(feature ids × LANES,): the weighted log-odds."""
    odds_share: float


def fit(
    corpus: Corpus, texts: Longs, targets: Targets, holders: Floats, tuning: Tuning
) -> Iterator[tuple[Floats, Floats]]:
    """For each block of eight labels: (feature ids × LANES,) weights, and the biases.

    The weights of a word's parts are added to the word's own, so that a known word costs one look-up.

    A second thread solves each block, while this one hands on the block before it and prepares the next.
    """
    solving: deque[Future[tuple[Floats, Floats]]] = deque()
    for block in _blocks(corpus, texts, targets, holders, tuning):
        solving.append(in_thread("solver", partial(_solve, corpus, block)))
        if len(solving) == _BLOCKS_AT_ONCE:
            yield solving.popleft().result()
    yield from (each.result() for each in solving)


def _blocks(
    corpus: Corpus, texts: Longs, targets: Targets, holders: Floats, tuning: Tuning
) -> Iterator[_Block]:
    """Steps 1 and 2. A block's state is overwritten `_BLOCKS_AT_ONCE` blocks later."""
    places, codes, label_count = targets
    usage, breadth = _usage(corpus, texts, holders)
    affordable = len(corpus.overlaps) * _MOST_WORK // work(corpus, label_count)
    priors = (np.bincount(codes, minlength=label_count + LANES) + 0.5) / (len(texts) + 1)
    states = cycle(aligned_zeros((len(holders), 2, LANES), np.float32) for _ in range(_BLOCKS_AT_ONCE))
    random = np.random.RandomState(0)  # The one generator whose stream numpy never changes.
    for first, state in zip(range(0, label_count, LANES), states, strict=False):
        lanes, prior = codes - np.int32(first), priors[first : first + LANES]
        here = (lanes >= 0) & (lanes < LANES)
        own_lanes = np.zeros(len(texts), np.int32)
        np.bitwise_or.at(own_lanes, places[here], 1 << lanes[here])
        own = own_lanes > 0
        odds = count_holders(corpus, texts[places[here]], lanes[here], LANES)
        gain_factors = _scale(corpus, holders, odds, prior, usage, state)
        chosen = np.arange(len(texts))
        if (most := max(affordable, (1 + _LEAST_RIVALS) * own.sum())) < len(texts):
            rivalry = np.where(own, np.inf, _best_products(corpus, texts, odds))
            chosen = np.argsort(-rivalry, kind="stable")[:most]
        size = prior * label_count / max(len(codes) / len(texts), 1)
        ridges = 0.5 / tuning.cost * np.stack([np.ones(LANES), size**tuning.balance])
        is_used = np.arange(first, first + LANES) < label_count
        yield _Block(
            problem=_Problem(texts[chosen], own_lanes[chosen], gain_factors, ridges),
            order=_order(corpus.gaps[texts[chosen]] > 0, random),
            state=state,
            biases=np.where(is_used, tuning.usual_bias, _UNUSED_BIAS).astype(np.float32),
            odds=odds,
            odds_share=tuning.odds_share / breadth**_BREADTH_POWER,
        )


def _solve(corpus: Corpus, block: _Block) -> tuple[Floats, Floats]:
    """Steps 3 and 4. The weights take the place of the log-odds."""
    _descend(corpus, block.problem, block.order, block.state, block.biases)
    _blend(corpus, block.odds, np.float32(block.odds_share), block.state)
    return block.odds, block.biases


def _order(added: Flags, random: np.random.RandomState) -> Longs:
    """The order of the visits: the references' places, shuffled anew for each epoch.

    The `added` ones are corrections. They are spread among the others without changing those others' order.
    A few epochs do not reach the optimum, so a new shuffle after every correction would by itself change the
    labels of some events.
    """
    usual, extra, second = np.flatnonzero(~added), np.flatnonzero(added), np.random.RandomState(1)
    places = np.linspace(0, len(usual), len(extra), endpoint=False).astype(np.int64)
    return np.concatenate(
        [np.insert(random.permutation(usual), places, second.permutation(extra)) for _ in range(_EPOCHS)]
    )


@kernel
def _usage(corpus: Corpus, texts: Longs, holders: Floats) -> tuple[Floats, float]:
    """By feature id, its usage: its squared weighted values, summed over the references. Then the breadth."""
    squares, sums = np.zeros(len(holders), np.float32), np.zeros(len(holders), np.float32)
    for text in texts:
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            squares[corpus.ids[entry]] += corpus.values[entry] ** 2
            sums[corpus.ids[entry]] += corpus.values[entry]
    total = 1e-9
    for feature_id in range(len(holders)):
        for place in range(corpus.part_bounds[feature_id], corpus.part_bounds[feature_id + 1]):
            squares[corpus.parts[place]] += squares[feature_id] * corpus.part_shares[feature_id] ** 2
            sums[corpus.parts[place]] += sums[feature_id] * corpus.part_shares[feature_id]
        squares[feature_id] *= corpus.weights[feature_id] ** 2 * (holders[feature_id] > 0)
        total += sums[feature_id] * corpus.weights[feature_id]
    return squares, total / len(texts)


@kernel
def _scale(
    corpus: Corpus, holders: Floats, counts: Floats, priors: Doubles, usage: Floats, state: Floats
) -> Floats:
    """Make `state` ready for `_descend`, and give the `gain_factors` of a `_Problem`.

    `counts` is (feature ids × LANES,), and says how many of each lane's references hold each feature. It is
    overwritten with their weighted log-odds, to save memory.
    """
    odds = counts
    # Most features never occur under a given label. Their log-odds depend only on how many references hold
    # them, so those are worked out once.
    absent_scales, absent_odds = np.empty(_FEW * LANES, np.float32), np.empty(_FEW * LANES, np.float32)
    for at in range(_FEW * LANES):
        absent_scales[at], absent_odds[at] = _scale_and_odds(f32(0), at // LANES, priors[at % LANES])
    scales, means, total = np.empty(LANES, np.float32), np.full(LANES, 1e-9), 1e-9
    for feature_id in range(len(holders)):
        held, at, present = int(holders[feature_id]), feature_id * LANES, False
        for lane in range(LANES):
            present |= counts[u64(at + lane)] != 0
        if present or held >= _FEW:
            for lane in range(LANES):
                own, known = counts[u64(at + lane)], u64(held * LANES + lane)
                if own == 0 and held < _FEW:
                    scales[lane], odds[u64(at + lane)] = absent_scales[known], absent_odds[known]
                else:
                    scales[lane], odds[u64(at + lane)] = _scale_and_odds(own, held, priors[lane])
        else:
            store(scales, 0, load(absent_scales, held * LANES))
            store(odds, at, load(absent_odds, held * LANES))
        weight, used = spread(corpus.weights[feature_id] * (holders[feature_id] > 0)), usage[feature_id]
        store(state, 2 * at, spread(f32(0)))
        store(state, 2 * at + LANES, load(scales, 0) * weight * weight)
        store(odds, at, load(odds, at) * weight)
        total += used
        for lane in range(LANES):
            means[lane] += used * scales[lane]
    factors = np.empty(LANES, np.float32)
    for lane in range(LANES):
        factors[lane] = total / means[lane]
    return factors


@helper
def _scale_and_odds(own: float, held: int, prior: float) -> tuple[float, float]:
    """For a feature that `held` references hold, `own` of them with the label: steps 1 and 4, without u."""
    ratio = f32(math.log((own / prior + _SMOOTHING) / ((held - own) / (1 - prior) + _SMOOTHING)))
    return abs(ratio) + f32(_LEAST_SCALE), max(ratio, ratio / f32(2))


@kernel
def _blend(corpus: Corpus, table: Floats, odds_share: Any, state: Floats) -> None:
    """Overwrite a (feature ids × LANES,) table of log-odds with the final weights.

    Those are a share of the log-odds, plus the weights in `state`, plus a word's share of each of its parts.
    """
    for at in range(0, len(table), LANES):
        store(table, at, load(table, at) * spread(odds_share) + load(state, 2 * at))
    for feature_id in range(len(corpus.weights)):
        start, stop = corpus.part_bounds[u64(feature_id)], corpus.part_bounds[u64(feature_id + 1)]
        if start < stop:
            parts, share, at = spread(f32(0)), corpus.part_shares[u64(feature_id)], feature_id * LANES
            for place in range(start, stop):
                parts = parts + load(table, corpus.parts[u64(place)] * LANES)
            store(table, at, load(table, at) + parts * spread(share))


@kernel
def _best_products(corpus: Corpus, texts: Longs, table: Floats) -> Floats:
    """By text: its values times a (feature ids × LANES,) table, in the lane where that is highest."""
    best, products = np.full(len(texts), -np.inf, np.float32), np.empty(LANES, np.float32)
    for index, text in enumerate(texts):
        total = spread(f32(0))
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            total = total + load(table, corpus.ids[u64(entry)] * LANES) * spread(corpus.values[u64(entry)])
        store(products, 0, total)
        for lane in range(LANES):
            best[index] = max(best[index], products[lane])
    return best


@kernel
def _descend(corpus: Corpus, problem: _Problem, order: Longs, state: Floats, biases: Floats) -> None:
    """Visit the texts in this `order`, updating `biases` and the weights in `state`.

    `state` is (feature ids, 2, LANES): the weights w and the gains g, side by side in one cache line. The
    order starts with one visit to each text.
    """
    duals = np.zeros((len(problem.texts), LANES), np.float32)
    curvatures, gain_factors = np.empty_like(duals), load(problem.gain_factors, 0)
    scores, moves = np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    most = 0
    for text in problem.texts:
        most = max(most, (corpus.bounds[text + 1] - corpus.bounds[text]) * (1 + MOST_PARTS))
    places, values = np.empty(most + 2 * LANES, np.int32), np.empty(most + 2 * LANES, np.float32)
    for visit, index in enumerate(order):
        text, total = problem.texts[index], load(biases, 0)
        size = _write_out(corpus, text, places, values)
        if visit < len(problem.texts):
            squares = spread(f32(0))  # Σ_j g[j] v[i,j]², as if no words shared parts.
            for entry in range(size):
                square = spread(values[u64(entry)] * values[u64(entry)])
                squares = squares + load(state, (places[u64(entry)] * 2 + 1) * LANES) * square
            store(curvatures, index * LANES, squares * gain_factors * spread(corpus.overlaps[text]))
        for entry in range(size):
            total = total + load(state, places[u64(entry)] * 2 * LANES) * spread(values[u64(entry)])
        store(scores, 0, total)
        if _move(problem, index, curvatures[index], corpus.gaps[text], scores, duals, moves):
            store(biases, 0, load(biases, 0) + load(moves, 0) * spread(f32(_BIAS_GAIN)))
            move = load(moves, 0) * gain_factors
            for entry in range(size):
                at = places[u64(entry)] * 2 * LANES
                store(
                    state, at, load(state, at) + move * spread(values[u64(entry)]) * load(state, at + LANES)
                )


@helper
def _write_out(corpus: Corpus, text: int, ids: Ints, values: Floats) -> int:
    """List one reference's features and parts, so that the loops over them are flat."""
    start, stop, size = corpus.bounds[text], corpus.bounds[text + 1], 0
    for entry in range(start, stop):
        feature_id = ids[u64(size)] = corpus.ids[u64(entry)]
        values[u64(size)], size = corpus.values[u64(entry)], size + 1
    for entry in range(stop - start):
        feature_id = ids[u64(entry)]
        first, count = (
            corpus.part_bounds[u64(feature_id)],
            corpus.part_bounds[u64(feature_id + 1)] - corpus.part_bounds[u64(feature_id)],
        )
        value, copied = spread(values[u64(entry)] * corpus.part_shares[u64(feature_id)]), 0
        # Sixteen parts are copied at a time, which mostly takes one turn. What is too much is overwritten.
        while copied == 0 or copied < count:
            for offset in (copied, copied + LANES):
                copy(corpus.parts, first + offset, ids, size + offset)
                store(values, size + offset, value)
            copied += 2 * LANES
        size += count
    return size


@helper
def _move(
    problem: _Problem,
    index: int,
    curvatures: Floats,
    gap: float,
    scores: Floats,
    duals: Floats,
    moves: Floats,
) -> bool:
    """Move one text's a[i] in each lane, and put y[i] × each change in `moves`. Say whether any moved."""
    moved = False
    for lane in range(LANES):
        own = problem.own_lanes[index] >> lane & 1
        sign, ridge = 2 * own - 1, problem.ridges[own, lane] + _GAP_GAIN * gap
        slope = sign * scores[lane] - 1 + ridge * duals[index, lane]
        curvature = curvatures[lane] + ridge + _BIAS_GAIN
        change = max(-slope / curvature, -duals[index, lane])
        duals[index, lane] += change
        moves[lane] = sign * change
        moved |= change != 0
    return moved
