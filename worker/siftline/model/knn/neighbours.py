"""gzip-kNN in `fast` mode: each candidate's nearest references, and how well they compress the text."""

import math
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Bytes, Floats, Ints, Keys, Longs, f32, i64, kernel, step, u64
from siftline.model.knn.gzip.deflate import FIXED_BITS, Window, cost, link, parse
from siftline.model.knn.index import Search
from siftline.model.text.letters import LONGEST_FOLD, Batch, fold, put_utf8
from siftline.model.verdicts import NEAREST, NEARNESS, SAVING, SCORE


class Effort(NamedTuple):
    """How hard an ambiguous text is looked at."""

    candidates: int
    postings: int
    neighbours: int
    """For each label."""
    primers: int
    """How many of them DEFLATE reads before the text."""
    snippet: int
    """Bytes of each text that DEFLATE sees."""
    contest: float
    """DEFLATE tries the two candidates that stand best, and those within this much of the best."""
    nearest: float
    nearness: float
    """What those two features add to a candidate's standing, beside its score."""


EFFORT_WITH_LEARNED = Effort(3, 400, 5, 3, 192, 0.15, 0.5, 0.6)
"""More of any of these gained nothing on held-out references."""
EFFORT_ALONE = Effort(4, 6_000, 6, 4, 256, np.inf, 0.8, 4.0)
"""With no learned terms to name the candidates, every label is searched and every candidate compressed."""


class Examples(NamedTuple):
    """The references, numbered label by label."""

    labels: Ints
    label_bounds: Ints
    label_sizes: Floats
    """The feature `SIZE`."""
    snippets: Bytes
    snippet_bounds: Longs
    withheld: Floats
    """By reference: the share of it that the index and the snippet lack."""


class Nearest(NamedTuple):
    """(labels, neighbours), nearest first. A similarity of 0 is no neighbour."""

    texts: Ints
    similarities: Floats


@step
def collect(examples: Examples, search: Search, touched: int, nearest: Nearest) -> None:
    """Move a search's sums into each label's list of its nearest references."""
    nearest.similarities[:] = 0
    last = u64(nearest.texts.shape[1] - 1)
    for index in range(touched):
        text = u64(search.touched[u64(index)])
        label, similarity = u64(examples.labels[text]), search.sums[text]
        search.sums[text] = 0
        if similarity > nearest.similarities[label, last]:
            place = last
            while place and similarity > nearest.similarities[label, place - u64(1)]:
                nearest.similarities[label, place] = nearest.similarities[label, place - u64(1)]
                nearest.texts[label, place] = nearest.texts[label, place - u64(1)]
                place -= u64(1)
            nearest.similarities[label, place], nearest.texts[label, place] = similarity, text


@step
def describe(label: int, score: float, nearest: Nearest, features: Floats) -> None:
    """Fill one label's features, but for `SIZE` and `SAVING`."""
    total = f32(0)
    for rank in range(nearest.texts.shape[1]):
        total += nearest.similarities[u64(label), u64(rank)]
    features[SCORE], features[NEAREST] = score, nearest.similarities[u64(label), 0]
    features[NEARNESS] = total / nearest.texts.shape[1]


@step
def standing(features: Floats, effort: Effort) -> float:
    return float(features[SCORE] + effort.nearest * features[NEAREST] + effort.nearness * features[NEARNESS])


@step
def compress(
    candidates: Ints,
    examples: Examples,
    nearest: Nearest,
    letters: Keys,
    effort: Effort,
    window: Window,
    features: Floats,
) -> None:
    """Fill `SAVING` in (candidates, FEATURES), for the labels that are still in contest."""
    best = second = -np.inf
    for place in range(len(candidates)):
        value = standing(features[place], effort)
        best, second = max(best, value), max(second, min(best, value))
    worst = 0.0
    for place, label in enumerate(candidates):
        if effort.primers and standing(features[place], effort) >= min(best - effort.contest, second):
            start = _prime(examples, nearest, label, effort.primers, window.data)
            end = _put_snippet(letters, effort.snippet, window.data, start)
            window.counts[:] = window.heads[:] = 0
            link(window, i64(1), end - 2)
            parse(window, start, i64(0), end, letters[:0], end < 0)
            features[place, SAVING] = cost(window.counts, FIXED_BITS) / 8 / math.sqrt(end - start)
            worst = max(worst, features[place, SAVING])
    for place in range(len(candidates)):
        if features[place, SAVING]:
            features[place, SAVING] = worst - features[place, SAVING]


@step
def _prime(examples: Examples, nearest: Nearest, label: int, count: int, data: Bytes) -> int:
    """Write a label's nearest snippets from `data[1]` on, the nearest last, where a match costs least."""
    size = 1
    for rank in range(count - 1, -1, -1):
        if nearest.similarities[label, rank] > 0:
            text = nearest.texts[label, rank]
            start, stop = examples.snippet_bounds[text], examples.snippet_bounds[text + 1]
            for offset in range(stop - start):
                data[u64(size + offset)] = examples.snippets[u64(start + offset)]
            size += stop - start
    return size


@step
def _put_snippet(letters: Keys, most: int, out: Bytes, size: int) -> int:
    """Append a space and about `most` bytes of a text to `out[:size]`, and give the new size."""
    out[size] = ord(" ")
    size, stop = size + 1, size + most
    for index in range(len(letters)):
        if size > stop:
            break
        size = put_utf8(letters[u64(index)], out, size)
    return size


@kernel
def snip(batch: Batch, most: int) -> tuple[Bytes, Ints]:
    """Each text's snippet, end to end, and their sizes."""
    letters, sizes = (
        np.empty(batch.longest * LONGEST_FOLD + 1, np.uint32),
        np.empty(len(batch.bounds) - 1, np.int32),
    )
    out, size = np.empty(len(sizes) * (most + 5), np.uint8), 0
    for text in range(len(sizes)):
        end = _put_snippet(letters[: fold(batch, text, letters, sizes[:0])], most, out, size)
        size, sizes[text] = end, end - size
    return out[:size].copy(), sizes
