"""Find the places in a JSON object's own text where the labels go, however deep they are."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from siftline.paths import Steps

_PUNCTUATION = re.compile(r"[ \t\r\n]*[{:,}][ \t\r\n]*")

# Holds a gap open while the next is cut. No event has it, since it never leaves this process.
_MARK = f'"{uuid.uuid4().hex}'
_MARKS = re.compile(_MARK + r'(\d+)"')


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


# float() reads a number of any length in linear time, which int() does not.
JSON = json.JSONDecoder(parse_int=float, parse_constant=_refuse_constant)


class Taken(Exception):
    """The output field, or a field on the way to it, already has a value that would be lost."""


class Output(NamedTuple):
    """Where one labeller writes."""

    steps: Steps
    overwrite: bool = False


class Gaps(NamedTuple):
    """An event's bytes around the values of its output fields."""

    pieces: tuple[bytes, ...]
    """One more than there are gaps."""
    order: tuple[int, ...]
    """For each gap: the labeller whose answer goes there."""


class _Gap(NamedTuple):
    """An event's text before and after the value of its output field."""

    before: str
    after: str


class _Member(NamedTuple):
    key: str
    value: object
    start: int
    value_start: int
    end: int


def open_gaps(source: str, outputs: Sequence[Output]) -> Gaps:
    """`source` is a valid JSON object with no white space around it. Raises `Taken`, with the labeller."""
    for labeller, (steps, overwrite) in enumerate(outputs):
        try:
            before, after = _open_gap(source, steps, overwrite=overwrite)
        except Taken:
            raise Taken(labeller) from None
        source = f'{before}{_MARK}{labeller}"{after}'
    parts = _MARKS.split(source)
    return Gaps(tuple(part.encode() for part in parts[::2]), tuple(map(int, parts[1::2])))


@lru_cache(maxsize=64)
def new_members(outputs: tuple[Output, ...]) -> Gaps:
    """What replaces the closing brace of an object that has members, and none on the way to an output."""
    (first, *rest), order = open_gaps("{}", outputs)
    return Gaps((b"," + first[1:], *rest), order)


def _open_gap(source: str, steps: Steps, *, overwrite: bool) -> _Gap:
    """Cut an object open at one output field, which becomes the last member of its parent."""
    members = list(_members(source))
    same = [member for member in members if member.key == steps[0]]
    if len(steps) > 1 and same and isinstance((parent := same[-1]).value, dict):
        inner = _open_gap(source[parent.value_start : parent.end], steps[1:], overwrite=overwrite)
        return _Gap(source[: parent.value_start] + inner.before, inner.after + source[parent.end :])
    if not overwrite and any(member.value is not None for member in same):
        raise Taken
    others = [source[member.start : member.end] for member in members if member.key != steps[0]]
    kept = "{" + ",".join(others) if same else source[:-1]
    return _Gap(kept + "," * bool(others) + _new_keys(steps), "}" * len(steps))


def _new_keys(steps: Steps) -> str:
    """The keys that open a field and the objects around it: `"a":{"b":` for the path a.b."""
    return "{".join(json.dumps(step, ensure_ascii=False) + ":" for step in steps)


def _members(source: str) -> Iterator[_Member]:
    """The top-level members of a valid JSON object, with their offsets."""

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
