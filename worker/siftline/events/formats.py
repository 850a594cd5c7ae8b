"""The one place where a codec is chosen and set up."""

from collections.abc import Iterator, Sequence

from siftline.events.codec import Codec, Destinations
from siftline.events.json_codec import JsonCodec
from siftline.events.labellers import Labellers
from siftline.events.text_codec import TEXT_FIELD, TextCodec
from siftline.files.events import Block, read_events
from siftline.files.storage import Source
from siftline.paths import quoted
from siftline.settings import EventSettings, Settings


def open_codec(
    settings: Settings, labellers: Sequence[EventSettings] = (), destinations: Destinations | None = None
) -> Codec:
    """The codec for these labellers, or for the one that `settings` describes. Close it after use.

    Without `destinations` it only reads: what it labels is not fit to be written to a topic.
    """
    served = Labellers(labellers or [settings])
    return TextCodec(served) if settings.format == "text" else JsonCodec(served)


def open_review_codec(settings: Settings) -> Codec:
    """The codec that reads the review topic of a worker with these settings. That topic holds JSON."""
    fields = [TEXT_FIELD] if settings.format == "text" else settings.text_fields
    form = {"format": "json", "text_fields": fields, "overwrite": True, "max_event_bytes": 2**31}
    return open_codec(settings.model_copy(update=form))


def file_as_events(source: Source, settings: Settings) -> tuple[Iterator[Block], Settings]:
    """A file's events as a topic would hold them, and the settings under which a codec finds their text."""
    fields = settings.chosen_text_fields or [quoted(settings.text_column)]
    events = read_events(source, fields, settings.format == "text", settings.output_steps)
    form = {"text_fields": events.fields, "format": "text" if events.plain else "json"}
    return events.blocks, settings.model_copy(update=form)
