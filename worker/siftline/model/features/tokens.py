"""The terms of a text: its tokens, their pairs, and the parts of each token.

A token is a word, a symbol, an ideograph or, in an alphabet written without spaces, the window of
`WINDOW` letters that starts at each letter. A term is known by a 32-bit key.
"""

from typing import Any, NamedTuple

import numpy as np

from siftline.kernels.jit import Bytes, Floats, Hashes, Ints, Keys, Shorts, i64, kernel, step, u32, u64
from siftline.model.text.letters import (
    IDEOGRAPH,
    LONGEST_FOLD,
    MARK,
    POINT,
    RUN,
    SPACE,
    SYMBOL,
    WORD,
    Batch,
    fold,
    kind_of,
)

# A token's kind is that of its first letter. The other kinds of term take the numbers that are left.
PUNCTUATION, PART, PAIR, IDEOGRAPH_PAIR, RUN_PAIR = 0, 1, 7, 8, 9
KINDS = 10
PARTED = 1 << WORD | 1 << RUN
WINDOW = 4
LONGEST_PARTED = 24
"""Only so many letters of a word give parts, so that a blob of base64 costs no more than a long word."""
MOST_PARTS = 3 * LONGEST_PARTED

_BASE = np.uint64(0x9E3779B97F4A7C15)
_POWERS = np.array([pow(int(_BASE), length, 2**64) for length in range(65)], np.uint64)
_ZERO, _NINE = map(ord, "09")
_SLOTS = 2**14
_STRIDE = 20
_STRIDES = np.full(KINDS, _STRIDE)
_STRIDES[RUN] = 4
"""By kind of token: the places that it takes up. A window takes fewer, as several make one word."""
_EMPHASIS = (1 + 6 * np.exp(-np.arange(256) / 25)).astype(np.float32)
"""By word: what an occurrence there adds to its term's mass. A text's subject tends to come first."""
_PAIR_REACH = 64 * _STRIDE
"""Words past this place form no pairs: they would double the work on a long text and gain nothing."""
_SHORTEST_PART, _LONGEST_PART, _SHORTEST_PREFIX = 3, 5, 2


class Terms(NamedTuple):
    """Room for one text, and its distinct terms in order of first occurrence."""

    letters: Keys
    prefixes: Hashes
    """The polynomial hash of each prefix of `letters`, from which any span's follows in one step."""
    starts: Ints
    """By token: its first letter."""
    slots: Shorts
    keys: Keys
    masses: Floats
    kinds: Bytes
    spans: Ints
    """(terms, 2): the letters of the first occurrence."""
    rows: Ints
    """By term, then by part of an unknown word: its row in the vocabulary, once looked up."""
    values: Floats
    parts: Keys


@kernel
def new_terms(batch: Batch, reach: int) -> Terms:
    letters = batch.longest * LONGEST_FOLD + 2
    terms = 2 * min(letters, reach) + 2
    parts = min(3 * letters, MOST_PARTS * reach)
    return Terms(
        np.empty(letters, np.uint32),
        np.empty(letters, np.uint64),
        np.empty(letters, np.int32),
        np.empty(_SLOTS, np.uint16),
        np.empty(terms, np.uint32),
        np.empty(terms, np.float32),
        np.empty(terms, np.uint8),
        np.empty((terms, 2), np.int32),
        np.empty(terms + parts, np.int32),
        np.empty(terms + parts, np.float32),
        np.empty(MOST_PARTS, np.uint32),
    )


@step
def _span_hash(prefixes: Hashes, start: int, stop: int) -> Any:
    length = u64(min(stop - start, len(_POWERS) - 1))
    return u64(prefixes[u64(start) + length] - prefixes[u64(start)] * _POWERS[length])


@step
def _key(value: Any) -> Any:
    mixed = (u64(value) ^ u64(value) >> u64(29)) * u64(0xBF58476D1CE4E5B9)
    return u32(mixed >> u64(32))


@step
def find(terms: Terms, count: int, key: int) -> int:
    """The index of a key among the first `count` terms, or `count`. Stale slots fail the comparison."""
    index = min(i64(terms.slots[u64(key & _SLOTS - 1)]), count)
    return index if terms.keys[u64(index)] == key else count


@step
def _add(terms: Terms, count: int, key: int, kind: int, mass: float, start: int, stop: int) -> int:
    # The next free term is written every time and kept only if the key is new: no branch to mispredict.
    free = u64(count)
    terms.keys[free], terms.masses[free], terms.kinds[free] = key, 0, kind
    terms.spans[free, 0], terms.spans[free, 1] = start, stop
    index = find(terms, count, key)
    terms.slots[u64(key & _SLOTS - 1)] = index
    terms.masses[u64(index)] += mass
    return count + (index == count)


