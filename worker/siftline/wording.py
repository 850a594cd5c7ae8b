"""Small pieces that messages share."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from pydantic_core import ErrorDetails

UNCALIBRATED = (
    "Confidence is a plain score, not calibrated: that takes fast mode, and 100 or more references "
    "that a person labelled and that are a fair sample. Corrections do not count."
)

# What JSON does not escape, but a terminal acts on: the later control characters, lone surrogates, and the
# marks that break a line or reverse the direction of what follows.
_BARE_IN_JSON = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNPRINTABLE = re.compile(f"[\x00-\x1f{_BARE_IN_JSON}]")
_UNPRINTABLE_IN_JSON = re.compile(f"[{_BARE_IN_JSON}]")


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The choice that `word` is most likely a slip for."""
    return next(iter(get_close_matches(word, choices, n=1, cutoff=cutoff)), None)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the `nearest` choice, or "" if none is near."""
    near = nearest(word, choices)
    return f"Did you mean {near!r}?" if near else ""


def problem(detail: ErrorDetails) -> str:
    """One of pydantic's findings, without the value, which may be a secret."""
    return detail["msg"].removeprefix("Value error, ").replace("Input should", "should", 1)


def printable(text: str) -> str:
    """The text with everything that a terminal would act on spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def printable_json(text: str) -> str:
    """The same JSON, with an escape for each character that JSON leaves bare and a terminal would act on."""
    return _UNPRINTABLE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def shorten(text: str, width: int = 60) -> str:
    """The start of a text, on one line."""
    start = text[: 4 * width]  # Enough to fill the line, unless it is mostly white space.
    line = " ".join(start.split())
    return line if len(line) <= width and start == text else line[: width - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """The first few names, quoted, and the count of the rest."""
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
