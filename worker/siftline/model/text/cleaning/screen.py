"""The fast path: one look at a chunk, which finds the few texts that may need cleaning."""

from typing import Any, NamedTuple

import numpy as np

from siftline.kernels.jit import Bytes, Keys, Longs, Shorts, helper, i64, kernel, u8, u32, u64
from siftline.model.text.cleaning import phrases
from siftline.model.text.letters import PackedTexts

NOTHING, DECODING, READING = range(3)
"""What a text needs. Decoding its entities takes a tenth of the time of reading it as mail."""

_BLOCK = 32
"""Characters that are tested at once, with one bit for each."""
_SHORTEST_PROSE = 16
"""A shorter first or last line may be a greeting or a farewell."""
_LONGEST_ENTITY = 33
_WINDOW, _SLOTS = 3, 2**12
"""A cue is looked up by so many of its first characters, in a table with so many slots."""
_CUE_REACH = 700
"""A cue in the middle of a line counts this close to the end of its text."""
_CASE_BIT = 0x20
_NOT_ASCII = 0x80
_GATHER_BITS = 0x0102040810204080
"""Multiplying by it gathers the lowest bits of eight bytes in the top byte."""
_DE_BRUIJN = 0x077CB531
_BIT_NUMBERS = np.argsort([(_DE_BRUIJN << bit) % 2**32 >> 27 for bit in range(_BLOCK)])
"""The number of a word's one set bit, by the top five bits of its product with the constant above."""


class _Cues(NamedTuple):
    """The phrases that open a footer in the middle of a line, in a hash table with chains."""

    first: Shorts
    """By slot: its first cue, or 0."""
    following: Shorts
    """By cue: the next one in its slot, or 0."""
    bounds: Longs
    points: Keys


def screen(packed: PackedTexts) -> Bytes:
    """By text: what it needs."""
    return _screen(packed.points, packed.bounds, *_CUES)


def _slot(first: int, second: int, third: int) -> int:
    return ((first | _CASE_BIT) * 961 + (second | _CASE_BIT) * 31 + (third | _CASE_BIT)) % _SLOTS


_compiled_slot = helper(_slot)


def _cue_table(cues: list[str]) -> _Cues:
    spellings = {spelling for cue in cues for spelling in (cue, cue.capitalize()) if len(cue) >= _WINDOW}
    folded = sorted({tuple(ord(letter) | _CASE_BIT for letter in spelling) for spelling in spellings})
    first, following = np.zeros(_SLOTS, np.uint16), np.zeros(len(folded) + 1, np.uint16)
    for number, cue in enumerate(folded, 1):
        slot = _slot(*cue[:_WINDOW])
        following[number], first[slot] = first[slot], number
    points = np.array([point for cue in folded for point in cue], np.uint32)
    return _Cues(first, following, np.cumsum([0, 0, *map(len, folded)]), points)


_CUES = _cue_table(
    phrases.SAME_LINE_FAREWELLS + phrases.SENT_OPENERS + phrases.MESSAGE_CUES + phrases.FLATTENED_CUES
)


@kernel
def _screen(points: Keys, bounds: Longs, first: Shorts, following: Shorts, ends: Longs, cues: Keys) -> Bytes:
    """`points` and `bounds` are a chunk's, and the rest are the fields of `_Cues`."""
    needs = np.zeros(len(bounds) - 1, np.uint8)
    _screen_each(points, bounds, _telling_places(points), _Cues(first, following, ends, cues), needs)
    return needs


