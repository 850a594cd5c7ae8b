"""The careful reading of one event: it accepts all of JSON, and says what is wrong with anything else."""

from codecs import BOM_UTF8

import numpy as np

from siftline.events.contract import Failure, Reason
from siftline.events.json_output import OpenEvent
from siftline.events.labellers import Labellers
from siftline.events.splicing import JSON, Taken, new_members, open_gaps
from siftline.paths import kind_of
from siftline.settings.events import EventSettings

# Far beyond real events, and well within the recursion that the parsers here and downstream allow.
MAX_DEPTH = 200
TOO_DEEP = Failure(Reason.TOO_DEEP, f"nested more than {MAX_DEPTH} deep")
FRAMED = Failure(Reason.SCHEMA_REGISTRY, "the value has a Schema Registry's framing: set --schema-registry")

_SPACE = " \t\r\n"


def too_large(value: bytes, settings: EventSettings) -> Failure | None:
    if len(value) <= settings.max_event_bytes:
        return None
    return Failure(Reason.TOO_LARGE, f"{len(value)} bytes; max_event_bytes is {settings.max_event_bytes}")


def as_text(value: bytes, settings: EventSettings) -> str | Failure:
    """A value decoded from UTF-8, if it is within the limit."""
    if failure := too_large(value, settings):
        return failure
    if value.startswith(b"\0"):
        return FRAMED
    try:
        return value.removeprefix(BOM_UTF8).decode()
    except UnicodeDecodeError as error:
        return Failure(Reason.NOT_UTF8, f"not UTF-8 at byte {error.start}")


def as_object(value: bytes, settings: EventSettings) -> tuple[str, dict[str, object]] | Failure:
    """A JSON object's text without the white space around it, and its members."""
    source = as_text(value, settings)
    if isinstance(source, Failure):
        return source
    if _too_deep(value):
        return TOO_DEEP
    try:
        event = JSON.decode(source)
    except ValueError as error:
        return Failure(Reason.NOT_JSON, f'not JSON ({error}); for plain text, set format to "text"')
    if not isinstance(event, dict):
        return Failure(Reason.NOT_OBJECT, f"the JSON is {kind_of(event)}, not an object")
    return source.strip(_SPACE), event


def read(value: bytes, labellers: Labellers) -> OpenEvent | Failure:
    """A JSON event's texts, and its bytes around the places of its labels."""
    parsed = as_object(value, labellers.first)
    if isinstance(parsed, Failure):
        return parsed
    source, event = parsed
    texts = labellers.texts_of(event)
    if isinstance(texts, Failure):
        return texts
    if event and event.keys().isdisjoint(labellers.output_names):
        (lead, *rest), order = new_members(labellers.outputs)
        return OpenEvent(texts, (source[:-1].encode() + lead, *rest), order)
    try:
        return OpenEvent(texts, *open_gaps(source, labellers.outputs))
    except Taken as taken:
        return labellers.taken(taken.args[0])


def _too_deep(value: bytes) -> bool:
    if value.count(b"[") + value.count(b"{") <= MAX_DEPTH:
        return False
    # Without escapes, each quote opens or closes a string. The bit 0x20 makes square brackets curly ones.
    plain = np.frombuffer(value.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    outside_strings = plain[~np.logical_xor.accumulate(plain == ord('"'))] | 0x20
    steps = (outside_strings == ord("{")).astype(np.int8) - (outside_strings == ord("}"))
    return bool(steps.cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH)
