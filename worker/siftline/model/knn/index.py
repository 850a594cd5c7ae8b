"""An inverted index over the references, searched for the nearest by cosine within a budget."""

import math
from typing import NamedTuple

import numpy as np

from siftline.kernels.binary_search import each_first_at_least
from siftline.kernels.jit import (
    Doubles,
    Floats,
    Ints,
    Longs,
    allocating,
    f32,
    helper,
    i64,
    inlined,
    kernel,
    u64,
)
from siftline.kernels.lanes import prefetch
from siftline.model.evidence import CANDIDATES
from siftline.model.features.corpus import Corpus, Vectorised
from siftline.model.features.tokens import KINDS, PAIR, PART, TextFeatures

_SMOOTHING = 3.0
"""Prior counts behind a feature's spread over the labels. More makes a rare feature tell less."""
_TELLING_POWER, _RARITY_POWER = 0.85, 0.4
"""A feature's weight is how much it tells about the label, times its rarity, each to its power. The first
finds references of the same label, and the second finds near copies."""
_PAIR_FACTOR = 0.8
"""The weight of a pair of words is multiplied by this, since its words count already."""
_LEAST_TELLING = 0.001
"""Added to what a feature tells, so that none has a weight of 0."""
_SHORT_LIST = 12
"""A list this short is read whole, which is quicker than finding the wanted labels in it."""
_AT_ONCE = 6
"""Lists that are fetched from memory together. More wait less, but some of them may be past the budget."""


class InvertedIndex(NamedTuple):
    """For each feature, a list of postings: the references that hold it, and its value in each.

    References are numbered label by label, so each label's postings stand together in a list.
    """

    bounds: Ints
    """(feature ids + 1,): into `texts` and `values`."""
    texts: Ints
    values: Floats
    weights: Floats
    """By feature id."""


class SearchWorkspace(NamedTuple):
    """The arrays that one search needs."""

    sums: Floats
    """By reference: its similarity so far. All 0 between searches."""
    reached: Ints
    """The references whose sums are not 0."""
    unread: Ints
    """The text's features whose lists have not been read yet."""
    urgencies: Floats
    """Beside `unread`: how much each list is likely to add, for the work of reading it."""
    due: Ints
    """The features whose lists are read next."""
    edges: Ints
    """Where each run of wanted references starts and stops, in each of the lists that are being read."""


@allocating
def new_search(references: int, features: TextFeatures) -> SearchWorkspace:
    size = len(features.ids)
    return SearchWorkspace(
        np.zeros(references, np.float32),
        np.empty(references + 1, np.int32),
        np.empty(size, np.int32),
        np.empty(size, np.float32),
        np.empty(size, np.int32),
        np.empty(_AT_ONCE * 2 * CANDIDATES, np.int32),
    )


def neighbour_weights(vectorised: Vectorised, texts: Longs, codes: Ints, holders: Floats) -> Floats:
    """By feature id: weights under which a neighbour shares the features that tell labels apart.

    `texts` lists the references label by label, each once for each of its labels. `holders` is, by feature
    id, how many of them hold it.
    """
    telling = _divergences(vectorised.corpus, texts, codes, np.bincount(codes) / len(texts))
    once = telling[(holders == 1) & (vectorised.kinds != PART)]
    # A feature that no reference holds is taken to tell half as much as one that a single reference holds.
    telling[holders == 0] = once.sum() / (2 * len(once) + 1)
    rarity = 1 + np.log((1 + len(texts)) / (1 + np.clip(holders, 1, len(texts), dtype=float)))
    weights = (telling + _LEAST_TELLING) ** _TELLING_POWER * rarity**_RARITY_POWER
    weights[vectorised.kinds == PAIR] *= _PAIR_FACTOR
    stored: Floats = weights.astype(np.float32)
    return stored


def build_index(corpus: Corpus, texts: Longs, weights: Floats) -> InvertedIndex:
    """Index the references at `texts`, in ascending order, by the features that have a weight."""
    return InvertedIndex(*_invert(corpus, texts, weights), weights)


