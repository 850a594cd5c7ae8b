"""Read the references into a vocabulary, and into a sparse matrix over its rows."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from siftline.kernels.hash_table import build_table, look_up
from siftline.kernels.jit import Bytes, Doubles, Flags, Floats, Ints, Keys, Longs, i64, kernel, u8, u64
from siftline.kernels.lanes import LANES
from siftline.model.features.tokens import KINDS, PAIR, PART, RUN_PAIR, new_terms, read, split, split_parts
from siftline.model.features.vocabulary import SHARES, Vocabulary
from siftline.model.text.letters import FOLDED, LONGEST_FOLD, RUN, Batch, fold

_MOST_TERMS, _MOST_PARTS = 400_000, 200_000
"""The rarest terms and parts beyond these are dropped, which bounds the model whatever the texts."""
_REACH = 2_500
"""Tokens read of each text. It bounds the work on a huge one; less loses where the evidence is spread out."""
_MOST_TOKENS, _LEAST_REACH = 3_500_000, 150


class Corpus(NamedTuple):
    """One row of terms per reference. A word's parts are stored once, with the word."""

    bounds: Longs
    """(references + 1,): into `rows` and `values`."""
    rows: Ints
    values: Floats
    """The square root of the term's mass, scaled as if the reference had length 1."""
    overlaps: Floats
    """By reference: its true squared length, more than 1 where its words share parts."""
    gaps: Floats
    """By reference: the share of its squared length that is not to teach, as when terms are left out."""
    part_bounds: Ints
    """(rows + 1,): into `parts`."""
    parts: Ints
    """With some padding, so that it can be read a register at a time."""
    shares: Floats
    """By row: how much each of its parts counts."""
    weights: Floats
    """By row: its kind's factor times its inverse document frequency."""


class Analysis(NamedTuple):
    vocabulary: Vocabulary
    corpus: Corpus
    kinds: Bytes
    """By row."""
    part_counts: Longs
    """By row: its parts, the unknown ones included."""


def analyse(texts: Sequence[str]) -> Analysis:
    reach = _reach(texts)
    lengths, keys, masses, kinds = over_chunks(texts, _list_terms, reach)
    bounds = np.r_[0, np.cumsum(lengths)]
    term_keys = _commonest(keys, _MOST_TERMS)
    table, term_rows = build_table(term_keys, KINDS), KINDS + len(term_keys)
    rows = _rows(table, keys, kinds)
    row_kinds = np.zeros(term_rows, np.uint8)
    row_kinds[rows] = kinds
    row_kinds[:KINDS] = range(KINDS)
    del keys, kinds

    owners, part_keys = over_chunks(texts, _list_parts, reach, table, np.arange(term_rows) < KINDS)
    part_keys = part_keys[np.argsort(owners, kind="stable")]
    part_counts = np.bincount(owners, minlength=term_rows)
    kept = _commonest(part_keys, _MOST_PARTS)
    part_table = build_table(kept, term_rows)
    parts = np.pad(_rows(part_table, part_keys, np.full(len(part_keys), PART, np.uint8)), (0, 2 * LANES))
    row_kinds = np.r_[row_kinds, np.full(len(kept), PART, np.uint8)]
    part_counts = np.r_[part_counts, np.zeros(len(kept), np.int64)]
    part_bounds = np.r_[0, np.cumsum(part_counts)].astype(np.int32)

    blank = np.zeros(len(row_kinds), np.float32)
    overlaps, gaps = np.ones(len(texts), np.float32), np.zeros(len(texts), np.float32)
    corpus = Corpus(bounds, rows, masses, overlaps, gaps, part_bounds, parts, SHARES[part_counts], blank)
    frequencies = count_holders(corpus, np.arange(len(texts)), np.zeros(len(texts), np.int32), 1)
    frequencies[:KINDS] = 1
    corpus.weights[:] = _factors(len(texts))[row_kinds] * (1 + np.log((1 + len(texts)) / (1.0 + frequencies)))
    energies = np.stack([_normalise(corpus)] * 2, axis=1)
    return Analysis(Vocabulary(reach, table, part_table, energies), corpus, row_kinds, part_counts)


def _factors(references: int) -> Doubles:
    """By kind of term: how much it counts beside a word. Parts count for more while few words are known."""
    factors = np.ones(KINDS)
    factors[[PAIR, PART]] = 0.75, 0.8 + 0.5 * 1000 / (1000 + references)
    # Windows overlap, so the longer ones mostly repeat what their prefixes say.
    factors[[RUN, RUN_PAIR]] = 0.65, 0.4
    return factors


def _reach(texts: Sequence[str]) -> int:
    """Less of each text is read where the references would hold too many tokens for the build's memory."""
    counts = over_chunks(texts, _count_tokens)[0]
    reach = _REACH
    while reach > _LEAST_REACH and np.minimum(counts, reach).sum() > _MOST_TOKENS:
        reach -= 50
    return reach


def over_chunks(texts: Sequence[str], list_: Callable[..., Any], *arguments: Any) -> list[Any]:
    pieces = [list_(batch, *arguments) for _, batch in FOLDED.chunks(texts)]
    return [np.concatenate(column) for column in zip(*pieces, strict=True)]


