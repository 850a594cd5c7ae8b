"""Tell the newest message of a thread from the earlier ones that it quotes."""

import re
from typing import NamedTuple

from siftline.model.text.cleaning import headers
from siftline.model.text.cleaning.spans import BLANKS, SetAside, Span

_MOST_TELLING_LINES = 1_000
"""So many quotes, rules and lines with a colon are looked at. It bounds the time that a long log takes."""

_INDENT = f"[{BLANKS.replace(chr(10), '')}]*+"
# Neither ">5 days" nor ">:(" is a quote.
_QUOTE_MARK = r">(?![\d=:;.$£€_<(])"
_TELLING_LINE = re.compile(
    rf"^{_INDENT}(?:(?P<quote>{_QUOTE_MARK})|(?:[-_#=—─*]{{2}}|[^:：\n]*+[:：]).*)", re.MULTILINE
)
_QUOTE_END = re.compile(rf"\n(?!{_INDENT}>)")
_QUOTE_NEXT = re.compile(rf"[{BLANKS}]*+{_QUOTE_MARK}")
_OUTER_MARK = re.compile(rf"^{_INDENT}>", re.MULTILINE)
_RULE = re.compile(r"[-_=—─* ]{8,}")
_IN_FLATTENED = re.compile(
    r" (?:-{3,20} ?(?:Original|(?P<forward>Forwarded)) [Mm]essage ?-{3,20}"
    r"|(?:On|Am|Le|El|Em|Il|Op) (?=(?:\S{1,9} ){0,2}\d)[^<>@\n]{6,90}"
    r"<[^<>@\s]{1,64}@[^<>\s]{1,64}>[^:\n]{0,15}:(?= )"
    r"|From: [^:\n]{3,120} (?:Sent|Date): [^\n]{6,60}? To: [^\n]{3,200}? Subject:)"
)
"""An export may have turned every line break into a space."""


class Thread(NamedTuple):
    """A page taken apart. Each list is in order."""

    own: list[Span]
    quoted: list[Span]
    headers: list[SetAside]
    is_forward: bool


def split_thread(page: str, start: int, end: int) -> Thread:
    """Lines marked with ">" are quoted, and so is all that follows a header with no such marks under it."""
    thread, own_from = Thread([], [], [], False), start
    if page.find("\n", start, end) < 0:
        if found := _IN_FLATTENED.search(page, start, end):
            header = SetAside(*found.span(), "header")
            return Thread([(start, header.start)], [(header.end, end)], [header], bool(found["forward"]))
        return Thread([(start, end)], [], [], False)
    position = start
    for _ in range(_MOST_TELLING_LINES):
        if not (line := _TELLING_LINE.search(page, position, end)):
            break
        position = line.end()
        if line["quote"]:
            quote_end = _QUOTE_END.search(page, position, end)
            position = quote_end.start() if quote_end else end
            thread.own.append((own_from, line.start()))
            thread.quoted.append((line.start(), position))
            own_from = position
        elif introduced := _header_at(page, own_from, line, end):
            header, subject, is_forward = introduced
            thread.own.append((own_from, header.start))
            thread.headers.append(header)
            own_from = position = header.end
            if subject and start == 0 and not page[: header.start].strip(BLANKS):
                # These are the fields of the message itself.
                thread.headers[-1:] = [header._replace(end=subject[0]), header._replace(start=subject[1])]
                thread.own.append(subject)
                start = position
                continue
            thread = thread._replace(is_forward=True) if is_forward and not thread.quoted else thread
            if not _QUOTE_NEXT.match(page, position, end):
                thread.quoted.append((position, end))
                return thread
    thread.own.append((own_from, end))
    return thread


def unquote(page: str, start: int, end: int) -> str:
    """The page with the outermost quote marks of this stretch blanked, so that no offset moves."""
    return page[:start] + _OUTER_MARK.sub(lambda mark: " " * len(mark[0]), page[start:end]) + page[end:]


def _header_at(
    page: str, floor: int, found: re.Match[str], end: int
) -> tuple[SetAside, Span | None, bool] | None:
    """The header that this line belongs to, its subject if it is a bare block, and whether it forwards."""
    start, stop = found.span()
    line = found[0].strip(BLANKS)
    if len(line) > headers.LONGEST_LINE:
        return None
    has_colon = line.endswith((":", "："))
    if has_colon or not line[0].isalnum():
        is_forward = headers.announces_forward(line)
        is_titled = is_forward or headers.announces_original(line)
        if is_titled or _RULE.fullmatch(line):
            fields = headers.fields_at(page, stop, end, announced=True)
            header_end = fields.end if fields else headers.comment_head_end(page, stop, end)
            if is_titled or header_end:
                return SetAside(start, header_end or stop, "header"), None, is_forward
            return None
    if has_colon:
        above_quote = _QUOTE_NEXT.match(page, stop, end) is not None
        first = headers.attribution_start(page, floor, start, stop, above_quote=above_quote)
        if first is not None:
            return SetAside(first, stop, "header"), None, False
    if fields := headers.fields_at(page, start, end, announced=False):
        return SetAside(start, fields.end, "header"), fields.subject, False
    return None
