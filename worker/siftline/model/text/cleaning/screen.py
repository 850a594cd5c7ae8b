"""The fast path: one look at a chunk, which finds the few texts that may need cleaning."""

from typing import Any, NamedTuple

import numpy as np

from siftline.kernels.internals import trailing_zeros
from siftline.kernels.jit import Bytes, Hashes, Keys, Longs, Shorts, helper, i64, kernel, u8, u32, u64
from siftline.model.text.cleaning import phrases
from siftline.model.text.letters import PackedTexts

NOTHING, DECODING, READING = range(3)
"""What a text needs. Decoding its entities takes a tenth of the time of reading it as mail."""

_BLOCK = 64
"""Characters that are tested at once, with one bit for each."""
_STRETCH = 4096
"""Characters that are flagged at a time, few enough to stay in the fastest cache."""
_SHORTEST_PROSE = 16
"""A shorter first or last line may be a greeting or a farewell."""
_FULL_LINE = 32
"""A shorter line may belong to a signature, unless both it and the text end in a stop."""
_SIGNATURE_REACH = 300
"""Further from the end of a text than this, a short sentence is not taken for a farewell."""
_LONG_LINE = 80
"""A last line of this length is too long for a farewell or a name."""
_LONGEST_ENTITY = 33
_WINDOW, _SLOTS = 3, 2**12
"""A cue is looked up by so many of its first characters, in a table with so many slots."""
_CUE_REACH = 600
"""A cue in the middle of a line counts this close to the end of its text."""
_CASE_BIT = 0x20
_NOT_ASCII = 0x80


class _Cues(NamedTuple):
    """The phrases that open a footer in the middle of a line, in a hash table with chains."""

    first: Shorts
    """By slot: its first cue, or 0."""
    following: Shorts
    """By cue: the next one in its slot, or 0."""
    bounds: Longs
    points: Keys


