"""Which input record a written record came from, as its headers tell.

A worker ends the headers of each record that it writes with the record's own time if that was replaced, the
input topic's id, and the source. Behind a chain of workers a record has several such runs; the last is ours.
"""

import re
from typing import NamedTuple

from siftline.events.contract import SOURCE_HEADER, TIMESTAMP_HEADER, TOPIC_ID_HEADER
from siftline.stream.kafka.clients import Topic
from siftline.stream.kafka.records import Batch, Headers, Record

_SOURCE = re.compile(rb"([A-Za-z0-9._-]+)/(\d{1,9})/(\d{1,18})")
_MILLISECONDS = re.compile(rb"-?\d{1,19}")


class Origin(NamedTuple):
    """An input record's place, and what tells it from a record at that place in an earlier topic."""

    topic: str
    partition: int
    offset: int
    topic_id: str | None
    key: bytes | None
    timestamp: int | None
    """None where a broker has replaced it."""

    @property
    def place(self) -> tuple[str, int, int]:
        return self.topic, self.partition, self.offset

    def same_record(self, other: "Origin") -> bool:
        """Whether two origins with one place are one record. Without ids, key and time have to tell."""
        if self.topic_id and other.topic_id:
            return self.topic_id == other.topic_id
        times_agree = self.timestamp == other.timestamp or None in (self.timestamp, other.timestamp)
        return self.key == other.key and times_agree


def input_origin(record: Record, topic: Topic) -> Origin:
    """The origin that a record of the input topic is."""
    return Origin(topic.name, record.partition, record.offset, topic.id, record.key, record.timestamp)


def read_origin(written: Record, topic: Topic) -> Origin | None:
    """The origin of a record in a topic that workers write; None if no worker wrote it."""
    ours = last_run(written.headers or [])
    source = _SOURCE.fullmatch(ours.get(SOURCE_HEADER) or b"")
    if source is None:
        return None
    timestamp = None if topic.stamps_itself else written.timestamp
    if own_time := _MILLISECONDS.fullmatch(ours.get(TIMESTAMP_HEADER) or b""):
        timestamp = int(own_time[0]) if int(own_time[0]) < 2**63 else None
    topic_id = (ours.get(TOPIC_ID_HEADER) or b"").decode(errors="replace") or None
    return Origin(source[1].decode(), int(source[2]), int(source[3]), topic_id, written.key, timestamp)


def last_run(headers: Headers) -> dict[str, bytes | None]:
    """The headers up to the last source, from just after the source before it."""
    ends = [at + 1 for at, (name, _) in enumerate(headers) if name == SOURCE_HEADER]
    start, stop = [0, 0, *ends][-2:]
    return dict(headers[start:stop])


def origin_headers(batch: Batch, topic_id: str | None) -> dict[str, list[bytes]]:
    """The `last_headers` that name each of these input records."""
    form = batch.topic.encode() + b"/%d/%d"
    sources = list(map(form.__mod__, zip(batch.partitions, batch.offsets, strict=True)))
    ids = {TOPIC_ID_HEADER: [topic_id.encode()] * len(batch)} if topic_id else {}
    return ids | {SOURCE_HEADER: sources}


def restamp(batch: Batch, rows: list[int], now: int) -> None:
    """Give these input records the time `now`, and a header with their own."""
    batch.headers, batch.timestamps = list(batch.headers), list(batch.timestamps)
    for row in rows:
        batch.headers[row] = [*(batch.headers[row] or ()), (TIMESTAMP_HEADER, b"%d" % batch.timestamps[row])]
        batch.timestamps[row] = now
