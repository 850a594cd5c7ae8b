"""The features of a text: its tokens, their pairs, and the parts of each token.

A token is a word, a symbol, an ideograph or, in an alphabet written without spaces, the window of
`WINDOW` letters that starts at each letter. A pair is two neighbouring tokens, unless both are windows, which
overlap anyway. A part is a few letters of a token. A feature is known by its key, a 32-bit hash. Its mass in
a text adds up its occurrences, with the early ones counting for more.
"""

from typing import Any, NamedTuple

import numpy as np

from siftline.kernels.hash_table import expect
from siftline.kernels.jit import (
    Bytes,
    Floats,
    Hashes,
    Ints,
    Keys,
    Shorts,
    allocating,
    helper,
    i64,
    u32,
    u64,
)
from siftline.model.text.letters import (
    IDEOGRAPH,
    LONGEST_FOLD,
    MARK,
    POINT,
    RUN,
    SPACE,
    SYMBOL,
    WORD,
    PackedTexts,
    fold_letters,
    kind_of,
)

# A token's kind is that of its first letter. The other kinds of feature take the numbers that are left.
PUNCTUATION, PART, PAIR, IDEOGRAPH_PAIR = 0, 1, 7, 8
KINDS = 9
PARTED = 1 << WORD | 1 << RUN
"""One bit for each kind of token that has parts."""
WINDOW = 5
LONGEST_PARTED = 24
"""Only so many letters of a word give parts, so that a blob of base64 costs no more than a long word."""
MOST_PARTS = 3 * LONGEST_PARTED

HASH_BASE = np.uint64(0x9E3779B97F4A7C15)
_POWERS = np.array([pow(int(HASH_BASE), length, 2**64) for length in range(65)], np.uint64)
_ZERO, _NINE = map(ord, "09")
_SLOTS = 2**14
_STRIDE = 20
_STRIDES = np.full(KINDS, _STRIDE)
_STRIDES[RUN] = 4
"""By kind of token: how far it advances the place in the text. Five windows count as one word."""
TOKEN_WORDS = np.zeros(KINDS)
TOKEN_WORDS[[WORD, SYMBOL, MARK, IDEOGRAPH, RUN]] = 1, 1, 1, 0.5, 0.2
"""By kind of feature: about how many words it is."""
_EMPHASIS = (1 + 6 * np.exp(-np.arange(256) / 25)).astype(np.float32)
"""By place, in words: what an occurrence there adds to the mass. A text's subject tends to come first."""
_PAIR_REACH = 64 * _STRIDE
"""Words past this place form no pairs: they would double the work on a long text and gain nothing."""
_SHORTEST_PART, _LONGEST_PART, _SHORTEST_PREFIX = 3, 5, 2


class TextFeatures(NamedTuple):
    """One text's letters, and its distinct tokens and pairs in order of first occurrence.

    The arrays are sized for the longest text of a chunk, and used again for each text.
    """

    letters: Keys
    prefixes: Hashes
    """The polynomial hash of each prefix of `letters`, from which any span's hash follows at once."""
    starts: Ints
    """By token: its first letter."""
    slots: Shorts
    """By the low bits of a key: the index of the feature that last had them. It is never cleared."""
    keys: Keys
    """By feature, as are the next three."""
    masses: Floats
    kinds: Bytes
    spans: Ints
    """(features, 2): the letters of the first occurrence."""
    ids: Ints
    """By feature, then by part of an unknown word: its feature id. `vocabulary.py` fills it."""
    values: Floats
    """Beside `ids`: how strongly the text holds each."""
    parts: Keys
    """The keys of one word's parts. `split_parts` fills it."""
    table: Keys
    """The hash table in which the keys will be looked up, or an empty one. Each key's bucket is fetched as
    soon as the key is known, so that the wait for memory passes while the rest of the text is read."""


@allocating
def new_features(longest: int, reach: int, table: Keys | None = None) -> TextFeatures:
    """For texts of up to `longest` characters."""
    letters = longest * LONGEST_FOLD + 2
    features = 2 * min(letters, reach) + 2
    parts = min(3 * letters, MOST_PARTS * reach)
    return TextFeatures(
        np.empty(letters, np.uint32),
        np.empty(letters, np.uint64),
        np.empty(letters, np.int32),
        np.empty(_SLOTS, np.uint16),
        np.empty(features, np.uint32),
        np.empty(features, np.float32),
        np.empty(features, np.uint8),
        np.empty((features, 2), np.int32),
        np.empty(features + parts, np.int32),
        np.empty(features + parts, np.float32),
        np.empty(MOST_PARTS, np.uint32),
        np.empty(0, np.uint32) if table is None else table,
    )


@helper
def _span_hash(prefixes: Hashes, start: int, stop: int) -> Any:
    length = u64(min(stop - start, len(_POWERS) - 1))
    return u64(prefixes[u64(start) + length] - prefixes[u64(start)] * _POWERS[length])


@helper
def _key(value: Any) -> Any:
    mixed = (u64(value) ^ u64(value) >> u64(29)) * u64(0xBF58476D1CE4E5B9)
    return u32(mixed >> u64(32))


@helper
def find(features: TextFeatures, count: int, key: int) -> int:
    """The index of a key among the first `count` features, or `count` if it is not there.

    A slot that an earlier text left behind does no harm, since the key is compared.
    """
    index = min(i64(features.slots[u64(key & _SLOTS - 1)]), count)
    return index if features.keys[u64(index)] == key else count


