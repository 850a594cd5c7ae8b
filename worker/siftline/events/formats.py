"""The one place where a codec is chosen and set up."""

from collections.abc import Callable, Iterator, Sequence

from siftline.errors import UsageError
from siftline.events.codec import Arrival, Codec, Decoded, Destinations, header_values
from siftline.events.connect import ConnectCodec
from siftline.events.contract import VALUE_ID_HEADER, Reason
from siftline.events.irregular import FRAMED
from siftline.events.json_codec import JsonCodec
from siftline.events.labellers import Labellers
from siftline.events.table_rows import DecodedRows, decode_rows
from siftline.events.text_codec import TEXT_FIELD, TextCodec
from siftline.files.bulk.table import Table
from siftline.files.events import Block, read_events
from siftline.files.storage import Source
from siftline.paths import quoted
from siftline.settings import EventSettings, Settings

# More than Kafka can hold.
_ANY_SIZE = 2**31
# What a binary value fails with, when it is read as text.
_BINARY = (Reason.NOT_UTF8, Reason.NOT_JSON, Reason.NOT_OBJECT, Reason.TOO_DEEP)
_FORMATS: dict[str, Callable[[Labellers], Codec]] = {
    "json": JsonCodec,
    "text": TextCodec,
    "connect": ConnectCodec,
}


def open_codec(
    settings: Settings, labellers: Sequence[EventSettings] = (), destinations: Destinations | None = None
) -> Codec:
    """The codec for these labellers, or for the one that `settings` describes. Close it after use.

    Without `destinations` it only reads. With empty ones it also finds out whether it could write.
    """
    served = Labellers(labellers or [settings])
    plain = _FORMATS[settings.format](served)
    if not settings.schema_registry:
        return _WithoutRegistry(plain)
    try:
        from siftline.events.schemas.registry_codec import RegistryCodec
    except ImportError as error:
        raise UsageError(
            f"--schema-registry needs the extra 'registry' ({error}). Run: pip install 'siftline[registry]'"
        ) from None
    return RegistryCodec(settings, served, destinations, plain)


class _WithoutRegistry(Codec):
    """Names the cause where a value cannot be read, and a header has its schema's id."""

    def __init__(self, plain: Codec) -> None:
        self._plain = plain

    def decode(self, values: Sequence[bytes], arrival: Arrival | None = None) -> Decoded:
        decoded = self._plain.decode(values)
        for row in header_values(arrival.headers, VALUE_ID_HEADER) if arrival and decoded.failures else ():
            if row in decoded.failures and decoded.failures[row].reason in _BINARY:
                decoded.failures[row] = FRAMED
        return decoded


def open_review_codec(settings: Settings) -> Codec:
    """The codec that reads the review topic of a worker with these settings. That topic holds JSON."""
    fields = [TEXT_FIELD] if settings.format == "text" else settings.text_fields
    form = {"format": "json", "text_fields": fields, "overwrite": True, "max_event_bytes": _ANY_SIZE}
    return open_codec(settings.model_copy(update=form | {"schema_registry": None}))


def open_file_decoder(labellers: Sequence[Settings]) -> Callable[[Sequence[bytes]], Decoded | DecodedRows]:
    """Reads a batch from `file_as_events_for`, under the settings that it gave."""
    codec, served = open_codec(labellers[0], labellers), Labellers(labellers)

    def decode(values: Sequence[bytes]) -> Decoded | DecodedRows:
        if isinstance(values, Table):
            return decode_rows(values, served) or codec.decode(list(values))
        return codec.decode(values)

    return decode


def file_as_events(source: Source, settings: Settings) -> tuple[Iterator[Block], Settings]:
    """A file's events as a topic would hold them, and the settings under which a codec finds their text."""
    blocks, (readable,) = file_as_events_for(source, [settings])
    return blocks, readable


def file_as_events_for(
    source: Source, labellers: Sequence[Settings]
) -> tuple[Iterator[Block], list[Settings]]:
    """The same, with settings for each of several labellers."""
    first = labellers[0]
    wanted = [each.chosen_text_fields or [quoted(each.text_column)] for each in labellers]
    fields = list(dict.fromkeys(field for own in wanted for field in own))
    events = read_events(source, fields, first.format == "text", [each.output_steps for each in labellers])
    found_at = dict(zip(fields, events.fields, strict=True))
    as_json = "connect" if first.format == "connect" and not events.from_table else "json"
    form = {"format": "text" if events.plain else as_json, "schema_registry": None}
    return events.blocks, [
        each.model_copy(update=form | {"text_fields": [found_at[field] for field in own]})
        for each, own in zip(labellers, wanted, strict=True)
    ]
