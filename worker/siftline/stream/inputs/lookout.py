"""Tell a run of bad records from wrong settings, by looking for good events elsewhere in the input.

When nearly every record fails, going on would drain the topic into dead letters, and stopping would hold up
the good events behind the run. So a worker stops only while it can find no good events to hold up.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from siftline.ops.metrics import Metrics
from siftline.settings import Settings
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import Cluster, Offsets, Topic
from siftline.stream.kafka.records import Batch, now_ms

# The newest records of each partition, which are looked at before a worker leaves its group.
NEWEST_RECORDS = 1_000
# Those that the group has already passed count only if they are this recent: a producer may have changed.
RECENT_MS = 5 * 60_000
# So many good events in a row end a bad run, whatever follows them.
GOOD_RUN = 10

Judge = Callable[[Batch], list[bool | None]]
"""For each record: whether it could be labelled; None for a tombstone, which says nothing of the settings."""


class Lookout:
    """Reads one input outside the group. It outlasts the sessions, and remembers what it has found."""

    def __init__(self, topic: str, settings: Settings, metrics: Metrics) -> None:
        self._group, self._least_good_share = settings.group_id, 1 - settings.max_dead_letter_share
        self.topic, self._metrics = topic, metrics
        self._topic_id: str | None = None
        self._searched: Offsets = {}
        """By partition: the offset at which the next search starts."""
        self._found: Offsets = {}
        """By partition: the offset of a good event that the last search found."""

    def glance(self, cluster: Cluster, topic: Topic, judge: Judge, on_progress: Callable[[], None]) -> bool:
        """Whether good events are known to wait, or are among the newest. It takes a moment."""
        bounds, committed = self._survey(cluster, topic)
        self._searched = committed
        if any(offset >= committed[partition] for partition, offset in self._found.items()):
            return True
        newest = {partition: span[-NEWEST_RECORDS:] for partition, span in bounds.items()}
        since = now_ms() - RECENT_MS
        waiting_or_recent = (
            Batch.of(
                topic.name, (r for r in batch if r.offset >= committed[r.partition] or r.timestamp > since)
            )
            for batch in topics.read_spans(cluster, topic.name, newest)
        )
        return self._search(_judged(waiting_or_recent, judge, on_progress))

    def search_on(
        self, cluster: Cluster, topic: Topic, judge: Judge, on_progress: Callable[[], None]
    ) -> bool:
        """Whether there are good events past the last search.

        It publishes the input's lag too, since every worker of the group may have paused it.
        """
        bounds, committed = self._survey(cluster, topic)
        self._metrics.set_lag(
            [topic.name], {(topic.name, each): span.stop - committed[each] for each, span in bounds.items()}
        )
        unread = {
            each: range(max(span.start, self._searched.get(each, 0)), span.stop)
            for each, span in bounds.items()
        }
        found = self._search(_judged(topics.read_spans(cluster, topic.name, unread), judge, on_progress))
        self._searched = {partition: span.stop for partition, span in bounds.items()}
        return found

    def _survey(self, cluster: Cluster, topic: Topic) -> tuple[dict[int, range], Offsets]:
        """Each partition's offsets, and the first of them that the group has not passed."""
        if topic.id != self._topic_id:
            self._topic_id, self._searched, self._found = topic.id, {}, {}
        stored = topics.patiently(lambda: cluster.group_offsets(self._group, topic))
        bounds = topics.patiently(lambda: cluster.bounds(topic))
        return bounds, {
            each: min(max(stored.get(each, 0), span.start), span.stop) for each, span in bounds.items()
        }

    def _search(self, judged: Iterable[tuple[int, int, bool]]) -> bool:
        """Good events are a `GOOD_RUN`, or enough of a partition's records from its first good one on."""
        in_a_row: Counter[int] = Counter()
        good: Counter[int] = Counter()
        since_first_good: Counter[int] = Counter()
        last_good: Offsets = {}
        for partition, offset, is_good in judged:
            in_a_row[partition] = in_a_row[partition] + 1 if is_good else 0
            if in_a_row[partition] == GOOD_RUN:
                self._found = {partition: offset}
                return True
            if is_good:
                good[partition] += 1
                last_good[partition] = offset
            since_first_good[partition] += partition in last_good
        self._found = {
            partition: offset
            for partition, offset in last_good.items()
            if good[partition] > self._least_good_share * since_first_good[partition]
        }
        return bool(self._found)


def _judged(
    batches: Iterable[Batch], judge: Judge, on_progress: Callable[[], None]
) -> Iterator[tuple[int, int, bool]]:
    """Each record's partition and offset, and whether it is good."""
    for batch in batches:
        on_progress()
        for partition, offset, is_good in zip(batch.partitions, batch.offsets, judge(batch), strict=True):
            if is_good is not None:
                yield partition, offset, is_good
