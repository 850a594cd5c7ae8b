"""gzip-kNN in `fast` mode: each candidate's nearest references, and how well they compress the text."""

import math
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Bytes, Floats, Ints, Keys, Longs, f32, helper, i64, kernel, u64
from siftline.kernels.lanes import CACHE_LINE, prefetch
from siftline.model.evidence import NEAREST, NEARNESS, SAVING
from siftline.model.knn.gzip.deflate import FIXED_BITS, Window, cost, link, parse
from siftline.model.knn.index import SearchWorkspace
from siftline.model.text.letters import LONGEST_FOLD, PackedTexts, fold_letters, put_utf8


class SearchEffort(NamedTuple):
    """How much work gzip-kNN puts into a text whose lead is not clear."""

    candidates: int
    """Labels that are kept in the running."""
    postings: int
    """Entries of the inverted index that are read."""
    neighbours: int
    """Nearest references that are kept for each label."""
    primers: int
    """How many of those DEFLATE reads before it compresses the text."""
    snippet_bytes: int
    """How much of each text DEFLATE sees."""
    contest_margin: float
    """DEFLATE tries the two candidates with the best `standing`, and others within this much of the best."""
    nearest_weight: float
    """The weight of the measure `NEAREST` in a candidate's standing. Its score has the weight 1."""
    nearness_weight: float
    """The same for `NEARNESS`."""


EFFORT_WITH_LEARNED = SearchEffort(
    candidates=3,
    postings=400,
    neighbours=5,
    primers=3,
    snippet_bytes=192,
    contest_margin=0.15,
    nearest_weight=0.5,
    nearness_weight=0.6,
)
"""More work than this gained nothing on held-out references."""
EFFORT_ALONE = SearchEffort(
    candidates=4,
    postings=6_000,
    neighbours=6,
    primers=4,
    snippet_bytes=256,
    contest_margin=np.inf,
    nearest_weight=0.8,
    nearness_weight=4.0,
)
"""With no learned terms to name the candidates, every label is searched and every candidate compressed."""


class ReferenceTable(NamedTuple):
    """What gzip-kNN needs of the references, which are numbered label by label."""

    codes: Ints
    """By reference: its label's code."""
    label_bounds: Ints
    """(labels + 1,): the number of each label's first reference."""
    label_sizes: Floats
    """By code: the measure `SIZE`."""
    snippets: Bytes
    """The start of each reference in UTF-8, end to end."""
    snippet_bounds: Longs
    withheld: Floats
    """By reference: the share of it that is kept out of the index and the snippet, as a possible footer."""


class NearestReferences(NamedTuple):
    """Two arrays of (labels, neighbours), nearest first. A similarity of 0 marks an empty place."""

    texts: Ints
    similarities: Floats


@helper
def collect_nearest(
    references: ReferenceTable, search: SearchWorkspace, reached: int, nearest: NearestReferences
) -> None:
    """Move a search's sums into each label's list of its nearest references."""
    nearest.similarities[:] = 0
    last = u64(nearest.texts.shape[1] - 1)
    for index in range(reached):
        text = u64(search.reached[u64(index)])
        code, similarity = u64(references.codes[text]), search.sums[text]
        search.sums[text] = 0
        if similarity > nearest.similarities[code, last]:
            place = last
            while place and similarity > nearest.similarities[code, place - u64(1)]:
                nearest.similarities[code, place] = nearest.similarities[code, place - u64(1)]
                nearest.texts[code, place] = nearest.texts[code, place - u64(1)]
                place -= u64(1)
            nearest.similarities[code, place], nearest.texts[code, place] = similarity, text


@helper
def measure_similarity(code: int, nearest: NearestReferences, measures: Floats) -> None:
    """Fill one label's `NEAREST` and `NEARNESS`."""
    total = f32(0)
    for rank in range(nearest.texts.shape[1]):
        total += nearest.similarities[u64(code), u64(rank)]
    measures[NEAREST], measures[NEARNESS] = nearest.similarities[u64(code), 0], total / nearest.texts.shape[1]


@helper
def standing(score: float, measures: Floats, effort: SearchEffort) -> float:
    """A rough forecast of a label's place in the vote, from before the costly compression."""
    return float(
        score + effort.nearest_weight * measures[NEAREST] + effort.nearness_weight * measures[NEARNESS]
    )


@helper
def measure_compression(
    candidates: Ints,
    scores: Floats,
    references: ReferenceTable,
    nearest: NearestReferences,
    letters: Keys,
    effort: SearchEffort,
    window: Window,
    measures: Floats,
) -> None:
    """Fill `SAVING` in the (candidates, MEASURES) array, for the candidates that could still win.

    The text's `letters` are compressed after each one's nearest references. `scores` is by code.
    """
    best = second = -np.inf
    for place, code in enumerate(candidates):
        value = standing(scores[code], measures[place], effort)
        best, second = max(best, value), max(second, min(best, value))
        for rank in range(effort.primers):
            if nearest.similarities[code, rank] > 0:
                start = references.snippet_bounds[nearest.texts[code, rank]]
                for offset in range(0, effort.snippet_bytes, CACHE_LINE):
                    prefetch(references.snippets, start + offset)
    least_standing, worst = min(best - effort.contest_margin, second), 0.0
    for place, code in enumerate(candidates):
        if effort.primers > 0 and standing(scores[code], measures[place], effort) >= least_standing:
            start = _prime(references, nearest, code, effort.primers, window.data)
            end = _put_snippet(letters, effort.snippet_bytes, window.data, start)
            window.counts[:] = window.heads[:] = 0
            link(window, i64(1), end - 2)
            parse(window, start, i64(0), end, own_matches=None, more_follows=False)
            # Dividing by the root of the length makes short and long texts comparable.
            size = f32(cost(window.counts, FIXED_BITS) / 8 / math.sqrt(end - start))
            measures[place, SAVING], worst = -size, max(worst, size)
    for place in range(len(candidates)):
        if measures[place, SAVING] < 0:  # So far it is the saving against a size of 0.
            measures[place, SAVING] += worst


@helper
def snippet_room(snippet_bytes: int) -> int:
    """The most that a snippet takes: a space comes before it, and its last letter can overshoot."""
    return snippet_bytes + 5


@helper
def _prime(references: ReferenceTable, nearest: NearestReferences, code: int, count: int, data: Bytes) -> int:
    """Write the snippets of a label's nearest references from `data[1]` on, and give where they end.

    The nearest comes last, since a match at a short distance takes the fewest bits.
    """
    size = 1
    for rank in range(count - 1, -1, -1):
        if nearest.similarities[code, rank] > 0:
            text = nearest.texts[code, rank]
            start, stop = references.snippet_bounds[text], references.snippet_bounds[text + 1]
            for offset in range(stop - start):
                data[u64(size + offset)] = references.snippets[u64(start + offset)]
            size += stop - start
    return size


@helper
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
def cut_snippets(packed: PackedTexts, most: int) -> tuple[Bytes, Ints]:
    """Each text's snippet, end to end, and their sizes."""
    letters, sizes = (
        np.empty(packed.longest * LONGEST_FOLD + 1, np.uint32),
        np.empty(len(packed.bounds) - 1, np.int32),
    )
    out, size = np.empty(len(sizes) * snippet_room(most), np.uint8), 0
    for text in range(len(sizes)):
        end = _put_snippet(letters[: fold_letters(packed, text, letters, None)], most, out, size)
        size, sizes[text] = end, end - size
    return out[:size].copy(), sizes
