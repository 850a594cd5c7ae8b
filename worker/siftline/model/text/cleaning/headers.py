"""The lines with which a mail program introduces an earlier message."""

import re
from typing import NamedTuple

from siftline.model.text.cleaning import phrases
from siftline.model.text.cleaning.phrases import any_of
from siftline.model.text.cleaning.spans import BLANKS, Span

LONGEST_LINE = 400
"""No attribution is longer. It bounds the work on each line."""
_MOST_FIELD_LINES = 24
"""A block of mail fields is read this far, which leaves room for a long list of addresses."""

_ADDRESS = re.compile(r"\w@\w")
_NAMED_ADDRESS = re.compile(r"[<\[][^\s@<\[]{1,70}@")
_SENTENCE_END = re.compile(r"[?!:。]$|[^\W\d]{4}\.$")
_TIME = re.compile(r"\d[:.h]\d\d(?![\d.])")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)|\d[./-]\d\d?[./-]\d")
_WROTE = re.compile(any_of(phrases.WROTE))
_DATE_OPENER = re.compile(rf"{any_of(phrases.DATE_OPENERS)} |.{{0,14}}\d")
_FORWARDED = re.compile(any_of(phrases.FORWARDED))
_ORIGINAL = re.compile(any_of(phrases.ORIGINAL))
_MESSAGE = re.compile(any_of(phrases.MESSAGE))
_REPLY_ABOVE = re.compile(
    r"^##-.*-##$|^\W*(?:please )?(?:\w+ ){0,3}(?:reply|respond|write) above this line\W*$"
)
_FIELD = re.compile(rf"[{BLANKS}*]*+([^\W\d][^:：\n]{{0,20}})[:：](?!//)\**(.*)")
_FROM, _SUBJECT = frozenset(phrases.FROM_KEYS), frozenset(phrases.SUBJECT_KEYS)
_KEYS = _FROM | _SUBJECT | frozenset(phrases.OTHER_KEYS)
_COMMENT_HEAD = re.compile(r"\s{1,9}[^\n:]{2,60}\n\s{0,9}[^\n]{6,30}\d:\d\d(?: [AP]M)? [A-Z]{3,4}\S{0,6} *\n")


class Fields(NamedTuple):
    """A block such as "From: … Sent: … Subject: …"."""

    end: int
    subject: Span | None


def lowered(line: str) -> str:
    """The Turkish İ would otherwise become two characters."""
    return line.replace("İ", "i").lower()


def announces_forward(line: str) -> bool:
    """As in "Begin forwarded message:", or those words between dashes."""
    line = lowered(line)
    if len(line) > 100 or not (_FORWARDED.search(line) and _MESSAGE.search(line)):
        return False
    return line.startswith("--") or (line.endswith((":", "：")) and len(line.split()) <= 5)


def announces_original(line: str) -> bool:
    """As in "-----Original Message-----", or a help desk's "reply above this line"."""
    line = lowered(line)
    if line.startswith("--") and line.endswith("--"):
        title = line.strip("- ")
        if (_ORIGINAL.search(title) and _MESSAGE.search(title)) or title == "original":
            return True
        if _WROTE.search(title) and _YEAR.search(title):
            return True
    return _REPLY_ABOVE.match(line) is not None


def comment_head_end(page: str, start: int, end: int) -> int | None:
    """Where the author's line and the date's line end, with which a help desk heads each comment."""
    found = _COMMENT_HEAD.match(page, start, end)
    return found.end() if found else None


def fields_at(page: str, start: int, end: int, *, announced: bool) -> Fields | None:
    """The block of mail fields that starts here. One that is `announced` by a line above needs less proof."""
    keys: list[str] = []
    values: list[str] = []
    subject, position, block_end, wrapped = None, start, start, 0
    for _ in range(_MOST_FIELD_LINES):
        field = _FIELD.match(page, position, end)
        # Where each field was a paragraph, blank lines part them.
        if not field or page.count("\n", position, field.start(1)) > (1 if subject else 4):
            # A long list of addresses runs on over the next lines.
            line_end = page.find("\n", position + 1, min(end, position + LONGEST_LINE))
            if not keys or line_end < 0 or wrapped == 3 or not page[position:line_end].strip(BLANKS):
                break
            position, wrapped = line_end, wrapped + 1
            continue
        key = lowered(field[1]).strip(BLANKS + "*")
        is_next_line = page.count("\n", position, field.start(1)) == 1
        may_be_foreign = (
            (is_next_line and _FROM.isdisjoint(keys) and not subject) if keys else "@" in field[2]
        )
        if key not in _KEYS and not may_be_foreign:
            break
        keys.append(key)
        values.append(field[2][:LONGEST_LINE])
        subject = field.span(2) if key in _SUBJECT else subject
        position, block_end, wrapped = field.end(), field.end(), 0
    is_mail = len(keys) > 1 and _are_of_mail(keys, values, announced)
    return Fields(block_end, subject) if is_mail else None


def _are_of_mail(keys: list[str], values: list[str], announced: bool) -> bool:
    """A transfer's "From: savings", "To: current" and "Date: today" are somebody's own words."""
    names_sender, has_subject = bool(_NAMED_ADDRESS.search(values[0])), not _SUBJECT.isdisjoint(keys)
    if _FROM.isdisjoint(keys):  # In any language, the first field has an address, and another has a date.
        return len(keys) >= 4 and names_sender and any(map(_dated, values))
    if len(keys) == 2 and not announced:
        return names_sender and not has_subject
    return has_subject or any(map(_ADDRESS.search, values)) or _dated(values[1])


def attribution_start(page: str, floor: int, start: int, end: int, *, above_quote: bool) -> int | None:
    """Where "On Monday, Robin wrote:" starts, if it ends with the line `page[start:end]`.

    In any language it has a date or an address, and ends in a colon. It may be wrapped over three lines,
    none of them before `floor`.
    """
    words, first = lowered(page[start:end]).strip(BLANKS), start
    for _ in range(2):
        if start <= floor or (_YEAR.search(words) and _DATE_OPENER.match(words)):
            break
        above = max(page.rfind("\n", floor, start - 1) + 1, floor)
        line = lowered(page[above:start]).strip(BLANKS)
        if not 30 <= len(line) <= LONGEST_LINE or _SENTENCE_END.search(line[-5:]):
            break
        start, words = above, f"{line} {words}"
        if (_DATE_OPENER.match(line) or _ADDRESS.search(line)) and _dated(line):
            first = start
    words = lowered(page[first:end])
    wrote, address = _WROTE.search(words), _ADDRESS.search(words)
    names_sender = address and (">" in words or _YEAR.search(words))
    opens_with_date = _DATE_OPENER.match(words) and " i " not in words and _YEAR.search(words)
    if above_quote:
        is_attribution = wrote or names_sender or (opens_with_date and _TIME.search(words))
    elif wrote:
        is_attribution = names_sender or opens_with_date
    else:
        is_attribution = address and _dated(words) and words.rstrip(BLANKS + ":：").endswith(">")
    return first if is_attribution else None


def _dated(words: str) -> bool:
    return bool(_YEAR.search(words) and _TIME.search(words))
