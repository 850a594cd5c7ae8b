"""What a device, a form or a company adds to a message: "Sent from my phone", and legal notices."""

import re
from itertools import islice, pairwise

from ahocorasick_rs import BytesAhoCorasick

from siftline.model.text.cleaning import phrases
from siftline.model.text.cleaning.headers import lowered
from siftline.model.text.cleaning.phrases import any_of
from siftline.model.text.cleaning.signatures import SAME_LINE_REACH
from siftline.model.text.cleaning.spans import Line, SetAside
from siftline.model.text.normalising import utf8

_LONGEST_FOOTER, _MOST_FOOTER_WORDS = 130, 12
"""A line with more characters or words says more than what it was sent from."""
_LEAST_THEMES = 3
"""So many of a notice's themes make a paragraph one. A customer may well touch on two."""
_SHORTEST_NOTICE, _LONGEST_NOTICE = 20, 4_000
"""In characters. Shorter paragraphs are not searched for cues, and longer ones only this far."""

_SENT_OPENER = re.compile(rf"[(\[*_]?{any_of(phrases.SENT_OPENERS)}")
_SENT_CLOSERS = tuple(phrases.SENT_CLOSERS)
_SENDER = re.compile(any_of(phrases.SENDERS))
_PLACEHOLDER = re.compile(r"(?:\[(?:cid:|image:|external)[^\]]*\] ?)+(?:<\S*>)?", re.I)
_LINK = re.compile(r" ?[<(]https?://\S*$")
_FOOTER_END = re.compile(
    _SENDER.pattern + r"\S*(?: (?:app|device|phone|smartphone|[^\Wa-z]\S*|\S*gesendet)){0,3}[.)\]*_]?$"
)
_EXCUSE = re.compile(r"[,.;–-] *(?:so )?(?:please )?(?:excuse|pardon|forgive|sorry for).{0,40}$")
_SAME_LINE_FOOTER = re.compile(rf" {any_of(phrases.SENT_OPENERS)}")
_NOTICE_OPENER = re.compile(rf" {any_of(phrases.MESSAGE_CUES)}")
_MOST_OPENERS = 5
"""So many possible starts of a notice are tried in a line, since each reads the rest of it again."""
_FIRST_PERSON = re.compile(
    r"\b(?:I|[Mm]y|[Ii]ch|[Mm]ein\w*|[Jj]e|[Jj]'ai|[Ii]k|mijn|[Яя]|мне|[Jj]ag)\b|我[^们司]|私"
)

_STOCK = -1
"""In place of a theme: a stock phrase, which makes a notice by itself."""
_CUES = [(cue, theme) for theme, cues in enumerate(phrases.NOTICE_THEMES) for cue in cues]
_CUES += [(cue, _STOCK) for cue in phrases.STOCK_NOTICES]
_CUE_FINDER = BytesAhoCorasick([utf8(cue) for cue, _ in _CUES])


def is_footer(line: str) -> bool:
    """Whether a line says only what it was sent from. "Sent from my phone but lost" says more."""
    if len(line) > _LONGEST_FOOTER:
        return False
    if line.startswith("[") and _PLACEHOLDER.fullmatch(line):
        return True
    line = _LINK.sub("", lowered(line)) if "://" in line else lowered(line)
    verb_is_last = line.rstrip(".").endswith(_SENT_CLOSERS)
    if not (verb_is_last or _SENT_OPENER.match(line)):
        return False
    line = _EXCUSE.sub("", line)
    if line.count(" ") >= _MOST_FOOTER_WORDS:
        return False
    if verb_is_last:
        return bool(_SENDER.search(line)) and (line.count(" ") <= 4 or bool(_SENT_OPENER.match(line)))
    return _FOOTER_END.search(line) is not None


def footer_after_words(line: Line) -> list[SetAside]:
    """As in "My card is lost Sent from my iPhone", where only the capital sets the footer off."""
    tail = line.text[-SAME_LINE_REACH:]
    for found in _SAME_LINE_FOOTER.finditer(lowered(tail)):
        rest = tail[found.start() + 1 :]
        if (rest[0].isupper() or tail[: found.start()].endswith((".", "!", "?"))) and is_footer(rest):
            return [SetAside(line.end - len(rest), line.end, "footer")]
    return []


def notices_in(lines: list[Line], *, may_be_all: bool) -> list[Line]:
    """The lines that belong to a legal notice: in a paragraph that is one, all from its first cue on."""
    if not may_be_all:
        # A text that opens with a notice is about that notice, unless a mail server put it there.
        themes = _themes(lines[0].text) if len(lines) > 1 else set()
        if _STOCK not in themes:
            lines = [] if len(themes) > 1 else lines[1:]
    starts = [place for place, line in enumerate(lines) if line.opens_paragraph or place == 0]
    doubtful: list[Line] = []
    found: list[Line] = []
    for first, last in pairwise([*starts, len(lines)]):
        if lines[last - 1].end - lines[first].start < _SHORTEST_NOTICE:
            continue
        paragraph = lines[first:last]
        themes = _themes(" ".join([line.text for line in paragraph]))
        if len(themes) < 2 and _STOCK not in themes:
            continue
        opening = next((place for place, line in enumerate(paragraph[:-1]) if _themes(line.text)), -1)
        if not any(_FIRST_PERSON.search(line.text) for line in paragraph[opening:]):
            (found if len(themes) >= _LEAST_THEMES or _STOCK in themes else doubtful).extend(
                paragraph[opening:]
            )
    # A long notice spreads its themes over several paragraphs.
    is_spread = doubtful and len(_themes(" ".join(line.text for line in found + doubtful))) >= _LEAST_THEMES
    return found + doubtful if is_spread else found


def notice_after_words(line: Line) -> list[SetAside]:
    """A notice that runs on from the message, from the "This message" or the like that opens it."""
    tail = line.text[-_LONGEST_NOTICE:]
    for found in islice(_NOTICE_OPENER.finditer(lowered(tail)), _MOST_OPENERS):
        rest = tail[found.start() + 1 :]
        if rest[0].isupper() and len(_themes(rest)) >= _LEAST_THEMES and not _FIRST_PERSON.search(rest):
            return [SetAside(line.end - len(rest), line.end, "notice")]
    return []


def _themes(words: str) -> set[int]:
    found = _CUE_FINDER.find_matches_as_indexes(utf8(lowered(words[:_LONGEST_NOTICE])), overlapping=True)
    return {_CUES[cue][1] for cue, _, _ in found}
