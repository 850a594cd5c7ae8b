"""An inverted index over the references, searched for the nearest by cosine within a budget."""

import math
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Doubles, Floats, Ints, Longs, f32, i64, kernel, step, u64
from siftline.kernels.lanes import prefetch
from siftline.model.features.corpus import Analysis, Corpus
from siftline.model.features.tokens import KINDS, PAIR, PART, Terms

_SMOOTHING = 3.0
"""Prior counts behind a term's spread over the labels."""
_TELLING_POWER, _RARITY_POWER, _PAIR_FACTOR = 0.85, 0.4, 0.8
"""A term's weight. Rarity finds near copies; how much it tells finds texts of the same label."""
_LEAST_TELLING = 0.001
_SHORT_LIST = 12
"""A list this short is read whole, which is quicker than finding the wanted labels in it."""


class Index(NamedTuple):
    """Posting lists by row. References are numbered label by label, so each label is one run of a list."""

    bounds: Ints
    """(rows + 1,): into `texts` and `values`."""
    texts: Ints
    values: Floats
    weights: Floats
    """By row."""


class Search(NamedTuple):
    """Room for one search."""

    sums: Floats
    """By reference: its similarity so far. All 0 between searches."""
    touched: Ints
    entries: Ints
    urgencies: Floats


@kernel
def new_search(references: int, terms: Terms) -> Search:
    size = len(terms.rows)
    return Search(
        np.zeros(references, np.float32),
        np.empty(references + 1, np.int32),
        np.empty(size, np.int32),
        np.empty(size, np.float32),
    )


def neighbour_index(analysis: Analysis, texts: Longs, labels: Ints, holders: Floats) -> Index:
    """An index in which a neighbour is one that shares the terms that tell labels apart.

    `holders` is, by row, how many of the references at `texts` hold it.
    """
    telling = _divergences(analysis.corpus, texts, labels, np.bincount(labels) / len(texts))
    once = telling[(holders == 1) & (analysis.kinds != PART)]
    telling[holders == 0] = once.sum() / (2 * len(once) + 1)
    rarity = 1 + np.log((1 + len(texts)) / (1 + np.clip(holders, 1, len(texts), dtype=float)))
    weights = (telling + _LEAST_TELLING) ** _TELLING_POWER * rarity**_RARITY_POWER
    weights[analysis.kinds == PAIR] *= _PAIR_FACTOR
    return build_index(analysis.corpus, texts, weights.astype(np.float32))


def build_index(corpus: Corpus, texts: Longs, weights: Floats) -> Index:
    """Index the references at `texts`, in ascending order, by the rows that have a weight."""
    return Index(*_invert(corpus, texts, weights), weights)


@kernel
def _divergences(corpus: Corpus, texts: Longs, labels: Ints, priors: Doubles) -> Doubles:
    """By row: how far the labels of the references that hold it are from the priors (Kullback-Leibler)."""
    rows = len(corpus.weights)
    holders, run, covered, sums = (
        np.zeros(rows, np.int32),
        np.zeros(rows, np.int32),
        np.zeros(rows),
        np.zeros(rows),
    )
    for text in texts:
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            holders[corpus.rows[entry]] += 1
    start = 0
    for stop in range(1, len(texts) + 1):
        if stop < len(texts) and labels[stop] == labels[start]:
            continue
        prior = priors[labels[start]]
        for closing in (False, True):
            for text in texts[start:stop]:
                for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
                    row = corpus.rows[entry]
                    if not closing:
                        run[row] += 1
                    elif run[row]:
                        share = (run[row] + _SMOOTHING * prior) / (holders[row] + _SMOOTHING)
                        sums[row] += share * math.log(share / prior)
                        covered[row] += prior
                        run[row] = 0
        start = stop
    for row in range(rows):
        rest = _SMOOTHING / (holders[row] + _SMOOTHING)
        sums[row] = max(sums[row] + rest * (1 - covered[row]) * math.log(rest), 0.0) * (row >= KINDS)
    return sums


@kernel
def _invert(corpus: Corpus, texts: Longs, weights: Floats) -> tuple[Ints, Ints, Floats]:
    bounds = np.zeros(len(weights) + 2, np.int32)
    for text in texts:
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            row = corpus.rows[entry]
            bounds[row + 2] += row >= KINDS and weights[row] > 0
    for row in range(1, len(bounds)):
        bounds[row] += bounds[row - 1]
    holders, values = np.empty(bounds[-1], np.int32), np.empty(bounds[-1], np.float32)
    for text in texts:
        energy = 0.0
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            energy += (corpus.values[entry] * weights[corpus.rows[entry]]) ** 2
        energy /= max(1 - corpus.gaps[text], 1e-3)
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            row = corpus.rows[entry]
            if row >= KINDS and weights[row] > 0:
                holders[bounds[row + 1]] = text
                values[bounds[row + 1]] = corpus.values[entry] * weights[row] / math.sqrt(energy)
                bounds[row + 1] += 1
    return bounds[:-1], holders, values


@step
def _first_from(texts: Ints, start: int, stop: int, text: int) -> int:
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (texts[u64(start + half - 1)] < text)
        size -= half
    return start + (size == 1 and texts[u64(start)] < text)


@step
def _read(index: Index, search: Search, start: int, stop: int, weight: float, touched: int) -> int:
    for posting in range(start, stop):
        text = u64(index.texts[u64(posting)])
        search.touched[u64(touched)] = text
        touched += search.sums[text] == 0
        search.sums[text] += weight * index.values[u64(posting)]
    return touched


@step
def explore(index: Index, terms: Terms, count: int, ranges: Ints, budget: int, search: Search) -> int:
    """Add up similarities in `search.sums`, and give the number of references `touched`.

    Lists are read whole, the most telling first, until `budget` postings. `ranges` is (n, 2), the
    references that matter, or empty for all.
    """
    energy, listed, level = f32(1e-12), 0, f32(0)
    for term in range(count):
        row = u64(terms.rows[u64(term)])
        weight, size = (
            terms.values[u64(term)] * index.weights[row],
            index.bounds[row + u64(1)] - index.bounds[row],
        )
        urgency = weight * weight / math.sqrt(f32(size)) if size else f32(0)
        search.entries[u64(listed)], search.urgencies[u64(listed)] = term, urgency
        prefetch(index.texts, index.bounds[row])
        prefetch(index.values, index.bounds[row])
        energy, listed, level = energy + weight * weight, listed + (size > 0), max(level, urgency)
    touched, scale = 0, f32(1 / math.sqrt(energy))
    while listed and budget > 0:
        # Rounds of halving urgency stand in for a sort.
        level, left = level / f32(2), 0
        for place in range(listed):
            term, urgency = search.entries[u64(place)], search.urgencies[u64(place)]
            if urgency < level or budget <= 0:
                search.entries[u64(left)], search.urgencies[u64(left)] = term, urgency
                left += 1
                continue
            row = terms.rows[u64(term)]
            weight = terms.values[u64(term)] * index.weights[u64(row)] * scale
            start, stop = i64(index.bounds[u64(row)]), i64(index.bounds[u64(row + 1)])
            whole = stop - start <= _SHORT_LIST or not len(ranges)
            for wanted in range(1 if whole else len(ranges)):
                first, last = start, stop
                if not whole:
                    first = _first_from(index.texts, start, stop, ranges[wanted, 0])
                    last = _first_from(index.texts, first, stop, ranges[wanted, 1])
                touched = _read(index, search, first, last, weight, touched)
                budget -= last - first
        listed = left
    return touched