def screen(packed: PackedTexts) -> Bytes | None:
    """By text: what it needs. None if no text needs anything."""
    return _screen(packed.points, packed.bounds)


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
def _screen(points: Keys, bounds: Longs) -> Bytes | None:
    needs = np.zeros(len(bounds) - 1, np.uint8)
    narrow, flags = np.zeros(_STRETCH + 2, np.uint8), np.empty(_STRETCH, np.uint8)
    marks, openers = np.empty(_STRETCH // 8, np.uint8), np.empty(_STRETCH // 8, np.uint8)
    eights, mark_blocks, opener_blocks = flags.view(np.uint64), marks.view(np.uint64), openers.view(np.uint64)
    text = i64(0)
    for start in range(0, len(points), _STRETCH):
        blocks = _flag(points, start, narrow, flags)
        for place in range(blocks * _BLOCK // 8):
            marks[u64(place)] = _gather(eights[u64(place)])
            openers[u64(place)] = _gather(eights[u64(place)] >> u64(1))
        text = _visit(points, bounds, start, text, mark_blocks[:blocks], opener_blocks, needs)
    for text in range(len(needs)):
        if needs[text]:
            return needs
    return None


@helper
def _flag(points: Keys, start: int, narrow: Bytes, flags: Bytes) -> int:
    """Fill `flags` for one stretch, and give the number of its blocks.

    Bit 0 is for `_is_mark` and bit 1 for `_opens_phrase`. With no branch, each loop becomes vector code.
    """
    source = points[start : start + _STRETCH + 1]
    blocks = (min(len(source), _STRETCH) + _BLOCK - 1) // _BLOCK
    narrow[0] = narrow[_STRETCH]
    for place in range(len(source)):
        narrow[u64(place + 1)] = min(source[u64(place)], u32(_NOT_ASCII))
    narrow[len(source) + 1 : blocks * _BLOCK + 2] = 0
    for place in range(blocks * _BLOCK):
        before, point, after = narrow[u64(place)], narrow[u64(place + 1)], narrow[u64(place + 2)]
        flags[u64(place)] = u8(_is_mark(before, point, after)) | u8(
            _opens_phrase(before, point, after)
        ) << u8(1)
    return blocks


@helper
def _gather(eight: int) -> Any:
    """The lowest bits of eight bytes, as one byte."""
    return (eight & u64(0x0101010101010101)) * u64(0x0102040810204080) >> u64(56)


@helper
def _visit(
    points: Keys, bounds: Longs, first: int, text: int, marks: Hashes, openers: Hashes, needs: Bytes
) -> int:
    """Look at the flagged places of a stretch that starts at `first`, in `text`. Give its last text."""
    for block in range(len(marks)):
        block_start, places = first + block * _BLOCK, marks[u64(block)]
        while bounds[u64(text + 1)] <= block_start:
            text += 1
        if bounds[u64(text + 1)] - block_start < _CUE_REACH + _BLOCK:
            places |= openers[u64(block)]
        while places:
            place = block_start + i64(trailing_zeros(places))
            places &= places - u64(1)
            while bounds[u64(text + 1)] <= place:
                text += 1
            start, end = bounds[u64(text)], bounds[u64(text + 1)]
            if points[u64(place)] == ord(" "):
                if _WINDOW < end - place < _CUE_REACH and _is_cue(points, place + 1, end):
                    needs[text] = READING
            elif _is_break(points[u64(place)]):
                if not _breaks_prose(points, start, place, end):
                    needs[text] = READING
            elif needs[text] != READING:
                needs[text] = max(needs[text], _need_at(points[start:end], place - start))
    return text


@helper
def _is_mark(before: int, point: int, after: int) -> Any:
    """Whether a character may start markup, a line or a rule."""
    is_rule = (point == u8(ord("-"))) & (before == point) & (after == point)
    return _is_break(point) | (point == u8(ord("<"))) | (point == u8(ord("&"))) | is_rule


@helper
def _opens_phrase(before: int, point: int, after: int) -> Any:
    """Whether a character is the space after a sentence, or before what may be a capital."""
    is_capital = (u8(after - u8(ord("A"))) < u8(26)) | (after == u8(_NOT_ASCII))
    return (point == u8(ord(" "))) & (_is_stop(before) | is_capital)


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
def _breaks_prose(points: Keys, start: int, place: int, end: int) -> bool:
    """Whether a line break stands inside running prose, as in an abstract with a sentence on each line.

    Mail has a blank line, a short line that is no sentence, or a short one at either end.
    """
    if place == start or place + 1 == end:
        return True
    if place == start + 1:
        return bool(_is_break(points[u64(start)]))
    if place - start < _SHORTEST_PROSE and points[u64(place - 1)] != ord("."):
        return False
    last = end - 1 - _is_break(points[u64(end - 1)])
    ends_in_stop = _is_stop(points[u64(last - (points[u64(last)] == ord(")")))])
    before = points[u64(place - 1 - (points[u64(place - 1)] == ord(" ")))]
    if not _is_stop(before) and (before == ord(":") or before == ord(",") or before > 0x7F):
        return False
    if not (ends_in_stop or _trails_off(points, start, last + 1)):
        return False
    may_open_signature = not ends_in_stop and end - place < _SIGNATURE_REACH
    if may_open_signature and place - start < _FULL_LINE:
        return False
    if (may_open_signature or not _is_stop(before)) and _has_break(
        points, max(start, place - _FULL_LINE), place
    ):
        return False
    after = min(place + 1 + (points[u64(place + 1)] == ord(" ")), end - 1)
    first = points[u64(after)]
    is_opening = first == ord("(") or first == ord('"') or first == ord("'")
    is_word = _is_letter(first) or ord("0") <= first <= ord("9") or is_opening
    if end - place < _SHORTEST_PROSE:
        return is_word and not ord("A") <= first <= ord("Z")
    return is_word and not _is_cue(points, after, end)


@helper
def _trails_off(points: Keys, start: int, end: int) -> bool:
    """Whether a text without a last stop ends as prose: in a long line, or in a number after a sentence."""
    for place in range(end - 1, max(start, end - _FULL_LINE), -1):
        point = points[u64(place)]
        if _is_stop(point):
            return True
        if _is_letter(point) or point > 0x7F:
            break
    return end - start > _LONG_LINE and not _has_break(points, end - _LONG_LINE, end)


@helper
def _has_break(points: Keys, start: int, stop: int) -> bool:
    found = False
    for place in range(start, stop):
        found |= _is_break(points[u64(place)])
    return found


@helper
def _is_letter(point: int) -> bool:
    return ord("a") <= (point | _CASE_BIT) <= ord("z")


@helper
def _is_cue(points: Keys, start: int, end: int) -> bool:
    """Whether a cue starts here. At least `_WINDOW` characters must follow."""
    cues = _CUES  # Compiled in as a constant, since passing its arrays costs more than the look-up.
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
