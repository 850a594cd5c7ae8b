"""Erase from the references topic: replace each record that holds the text, and let Kafka compact it away."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from siftline.live.erasing.search import Search
from siftline.live.references.records import ReferenceRecord, Removal, parsed_or_none
from siftline.stream.kafka.clients import Cluster, Topic
from siftline.stream.kafka.records import Batch, Record, now_ms
from siftline.stream.kafka.topics import write

# The longest that `erase` waits until it can close the segment that it wrote to.
MOST_WAIT_MS = 30_000
# Added to that wait, so that the closing record is surely too late for the open segment.
_MARGIN_MS = 100
# The key of the tombstone that closes a segment.
CLOSING_KEY = b"siftline.end-of-segment"
# Kafka writes "no limit" as the largest 64-bit number. Anything from here on is taken as that.
_NEVER_MS = 2**62
# These say nothing of a customer, and an analyst may share a customer's name.
_OWN_FIELDS = {*ReferenceRecord.model_fields, *Removal.model_fields} - {"text"}


@dataclass
class Found:
    """What the references topic holds of a text."""

    records: int = 0
    """Those that hold it, the ones that compaction will drop included."""
    texts: dict[str, str] = field(default_factory=dict)
    """By text key: the references among them."""
    other_keys: set[bytes] = field(default_factory=set)
    """Keys of other producers' making, and of bad records, whose last record holds it."""
    in_keys: int = 0
    """Records whose key itself holds it."""
    erased: set[str] = field(default_factory=set)
    """The text keys whose last record is an erasure already."""
    references: set[str] = field(default_factory=set)
    """The text keys of all the references that were read."""
    newest_ms: int = 0
    """The latest timestamp in the topic."""


def find(batches: Iterable[Batch], search: Search) -> Found:
    found = Found()
    for batch in batches:
        found.newest_ms = max(found.newest_ms, *batch.timestamps)
        for key, value, headers, *_ in batch:
            record = parsed_or_none(value)
            own_key = record.identity.encode() if record else None
            found.other_keys.discard(key or b"")
            found.erased.discard(record.identity if record else (key or b"").decode(errors="replace"))
            if isinstance(record, Removal) and record.erased:
                found.erased.add(record.identity)
            if isinstance(record, ReferenceRecord):
                found.references.add(record.identity)
            in_key = bool(key) and not _is_ours(key or b"") and search.in_bytes(key)
            in_headers = any(search.in_bytes(header) for _, header in headers or ())
            if not (in_key or in_headers or _in_value(value, record is not None, search)):
                continue
            found.records += 1
            found.in_keys += in_key
            if isinstance(record, ReferenceRecord):
                found.texts[record.identity] = record.text
            if key not in (None, own_key) and value is not None:
                found.other_keys.add(key or b"")
    return found


def _is_ours(key: bytes) -> bool:
    """Whether siftline made this key. Those are not searched: a hash may hold an order's number by chance."""
    return key == CLOSING_KEY or (len(key) == 64 and not key.strip(b"0123456789abcdef"))


def _in_value(value: bytes | None, is_record: bool, search: Search) -> bool:
    if not (value and is_record):
        return search.in_bytes(value)
    fields = json.loads(value.decode("utf-8-sig"))
    return any(
        search.in_text(each) if isinstance(each, str) else search.in_bytes(json.dumps(each).encode())
        for name, each in fields.items()
        if name not in _OWN_FIELDS
    )


def erase(
    cluster: Cluster, topic: Topic, found: Found, identities: Iterable[str], author: str | None
) -> None:
    """The erasures come last, since a worker cleans its store when it reads one."""
    records = [Record(key, None) for key in sorted(found.other_keys)] + [
        Removal(text_key=identity, label=None, erased=True, author=author).to_record()
        for identity in sorted(identities)
        if identity not in found.erased or found.other_keys
    ]
    if records:
        write(cluster, topic, records)
        found.newest_ms = max(found.newest_ms, now_ms())


class Compaction(NamedTuple):
    """When Kafka will have dropped the records that were replaced."""

    lag_ms: int | None
    """The topic's bound on a compaction's delay, if it has one."""
    open_until_ms: int | None
    """Set if the erasures are still in the open segment: a record after this time will close it."""


def close_segment(cluster: Cluster, topic: Topic, newest_ms: int) -> Compaction:
    """Kafka never compacts the segment that it writes to, and starts another only for a new record.

    So on a quiet topic the erasures would wait for ever, but for one more record that comes late enough.
    """
    lag_ms = min(topic.number("max.compaction.lag.ms") or _NEVER_MS, _NEVER_MS)
    closes_at = newest_ms + min(topic.number("segment.ms") or _NEVER_MS, lag_ms) + _MARGIN_MS
    known_lag = lag_ms if lag_ms < _NEVER_MS else None
    if closes_at - now_ms() > MOST_WAIT_MS:
        return Compaction(known_lag, closes_at if closes_at < _NEVER_MS else None)
    time.sleep(max(closes_at - now_ms(), 0) / 1000)
    write(cluster, topic, [Record(CLOSING_KEY, None)])
    return Compaction(known_lag, None)
