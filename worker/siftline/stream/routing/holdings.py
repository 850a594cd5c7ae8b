"""Which input records a topic holds already, going by the origins in its records' headers."""

from collections.abc import Iterator, Mapping

from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import Cluster, Topic
from siftline.stream.routing.origins import Origin, read_origin


class Origins:
    """A set of input records."""

    def __init__(self) -> None:
        self._by_place: dict[tuple[str, int, int], list[Origin]] = {}

    def __iter__(self) -> Iterator[Origin]:
        return (origin for origins in self._by_place.values() for origin in origins)

    def __contains__(self, origin: Origin) -> bool:
        return any(each.same_record(origin) for each in self._by_place.get(origin.place, ()))

    def add(self, origin: Origin) -> None:
        self.take(origin)
        self._by_place.setdefault(origin.place, []).append(origin)

    def take(self, origin: Origin) -> bool:
        """Remove a record, and say whether it was there."""
        for each in self._by_place.get(origin.place, ()):
            if each.same_record(origin):
                self._by_place[origin.place].remove(each)
                return True
        return False


class Holdings:
    """The output or a route's topic, and which of the dead letters it holds."""

    def __init__(self, cluster: Cluster, topic: Topic) -> None:
        self._cluster, self.topic = cluster, topic
        self.held = Origins()
        """Those that it held before this replay."""
        self.stored = Origins()
        """Those that this replay wrote to it in a batch of which another record was rejected."""
        self._latest: dict[bytes | None, Origin | None] = {}
        """In a compacted topic, by the key of a dead letter: the origin of its present value."""

    def search(self, wanted: Origins) -> None:
        """Read the whole topic, and note which of the `wanted` it holds."""
        if self.topic.compacted:
            self._latest = dict.fromkeys(origin.key for origin in wanted)
        for origin in self.written_since({}):
            if origin in wanted:
                self.held.add(origin)
            if origin.key in self._latest:
                self._latest[origin.key] = origin

    def has_later_value(self, origin: Origin) -> bool:
        """Whether the topic is compacted, and this record would replace a later one of its key."""
        latest = self._latest.get(origin.key)
        return latest is not None and origin not in self.held and _comes_after(latest, origin)

    def ends(self) -> dict[int, range]:
        # To the very end: a worker's open transaction must not hide an earlier replay.
        return topics.patiently(lambda: self._cluster.bounds(self.topic, committed=False))

    def written_since(self, before: Mapping[int, range]) -> Iterator[Origin]:
        """The origins of the records past these offsets."""
        spans = {
            partition: range(before[partition].stop, span.stop) if partition in before else span
            for partition, span in self.ends().items()
        }
        for batch in topics.read_spans(self._cluster, self.topic.name, spans):
            yield from filter(None, (read_origin(record, self.topic) for record in batch))


def _comes_after(one: Origin, other: Origin) -> bool:
    """Whether `one` is the later of two records. Offsets tell within a partition, and otherwise times."""
    if (one.topic, one.topic_id, one.partition) == (other.topic, other.topic_id, other.partition):
        return one.offset > other.offset
    return one.timestamp is None or other.timestamp is None or one.timestamp > other.timestamp
