"""Occurrences of written terms, and the ways to filter and join them."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Flags, Ints, Longs, helper, i64, kernel


class Hits(NamedTuple):
    """Occurrences of written terms in a chunk of texts."""

    bounds: Longs
    """(texts + 1,): where each text's hits start."""
    terms: Ints
    """By hit: an index into `Dictionary.entries`."""
    spans: Ints
    """(hits, 2): start and end. They are offsets into the text only where the scan was traced."""


@lru_cache(maxsize=64)
def no_hits(text_count: int) -> Hits:
    """Callers share the result, so they must not change it."""
    return Hits(np.zeros(text_count + 1, np.int64), np.zeros(0, np.int32), np.zeros((0, 2), np.int32))


def keep_hits(hits: Hits, kept: Flags) -> Hits:
    return Hits(np.r_[0, np.cumsum(kept)][hits.bounds], hits.terms[kept], hits.spans[kept])


def join_hits(earlier: Hits, later: Hits) -> Hits:
    """The hits of two stretches of the same texts."""
    terms, spans = np.concatenate([earlier.terms, later.terms]), np.concatenate([earlier.spans, later.spans])
    return Hits(earlier.bounds + later.bounds, terms, spans)


def first_of_each(hits: Hits, term_count: int) -> Hits:
    """Each text's first hit of each term."""
    return Hits(*_first_of_each(*hits, term_count))


@kernel
def _first_of_each(bounds: Longs, terms: Ints, spans: Ints, term_count: int) -> tuple[Longs, Ints, Ints]:
    kept_bounds, kept_terms, kept_spans = np.zeros_like(bounds), np.empty_like(terms), np.empty_like(spans)
    last_text, count = np.full(term_count, -1, np.int32), 0
    for text in range(len(bounds) - 1):
        for hit in range(bounds[text], bounds[text + 1]):
            if last_text[terms[hit]] != text:
                last_text[terms[hit]], kept_terms[count] = text, terms[hit]
                kept_spans[count, 0], kept_spans[count, 1] = spans[hit, 0], spans[hit, 1]
                count += 1
        kept_bounds[text + 1] = count
    return kept_bounds, kept_terms[:count], kept_spans[:count]


def outermost(stretches: Iterable[Hits]) -> Iterator[Hits]:
    """The hits that lie inside no longer hit, in order of start."""
    kept = None
    for hits in stretches:
        if kept is not None and len(kept.terms):
            # The last hits are compared again with the next stretch's, since either may lie inside the other.
            bounds, terms, spans = kept
            cut = _start_of_last_span(bounds, spans)
            yield Hits(np.minimum(bounds, cut), terms[:cut], spans[:cut])
            hits = join_hits(Hits(np.maximum(bounds - cut, 0), terms[cut:], spans[cut:]), hits)
        kept = Hits(*_outermost(*hits))
    if kept is not None:
        yield kept


@kernel
def _start_of_last_span(bounds: Longs, spans: Ints) -> int:
    """The first of the hits that share the last one's text and span."""
    last = first = len(spans) - 1
    floor = bounds[np.searchsorted(bounds, len(spans)) - 1]
    while first > floor and spans[first - 1, 0] == spans[last, 0] and spans[first - 1, 1] == spans[last, 1]:
        first -= 1
    return first


@kernel
def _outermost(bounds: Longs, terms: Ints, spans: Ints) -> tuple[Longs, Ints, Ints]:
    kept_bounds, kept_terms = np.zeros(len(bounds), np.int64), np.empty(len(terms), np.int32)
    kept_spans, order, count = np.empty((len(terms), 2), np.int32), np.empty(len(terms), np.int32), 0
    for text in range(len(bounds) - 1):
        first, last = bounds[text], bounds[text + 1]
        _sort(spans, first, last, order)
        start, end = -1, -1
        for index in range(first, last):
            hit = order[index]
            if spans[hit, 1] > end or (spans[hit, 0] == start and spans[hit, 1] == end):
                start, end = spans[hit, 0], spans[hit, 1]
                kept_terms[count], kept_spans[count, 0], kept_spans[count, 1] = terms[hit], start, end
                count += 1
        kept_bounds[text + 1] = count
    return kept_bounds, kept_terms[:count], kept_spans[:count]


@helper
def _sort(spans: Ints, first: int, last: int, order: Ints) -> None:
    """Fill `order[first:last]` with those hits by start, the longest first.

    They are nearly in order, which suits Shell's sort. numpy's would take seconds to compile.
    """
    is_sorted = True
    for hit in range(first, last):
        order[hit] = hit
        is_sorted &= hit == first or _comes_before(spans, hit - 1, hit)
    gap = 0 if is_sorted else last - first
    while gap > 1:
        gap = gap // 3 + 1
        for place in range(first + gap, last):
            hit, free = i64(order[place]), place
            while free - gap >= first and _comes_before(spans, hit, i64(order[free - gap])):
                order[free], free = order[free - gap], free - gap
            order[free] = hit


@helper
def _comes_before(spans: Ints, hit: int, other: int) -> bool:
    if spans[hit, 0] != spans[other, 0]:
        return bool(spans[hit, 0] < spans[other, 0])
    return bool(spans[hit, 1] > spans[other, 1] if spans[hit, 1] != spans[other, 1] else hit < other)
