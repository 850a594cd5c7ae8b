"""How far the worker has come in each of its partitions: lag, and gaps left by retention."""

from collections.abc import Collection, Mapping
from threading import Lock

import structlog

from siftline.ops.metrics import Metrics
from siftline.stream.kafka.clients import GroupOffsets, Partition
from siftline.stream.kafka.records import Batch
from siftline.stream.kafka.topics import of_topic

log = structlog.get_logger(__name__)


class Progress:
    """The loop tells it of offsets, and the monitor's thread of the partitions' bounds."""

    def __init__(self, topics: Collection[str], metrics: Metrics) -> None:
        self._topics, self._metrics = topics, metrics
        self._lock = Lock()
        self._committed: GroupOffsets = {}
        self._expected: GroupOffsets = {}
        """The offset that each partition's next record should have."""
        self._jumps: dict[Partition, range] = {}
        """Offsets that the reader skipped. Newer bounds will tell whether retention had deleted them."""
        self._bounds: Mapping[Partition, range] = {}
        """The offsets that each partition had at the monitor's last look."""
        self._held: frozenset[Partition] = frozenset()

    def assign(self, partitions: frozenset[Partition]) -> None:
        with self._lock:
            self._held = partitions
            self._committed = {each: at for each, at in self._committed.items() if each in partitions}
            self._expected = {each: at for each, at in self._expected.items() if each in partitions}
            self._publish()

    def unplaced(self) -> set[Partition]:
        """Held partitions whose committed offset is not known yet."""
        return {partition for partition in self._held if partition not in self._committed}

    def place(self, partitions: set[Partition], stored: GroupOffsets) -> None:
        """Note the group's offsets for these partitions. One without any starts where its records do."""
        self._expected = stored | self._expected
        self.commit(dict.fromkeys(partitions, 0) | stored)

    def read(self, batch: Batch) -> bool:
        """Note a polled batch. False if it starts before where the last one ended."""
        firsts = of_topic(batch.topic, batch.first_offsets())
        onward = all(first >= self._expected.get(partition, 0) for partition, first in firsts.items())
        self._advance(firsts, of_topic(batch.topic, batch.next_offsets()))
        return onward

    def beyond(self, positions: GroupOffsets) -> GroupOffsets:
        """Those of a reader's positions that lie past what is committed."""
        ahead = {each: at for each, at in positions.items() if at > self._committed.get(each, at)}
        self._advance(ahead, ahead)
        return ahead

    def _advance(self, firsts: GroupOffsets, nexts: GroupOffsets) -> None:
        with self._lock:
            for partition, first in firsts.items():
                jump = range(self._expected.get(partition, first), first)
                if jump and not self._report_gap(partition, jump):
                    self._jumps[partition] = max(jump, self._jumps.get(partition, jump), key=len)
            self._expected |= nexts

    def commit(self, offsets: GroupOffsets) -> None:
        with self._lock:
            self._committed |= {each: at for each, at in offsets.items() if each in self._held}
            self._publish()

    def take_jumps(self) -> dict[Partition, range]:
        """Each partition's longest run of skipped offsets that the bounds of the time did not explain."""
        with self._lock:
            jumps, self._jumps = self._jumps, {}
        return jumps

    def measure(self, bounds: Mapping[Partition, range], jumps: Mapping[Partition, range]) -> None:
        """Publish the lag by new bounds, and report the gaps among the jumps from before they were read."""
        with self._lock:
            self._bounds = bounds
            self._publish()
            for partition, jump in jumps.items():
                self._report_gap(partition, jump)

    def _report_gap(self, partition: Partition, jump: range) -> bool:
        """Log and count the jump if retention caused it, and say whether it did."""
        # Compaction and transactions skip offsets too, but do not move the start of the partition.
        earliest = self._bounds.get(partition, range(0)).start
        if not jump.start < earliest <= jump.stop:
            return False
        self._metrics.offset_gaps.inc()
        log.warning(
            "retention left a gap: records were deleted before they were read; resuming at the earliest",
            topic=partition[0],
            partition=partition[1],
            expected_offset=jump.start,
            earliest_offset=earliest,
            gap=earliest - jump.start,
        )
        return True

    def _publish(self) -> None:
        self._metrics.set_lag(
            self._topics,
            {
                partition: max(span.stop - max(span.start, self._committed[partition]), 0)
                for partition, span in self._bounds.items()
                if partition in self._committed
            },
        )
