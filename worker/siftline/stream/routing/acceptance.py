"""Which records a topic takes and keeps: from its configuration, and from what it has turned down."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from siftline.events.contract import Failure, Reason
from siftline.stream.kafka.clients import Rejected, Topic
from siftline.stream.kafka.clients.interface import TIMESTAMP_LIMITS
from siftline.stream.kafka.records import NO_TIMESTAMP, Batch, Record, now_ms

# Where a topic's retention cannot be seen, it is taken to be Kafka's default of a week.
ASSUMED_RETENTION_MS = 7 * 24 * 3_600_000
# An event has to outlast its writing by this, or by a tenth of a short retention, for readers to get to it.
LEAST_LIFE_MS = 3_600_000
# Seconds for which a limit found by trial is trusted. Nothing tells us when a hidden limit is raised.
LEARNED_LIMIT_SECONDS = 600.0
# Some services hang up on a request over about 1 MiB and give no reason. A record of this size still fits.
SAFE_RECORD_BYTES = 1_045_000


@dataclass
class _Limits:
    """What a topic takes. Timestamps are measured from the broker's clock, in milliseconds."""

    most_bytes: float = math.inf
    most_behind: float = math.inf
    most_ahead: float = math.inf


class Acceptance:
    """Judges records by `topics`, which whoever watches the brokers keeps current."""

    def __init__(self, topics: dict[str, Topic]) -> None:
        self.topics = topics
        self._limits: dict[str, tuple[Topic, float, _Limits]] = {}
        """By name: the topic as it was described, the time until which its limits stand, and those."""
        self._unanswered: Record | None = None

    def size_limit(self, name: str) -> int | None:
        """The largest record that the topic takes, as far as is known."""
        limit = self._limits_of(name).most_bytes
        return None if limit == math.inf else int(limit)

    def unfit(self, batch: Batch) -> Iterator[tuple[int, Failure]]:
        """The rows that the batch's topic would turn down."""
        name, limit = batch.topic, self.size_limit(batch.topic)
        if self.topics[name].compacted:
            keyless = Failure(
                Reason.OUTPUT_REFUSED, f"topic {name!r} is compacted, and takes only keyed records"
            )
            yield from ((row, keyless) for row, key in enumerate(batch.keys) if key is None)
        if limit is not None:
            for row in batch.rows_over(limit):
                size = batch[row].wire_size()
                detail = f"{size} bytes once labelled; max.message.bytes of topic {name!r} allows {limit}"
                yield row, Failure(Reason.OUTPUT_TOO_LARGE, detail)

    def untimely(self, name: str, timestamps: list[int]) -> Iterator[tuple[int, Failure]]:
        """The rows whose timestamps the topic would turn down."""
        limits, now = self._limits_of(name), now_ms()
        earliest, latest = now - limits.most_behind, now + limits.most_ahead
        if not timestamps or earliest <= min(timestamps) <= max(timestamps) <= latest:
            return
        detail = "its timestamp is too far in the {} for message.timestamp.{}.max.ms of topic {!r}"
        too_early = Failure(Reason.OUTPUT_REFUSED, detail.format("past", "before", name))
        too_late = Failure(Reason.OUTPUT_REFUSED, detail.format("future", "after", name))
        for row, timestamp in enumerate(timestamps):
            if timestamp != NO_TIMESTAMP and not earliest <= timestamp <= latest:
                yield row, too_early if timestamp < earliest else too_late

    def oldest_kept(self, name: str) -> int:
        """The timestamp before which retention would delete a record before it could be read."""
        topic = self.topics[name]
        retention = topic.number("retention.ms")
        if retention is None:
            retention = ASSUMED_RETENTION_MS
        expires = "delete" in topic.config.get("cleanup.policy", "delete") and retention >= 0
        if not expires or topic.stamps_itself:
            return 0
        return max(now_ms() - retention + min(retention // 10, LEAST_LIFE_MS), 0)

    def learn(self, rejection: Rejected, record: Record) -> None:
        """Keep records that are as large, or as far from now, from the topic that turned this one down."""
        limits, ahead = self._limits_of(rejection.topic), record.timestamp - now_ms()
        if rejection.fault == "size":
            limits.most_bytes = min(limits.most_bytes, record.wire_size() - 1)
        elif rejection.fault == "timestamp" and ahead > 0:
            limits.most_ahead = min(limits.most_ahead, ahead)
        elif rejection.fault == "timestamp":
            limits.most_behind = min(limits.most_behind, -ahead)

    def note_unanswered(self, batch: Batch) -> None:
        """Hear of a write that got no answer. The same very large record twice is taken as a size limit."""
        if not (large := batch.rows_over(SAFE_RECORD_BYTES)):
            return
        record = batch[large[0]]
        if self._unanswered and self._unanswered.offset == record.offset:
            self._limits_of(batch.topic).most_bytes = SAFE_RECORD_BYTES
        self._unanswered = record

    def _limits_of(self, name: str) -> _Limits:
        topic, now = self.topics[name], time.monotonic()
        if name not in self._limits or self._limits[name][0] != topic or self._limits[name][1] < now:
            self._limits[name] = topic, now + LEARNED_LIMIT_SECONDS, _configured(topic)
        return self._limits[name][2]


def _configured(topic: Topic) -> _Limits:
    def least(*values: int | None) -> float:
        return min((value for value in values if value is not None), default=math.inf)

    if topic.stamps_itself:
        return _Limits(least(topic.max_bytes))
    behind, ahead, either = map(topic.number, TIMESTAMP_LIMITS)
    return _Limits(least(topic.max_bytes), least(behind, either), least(ahead, either))