def _commonest(keys: Keys, most: int) -> Keys:
    """The commonest first, so that the rows in most use share cache lines."""
    distinct, frequencies = np.unique(keys, return_counts=True)
    return distinct[np.argsort(-frequencies, kind="stable")[:most]]


@kernel
def _count_tokens(batch: Batch) -> tuple[Ints]:
    terms, counts = new_terms(batch, i64(0)), np.empty(len(batch.bounds) - 1, np.int32)
    for text in range(len(counts)):
        counts[text] = split(terms, fold(batch, text, terms.letters, terms.starts[:0]))
    return (counts,)


@kernel
def _list_terms(batch: Batch, reach: int) -> tuple[Ints, Keys, Floats, Bytes]:
    """Each text's number of terms, and their keys, masses and kinds end to end."""
    terms, lengths = new_terms(batch, reach), np.empty(len(batch.bounds) - 1, np.int32)
    room, size = min(len(lengths) * len(terms.keys), 2 * LONGEST_FOLD * len(batch.points) + 2), 0
    keys, masses, kinds = np.empty(room, np.uint32), np.empty(room, np.float32), np.empty(room, np.uint8)
    for text in range(len(lengths)):
        lengths[text] = read(batch, text, reach, terms)[1]
        for term in range(lengths[text]):
            keys[size], masses[size], kinds[size] = terms.keys[term], terms.masses[term], terms.kinds[term]
            size += 1
    return lengths, keys[:size].copy(), masses[:size].copy(), kinds[:size].copy()


@kernel
def _list_parts(batch: Batch, reach: int, table: Keys, listed: Flags) -> tuple[Ints, Keys]:
    """The parts of the rows that are not `listed` yet: each one's row and key."""
    terms, size = new_terms(batch, reach), 0
    room = min((len(batch.bounds) - 1) * len(terms.rows), 3 * LONGEST_FOLD * len(batch.points))
    owners, keys = np.empty(room, np.int32), np.empty(room, np.uint32)
    for text in range(len(batch.bounds) - 1):
        for term in range(read(batch, text, reach, terms)[1]):
            row = look_up(table, terms.keys[term], u8(0))
            if not listed[row]:
                listed[row] = True
                for part in range(split_parts(terms, term)):
                    owners[size], keys[size] = row, terms.parts[part]
                    size += 1
    return owners[:size].copy(), keys[:size].copy()


@kernel
def _rows(table: Keys, keys: Keys, kinds: Bytes) -> Ints:
    rows = np.empty(len(keys), np.int32)
    for index in range(len(keys)):
        rows[index] = look_up(table, keys[index], kinds[index])
    return rows


@kernel
def count_holders(corpus: Corpus, texts: Longs, groups: Ints, width: int) -> Floats:
    """(rows × width,): how many of these references hold each row, in each of their `groups`."""
    counts, last = (
        np.zeros(len(corpus.weights) * width, np.float32),
        np.full(len(corpus.weights), -1, np.int32),
    )
    for index, text in enumerate(texts):
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            row = corpus.rows[u64(entry)]
            counts[u64(row * width + groups[index])] += 1
            for place in range(corpus.part_bounds[row], corpus.part_bounds[row + 1]):
                part = corpus.parts[u64(place)]
                counts[u64(part * width + groups[index])] += last[u64(part)] != text
                last[u64(part)] = text
    for unknown in range(KINDS * width):
        counts[unknown] = 0
    return counts


@kernel
def fold_energies(corpus: Corpus, weights: Floats) -> Floats:
    """By row: the squared length of one occurrence, its parts included."""
    energies = np.empty(len(weights), np.float32)
    for row in range(len(weights)):
        energies[row] = weights[row] ** 2
        for place in range(corpus.part_bounds[row], corpus.part_bounds[row + 1]):
            energies[row] += (corpus.shares[row] * weights[corpus.parts[place]]) ** 2
    return energies


@kernel
def _normalise(corpus: Corpus) -> Floats:
    """Turn the masses in `values` into values, fill `overlaps`, and give each row's energy."""
    energies = fold_energies(corpus, corpus.weights)
    sums, last = np.zeros(len(energies), np.float32), np.full(len(energies), -1, np.int32)
    for text in range(len(corpus.overlaps)):
        energy = shared = 0.0
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            energy += corpus.values[entry] * energies[corpus.rows[entry]]
        for entry in range(corpus.bounds[text], corpus.bounds[text + 1]):
            row = corpus.rows[entry]
            corpus.values[entry] = math.sqrt(corpus.values[entry] / energy)
            for place in range(corpus.part_bounds[row], corpus.part_bounds[row + 1]):
                part = u64(corpus.parts[u64(place)])
                value = corpus.values[entry] * corpus.shares[row] * corpus.weights[part] * (part >= KINDS)
                before = sums[part] * (last[part] == text)
                shared += 2 * value * before
                sums[part], last[part] = before + value, text
        corpus.overlaps[text] = 1 + shared
    return energies
