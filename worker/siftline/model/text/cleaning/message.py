"""From a page of plain text to the stretches that its writer just said."""

import re
from typing import NamedTuple

from siftline.model.text.cleaning import phrases
from siftline.model.text.cleaning.greetings import greeting_before_words, greeting_in
from siftline.model.text.cleaning.headers import lowered
from siftline.model.text.cleaning.notices import footer_after_words, is_footer, notice_after_words, notices_in
from siftline.model.text.cleaning.signatures import signature_after_words, signature_in
from siftline.model.text.cleaning.spans import BLANKS, Line, SetAside, Span, lines_in, trimmed, without
from siftline.model.text.cleaning.thread import Thread, split_thread, unquote

_DEEPEST = 4
"""Forwards of forwards are opened this far. Each level reads the page once more."""
_HEAD, _TAIL = 300, 4_000
"""The characters at the start of a message that can hold its greeting, and at the end its signature."""
_CLOSING_STRETCHES = 3
"""Of the stretches between quotes, so many at the end can hold a signature."""

_SAYS_SOMETHING = re.compile(r"[^\W_]|[\u2600-\u27bf\U0001f000-\U0001faff]")
_FORWARD_SUBJECT = re.compile(r"(?:fwd?|wg|tr|rv|enc|转发|転送) ?[:：][^\n]*$")
_POINTER = re.compile(rf"(?:\w+\W+){{0,2}}{phrases.any_of(phrases.POINTERS)}\w?(?:\W+\w+){{0,2}}\W*$")


class Message(NamedTuple):
    """What counts of a page, and what does not."""

    page: str
    """The page, with the quote marks blanked where a quoted part counts."""
    kept: list[Span]
    set_aside: list[SetAside]


def read_message(page: str, *, with_quoted: bool) -> Message:
    """The newest message. The one that it quotes counts too `with_quoted`, or if the newest says nothing."""
    original, start, end = page, 0, len(page)
    kept: list[Span] = []
    set_aside: list[SetAside] = []
    for _ in range(_DEEPEST):
        thread = split_thread(page, start, end)
        said, courtesies = _own_words(page, thread)
        kept += said
        set_aside += thread.headers + courtesies
        if not thread.quoted:
            break
        start, end = thread.quoted[0]
        if said and not with_quoted and not _only_points(page, said):
            set_aside += [SetAside(*span, "quote") for span in thread.quoted]
            break
        set_aside += [SetAside(*span, "quote") for span in thread.quoted[1:]]
        page, with_quoted = unquote(page, start, end), with_quoted and not said
    else:
        kept.append((start, end))
    if not any(_SAYS_SOMETHING.search(page, *span) for span in kept):
        return Message(original, [(0, len(original))], [])
    return Message(page, [trimmed(page, *span) for span in sorted(kept)], set_aside)


def _own_words(page: str, thread: Thread) -> tuple[list[Span], list[SetAside]]:
    """What the newest message says, and the courtesies around that."""
    own = [span for span in thread.own if _SAYS_SOMETHING.search(page, *span)]
    if not own:
        return [], []
    start, end = own[0]
    head = lines_in(page, start, min(end, start + _HEAD))
    greeting = greeting_in(head)
    closing: list[SetAside] = []
    for span in own[-_CLOSING_STRETCHES:]:
        is_whole_head = span == own[0] and end - start <= _HEAD
        lines = head if is_whole_head else lines_in(page, max(span[0], span[1] - _TAIL), span[1])
        if greeting:
            lines = [line for line in lines if not greeting[0].start <= line.start < greeting[-1].end]
        if lines:
            follows_words = thread.is_forward or _says_before(page, own, greeting, lines[0].start)
            closing += _closing(lines, follows_words=follows_words, is_greeted=bool(greeting))
    if not greeting and head and (closing or thread.quoted):
        greeting = greeting_before_words(head[0])
    said = _saying(page, without(own, greeting + closing))
    # "Hello?" can be all that somebody says, but "Hello," is only ever a start.
    if not said and greeting and not thread.is_forward and page[greeting[-1].end - 1] != ",":
        return _saying(page, without(own, closing)), closing
    return said, greeting + closing


def _says_before(page: str, own: list[Span], greeting: list[SetAside], before: int) -> bool:
    if before <= own[0][0]:
        return False
    earlier = [(start, min(end, before)) for start, end in own[:2] if start < before]
    return bool(_saying(page, without(earlier, greeting)))


def _closing(lines: list[Line], *, follows_words: bool, is_greeted: bool) -> list[SetAside]:
    """The footers, notices and signature among the last lines of a message."""
    found = [SetAside(line.start, line.end, "footer") for line in lines if is_footer(line.text)]
    notices = notices_in(lines, may_be_all=follows_words or is_greeted)
    found += [SetAside(line.start, line.end, "notice") for line in notices]
    lines = _rest(lines, found)
    found += signature_in(lines, may_be_all=follows_words)
    if lines := _rest(lines, found):
        last = lines[-1]
        found += sorted(signature_after_words(last) + footer_after_words(last) + notice_after_words(last))[:1]
    return found


def _rest(lines: list[Line], found: list[SetAside]) -> list[Line]:
    if not found:
        return lines
    taken = {part.start for part in found}
    return [line for line in lines if line.start not in taken]


def _saying(page: str, spans: list[Span]) -> list[Span]:
    return [span for span in spans if _SAYS_SOMETHING.search(page, *span)]


def _only_points(page: str, said: list[Span]) -> bool:
    """Whether the words only point to what follows: "FYI", "This came today:", or a forward's subject."""
    start, end = said[0]
    if len(said) > 1 or end - start > _HEAD:
        return False
    words = lowered(page[start:end]).strip(BLANKS)
    if words.endswith((":", "：")) or _FORWARD_SUBJECT.match(words):
        return True
    return len(words) < 40 and _POINTER.match(words) is not None
