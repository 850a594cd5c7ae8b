"""Finding, creating, reading and writing topics: the plain jobs around the loop."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from siftline.errors import UsageError
from siftline.stream.clients import Cluster, Interrupted, Offsets, Topic, connect
from siftline.stream.clients.interface import REQUEST_TIMEOUT
from siftline.stream.partitioning import choose_partitions
from siftline.stream.records import Batch, Record

if TYPE_CHECKING:
    from siftline.settings import Settings

Answer = TypeVar("Answer")

# Seconds that a new topic may take to be known to every broker, against how soon a missing one is reported.
SPREAD_SECONDS = 2.0
# Seconds without progress after which a read or a write is given up.
STALL_SECONDS = 30.0
# Records handled at once. More are cheaper each, and hold more memory.
BATCH_RECORDS = 4096
# Bytes in one record batch on the wire: where the topic's limit is known, and where it has to be guessed.
WIRE_BYTES, CAUTIOUS_WIRE_BYTES = 2**19, 2**16
# What --create-topics allows an event to grow by: the label and our headers, or the review's candidates.
HEADROOM_BYTES = 2**16


class MissingTopic(UsageError):
    """A topic that is needed does not exist."""

    def __init__(self, name: str) -> None:
        super().__init__(f"topic {name!r} does not exist: check its name, create it, or pass --create-topics")
        self.name = name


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
    return require_all(cluster, [name], REQUEST_TIMEOUT)[name]


def written_topics(settings: "Settings") -> list[str]:
    """The topics that labelled events and dead letters go to."""
    names = [settings.output, settings.output and settings.dead_letters, settings.review_topic]
    return [name for name in names if name]


def refuse_shared_topics(settings: "Settings") -> None:
    """Two roles for one topic would feed the worker its own output, or mix what readers must tell apart."""
    roles = {
        "input": settings.input,
        "output": settings.output,
        "dead_letter_topic": settings.output and settings.dead_letters,
        "review_topic": settings.review_topic,
        "references_topic": settings.references_topic,
    }
    seen: dict[str, str] = {}
    for role, name in roles.items():
        if name and seen.setdefault(name, role) != role:
            raise UsageError(f"{seen[name]} and {role} are the same topic, {name!r}: give each its own")


def create_missing(cluster: Cluster, settings: "Settings") -> None:
    """Give the worker's topics the input's partition count, and room for its largest event."""
    source = ensure(cluster, str(settings.input), None, {})
    room = {"max.message.bytes": str(source.max_bytes + HEADROOM_BYTES)} if source.max_bytes else {}
    for name in written_topics(settings):
        ensure(cluster, name, source.partitions, room)
    if settings.references_topic:
        ensure(cluster, settings.references_topic, 1, {"cleanup.policy": "compact"})


def check_topics(settings: "Settings") -> list[str]:
    """Describe the topics that the settings name, a line each. Nothing is created or consumed."""
    refuse_shared_topics(settings)
    names = [name for name in (settings.input, *written_topics(settings), settings.references_topic) if name]
    with closing(connect(settings)) as cluster:
        if settings.create_topics:
            found = patiently(lambda: cluster.describe(names))
        else:
            found = require_all(cluster, names)
    lines = [f"brokers {settings.brokers}: reached with {settings.client}"]
    for name in names:
        if name not in found:
            lines.append(f"topic {name}: will be created")
            continue
        topic = found[name]
        size = f"records up to {topic.max_bytes:,} bytes" if topic.max_bytes else "size limit not visible"
        lines.append(f"topic {name}: {topic.partitions} partition(s), {size}{', compacted' * topic.compacted}")
        if topic.compacted and name == settings.output and settings.delivery != "exactly-once":
            lines.append(f"topic {name}: a repeated event can replace a newer one; use exactly-once")
        if topic.compacted and name == settings.dead_letters:
            raise compacted_dead_letters(name)
    return lines


def compacted_dead_letters(name: str) -> UsageError:
    return UsageError(
        f"the dead-letter topic {name!r} is compacted, which would drop dead letters that share a key: "
        "set its cleanup.policy to delete"
    )


def wire_bytes(limits: Iterable[int | None]) -> int:
    """How large a record batch may be for topics with these size limits."""
    return min(WIRE_BYTES, *(limit or CAUTIOUS_WIRE_BYTES for limit in limits))


def read_to_end(cluster: Cluster, topic: Topic, start: Offsets | None = None) -> Iterator[Batch]:
    """Read from `start`, or the beginning, to where the topic ends now."""
    bounds = patiently(lambda: cluster.bounds(topic))
    first = {each: max(span.start, (start or {}).get(each, 0)) for each, span in bounds.items()}
    return read_spans(cluster, topic.name, {each: range(first[each], bounds[each].stop) for each in bounds})


def read_spans(cluster: Cluster, topic: str, spans: Mapping[int, range]) -> Iterator[Batch]:
    """Read these offsets of each partition."""
    unread = {partition for partition, span in spans.items() if span}
    if not unread:
        return
    with closing(cluster.reader(topic, {partition: spans[partition].start for partition in unread})) as reader:
        positions, deadline = {}, time.monotonic() + STALL_SECONDS
        while unread:
            batch = reader.poll(BATCH_RECORDS, 0.2)
            places = enumerate(zip(batch.partitions, batch.offsets, strict=True))
            if rows := [row for row, (partition, offset) in places if offset in spans[partition]]:
                yield batch if len(rows) == len(batch) else batch.take(rows)
            before, positions = positions, reader.positions()
            unread -= {partition for partition, offset in positions.items() if offset >= spans[partition].stop}
            if batch or positions != before:
                deadline = time.monotonic() + STALL_SECONDS
            elif time.monotonic() > deadline:
                raise Interrupted(f"cannot read topic {topic!r}: no progress in {STALL_SECONDS:.0f} s")


def write(cluster: Cluster, topic: Topic, records: Iterable[Record]) -> None:
    """Write the records, partitioned as the worker's are, and wait for the broker. Timestamp 0 means now."""
    remaining = iter(records)
    with closing(cluster.writer(wire_bytes([topic.max_bytes]))) as writer:
        while batch := Batch.of(topic.name, islice(remaining, BATCH_RECORDS)):
            now = time.time_ns() // 10**6
            batch.timestamps = [timestamp or now for timestamp in batch.timestamps]
            batch.partitions = choose_partitions(batch, topic.partitions)
            writer.send(batch)
            if not writer.flush(STALL_SECONDS):
                raise Interrupted(f"cannot write to topic {topic.name!r}: no answer in {STALL_SECONDS:.0f} s")
