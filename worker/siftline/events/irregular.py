"""The careful reading of one event: it accepts all of JSON, and says what is wrong with anything else."""

import re
from codecs import BOM_UTF8

import numpy as np

from siftline.events.contract import Failure, Reason
from siftline.events.json_output import OpenEvent
from siftline.events.splicing import JSON, Taken, new_keys, open_gap
from siftline.paths import NotText, find_text, kind_of, parse_path
from siftline.settings.events import EventSettings

# Far beyond real events, and well within the recursion that the parsers here and downstream allow.
MAX_DEPTH = 200

_SPACE = " \t\r\n"
_SURROGATE = re.compile("[\ud800-\udfff]")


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


def read(value: bytes, settings: EventSettings) -> OpenEvent | Failure:
    """A JSON event's text, and its bytes around the place of its label."""
    source = as_text(value, settings)
    if isinstance(source, Failure):
        return source
    if _too_deep(value):
        return Failure(Reason.TOO_DEEP, f"nested more than {MAX_DEPTH} deep")
    return _read_json(source, settings)


def text_of(event: dict[str, object], settings: EventSettings) -> str | Failure:
    """The text of an event that has been parsed, from whichever format."""
    try:
        text = find_text(event, list(map(parse_path, settings.text_fields)))
    except NotText as error:
        return Failure(Reason.TEXT_NOT_STRING, str(error))
    if text is None and settings.missing_text == "dead-letter":
        return Failure(
            Reason.NO_TEXT, f"no text at {', '.join(map(repr, settings.text_fields))}: check text_fields"
        )
    # Half an emoji, left by a producer that cut the text short, is no reason to lose the label.
    return _SURROGATE.sub("\ufffd", text or "")


def output_taken(settings: EventSettings) -> Failure:
    detail = f"{settings.output_field!r} already has a value: choose another output_field, or set overwrite"
    return Failure(Reason.OUTPUT_FIELD_TAKEN, detail)


def _read_json(source: str, settings: EventSettings) -> OpenEvent | Failure:
    try:
        event = JSON.decode(source)
    except ValueError as error:
        return Failure(Reason.NOT_JSON, f'not JSON ({error}); for plain text, set format to "text"')
    if not isinstance(event, dict):
        return Failure(Reason.NOT_OBJECT, f"the JSON is {kind_of(event)}, not an object")
    text = text_of(event, settings)
    if isinstance(text, Failure):
        return text
    source, steps = source.strip(_SPACE), settings.output_steps
    if event and steps[0] not in event:
        return OpenEvent(text, f"{source[:-1]},{new_keys(steps)}".encode(), b"}" * len(steps))
    try:
        before, after = open_gap(source, steps, overwrite=settings.overwrite)
    except Taken:
        return output_taken(settings)
    return OpenEvent(text, before.encode(), after.encode())


def _too_deep(value: bytes) -> bool:
    if value.count(b"[") + value.count(b"{") <= MAX_DEPTH:
        return False
    plain = np.frombuffer(value.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    outside_strings = plain[~np.logical_xor.accumulate(plain == ord('"'))] | 0x20
    steps = (outside_strings == ord("{")).astype(np.int8) - (outside_strings == ord("}"))
    return bool(steps.cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH)
