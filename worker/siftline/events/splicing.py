"""Find the place in a JSON object's own text where the label goes, however deep that is."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from siftline.paths import Steps

_PUNCTUATION = re.compile(r"[ \t\r\n]*[{:,}][ \t\r\n]*")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


# float() reads a number of any length in linear time, which int() does not.
JSON = json.JSONDecoder(parse_int=float, parse_constant=_refuse_constant)


class Taken(Exception):
    """The output field, or a field on the way to it, already has a value that would be lost."""


class Gap(NamedTuple):
    """An event's text before and after the value of its output field."""

    before: str
    after: str


class _Member(NamedTuple):
    key: str
    value: object
    start: int
    value_start: int
    end: int


def open_gap(source: str, steps: Steps, *, overwrite: bool) -> Gap:
    """`source` is a valid JSON object with no white space around it. The field becomes its parent's last."""
    members = list(_members(source))
    same = [member for member in members if member.key == steps[0]]
    if len(steps) > 1 and same and isinstance((parent := same[-1]).value, dict):
        inner = open_gap(source[parent.value_start : parent.end], steps[1:], overwrite=overwrite)
        return Gap(source[: parent.value_start] + inner.before, inner.after + source[parent.end :])
    if not overwrite and any(member.value is not None for member in same):
        raise Taken
    others = [source[member.start : member.end] for member in members if member.key != steps[0]]
    kept = "{" + ",".join(others) if same else source[:-1]
    return Gap(kept + "," * bool(others) + new_keys(steps), "}" * len(steps))


def new_keys(steps: Steps) -> str:
    """The keys that open a field and the objects around it: `"a":{"b":` for the path a.b."""
    return "{".join(json.dumps(step, ensure_ascii=False) + ":" for step in steps)


def _members(source: str) -> Iterator[_Member]:
    def past_punctuation(at: int) -> int:
        found = _PUNCTUATION.match(source, at)
        assert found
        return found.end()

    start = past_punctuation(0)
    while source[start : start + 1] == '"':
        key, end = JSON.raw_decode(source, start)
        value_start = past_punctuation(end)
        value, end = JSON.raw_decode(source, value_start)
        yield _Member(key, value, start, value_start, end)
        start = past_punctuation(end)
