"""Finding the references topic, and keeping up with it."""

import time
from collections.abc import Callable
from contextlib import closing
from threading import Event

import structlog

from siftline.errors import SiftlineError, UsageError
from siftline.live.references.store import ReferenceStore
from siftline.ops.metrics import ModelMetrics
from siftline.pacing import BATCH_EVENTS
from siftline.settings import Settings
from siftline.stream.kafka.clients import Cluster, Denied, Offsets, Topic, connect
from siftline.stream.kafka.topics import ensure, patiently, read_to_end, require

log = structlog.get_logger(__name__)

# Seconds in one poll: how soon the follower stops, against wake-ups while nothing happens.
POLL_SECONDS = 0.5
# Seconds between checks that the topic was not cut or replaced. Each is a request to the broker.
AUDIT_SECONDS = 5.0
# The longest pause between attempts to reach the topic, and so a correction's extra delay after an outage.
MAX_BACK_OFF = 4.0

COMPACTED = {"cleanup.policy": "compact"}
# A replaced record leaves the topic within the lag, once its segment is closed, and `erase` waits for that.
# A shorter segment makes it wait less, and a busy topic has as many files as segments fit into the lag.
PROMPTLY = {"segment.ms": "10000", "max.compaction.lag.ms": "600000"}


def check_references_topic(topic: Topic) -> None:
    """Refuse a topic from which workers would, sooner or later, read different references."""
    if "cleanup.policy" not in topic.config:
        log.warning(f"cannot see the settings of topic {topic.name!r}: make sure that it is compacted")
        return
    forever = topic.config.get("retention.ms") == topic.config.get("retention.bytes") == "-1"
    if "delete" in topic.config["cleanup.policy"] and not forever:
        raise UsageError(
            f"the references topic {topic.name!r} would expire its records, and the corrections with them: "
            "set its cleanup.policy to compact, or name a new topic and pass --create-topics"
        )
    if topic.partitions != 1:
        raise UsageError(
            f"the references topic {topic.name!r} has {topic.partitions} partitions, so its records have no "
            "single order: use a compacted topic of one partition, as --create-topics makes"
        )


def open_references_topic(cluster: Cluster, name: str | None, create: bool = False) -> Topic:
    if name is None:
        raise UsageError("no references topic is set: give --references-topic")
    topic = _ensure(cluster, name) if create else require(cluster, name)
    check_references_topic(topic)
    return topic


def _ensure(cluster: Cluster, name: str) -> Topic:
    try:
        return ensure(cluster, name, 1, COMPACTED | PROMPTLY)
    except Denied:  # Managed clusters set a floor under these. If it was our rights, this is denied too.
        topic = ensure(cluster, name, 1, COMPACTED)
    log.warning("the brokers refused prompt compaction, so an erased text will stay longer", topic=name)
    return topic


def read_store(cluster: Cluster, topic: Topic) -> ReferenceStore:
    """The topic as it is now."""
    store = ReferenceStore(topic.partitions)
    for batch in read_to_end(cluster, topic):
        store.apply(batch)
    return store


class Follower:
    """Keeps a store in step with the references topic, outside any consumer group."""

    def __init__(self, settings: Settings, metrics: ModelMetrics, stopping: Event) -> None:
        self._settings, self._metrics, self._stopping = settings, metrics, stopping
        self.store: ReferenceStore | None = None
        """None until the topic has been read to its end. A new reading replaces it only once that is too."""
        self.failing = False

    def run(self, after_poll: Callable[[], None]) -> None:
        """Follow until stopped. Errors are raised only before the first catch-up, and waited out after it."""
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                with closing(connect(self._settings)) as cluster:
                    self._follow(cluster, after_poll)
            except SiftlineError as error:
                if self.store is None:
                    raise
                if not self.failing:
                    log.error("cannot read the references topic; keeping the model", error=str(error))
                pause = min(2 * pause, MAX_BACK_OFF) if self.failing else POLL_SECONDS
                self.failing = True

    def _follow(self, cluster: Cluster, after_poll: Callable[[], None]) -> None:
        """Read from the very beginning: while we were away, compaction may have dropped a tombstone."""
        create = self._settings.create_topics and self.store is None
        topic = open_references_topic(cluster, self._settings.references_topic, create)
        store, bounds = ReferenceStore(topic.partitions), patiently(lambda: cluster.bounds(topic))
        positions = {partition: span.start for partition, span in bounds.items()}
        audit_at = time.monotonic() + AUDIT_SECONDS
        with closing(cluster.reader(topic.name, dict(positions))) as reader:
            while not self._stopping.is_set():
                if store is not self.store and all(positions[each] >= bounds[each].stop for each in bounds):
                    self.store, self.failing = store, False
                    log.info("caught up with the references topic", topic=topic.name)
                after_poll()

                batch = reader.poll(BATCH_EVENTS, POLL_SECONDS)
                if any(offset < positions[each] for each, offset in batch.first_offsets().items()):
                    break  # The reader has been sent back, so the topic has lost records.
                if batch:
                    bad = store.apply(batch)
                    self._metrics.reference_records["ok"].inc(len(batch) - bad)
                    self._metrics.reference_records["bad"].inc(bad)
                for partition, offset in reader.positions().items():
                    positions[partition] = max(offset, positions[partition])

                if time.monotonic() > audit_at:
                    if _is_cut_or_replaced(cluster, topic, bounds, positions):
                        break
                    audit_at = time.monotonic() + AUDIT_SECONDS
        if not self._stopping.is_set():
            log.info("the references topic was cut or replaced; reading it again", topic=topic.name)


def _is_cut_or_replaced(cluster: Cluster, topic: Topic, bounds: dict[int, range], positions: Offsets) -> bool:
    """Whether records that were read are gone. `bounds` are from before the reading, up to `positions`."""
    now = patiently(lambda: cluster.bounds(topic))
    if topic.id and patiently(lambda: cluster.topic_id(topic.name)) != topic.id:
        return True
    return any(now[each].start != bounds[each].start or now[each].stop < positions[each] for each in now)
