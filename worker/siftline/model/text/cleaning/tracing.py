"""Cleaning that remembers where each character came from. It is slower, and only explains."""

import re
from array import array
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple, get_args

import numpy as np

from siftline.kernels.jit import Ints
from siftline.model.text.cleaning.markup import ENTITY, NO_TAG, Page, decode_entities, is_html, render
from siftline.model.text.cleaning.message import read_message
from siftline.model.text.cleaning.reduce import with_plain_breaks
from siftline.model.text.cleaning.screen import READING, screen
from siftline.model.text.cleaning.spans import BLANKS, Kind, SetAside, Span
from siftline.model.text.letters import FOLDED

# A parser keeps no offsets, so they are written into the text, between two noncharacters of Unicode.
_NOTE = re.compile("\ufdd0(\\d+),(\\d+)\ufdd1")
_NOTED = re.compile(
    rf"(?P<entity>&#?\w+;?)|(?:^|[>\0])[ \t\n\f]*+(?=[^<&\0]|&(?!#?\w)|{NO_TAG.pattern})", re.I
)
_NO_NOTES = str.maketrans("\ufdd0\ufdd1", "\ufffd\ufffd")
_KINDS: tuple[Kind, ...] = get_args(Kind)
_KEPT = len(_KINDS)


class Traced(NamedTuple):
    """A text that was made from another, the original."""

    text: str
    origins: Ints
    """(characters, 2): where each starts and ends in the original. One that was put in has two zeros."""

    def origin(self, start: int, end: int) -> Span:
        """The stretch of the original that `text[start:end]` came from."""
        origins = self.origins[start:end]
        origins = origins[origins[:, 1] > 0]
        return (int(origins[:, 0].min()), int(origins[:, 1].max())) if len(origins) else (0, 0)


def untouched(text: str) -> Traced:
    return Traced(text, _verbatim(len(text)))


def trace_visible(text: str) -> Traced:
    """`visible_text`, with its origins."""
    source = with_plain_breaks(text)
    if not is_html(source):
        return _trace_entities(source)
    page = _TracedPage(source)
    return Traced(render(_NOTED.sub(_note, source.translate(_NO_NOTES)), page), page.origins())


def trace_cleaning(text: str, *, with_quoted: bool = False) -> tuple[Traced, list[SetAside]]:
    """The text as `clean_texts` leaves it, and the parts of the original that it sets aside, in order."""
    needs = screen(FOLDED.pack([text]))
    is_read = needs is not None and needs[0] == READING
    visible = trace_visible(text) if is_read else _trace_entities(text)
    if not visible.text.strip(BLANKS):
        return untouched(text), []
    if not is_read:
        return visible, []
    page, kept, set_aside = read_message(visible.text, with_quoted=with_quoted)
    joint = np.zeros((1, 2), np.int32)
    cleaned = Traced(
        "\n".join(page[start:end] for start, end in kept),
        np.concatenate([part for start, end in kept for part in (joint, visible.origins[start:end])][1:]),
    )
    placed = (SetAside(*visible.origin(start, end), kind) for start, end, kind in set_aside)
    return cleaned, _all_but(cleaned, text, placed)


def _all_but(cleaned: Traced, text: str, known: Iterable[SetAside]) -> list[SetAside]:
    """Everything but white space that the cleaned text lacks. What is of no `known` kind is markup."""
    kinds = np.full(len(text), _KINDS.index("markup"), np.int8)
    for start, end, kind in known:
        kinds[start:end] = _KINDS.index(kind)
    edges = np.zeros(len(text) + 1, np.int32)
    np.add.at(edges, cleaned.origins, np.array([[1, -1]], np.int32))
    kinds[np.cumsum(edges[:-1], dtype=np.int32) > 0] = _KEPT
    parts: list[SetAside] = []
    last_kind = _KEPT
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(kinds)) + 1).tolist(), len(text)]):
        if text[start:end].isspace():
            continue
        if kinds[start] == last_kind != _KEPT:
            parts[-1] = parts[-1]._replace(end=end)
        elif kinds[start] != _KEPT:
            parts.append(SetAside(start, end, _KINDS[kinds[start]]))
        last_kind = kinds[start]
    return parts


def _verbatim(length: int) -> Ints:
    return np.arange(length, dtype=np.int32)[:, None] + np.array([0, 1], np.int32)


def _trace_entities(source: str) -> Traced:
    origins, repeats = _verbatim(len(source)), np.ones(len(source), np.int8)
    for entity in ENTITY.finditer(source):
        if (decoded := decode_entities(entity[0])) != entity[0]:
            start, end = entity.span()
            origins[start, 1], repeats[start], repeats[start + 1 : end] = end, len(decoded), 0
    return Traced(decode_entities(source), np.repeat(origins, repeats, axis=0))


def _note(found: re.Match[str]) -> str:
    """Note the offset of the words that follow. An entity's own note says where it ends."""
    start, end = found.span()
    before = f"\ufdd0{start},{end}\ufdd1" if found["entity"] else ""
    return f"{before}{found[0]}\ufdd0{end},0\ufdd1"


class _TracedPage(Page):
    """A page that reads the notes, and leaves them out."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self._source, self._origins, self._traced_parts = source, array("i"), 0
        self._position = 0

    def write(self, words: str, depth: int) -> None:
        unnoted, *noted = _NOTE.split(words)
        # Only white space, or a later line of a preformatted text, comes before the first note.
        stretches = [(self._position + 1, 0, unnoted)]
        stretches += zip(map(int, noted[::3]), map(int, noted[1::3]), noted[2::3], strict=True)
        self._position = stretches[-1][0] + len(stretches[-1][2])
        super().write("".join(stretch for _, _, stretch in stretches), depth)
        if len(self.parts) == self._traced_parts:
            return
        self._origins.extend([0, 0] * sum(map(len, self.parts[self._traced_parts : -1])))
        self._traced_parts = len(self.parts)
        for start, end, stretch in stretches:
            if end and stretch != self._source[start:end]:
                self._origins.extend([start, end] * len(stretch))
            elif stretch.strip(" \t\n"):
                self._origins.frombytes((_verbatim(len(stretch)) + start).tobytes())
            else:
                self._origins.extend([0, 0] * len(stretch))

    def origins(self) -> Ints:
        return np.minimum(np.frombuffer(self._origins, np.int32).reshape(-1, 2), len(self._source))
