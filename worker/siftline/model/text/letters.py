"""Texts in the form that compiled code reads: packed end to end in one array, then folded into letters.

Folding is `normalising.fold_character`: one character gives none, one or several letters. A letter is 32
bits. From the lowest, they hold its code point (21), its kind (3) and its Unicode combining class (8).
"""

import mmap
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import regex

from siftline.kernels.jit import Bytes, Ints, Keys, Longs, helper, i64, kernel, u64
from siftline.model.text.normalising import fold_character

# The kinds of letter. WORD is a letter or digit of a script that puts spaces between words, and RUN is one of
# an alphabet that does not, such as Thai. MARK is an accent that belongs to the letter before it.
SPACE, WORD, SYMBOL, IDEOGRAPH, RUN, MARK = range(1, 7)
POINT = 2**21 - 1
"""The mask that takes the code point out of a letter."""
LONGEST_FOLD = 18
"""The most letters that one character folds to (U+FDFA)."""
_LONG_FOLD = 4
"""A character that folds to so many letters or more is a long fold."""
_MOST_LONG_FOLDS = 2**16
"""After so many long folds in one text, each further one counts as a single symbol. No real writing has so
many, and the limit keeps the memory that a text takes in proportion to its size."""
_MOST_ACCENTS = 30
"""Accents are put in order this far back, Unicode's own limit for streams; it keeps folding linear."""
_CHUNK = 2**17
"""Characters packed at a time: enough to hide the cost of a call, few enough to stay in the cache."""
_TEXT_OVERHEAD = 16
"""Each text counts as so many characters longer, so that a chunk of empty texts has a limit too."""

_KINDS = {
    SPACE: regex.compile(" "),
    MARK: regex.compile(r"\p{NFC_Quick_Check=Maybe}"),
    IDEOGRAPH: regex.compile(r"(?=[\p{L}\p{N}])[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Yi}]"),
    RUN: regex.compile(r"(?=[\p{L}\p{M}])[\p{Line_Break=SA}\p{Tibetan}\p{Javanese}\p{Balinese}]"),
    WORD: regex.compile(r"[\p{L}\p{M}\p{N}]"),
}


class PackedTexts(NamedTuple):
    """Texts end to end, with the tables that fold them."""

    points: Keys
    bounds: Longs
    """(texts + 1,): where each text starts in `points`."""
    longest: int
    """The characters in the longest text."""
    table: Keys
    """`table[0]` is by code point: its letter if it folds to just one that is no accent, and otherwise 0.
    `table[1]` is by code point too: 0 until the character has been met, and then an entry for `pool_span`.
    `table[2]` is the pool, which holds the letters of all the characters that `table[0]` does not."""


