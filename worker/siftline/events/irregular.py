"""The careful reading of one event: it accepts all of JSON, and says what is wrong with anything else."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator

import numpy as np

from siftline.events.contract import Failure, Reason
from siftline.settings.stream import EventSettings

# Far beyond real events, and well within the recursion that the parsers here and downstream allow.
MAX_DEPTH = 200

_SPACE = " \t\r\n"
_PUNCTUATION = re.compile(r"[ \t\r\n]*[{:,}][ \t\r\n]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_KINDS = {dict: "an object", list: "an array", str: "a string", float: "a number", bool: "a boolean"}


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")


# Numbers are never used, and float() reads any length in linear time, which int() does not.
_JSON = json.JSONDecoder(parse_int=float, parse_constant=_refuse_constant)


def as_text(value: bytes, settings: EventSettings) -> str | Failure:
    """A value decoded from UTF-8, if it is within the limit."""
    if len(value) > settings.max_event_bytes:
        return Failure(Reason.TOO_LARGE, f"{len(value)} bytes; max_event_bytes is {settings.max_event_bytes}")
    if value.startswith(b"\0"):
        return Failure(Reason.SCHEMA_REGISTRY, "Schema Registry framing (first byte 0) is not read")
    try:
        return value.removeprefix(BOM_UTF8).decode()
    except UnicodeDecodeError as error:
        return Failure(Reason.NOT_UTF8, f"not UTF-8 at byte {error.start}")


def read(value: bytes, settings: EventSettings) -> tuple[str, bytes] | Failure:
    """A JSON event's text and its body, as `OpenObjects` holds them."""
    source = as_text(value, settings)
    if isinstance(source, Failure):
        return source
    if _too_deep(value):
        return Failure(Reason.TOO_DEEP, f"nested more than {MAX_DEPTH} deep")
    return _read_json(source, settings)


def _read_json(source: str, settings: EventSettings) -> tuple[str, bytes] | Failure:
    try:
        event = _JSON.decode(source)
    except ValueError as error:
        return Failure(Reason.NOT_JSON, f'not JSON ({error}); for plain text, set format to "text"')
    if not isinstance(event, dict):
        return Failure(Reason.NOT_OBJECT, f"the JSON is {_KINDS.get(type(event), 'null')}, not an object")
    text = _text(event, settings.text_fields)
    if isinstance(text, Failure):
        return text

    field = settings.output_field
    source = source.strip(_SPACE)
    if field not in event:
        return text, source[:-1].encode()
    members = list(_members(source))
    if not settings.overwrite and any(key == field and value is not None for key, value, _ in members):
        detail = f"{field!r} already has a value: choose another output_field, or set overwrite"
        return Failure(Reason.OUTPUT_FIELD_TAKEN, detail)
    return text, ("{" + ",".join(written for key, _, written in members if key != field)).encode()


def _text(event: object, paths: list[str]) -> str | Failure:
    texts = []
    for path in paths:
        value = event
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, str):
            texts.append(value)
        elif value is not None:
            detail = f"{path!r} is {_KINDS[type(value)]}, not a string: check text_fields"
            return Failure(Reason.TEXT_NOT_STRING, detail)
    if not texts:
        return Failure(Reason.NO_TEXT, f"no text at {', '.join(map(repr, paths))}: check text_fields")
    # Half an emoji, left by a producer that cut the text short, is no reason to lose the label.
    return _SURROGATE.sub("\ufffd", " ".join(texts))


def _members(source: str) -> Iterator[tuple[str, object, str]]:
    """Each key of a valid, non-empty JSON object, with its value and the two as they were written."""

    def past_punctuation(at: int) -> int:
        found = _PUNCTUATION.match(source, at)
        assert found
        return found.end()

    start = past_punctuation(0)
    while start < len(source):
        key, end = _JSON.raw_decode(source, start)
        value, end = _JSON.raw_decode(source, past_punctuation(end))
        yield key, value, source[start:end]
        start = past_punctuation(end)


def _too_deep(value: bytes) -> bool:
    if value.count(b"[") + value.count(b"{") <= MAX_DEPTH:
        return False
    plain = np.frombuffer(value.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    outside_strings = plain[~np.logical_xor.accumulate(plain == ord('"'))] | 0x20
    steps = (outside_strings == ord("{")).astype(np.int8) - (outside_strings == ord("}"))
    return bool(steps.cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH)
