"""Unlabelled texts, from a file or from the end of a topic."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import cast

from siftline.errors import InputError
from siftline.events.codec import Arrival
from siftline.events.contract import Reason
from siftline.events.formats import file_as_events, open_codec
from siftline.files.labelled.references import read_texts
from siftline.files.storage import Uri, open_source
from siftline.settings import Settings
from siftline.stream.kafka.clients import Cluster
from siftline.stream.kafka.topics import read_latest, require_all
from siftline.wording import counted

log = logging.getLogger(__name__)


def file_texts(uri: Uri, settings: Settings) -> Iterator[str]:
    if not settings.model_fields_set & {"text_fields", "format"}:
        yield from read_texts(uri, settings.text_column, settings.encoding)
        return
    with open_source(uri, settings.encoding) as source:
        blocks, settings = file_as_events(source, settings)
        batches = (([value for value in block.values if value.strip()], None) for block in blocks)
        yield from _decoded(source.name, batches, settings)


def topic_texts(cluster: Cluster, names: Sequence[str], settings: Settings, most: int) -> Iterator[str]:
    """Those of about the latest `most` records. No group is joined, and no offset is committed."""
    batches = read_latest(cluster, require_all(cluster, names).values(), most)
    arrivals = ((cast(list[bytes], batch.values), Arrival(batch.topic, batch.headers)) for batch in batches)
    return _decoded(f"topic {' with '.join(map(repr, names))}", arrivals, settings)


def _decoded(
    place: str, batches: Iterable[tuple[Sequence[bytes], Arrival | None]], settings: Settings
) -> Iterator[str]:
    """Events without a text are left out. Events that have a label already, as an output's do, are not."""
    read = 0
    failures: Counter[Reason] = Counter()
    details: dict[Reason, str] = {}
    with closing(open_codec(settings.model_copy(update={"overwrite": True}))) as codec:
        for values, arrival in batches:
            decoded = codec.decode(values, arrival)
            failures.update(failure.reason for failure in decoded.failures.values())
            details.update(decoded.failures.values())
            read += len(decoded.rows)
            yield from decoded.texts[0]
    if failures:
        [(reason, _)] = failures.most_common(1)
        fault = f"{place}: {counted(failures.total(), 'event')} gave no text ({reason}: {details[reason]})."
        if not read:
            raise InputError(f"{fault} Give the worker's --text-fields and --format.")
        log.warning("%s", fault)
    elif not read:
        raise InputError(f"{place} holds no events.")