@kernel
def _divergences(corpus: Corpus, texts: Longs, codes: Ints, priors: Doubles) -> Doubles:
    """By feature id: how much it tells about the label.

    That is the Kullback-Leibler divergence between the labels' shares among its holders and their `priors`.
    """
    id_count = len(corpus.weights)
    holders, holders_in_label = np.zeros(id_count, np.int32), np.zeros(id_count, np.int32)
    covered, sums = np.zeros(id_count), np.zeros(id_count)  # `covered` adds the priors of the labels met.
    for text in texts:
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            holders[corpus.ids[entry]] += 1
    start = 0
    for stop in range(1, len(texts) + 1):
        if stop < len(texts) and codes[stop] == codes[start]:
            continue
        prior = priors[codes[start]]
        for counted in (False, True):  # Go over the label's references twice: to count, and then to sum.
            for text in texts[start:stop]:
                for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
                    feature_id = corpus.ids[entry]
                    if not counted:
                        holders_in_label[feature_id] += 1
                    elif holders_in_label[feature_id]:
                        share = (holders_in_label[feature_id] + _SMOOTHING * prior) / (
                            holders[feature_id] + _SMOOTHING
                        )
                        sums[feature_id] += share * math.log(share / prior)
                        covered[feature_id] += prior
                        holders_in_label[feature_id] = 0
        start = stop
    for feature_id in range(KINDS, id_count):  # Add all the labels under which the feature never occurs.
        rest = _SMOOTHING / (holders[feature_id] + _SMOOTHING)
        sums[feature_id] = max(sums[feature_id] + rest * (1 - covered[feature_id]) * math.log(rest), 0.0)
    sums[:KINDS] = 0
    return sums