@kernel
def _telling_places(points: Keys) -> Keys:
    """A bit for each character, in whole blocks. With no branch, each loop becomes vector instructions."""
    size = (len(points) // _BLOCK + 1) * _BLOCK
    narrow, flags = np.zeros(size + 2, np.uint8), np.empty(size, np.uint8)
    for place in range(len(points)):
        narrow[u64(place + 1)] = min(points[u64(place)], u32(_NOT_ASCII))
    for place in range(size):
        flags[u64(place)] = _is_telling(narrow[u64(place)], narrow[u64(place + 1)], narrow[u64(place + 2)])
    eights, bits = flags.view(np.uint64), np.empty(size // 8, np.uint8)
    for place in range(len(eights)):
        bits[u64(place)] = eights[u64(place)] * u64(_GATHER_BITS) >> u64(56)
    return bits.view(np.uint32)


@helper
def _screen_each(points: Keys, bounds: Longs, telling: Keys, cues: _Cues, needs: Bytes) -> None:
    text = 0
    for block in range(len(telling)):
        places = i64(telling[u64(block)])
        while places:
            lowest = places & -places
            places ^= lowest
            place = block * _BLOCK + _BIT_NUMBERS[u64((lowest * _DE_BRUIJN & 0xFFFFFFFF) >> 27)]
            while bounds[u64(text + 1)] <= place:
                text += 1
            start, end = bounds[u64(text)], bounds[u64(text + 1)]
            if points[u64(place)] == ord(" "):
                if _WINDOW < end - place < _CUE_REACH and _is_cue(points, place + 1, end, cues):
                    needs[text] = READING
            elif _is_break(points[u64(place)]):
                if not _breaks_prose(points, start, place, end, cues):
                    needs[text] = READING
            elif needs[text] != READING:
                needs[text] = max(needs[text], _need_at(points[start:end], place - start))


@helper
def _is_telling(before: int, point: int, after: int) -> Any:
    """Whether a character may start markup, a line or a rule, or is the space before a new phrase."""
    is_capital = (u8(after - u8(ord("A"))) < u8(26)) | (after == u8(_NOT_ASCII))
    return (
        ((point == u8(ord(" "))) & (_is_stop(before) | is_capital))
        | _is_break(point)
        | (point == u8(ord("<")))
        | (point == u8(ord("&")))
        | ((point == u8(ord("-"))) & (before == point) & (after == point))
    )


@helper
def _is_break(point: int) -> Any:
    return (point == u8(ord("\n"))) | (point == u8(ord("\r")))


@helper
def _is_stop(point: int) -> Any:
    return (point == u8(ord("."))) | (point == u8(ord("?"))) | (point == u8(ord("!")))


@helper
def _need_at(text: Keys, place: int) -> int:
    """What the bracket, dash or ampersand at this place asks for."""
    point, is_last = text[place], place + 1 == len(text)
    if point == ord("<"):
        is_tag = not is_last and (_is_letter(text[place + 1]) or text[place + 1] == ord("/"))
        return READING if is_tag else NOTHING
    if point == ord("-"):
        is_rule = place > 0 and not is_last and (place == 1 or text[place - 2] == ord(" "))
        return READING if is_rule else NOTHING
    for following in text[place : place + _LONGEST_ENTITY + 1]:
        if following == ord(";") or following == ord(" "):
            return DECODING if following == ord(";") else NOTHING
    return NOTHING


@helper
def _breaks_prose(points: Keys, start: int, place: int, end: int, cues: _Cues) -> bool:
    """Whether a line break stands inside running prose, as in an abstract with a sentence on each line.

    Mail has a blank line, a short line that is no sentence, or a short one at either end.
    """
    if place - start < _SHORTEST_PROSE:
        return False
    if place + 1 == end:
        return True
    last = end - 1 - _is_break(points[u64(end - 1)])
    if end - place < _SHORTEST_PROSE or not _is_stop(points[u64(last)]):
        return False
    before = points[u64(place - 1 - (points[u64(place - 1)] == ord(" ")))]
    if not _is_stop(before):
        if before == ord(":") or before == ord(",") or before > 0x7F:
            return False
        for earlier in range(max(start, place - 2 * _SHORTEST_PROSE), place):
            if _is_break(points[u64(earlier)]):
                return False
    after = place + 1 + (points[u64(place + 1)] == ord(" "))
    first = points[u64(after)]
    is_word = _is_letter(first) or ord("0") <= first <= ord("9") or first == ord("(")
    return is_word and not _is_cue(points, after, end, cues)


@helper
def _is_letter(point: int) -> bool:
    return ord("a") <= (point | _CASE_BIT) <= ord("z")


@helper
def _is_cue(points: Keys, start: int, end: int, cues: _Cues) -> bool:
    """Whether a cue starts here. At least `_WINDOW` characters must follow."""
    cue = cues.first[u64(_compiled_slot(points[u64(start)], points[u64(start + 1)], points[u64(start + 2)]))]
    while cue:
        first, length, matched = cues.bounds[cue], cues.bounds[cue + 1] - cues.bounds[cue], 0
        while matched < min(length, end - start):
            if points[u64(start + matched)] | _CASE_BIT != cues.points[u64(first + matched)]:
                break
            matched += 1
        if matched == length:
            return True
        cue = cues.following[cue]
    return False