class Alphabet:
    """The letters that each character stands for, worked out when the character is first met."""

    def __init__(self, spell: Callable[[str], list[int]]) -> None:
        self._spell = spell
        # Mapped rather than allocated, so that only the pages in use take memory.
        self._table = np.frombuffer(
            mmap.mmap(-1, 3 * 4 * 0x110000, access=mmap.ACCESS_COPY), np.uint32
        ).reshape(3, -1)
        self._simple, self._spans, self._pool = self._table
        self._used = 1
        self._lock = threading.Lock()

    def pack(self, texts: Sequence[str]) -> PackedTexts:
        return self._pack(texts, _bounds(texts))

    def chunks(self, texts: Sequence[str]) -> Iterable[tuple[Sequence[str], PackedTexts]]:
        """The texts in one or more chunks of bounded size, each as it is and packed."""
        bounds = _bounds(texts)
        if bounds.item(-1) + _TEXT_OVERHEAD * len(texts) <= _CHUNK:
            return [(texts, self._pack(texts, bounds))]
        return self._several_chunks(texts, bounds)

    def _several_chunks(
        self, texts: Sequence[str], bounds: Longs
    ) -> Iterator[tuple[Sequence[str], PackedTexts]]:
        """The texts that start within the same `_CHUNK` characters go together."""
        starts = bounds[:-1] + _TEXT_OVERHEAD * np.arange(1, len(texts) + 1)
        cuts = np.flatnonzero(np.diff(starts // _CHUNK)) + 1
        for start, stop in pairwise([0, *cuts.tolist(), len(texts)]):
            chunk = texts[start:stop]
            yield chunk, self._pack(chunk, bounds[start : stop + 1] - bounds[start])

    def _pack(self, texts: Sequence[str], bounds: Longs) -> PackedTexts:
        joined = "".join(texts)
        points = code_points(joined)
        longest, any_new = _survey(points, bounds, self._spans, joined.isascii())
        if any_new:
            self._enter(np.union1d(points[self._spans[points] == 0], np.arange(128)).tolist())
        return PackedTexts(points, bounds, longest, self._table)

    def _enter(self, points: list[int]) -> None:
        with self._lock:
            for point in points:
                if self._spans[point]:
                    continue
                letters = self._spell(chr(point))
                if len(letters) == 1 and letters[0] >> 24 == 0:
                    self._simple[point], self._spans[point] = letters[0], 1
                else:
                    self._pool[self._used : self._used + len(letters)] = letters
                    self._spans[point] = self._used * 32 + len(letters)
                    self._used += len(letters)


def _bounds(texts: Sequence[str]) -> Longs:
    bounds: Longs = np.add.accumulate(np.fromiter(chain((0,), map(len, texts)), np.int64, len(texts) + 1))
    return bounds


def code_points(text: str) -> Keys:
    """As a read-only array. Beyond ASCII, numpy copies them several times faster than a UTF-32 codec does."""
    points: Keys = np.ndarray(len(text), np.uint32, np.array(text))
    points.setflags(write=False)
    return points


def _kind(character: str) -> int:
    return next((kind for kind, pattern in _KINDS.items() if pattern.match(character)), SYMBOL)


FOLDED = Alphabet(
    lambda raw: [ord(c) | _kind(c) << 21 | unicodedata.combining(c) << 24 for c in fold_character(raw)]
)
"""Letters as they are compared everywhere but in a substring dictionary."""
VERBATIM = Alphabet(lambda raw: [ord(raw) | (WORD if _kind(raw) == WORD else SYMBOL) << 21])
"""Every character is its own letter."""


@kernel
def _survey(points: Keys, bounds: Longs, spans: Keys, is_ascii: bool) -> tuple[int, bool]:
    """The longest text's length, and whether any character has not been met before."""
    longest = 0
    for text in range(len(bounds) - 1):
        longest = max(longest, bounds[text + 1] - bounds[text])
    # All of ASCII is entered at once and in order, so if its last character is there, the rest are.
    any_new = spans[127] == 0
    if not is_ascii:
        for point in points:
            any_new |= spans[point] == 0
    return longest, any_new


@helper
def kind_of(letter: int) -> int:
    return i64(letter) >> 21 & 7


@helper
def fold_letters(packed: PackedTexts, text: int, letters: Keys, origins: Ints | None) -> int:
    """Write one text's letters, with no space doubled or at an end, and give their number.

    `letters` must have room for `LONGEST_FOLD` × the text's length. So must `origins`, if it is given: it
    gets, for each letter, the offset of its character in the text.
    """
    points = packed.points[packed.bounds[text] : packed.bounds[text + 1]]
    simple, spans, pool = packed.table[0], packed.table[1], packed.table[2]
    count, long_folds, after_space = 0, 0, True
    for offset in range(len(points)):
        point = points[u64(offset)]
        letter = simple[point]
        if letter:
            letters[u64(count)] = letter
            count, after_space = _accept(letter, offset, count, after_space, origins)
            continue
        start, size = pool_span(spans[point])
        long_folds += size >= _LONG_FOLD
        if size >= _LONG_FOLD and long_folds > _MOST_LONG_FOLDS:
            letters[count] = i64(point) | SYMBOL << 21
            count, after_space = _accept(letters[count], offset, count, after_space, origins)
            continue
        for letter in pool[start : start + size]:
            place = count  # An accent moves back past those of a higher combining class, as in NFD.
            while place > max(0, count - _MOST_ACCENTS) and 0 < letter >> 24 < letters[place - 1] >> 24:
                letters[place] = letters[place - 1]
                place -= 1
            letters[place] = letter
            count, after_space = _accept(letter, offset, count, after_space, origins)
    return count - (after_space and count > 0)


@helper
def _accept(
    letter: int, offset: int, count: int, after_space: bool, origins: Ints | None
) -> tuple[int, bool]:
    """The next `count` and `after_space` once a letter is written. A second space will be overwritten."""
    if origins is not None:
        origins[count] = offset
    space = kind_of(letter) == SPACE
    return count + (not (space & after_space)), space


@helper
def pool_span(entry: int) -> tuple[int, int]:
    """From a character's entry in `PackedTexts.table[1]`: its letters' start in the pool, and how many."""
    return i64(entry) >> 5, i64(entry) & 31


@helper
def put_utf8(letter: int, out: Bytes, size: int) -> int:
    """Append a letter's UTF-8 to `out[:size]`, and give the new size."""
    point = i64(letter) & POINT
    if point < 0x80:
        out[u64(size)] = point
        return size + 1
    trailing = 1 + (point >= 0x800) + (point >= 0x10000)
    out[size] = (0xFF80 >> trailing | point >> 6 * trailing) & 0xFF
    for index in range(1, trailing + 1):
        out[size + index] = 0x80 | point >> 6 * (trailing - index) & 0x3F
    return size + trailing + 1
