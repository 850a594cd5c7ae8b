"""Finding, creating, reading and writing topics: the plain jobs around the loop."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import islice
from typing import TypeVar

import structlog

from siftline.errors import UsageError
from siftline.pacing import BATCH_EVENTS
from siftline.stream.kafka.clients import Cluster, Interrupted, Offsets, Partition, Topic, Writer
from siftline.stream.kafka.clients.interface import REQUEST_TIMEOUT
from siftline.stream.kafka.partitioning import choose_partitions
from siftline.stream.kafka.records import Batch, Record, now_ms

log = structlog.get_logger(__name__)

Answer = TypeVar("Answer")

# Seconds that a new topic may take to be known to every broker, against how soon a missing one is reported.
SPREAD_SECONDS = 2.0
# Seconds without progress after which a read or a write is given up.
STALL_SECONDS = 30.0
# Bytes in one record batch on the wire: where the topic's limit is known, and where it has to be guessed.
WIRE_BYTES, CAUTIOUS_WIRE_BYTES = 2**19, 2**16


class MissingTopic(UsageError):
    """A topic that is needed does not exist."""

    def __init__(self, name: str) -> None:
        super().__init__(f"topic {name!r} does not exist: check its name, create it, or pass --create-topics")
        self.name = name


class Replaced(Interrupted):
    """A topic is no longer the one that the session began with."""

    def __init__(self, name: str) -> None:
        super().__init__(f"topic {name!r} was deleted, made again or turned into a compacted one")


def of_topic(name: str, by_number: Mapping[int, Answer]) -> dict[Partition, Answer]:
    """The same entries, with the topic's name beside each partition's number."""
    return {(name, number): entry for number, entry in by_number.items()}


def patiently(ask: Callable[[], Answer]) -> Answer:
    """Ask again for a while: one dead broker of several fails some requests."""
    deadline = time.monotonic() + REQUEST_TIMEOUT
    while True:
        try:
            return ask()
        except Interrupted:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def require_all(cluster: Cluster, names: Collection[str], wait: float = SPREAD_SECONDS) -> dict[str, Topic]:
    """Describe the topics; `MissingTopic` for the first that does not exist."""
    deadline = time.monotonic() + wait
    while True:
        found = patiently(lambda: cluster.describe(names))
        missing = [name for name in names if name not in found]
        if not missing:
            return found
        if time.monotonic() > deadline:
            raise MissingTopic(missing[0])
        time.sleep(0.1)


def require(cluster: Cluster, name: str) -> Topic:
    return require_all(cluster, [name])[name]


def ensure(cluster: Cluster, name: str, partitions: int | None, config: Mapping[str, str]) -> Topic:
    """Describe a topic, creating it first if it is missing."""
    if found := patiently(lambda: cluster.describe([name])):
        return found[name]
    patiently(lambda: cluster.create(name, partitions, config))
    topic = require_all(cluster, [name], REQUEST_TIMEOUT)[name]
    log.info("topic created", topic=name, partitions=topic.partitions, config=dict(config))
    return topic


def wire_bytes(limits: Iterable[int | None]) -> int:
    """How large a record batch may be for topics with these size limits."""
    return min(WIRE_BYTES, *(limit or CAUTIOUS_WIRE_BYTES for limit in limits))


def read_to_end(cluster: Cluster, topic: Topic, start: Offsets | None = None) -> Iterator[Batch]:
    """Read from `start`, or the beginning, to where the topic ends now."""
    bounds = patiently(lambda: cluster.bounds(topic))
    first = {each: max(span.start, (start or {}).get(each, 0)) for each, span in bounds.items()}
    return read_spans(cluster, topic.name, {each: range(first[each], bounds[each].stop) for each in bounds})


def read_latest(cluster: Cluster, topics: Iterable[Topic], most: int) -> Iterator[Batch]:
    """About the latest `most` records, without tombstones. Each partition gives in proportion to its size."""
    bounds = {topic.name: patiently(partial(cluster.bounds, topic)) for topic in topics}
    total = max(sum(len(span) for spans in bounds.values() for span in spans.values()), 1)
    for name, spans in bounds.items():
        latest = {partition: span[-most * len(span) // total :] for partition, span in spans.items()}
        for batch in read_spans(cluster, name, latest):
            yield batch.take([row for row, value in enumerate(batch.values) if value is not None])


def read_one(cluster: Cluster, topic: Topic, partition: int, offset: int) -> Record | None:
    """The record at this place, if the topic still has one there."""
    if offset not in patiently(lambda: cluster.bounds(topic)).get(partition, ()):
        return None
    batches = list(read_spans(cluster, topic.name, {partition: range(offset, offset + 1)}))
    return batches[0][0] if batches else None


def read_spans(cluster: Cluster, topic: str, spans: Mapping[int, range]) -> Iterator[Batch]:
    """Read these offsets of each partition."""
    unread = {partition for partition, span in spans.items() if span}
    if not unread:
        return
    with closing(
        cluster.reader(topic, {partition: spans[partition].start for partition in unread})
    ) as reader:
        positions: Offsets = {}
        deadline = time.monotonic() + STALL_SECONDS
        while unread:
            batch = reader.poll(BATCH_EVENTS, 0.2)
            places = enumerate(zip(batch.partitions, batch.offsets, strict=True))
            if rows := [row for row, (partition, offset) in places if offset in spans[partition]]:
                yield batch if len(rows) == len(batch) else batch.take(rows)
            before, positions = positions, reader.positions()
            unread -= {
                partition for partition, offset in positions.items() if offset >= spans[partition].stop
            }
            if batch or positions != before:
                deadline = time.monotonic() + STALL_SECONDS
            elif time.monotonic() > deadline:
                raise Interrupted(f"cannot read topic {topic!r}: no progress in {STALL_SECONDS:.0f} s")


def write(cluster: Cluster, topic: Topic, records: Iterable[Record]) -> None:
    """Write the records, partitioned as the worker's are, and wait for the broker. Timestamp 0 means now."""
    with closing(cluster.writer(wire_bytes([topic.max_bytes]))) as writer:
        write_with(writer, topic, records)


def write_with(writer: Writer, topic: Topic, records: Iterable[Record]) -> None:
    """`write`, through a writer that stays open."""
    remaining = iter(records)
    while batch := Batch.of(topic.name, islice(remaining, BATCH_EVENTS)):
        now = now_ms()
        batch.timestamps = [timestamp or now for timestamp in batch.timestamps]
        batch.partitions = choose_partitions(batch, topic.partitions)
        writer.send(batch)
        if not writer.flush(STALL_SECONDS):
            raise Interrupted(f"cannot write to topic {topic.name!r}: no answer in {STALL_SECONDS:.0f} s")
