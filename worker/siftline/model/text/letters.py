"""A batch of texts as one array, and each text as folded letters.

A letter is 32 bits: the code point (21), its kind (3) and its combining class (8).
"""

import mmap
import threading
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import regex

from siftline.kernels.jit import Bytes, Ints, Keys, Longs, i64, kernel, step, u64
from siftline.model.text.normalising import fold_character

# RUN is a letter of an alphabet written without spaces; MARK is an accent that belongs to the letter before.
SPACE, WORD, SYMBOL, IDEOGRAPH, RUN, MARK = range(1, 7)
POINT = 2**21 - 1
LONGEST_FOLD = 18
"""The most letters that one character folds to (U+FDFA)."""
_LONG_FOLD, _MOST_LONG_FOLDS = 4, 2**16
"""A text's characters that fold to the first number of letters or more count as one symbol each, once it has
had the second number of them. No writing gets there, and it keeps a text's memory in step with its size."""
_MOST_ACCENTS = 30
"""Accents are put in order this far back, Unicode's own limit for streams; it keeps folding linear."""
_CHUNK = 2**17
"""Characters packed at a time: enough to hide the cost of a call, few enough to stay in the cache."""
_TEXT_OVERHEAD = 16

_KINDS = {
    SPACE: regex.compile(" "),
    MARK: regex.compile(r"\p{NFC_Quick_Check=Maybe}"),
    IDEOGRAPH: regex.compile(r"(?=[\p{L}\p{N}])[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Yi}]"),
    RUN: regex.compile(r"(?=[\p{L}\p{M}])[\p{Line_Break=SA}\p{Tibetan}\p{Javanese}\p{Balinese}]"),
    WORD: regex.compile(r"[\p{L}\p{M}\p{N}]"),
}


class Batch(NamedTuple):
    """Texts end to end, with the tables that fold them."""

    points: Keys
    bounds: Longs
    """(texts + 1,): where each text starts in `points`."""
    longest: int
    table: Keys
    """(3, code points). A character's one letter, or 0. Then 32 × where its letters start in the third row
    + how many they are, or 0 until it has been met."""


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

    def pack(self, texts: Sequence[str]) -> Batch:
        return self._pack(texts, np.fromiter(map(len, texts), np.int64, len(texts)))

    def chunks(self, texts: Sequence[str]) -> Iterator[tuple[Sequence[str], Batch]]:
        """The texts in one or more runs of bounded size, each with its batch."""
        lengths, start = np.fromiter(map(len, texts), np.int64, len(texts)), 0
        for stop in _cuts(lengths).tolist():
            chunk = texts[start:stop]
            yield chunk, self._pack(chunk, lengths[start:stop])
            start = stop

    def _pack(self, texts: Sequence[str], lengths: Longs) -> Batch:
        joined = "".join(texts)
        points = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
        bounds, longest, strangers = _survey(points, lengths, self._spans, joined.isascii())
        if strangers:
            self._learn(np.union1d(points[self._spans[points] == 0], np.arange(128)).tolist())
        return Batch(points, bounds, longest, self._table)

    def _learn(self, points: list[int]) -> None:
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


def _kind(character: str) -> int:
    return next((kind for kind, pattern in _KINDS.items() if pattern.match(character)), SYMBOL)


FOLDED = Alphabet(
    lambda raw: [ord(c) | _kind(c) << 21 | unicodedata.combining(c) << 24 for c in fold_character(raw)]
)
VERBATIM = Alphabet(lambda raw: [ord(raw) | (WORD if _kind(raw) == WORD else SYMBOL) << 21])


@kernel
def _cuts(lengths: Longs) -> Longs:
    """Where each chunk ends."""
    cuts, count, size = np.empty(len(lengths) + 1, np.int64), 0, 0
    for text in range(len(lengths)):
        if size > _CHUNK:
            cuts[count], count, size = text, count + 1, 0
        size += lengths[text] + _TEXT_OVERHEAD
    cuts[count] = len(lengths)
    return cuts[: count + 1]


@kernel
def _survey(points: Keys, lengths: Longs, spans: Keys, is_ascii: bool) -> tuple[Longs, int, bool]:
    """The texts' bounds, the longest one's length, and whether a character is new."""
    bounds, longest = np.zeros(len(lengths) + 1, np.int64), 0
    for text in range(len(lengths)):
        bounds[text + 1], longest = bounds[text] + lengths[text], max(longest, lengths[text])
    # ASCII is learned whole, in order, along with the first stranger.
    strangers = spans[127] == 0
    if not is_ascii:
        for point in points:
            strangers |= spans[point] == 0
    return bounds, longest, strangers


@step
def kind_of(letter: int) -> int:
    return i64(letter) >> 21 & 7


@step
def fold(batch: Batch, text: int, letters: Keys, origins: Ints) -> int:
    """Write one text's letters, with no space doubled or at an end, and give their number.

    `letters` holds `LONGEST_FOLD` × the text's length. `origins` is empty, or as long, and then gets
    each letter's offset in the text.
    """
    points = batch.points[batch.bounds[text] : batch.bounds[text + 1]]
    simple, spans, pool = batch.table[0], batch.table[1], batch.table[2]
    count, long_folds, after_space, traced = 0, 0, True, len(origins) > 0
    for offset in range(len(points)):
        point = points[u64(offset)]
        letter = simple[point]
        if letter:
            letters[u64(count)] = letter
            if traced:
                origins[count] = offset
            space = kind_of(letter) == SPACE
            count += not (space & after_space)
            after_space = space
            continue
        start, size = i64(spans[point]) >> 5, i64(spans[point]) & 31
        long_folds += size >= _LONG_FOLD
        if size >= _LONG_FOLD and long_folds > _MOST_LONG_FOLDS:
            letters[count] = i64(point) | SYMBOL << 21
            if traced:
                origins[count] = offset
            count, after_space = count + 1, False
            continue
        for letter in pool[start : start + size]:
            place = count
            while place > max(0, count - _MOST_ACCENTS) and 0 < letter >> 24 < letters[place - 1] >> 24:
                letters[place] = letters[place - 1]
                place -= 1
            letters[place] = letter
            if traced:
                origins[count] = offset
            space = kind_of(letter) == SPACE
            count += not (space & after_space)
            after_space = space
    return count - (after_space and count > 0)


@step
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
