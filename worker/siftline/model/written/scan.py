"""Find every written term in a chunk of texts, in one scan with an Aho-Corasick automaton.

Texts and terms are both spelled out as folded UTF-8, with a marker byte where each word opens and another
where it closes. UTF-8 never uses those bytes. A whole-word term keeps its outer markers, so it cannot match
inside a longer word; a prefix drops the last one, and a substring both.

Overlapping terms can occur many times at every byte. To bound the memory, the scan goes a stretch of bytes at
a time. A scan is called traced if it also works out where each hit lies in the original text.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from ahocorasick_rs import BytesAhoCorasick, Implementation

from siftline.kernels.binary_search import first_at_least
from siftline.kernels.jit import Bytes, Flags, Held, Ints, Keys, Longs, helper, i64, kernel, u32, u64
from siftline.model.options import Matching
from siftline.model.text.letters import (
    FOLDED,
    LONGEST_FOLD,
    MARK,
    POINT,
    VERBATIM,
    WORD,
    PackedTexts,
    fold_letters,
    kind_of,
    put_utf8,
)
from siftline.model.written import korean
from siftline.model.written.hits import Hits
from siftline.model.written.korean import FIRST_JAMO, LAST_JAMO, NOT_KOREAN, Endings, has_ending
from siftline.model.written.links import find_links, is_link_term
from siftline.model.written.spelling import (
    ACCENT,
    CLOSE,
    DROPPED,
    FIRST_LOOSE,
    LAST_LOOSE,
    LOOSE,
    NEXT_TEXT,
    OPEN,
)

_MOST_DFA_BYTES = 16_000
"""Up to so many bytes of terms the automaton is a full table, which is faster while it fits the cache."""
_STRETCH_MEMORY = 80 * 2**20
"""The most memory that the hits of one stretch may take. Less makes more, shorter stretches."""
_PATTERN_BYTES, _TERM_BYTES = 160, 40
"""The memory of one occurrence: in the automaton's answer, and then for each term with that pattern."""
_NO_LINKS = np.zeros(0, np.int64)


class _Patterns(NamedTuple):
    """The terms that each of the automaton's patterns stands for. Several labels can list the same one."""

    bounds: Longs
    terms: Ints
    prefixes: Flags
    """By term: its match runs on to the end of the word."""
    in_links: Flags
    """By term: it matches inside a link or a mail address too."""
    korean_ends: Bytes
    """By term: how it ends, if it is a Korean word that an ending may follow."""
    endings: Endings