@helper
def _add(features: TextFeatures, count: int, key: int, kind: int, mass: float, start: int, stop: int) -> int:
    """Add an occurrence of a feature, and give the new count of distinct features."""
    # The next free place is written every time and kept only if the key is new: no branch to mispredict.
    free = u64(count)
    expect(features.table, key)
    features.keys[free], features.masses[free], features.kinds[free] = key, 0, kind
    features.spans[free, 0], features.spans[free, 1] = start, stop
    index = find(features, count, key)
    features.slots[u64(key & _SLOTS - 1)] = index
    features.masses[u64(index)] += mass
    return count + (index == count)


@helper
def split(features: TextFeatures, length: int) -> int:
    """Fill `prefixes` and `starts`, and give the number of tokens."""
    letters, prefixes, starts = features.letters, features.prefixes, features.starts
    tokens, running, joiners = 0, u64(0), 1 << SPACE
    prefixes[0] = 0
    for index in range(length):
        letter = letters[u64(index)]
        running = running * HASH_BASE + u64(letter & POINT)
        prefixes[u64(index + 1)] = running
        kind = 1 << kind_of(letter)
        starts[u64(tokens)] = index
        tokens += kind & joiners == 0
        joiners = 1 << SPACE | 1 << MARK | (1 << WORD if kind & (1 << WORD | 1 << MARK) else 0)
    starts[tokens] = length
    letters[length] = 0
    return tokens


@helper
def _token(letters: Keys, starts: Ints, token: int) -> tuple[int, int, int]:
    """A token's span of letters, and the kind of its first."""
    start, stop = i64(starts[u64(token)]), i64(starts[u64(token + 1)])
    stop -= kind_of(letters[u64(stop - 1)]) == SPACE
    kind = kind_of(letters[u64(start)])
    if kind == RUN:
        while stop - start < WINDOW and kind_of(letters[stop]) == RUN:
            stop += 1
    return start, stop, kind


@helper
def read_features(packed: PackedTexts, text: int, reach: int, features: TextFeatures) -> tuple[int, int]:
    """Fill `features` from one text. Give the number of letters and of distinct features."""
    length = fold_letters(packed, text, features.letters, None)
    return length, list_features(features, length, reach)


@helper
def list_features(features: TextFeatures, length: int, reach: int) -> int:
    """Fill `features` from the first `length` of its letters. Give the number of distinct features."""
    letters = features.letters
    count, place, previous, previous_kind, previous_start = 0, 0, u64(1), WORD, 0
    for token in range(min(split(features, length), reach)):
        start, stop, kind = _token(letters, features.starts, token)
        kind = PUNCTUATION if (kind == SYMBOL) & (letters[u64(start)] & POINT < 128) else kind
        value = _span_hash(features.prefixes, start, stop)
        mass = _EMPHASIS[u64(min(u64(place) // u64(_STRIDE), u64(len(_EMPHASIS) - 1)))]
        count = _add(features, count, _key(value), kind, mass, start, stop)
        pair = IDEOGRAPH_PAIR if (kind == IDEOGRAPH) & (previous_kind == IDEOGRAPH) else PAIR
        overlaps = (kind == RUN) & (previous_kind == RUN)
        if (pair == IDEOGRAPH_PAIR) | (place < _PAIR_REACH) & (not overlaps):
            joined = (previous << u64(21) | previous >> u64(43)) * HASH_BASE + value
            count = _add(features, count, _key(joined), pair, mass, previous_start, stop)
        previous, previous_kind, previous_start = value, kind, start
        place += _STRIDES[u64(kind)]
    return count


@helper
def swapped_key(features: TextFeatures, start: int, stop: int, at: int) -> Any:
    """The key of the word from `start` to `stop`, with the letters at `at` and after it swapped."""
    change = u64(features.letters[u64(at + 1)] & POINT) - u64(features.letters[u64(at)] & POINT)
    powers = _POWERS[u64(stop - at - 1)] - _POWERS[u64(stop - at - 2)]
    return _key(_span_hash(features.prefixes, start, stop) + change * powers)


@helper
def token_features(features: TextFeatures, letters: int, count: int, reach: int, indices: Ints) -> int:
    """After `read_features`, fill `indices` with each token's feature, and give the number of tokens."""
    token = 0
    while token < reach and features.starts[token] < letters:
        start, stop, _ = _token(features.letters, features.starts, token)
        key = _key(_span_hash(features.prefixes, start, stop))
        index = find(features, count, key)
        if index == count:  # A later feature has taken its slot.
            index = 0
            while features.keys[index] != key:
                index += 1
        indices[token], token = index, token + 1
    return token


@helper
def has_digit(letters: Keys, start: int, stop: int) -> bool:
    found = False
    for index in range(start, stop):
        found |= _ZERO <= letters[index] & POINT <= _NINE
    return found


@helper
def split_parts(features: TextFeatures, feature: int) -> int:
    """Fill `features.parts` with the keys of one feature's parts, and give their number.

    A word's parts are its short runs of letters, its two edges counting as letters. A window's are its
    prefixes, since the next window starts one letter on.
    """
    start, stop, count = i64(features.spans[feature, 0]), i64(features.spans[feature, 1]), 0
    if features.kinds[feature] == RUN:
        for end in range(start + _SHORTEST_PREFIX, min(stop + 1, start + WINDOW)):
            features.parts[count] = _key(_span_hash(features.prefixes, start, end) + u64(HASH_BASE))
            count += 1
    elif features.kinds[feature] == WORD:
        stop = min(stop, start + LONGEST_PARTED)
        for size in range(_SHORTEST_PART, _LONGEST_PART + 1):
            for first in range(start - 1, stop + 2 - size):
                edges = 1 + (first < start) + 2 * (first + size > stop)
                value = _span_hash(features.prefixes, max(first, start), min(first + size, stop))
                features.parts[u64(count)] = _key(value + HASH_BASE * u64(edges << 32))
                count += 1
    return count
