"""Stretches of a text, by their offsets."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Span = tuple[int, int]
Kind = Literal["markup", "quote", "header", "greeting", "signature", "footer", "notice"]

BLANKS = " \t\n\xa0\u200b\u200e\u200f\u202f\u3000\ufeff"
"""White space, and the invisible characters that mail programs leave at the ends of lines."""


class SetAside(NamedTuple):
    """A part of a text that does not count for its label: `text[start:end]`."""

    start: int
    end: int
    kind: Kind


class Line(NamedTuple):
    """A line that is not blank, without the blanks at its ends."""

    text: str
    start: int
    end: int
    opens_paragraph: bool


def lines_in(page: str, start: int, end: int) -> list[Line]:
    lines, after_blank = [], True
    for whole in page[start:end].split("\n"):
        if text := whole.strip(BLANKS):
            first = start + whole.index(text[0])
            lines.append(Line(text, first, first + len(text), after_blank))
        start, after_blank = start + len(whole) + 1, not text
    return lines


def without(spans: Iterable[Span], removed: Iterable[SetAside]) -> list[Span]:
    """What is left of `spans`, which are in order."""
    left, waiting = [], sorted(removed, reverse=True)
    for start, end in spans:
        while waiting and waiting[-1].start < end:
            gap = waiting.pop()
            if gap.start > start:
                left.append((start, gap.start))
            start = max(start, gap.end)
        if start < end:
            left.append((start, end))
    return left


def trimmed(page: str, start: int, end: int) -> Span:
    """The span without the blanks at its ends."""
    words = page[start:end].lstrip(BLANKS)
    return end - len(words), end - len(words) + len(words.rstrip(BLANKS))