@kernel
def _invert(corpus: Corpus, texts: Longs, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """The first three arrays of an `InvertedIndex`, by a counting sort. Each reference has length 1."""
    bounds = np.zeros(len(weights) + 2, np.int32)
    for text in texts:
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            feature_id = corpus.ids[entry]
            bounds[feature_id + 2] += feature_id >= KINDS and weights[feature_id] > 0
    for feature_id in range(1, len(bounds)):
        bounds[feature_id] += bounds[feature_id - 1]
    holders, values = np.empty(bounds[-1], np.int32), np.empty(bounds[-1], np.float32)
    for text in texts:
        energy = 0.0
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            energy += (corpus.values[entry] * weights[corpus.ids[entry]]) ** 2
        energy /= max(1 - corpus.gaps[text], 1e-3)
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            feature_id = corpus.ids[entry]
            if feature_id >= KINDS and weights[feature_id] > 0:
                holders[bounds[feature_id + 1]] = text
                values[bounds[feature_id + 1]] = (
                    corpus.values[entry] * weights[feature_id] / math.sqrt(energy)
                )
                bounds[feature_id + 1] += 1
    return bounds[:-1], holders, values


@helper
def _expect_list(index: InvertedIndex, feature_id: int) -> None:
    """Start fetching all of a short list, or the first places at which a search of a long one looks."""
    start, stop = i64(index.bounds[u64(feature_id)]), i64(index.bounds[u64(feature_id + 1)])
    for eighth in range(8):
        prefetch(index.texts, start + ((stop - start) * eighth >> 3))
    prefetch(index.values, start)
    prefetch(index.values, stop - 1)


@inlined
def _add_postings(
    index: InvertedIndex, search: SearchWorkspace, start: int, stop: int, weight: float, reached: int
) -> int:
    for posting in range(start, stop):
        text = u64(index.texts[u64(posting)])
        search.reached[u64(reached)] = text
        reached += search.sums[text] == 0
        search.sums[text] += weight * index.values[u64(posting)]
    return reached


@helper
def search_index(
    index: InvertedIndex,
    features: TextFeatures,
    count: int,
    ranges: Ints | None,
    budget: int,
    search: SearchWorkspace,
) -> int:
    """Add up similarities in `search.sums`, and give the number of references `reached`.

    The lists of the text's first `count` features are read, the most urgent first, until `budget` postings
    have been. `ranges` holds the start and the stop of each run of wanted references. None wants them all.
    """
    energy, listed, level = f32(1e-12), 0, f32(0)
    for feature in range(count):
        feature_id = u64(features.ids[u64(feature)])
        weight, size = (
            features.values[u64(feature)] * index.weights[feature_id],
            index.bounds[feature_id + u64(1)] - index.bounds[feature_id],
        )
        urgency = weight * weight / math.sqrt(f32(size)) if size else f32(0)
        search.unread[u64(listed)], search.urgencies[u64(listed)] = feature, urgency
        energy, listed, level = energy + weight * weight, listed + (size > 0), max(level, urgency)
    reached, scale, read, due = 0, f32(1 / math.sqrt(energy)), 0, 0
    while (listed or read < due) and budget > 0:
        while listed and due - read < _AT_ONCE:
            level /= f32(2)
            listed, due = _take_due(search, level, listed, due)
        lists = search.due[read : min(read + _AT_ONCE, due)]
        reached, budget = _read_lists(index, features, lists, ranges, scale, budget, search, reached)
        read += len(lists)
    return reached


@inlined
def _take_due(search: SearchWorkspace, level: float, listed: int, due: int) -> tuple[int, int]:
    """Move the lists of this urgency or more from `unread` to `due`, and give the new sizes of the two.

    Halving the level again and again is cheaper than sorting the lists.
    """
    left = 0
    for place in range(listed):
        feature, urgency = search.unread[u64(place)], search.urgencies[u64(place)]
        search.unread[u64(left)], search.urgencies[u64(left)] = feature, urgency
        search.due[u64(due)] = feature
        left, due = left + (urgency < level), due + (not urgency < level)
    return left, due


@inlined
def _read_lists(
    index: InvertedIndex,
    features: TextFeatures,
    lists: Ints,
    ranges: Ints | None,
    scale: float,
    budget: int,
    search: SearchWorkspace,
    reached: int,
) -> tuple[int, int]:
    """Read these features' lists while the budget lasts. Give the new `reached` and `budget`.

    Each of the three loops asks for the memory that the next one reads.
    """
    for feature in lists:
        _expect_list(index, features.ids[u64(feature)])
    width, affordable = 2 if ranges is None else len(ranges), 0
    while affordable < len(lists) and budget > 0:
        edges = search.edges[affordable * width : (affordable + 1) * width]
        _find_wanted(index, features.ids[u64(lists[u64(affordable)])], ranges, edges)
        for edge in range(0, width, 2):
            first, last = i64(edges[u64(edge)]), i64(edges[u64(edge + 1)])
            prefetch(index.values, first)
            prefetch(index.values, last - 1)
            budget -= last - first
        affordable += 1
    for place in range(affordable):
        feature = u64(lists[u64(place)])
        weight = features.values[feature] * index.weights[u64(features.ids[feature])] * scale
        for edge in range(place * width, (place + 1) * width, 2):
            first, last = i64(search.edges[u64(edge)]), i64(search.edges[u64(edge + 1)])
            reached = _add_postings(index, search, first, last, weight, reached)
    return reached, budget


@inlined
def _find_wanted(index: InvertedIndex, feature_id: int, ranges: Ints | None, edges: Ints) -> None:
    """Fill `edges` with the start and the stop of each run of postings that is to be read in one list."""
    start, stop = i64(index.bounds[u64(feature_id)]), i64(index.bounds[u64(feature_id + 1)])
    if ranges is not None and stop - start > _SHORT_LIST:
        each_first_at_least(index.texts, start, stop, ranges, edges)
        return
    for edge in range(len(edges)):
        edges[u64(edge)] = stop if edge else start
