"""The farewell that closes a letter, and the name and address under it."""

import re

from siftline.model.text.cleaning import phrases
from siftline.model.text.cleaning.headers import lowered
from siftline.model.text.cleaning.spans import Line, SetAside

_MOST_LINES = 25
"""More lines under a farewell are taken for more of the message."""
_LONGEST_FAREWELL = 70
"""A longer line is taken for a sentence, whatever words it has."""
SAME_LINE_REACH = 300
"""How far from the end of a text a farewell or a footer is looked for in the middle of a line."""

_FAREWELLS, _THANKS = frozenset(phrases.FAREWELLS), frozenset(phrases.THANKS)
_CLOSING_WORDS = _FAREWELLS | _THANKS | frozenset(phrases.BESIDE_FAREWELLS)
_WORD = re.compile(r"\w+")
_FORMULA = re.compile(
    r"(?:以上、?|何卒、?|どうぞ|今後とも|引き続き)*(?:よろしく|宜しく)お願い(?:いた|致|申し上げ)?し?ます。?"
    r"|\S{2,5} (?:드림|올림)"
    r"|(?:Je vous prie d|Veuillez (?:agréer|recevoir)).{0,120}(?:salutations|sentiments).{0,30}"
)
_RULE = re.compile(r"[-_=—─━*~]{2,}")
_POSTSCRIPT = re.compile(r"(?i:p\.? ?p?\.?s\b|btw\b|edit:|update:|追伸|추신)")
_CONTACT = re.compile(r"\w@\w|https?://|www\.| \| |\+\d[\d ()./-]{7}|(?i:\b(?:tel|phone|mob|fax)\w*\W+\d)")
_NAME_WORD = re.compile(r"[^\W\d_][^\W\d_]*(?:['’.-][^\W\d_]*)*,?")
_PARTICLES = frozenset(("van", "von", "der", "den", "de", "da", "di", "del", "la", "dos", "bin", "al"))
_SAME_LINE = re.compile(rf" {phrases.any_of(phrases.SAME_LINE_FAREWELLS)}(?:(,)|[.!]?$| )")


def signature_in(lines: list[Line], *, may_be_all: bool) -> list[SetAside]:
    """The signature at the end of these lines, but for a postscript.

    Unless it `may_be_all`, the first line is part of it only if it cannot be anything else.
    """
    for place in range(max(0, len(lines) - _MOST_LINES), len(lines)):
        if _opens_signature(lines[place], lines[place + 1 :], may_be_all or place > 0):
            found, in_postscript = [], False
            for line in lines[place:]:
                in_postscript = bool(_POSTSCRIPT.match(line.text)) or (
                    in_postscript and not line.opens_paragraph
                )
                if not in_postscript:
                    found.append(SetAside(line.start, line.end, "signature"))
            return found
    return []


def signature_after_words(line: Line) -> list[SetAside]:
    """As in "My card is lost. Kind regards, Robin", but not "with regards to" or "give her my regards"."""
    tail = line.text[-SAME_LINE_REACH:]
    for found in _SAME_LINE.finditer(lowered(tail)):
        start, before, after = found.start() + 1, tail[: found.start()], tail[found.end() :].strip()
        is_set_off = tail[start].isupper() or before.endswith((".", "!", "?"))
        if is_set_off and "?" not in after and (found[1] or not after or _is_name(after)):
            return [SetAside(line.end - len(tail) + start, line.end, "signature")]
    return []


def _opens_signature(line: Line, below: list[Line], follows_words: bool) -> bool:
    text = line.text
    if text == "--" or (follows_words and not text.isascii() and _FORMULA.fullmatch(text)):
        return True
    if len(text) > _LONGEST_FAREWELL:
        return False
    closing, signed = _closing_words(text)
    if not _FAREWELLS.isdisjoint(closing):
        return follows_words or signed or text.endswith(",") or bool(below and _is_name(below[0].text))
    if not follows_words:
        return False
    if not _THANKS.isdisjoint(closing):
        if signed or not below:
            return not any(_is_sentence(other.text) for other in below[:2])
        return _is_name(below[0].text) or not any(_is_sentence(other.text) for other in below)
    # In any language: a short line with a comma and then a name, or a name and then ways to reach it.
    if not below or not line.opens_paragraph or any(_is_sentence(other.text) for other in below[:4]):
        return not below and line.opens_paragraph and text[0] in "-–—~" and _is_name(text[1:].strip())
    if text.endswith(",") and text.count(" ") <= 3:
        return _is_name(below[0].text)
    is_head = _RULE.fullmatch(text) or (" " in text and _is_name(text))
    return bool(is_head) and any(_CONTACT.search(other.text[:200]) for other in below[:6])


def _closing_words(line: str) -> tuple[list[str], bool]:
    """The words of a farewell that make up this line, if they do, and whether a name follows them."""
    closing: list[str] = []
    for word in _WORD.finditer(lowered(line)):
        if word[0] not in _CLOSING_WORDS:
            is_signed = bool(closing) and _is_name(line[word.start() :].rstrip(".!"))
            return (closing, True) if is_signed else ([], False)
        closing.append(word[0])
    return closing, False


def _is_name(line: str) -> bool:
    words = line[:60].split()
    if not 0 < len(words) <= 4 or len(line) > 50:
        return False
    if line.lower() == line.upper() and len(line) > 8:  # A script without capitals has short names.
        return False
    return all(_NAME_WORD.fullmatch(word) and (not word[0].islower() or word in _PARTICLES) for word in words)


def _is_sentence(line: str) -> bool:
    """Whether a line reads as something said, rather than as a name, a title or an address."""
    line = line[:200]
    if line.endswith(("?", "？", "。")):
        return True
    if _CONTACT.search(line):
        return False
    words = line.split()
    return sum(word.islower() for word in words) >= max(2, len(words) / 2) or len(words) > 10
