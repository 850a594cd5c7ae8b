"""The line that opens a letter."""

import re

from siftline.model.text.cleaning import phrases
from siftline.model.text.cleaning.headers import lowered
from siftline.model.text.cleaning.spans import Line, SetAside

_LONGEST = 70
"""A longer line is taken for a sentence, however it starts."""
_OPENER = re.compile(rf"[¡]?{phrases.any_of(phrases.GREETINGS)}(?![a-zà-ÿа-я'’-])")
_ADDRESSEES = frozenset(phrases.ADDRESSEES + phrases.GREETINGS)
_WORD = re.compile(r"[\w'’]+")
_HONORIFIC = re.compile(
    r"[^\s。、]{0,20}(?: \S{1,8})?(?:様|さま|御中|各位|님께?)[,，]?"
    r"|(?:いつも)?(?:大変)?お世話になっております。?|[^\s，。]{0,10}[，,]?[您你]好[！!，,：:。]?|(?:尊敬|亲爱)的[^，。]{1,12}[：:，,]"
)
"""Chinese, Japanese and Korean name the addressee first, and have no capitals to tell a name by."""


def greeting_in(lines: list[Line]) -> list[SetAside]:
    """The greeting among a message's first lines. A subject may stand above it."""
    found: list[SetAside] = []
    for place, line in enumerate(lines[:2]):
        # "Hi team," may be followed by "hello?" as all that is said, but "様" by a second formula.
        if found and not _HONORIFIC.fullmatch(line.text):
            break
        stands_alone = place == 0 and len(lines) > 1 and lines[1].opens_paragraph
        if len(line.text) <= _LONGEST and _is_greeting(line.text, stands_alone):
            found.append(SetAside(line.start, line.end, "greeting"))
    return found


def greeting_before_words(line: Line) -> list[SetAside]:
    """As in "Dear Ms Okafor, my card is lost". A bare "Hi," says too little to be worth the doubt."""
    head, comma, rest = line.text[: 2 * _LONGEST].partition(", ")
    if comma and " " in head and rest.count(" ") >= 2 and _is_greeting(head, False):
        return [SetAside(line.start, line.start + len(head) + 1, "greeting")]
    return []


def _is_greeting(line: str, stands_alone: bool) -> bool:
    if not line.isascii() and _HONORIFIC.fullmatch(line):
        return True
    if opener := _OPENER.match(lowered(line)):
        rest = line[opener.end() :]
        if second := _OPENER.match(lowered(rest), len(rest) - len(rest.lstrip(", "))):
            rest = rest[second.end() :]
        names = _WORD.findall(rest)
        if line.endswith(",") and len(names) <= 3 and not rest.startswith(", "):
            return True
        return len(names) <= 5 and "?" not in rest and all(map(_is_addressee, names))
    # In any language, a word or a name with a comma after it, as a paragraph of its own.
    words = line.split()
    return stands_alone and line.endswith(",") and len(words) <= 3 and all(map(str.istitle, words))


def _is_addressee(word: str) -> bool:
    return word.istitle() or word.lower() in _ADDRESSEES