class Scanner:
    """An automaton over terms. A verbatim one folds nothing and knows no words."""

    def __init__(self, terms: Sequence[tuple[str, Matching]], *, verbatim: bool) -> None:
        self._alphabet, self._loose = VERBATIM if verbatim else FOLDED, not verbatim
        spelled = _spell(self._alphabet.pack([term for term, _ in terms]), self._loose, False)[0].tobytes()
        korean_ends = [
            korean.end_of(term) if matching == "word" and self._loose else NOT_KOREAN
            for term, matching in terms
        ]
        sharers: dict[bytes, list[int]] = {}
        prefixes = np.zeros(len(terms), bool)
        for index, (pattern, (_, matching)) in enumerate(
            zip(spelled.split(bytes([NEXT_TEXT])), terms, strict=False)
        ):
            prefixes[index] = matching == "prefix" and pattern[-1] == CLOSE
            if matching != "word" or korean_ends[index]:
                pattern = pattern.removesuffix(bytes([CLOSE]))
            if matching == "substring":
                pattern = pattern.removeprefix(bytes([OPEN]))
            sharers.setdefault(pattern, []).append(index)
        patterns = _Patterns(
            np.cumsum([0, *map(len, sharers.values())]),
            np.fromiter(chain(*sharers.values()), np.int32),
            prefixes,
            np.array([matching == "substring" or is_link_term(term) for term, matching in terms], bool),
            np.array(korean_ends, np.uint8),
            _korean_endings(),
        )
        self._patterns = Held(patterns)
        kind = Implementation.DFA if len(spelled) <= _MOST_DFA_BYTES else Implementation.ContiguousNFA
        self._automaton = BytesAhoCorasick(list(sharers), implementation=kind)
        self._longest = max(map(len, sharers), default=0)
        self._stretch = max(_STRETCH_MEMORY // _most_memory_per_byte(sharers), self._longest, 1)

    def scan(self, texts: Sequence[str], packed: PackedTexts | None, *, traced: bool) -> Iterator[Hits]:
        """The hits that start in each stretch of the texts, in turn. There is at least one stretch."""
        spelled, ends, origins = _spell(packed or self._alphabet.pack(texts), self._loose, traced)
        links = find_links(spelled) if self._loose else _NO_LINKS
        for first in range(0, len(spelled) or 1, self._stretch):
            haystack = spelled[first : first + self._stretch + self._longest].tobytes()
            found = self._automaton.find_matches_as_indexes(haystack, overlapping=True)
            flat = np.fromiter(chain.from_iterable(found), np.int64, 3 * len(found))
            del found
            yield Hits(
                *_locate(flat, first, self._stretch, spelled, ends, links, traced, origins, self._patterns)
            )


@cache
def _korean_endings() -> Endings:
    endings, matchings, after = zip(*korean.ENDINGS, strict=True)
    words = _spell(FOLDED.pack(endings), True, False)[0].tobytes().split(bytes([NEXT_TEXT]))
    spelled = [
        word[1:] if matching == "word" else word[1:-1]
        for word, matching in zip(words, matchings, strict=False)
    ]
    return Endings(
        np.cumsum([0, *map(len, spelled)]),
        np.array(list(b"".join(spelled)), np.uint8),
        np.array(after, np.uint8),
    )


def _most_memory_per_byte(sharers: Mapping[bytes, list[int]]) -> int:
    """The most memory for the hits that end at one byte: those of a pattern and of all its suffixes."""
    most, nested = 1, [(b"", 0)]
    for backwards, terms in sorted((pattern[::-1], len(terms)) for pattern, terms in sharers.items()):
        while not backwards.startswith(nested[-1][0]):
            nested.pop()
        nested.append((backwards, nested[-1][1] + _PATTERN_BYTES + _TERM_BYTES * terms))
        most = max(most, nested[-1][1])
    return most


@kernel
def _spell(packed: PackedTexts, loose: bool, traced: bool) -> tuple[Bytes, Longs, Ints]:
    """The texts spelled out as bytes, where each text ends and, if traced, each byte's offset in its text."""
    letters = np.empty(packed.longest * LONGEST_FOLD + 1, np.uint32)
    sources = np.empty(len(letters) if traced else 0, np.int32)
    ends = np.empty(len(packed.bounds) - 1, np.int64)
    # A character spells at most 3 × LONGEST_FOLD bytes; pages that are never written cost nothing.
    out = np.empty(len(packed.points) * 3 * LONGEST_FOLD + 2 * len(ends), np.uint8)
    origins = np.empty(len(out) if traced else 0, np.int32)
    size = 0
    for text in range(len(ends)):
        if traced:
            count = fold_letters(packed, text, letters, sources)
        else:
            count = fold_letters(packed, text, letters, None)
        if traced or not _is_ascii(letters, count):
            ends[text] = size = _spell_text(letters[:count], out, size, loose, traced, sources, origins)
        else:
            ends[text] = size = _spell_ascii(letters, count, out, size)
    return out[:size], ends, origins


@helper
def _is_ascii(letters: Keys, count: int) -> bool:
    bits = u32(0)
    for index in range(count):
        bits = u32(bits | letters[u64(index)])
    return bool(bits & POINT < 0x80)


@helper
def _spell_ascii(letters: Keys, count: int, out: Bytes, size: int) -> int:
    """`_spell_text` for letters that are one byte each and fold no further. It needs no branch."""
    inside = 0
    for index in range(count):
        letter = letters[u64(index)]
        is_word = i64(kind_of(letter) == WORD)
        out[u64(size)] = OPEN + inside
        size += inside ^ is_word
        out[u64(size)], size, inside = letter, size + 1, is_word
    out[size] = CLOSE
    out[size + inside] = NEXT_TEXT
    return size + inside + 1


@helper
def _spell_text(
    letters: Keys, out: Bytes, size: int, loose: bool, traced: bool, sources: Ints, origins: Ints
) -> int:
    """Append a text's bytes to `out[:size]`, and give the new size.

    If `traced`, each byte's entry in `origins` gets its letter's offset from `sources`.
    If `loose`, letters are folded as `spelling.py` says, and a word ends where Korean follows another script.
    """
    inside, korean_until = False, -1
    for index in range(len(letters)):
        letter, start = letters[u64(index)], size
        kind, point = kind_of(letter), i64(letter) & POINT
        if point >= FIRST_LOOSE and loose:
            if point <= LAST_LOOSE:
                if LOOSE[point] == DROPPED and inside:
                    continue
                letter = np.uint32(LOOSE[point] or point)
            elif FIRST_JAMO <= point <= LAST_JAMO:
                if inside and korean_until != index and kind == WORD:
                    out[size], size, inside = CLOSE, size + 1, False
                korean_until = index + 1
        if kind == MARK:
            out[size] = ACCENT
            size += 1
        else:
            out[u64(size)] = OPEN + inside
            size += inside != (kind == WORD)
            inside = kind == WORD
        size = put_utf8(letter, out, size)
        if traced:
            origins[start:size] = sources[index]
            if out[start] == CLOSE:
                origins[start] = sources[index - 1]
    out[size] = CLOSE
    if traced and inside:
        origins[size] = sources[len(letters) - 1]
    out[size + inside] = NEXT_TEXT
    return size + inside + 1


@kernel
def _locate(
    found: Longs,
    first: int,
    stretch: int,
    spelled: Bytes,
    ends: Longs,
    links: Longs,
    traced: bool,
    origins: Ints,
    held: Held[_Patterns],
) -> tuple[Longs, Ints, Ints]:
    """Turn the automaton's (pattern, start, end) triples, in order of end, into the fields of `Hits`.

    Their offsets count from the byte `first`. A hit that starts beyond the `stretch` is left to the next one.
    """
    patterns, bounds, room = held.value, np.zeros(len(ends) + 1, np.int64), 0
    for pattern in found[::3]:
        room += patterns.bounds[pattern + 1] - patterns.bounds[pattern]
    terms, spans = np.empty(room, np.int32), np.empty((room, 2), np.int32)
    count, text = 0, 0
    for index in range(0, len(found), 3):
        if found[index + 1] >= stretch:
            continue
        if spelled[first + found[index + 2]] == ACCENT:  # An accent follows: "cafe" must not match "café".
            continue
        while first + found[index + 1] >= ends[text]:
            text += 1
        for place in range(patterns.bounds[found[index]], patterns.bounds[found[index] + 1]):
            term, start, end = patterns.terms[place], first + found[index + 1], first + found[index + 2]
            if not _counts(patterns, i64(term), spelled, start, end, links):
                continue
            while patterns.prefixes[term] and spelled[end - 1] != CLOSE:
                end += 1
            if traced:
                start, end = origins[start], origins[end - 1] + 1
            else:  # Leave the markers out, so that a word has one span whether it matched whole or not.
                start, end = start + (spelled[start] == OPEN), end - (spelled[end - 1] == CLOSE)
            terms[count], spans[count, 0], spans[count, 1] = term, start, end
            bounds[text + 1] += 1
            count += 1
    for text in range(len(ends)):
        bounds[text + 1] += bounds[text]
    return bounds, terms[:count], spans[:count]


@helper
def _counts(patterns: _Patterns, term: int, spelled: Bytes, start: int, end: int, links: Longs) -> bool:
    """Whether an occurrence ends a word or has a Korean ending, if it must, and lies outside the links."""
    term_end = i64(patterns.korean_ends[term])
    if term_end and spelled[end] != CLOSE and not has_ending(spelled[end:], term_end, patterns.endings):
        return False
    if patterns.in_links[term] or not len(links):
        return True
    last_letter = end - 1 - (spelled[end - 1] == CLOSE)
    return first_at_least(links, i64(0), len(links), last_letter + 1) % 2 == 0