@step
def split(terms: Terms, length: int) -> int:
    """Fill `prefixes` and `starts`, and give the number of tokens."""
    letters, prefixes, starts = terms.letters, terms.prefixes, terms.starts
    tokens, running, joiners = 0, u64(0), 1 << SPACE
    prefixes[0] = 0
    for index in range(length):
        letter = letters[u64(index)]
        running = running * _BASE + u64(letter & POINT)
        prefixes[u64(index + 1)] = running
        kind = 1 << kind_of(letter)
        starts[u64(tokens)] = index
        tokens += kind & joiners == 0
        joiners = 1 << SPACE | 1 << MARK | (1 << WORD if kind & (1 << WORD | 1 << MARK) else 0)
    starts[tokens] = length
    letters[length] = 0
    return tokens


@step
def _token(letters: Keys, starts: Ints, token: int) -> tuple[int, int, int]:
    """A token's span of letters, and the kind of its first."""
    start, stop = i64(starts[u64(token)]), i64(starts[u64(token + 1)])
    stop -= kind_of(letters[u64(stop - 1)]) == SPACE
    kind = kind_of(letters[u64(start)])
    if kind == RUN:
        while stop - start < WINDOW and kind_of(letters[stop]) == RUN:
            stop += 1
    return start, stop, kind


@step
def read(batch: Batch, text: int, reach: int, terms: Terms) -> tuple[int, int]:
    """Fill `terms` from one text. Give the number of letters and of distinct terms."""
    letters = terms.letters
    length = fold(batch, text, letters, terms.starts[:0])
    count, place, previous, previous_kind, previous_start = 0, 0, u64(1), WORD, 0
    for token in range(min(split(terms, length), reach)):
        start, stop, kind = _token(letters, terms.starts, token)
        kind = PUNCTUATION if (kind == SYMBOL) & (letters[u64(start)] & POINT < 128) else kind
        value = _span_hash(terms.prefixes, start, stop)
        mass = _EMPHASIS[u64(min(u64(place) // u64(_STRIDE), u64(len(_EMPHASIS) - 1)))]
        count = _add(terms, count, _key(value), kind, mass, start, stop)
        pair = PAIR
        if (kind >= IDEOGRAPH) & (kind == previous_kind):
            pair = RUN_PAIR if kind == RUN else IDEOGRAPH_PAIR
        if pair != PAIR or place < _PAIR_REACH:
            joined = (previous << u64(21) | previous >> u64(43)) * _BASE + value
            count = _add(terms, count, _key(joined), pair, mass, previous_start, stop)
        previous, previous_kind, previous_start = value, kind, start
        place += _STRIDES[u64(kind)]
    return length, count


@step
def token_terms(terms: Terms, letters: int, count: int, reach: int, indices: Ints) -> int:
    """After `read`, fill `indices` with each token's term, and give the number of tokens."""
    token = 0
    while token < reach and terms.starts[token] < letters:
        start, stop, _ = _token(terms.letters, terms.starts, token)
        key = _key(_span_hash(terms.prefixes, start, stop))
        index = find(terms, count, key)
        if index == count:  # A later term has taken its slot.
            index = 0
            while terms.keys[index] != key:
                index += 1
        indices[token], token = index, token + 1
    return token


@step
def has_digit(letters: Keys, start: int, stop: int) -> bool:
    found = False
    for index in range(start, stop):
        found |= _ZERO <= letters[index] & POINT <= _NINE
    return found


@step
def split_parts(terms: Terms, term: int) -> int:
    """Fill `terms.parts` with the keys of one term's parts, and give their number.

    A word's parts are its short runs of letters, its two edges counting as letters. A window's are its
    prefixes, since the next window starts one letter on.
    """
    start, stop, count = i64(terms.spans[term, 0]), i64(terms.spans[term, 1]), 0
    if terms.kinds[term] == RUN:
        for end in range(start + _SHORTEST_PREFIX, min(stop + 1, start + WINDOW)):
            terms.parts[count] = _key(_span_hash(terms.prefixes, start, end) + u64(_BASE))
            count += 1
    elif terms.kinds[term] == WORD:
        stop = min(stop, start + LONGEST_PARTED)
        for size in range(_SHORTEST_PART, _LONGEST_PART + 1):
            for first in range(start - 1, stop + 2 - size):
                edges = 1 + (first < start) + 2 * (first + size > stop)
                value = _span_hash(terms.prefixes, max(first, start), min(first + size, stop))
                terms.parts[u64(count)] = _key(value + _BASE * u64(edges << 32))
                count += 1
    return count
