"""The loop, over one connection to the brokers: poll, decode, classify, encode, send, acknowledge, commit."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from threading import Event

import structlog

from siftline.ops.health import Health
from siftline.ops.metrics import Metrics
from siftline.settings import Settings
from siftline.stream.clients import Cluster, Topic
from siftline.stream.delivery import Delivery
from siftline.stream.limits import BATCH_SECONDS, DeadLetterLimit, Pace
from siftline.stream.live.source import ModelSource
from siftline.stream.monitor import Monitor
from siftline.stream.progress import Progress
from siftline.stream.records import Batch
from siftline.stream.routing import Router

log = structlog.get_logger(__name__)

# Seconds that an idle poll waits: how soon SIGTERM is heard, against an idle worker's CPU.
IDLE_SECONDS = 0.5
# A batch this large means that more is waiting, so the next is prepared while the broker takes this one.
# Below it, the acknowledgement is worth waiting for: it lets the next batch gather.
BACKLOG_RECORDS = 256
# Behind a backlog nobody waits for the newest event, and a commit costs as much as a thousand of them.
BACKLOG_COMMIT_SECONDS = 0.5
# Seconds without an acknowledgement before /readyz fails.
UNACKNOWLEDGED_SECONDS = 5.0


@dataclass(frozen=True)
class Context:
    """What outlasts a session."""

    settings: Settings
    metrics: Metrics
    health: Health
    models: ModelSource
    dead_letter_limit: DeadLetterLimit
    stopping: Event
    transactional_id: str | None


class Session:
    """One membership of the group. After `Interrupted` all that it has not committed is dropped with it."""

    def __init__(self, context: Context, cluster: Cluster, topics: dict[str, Topic]) -> None:
        self._context, self._cluster, self._topics = context, cluster, topics
        settings, metrics = context.settings, context.metrics
        self._router = Router(settings, topics, metrics.time_step)
        self._progress = Progress(str(settings.input), metrics)
        self._pace = Pace(settings.max_in_flight_bytes)
        self._committed_at = 0.0
        self._behind = False
        self._partitions: frozenset[int] | None = None

    def run(self) -> None:
        """Label events until the worker is stopped or the dead-letter limit is reached; then commit."""
        context = self._context
        with self._connected():
            while not context.stopping.is_set() and context.dead_letter_limit.room():
                self._turn()
            self._delivery.settle()

    def _turn(self) -> None:
        self._look_up()
        model = self._context.models.current
        limit = min(self._pace.limit(model.options.knn == "exact"), self._context.dead_letter_limit.room())
        batch = self._member.poll(limit, self._patience())
        polled_at = time.perf_counter()
        self._behind = len(batch) >= BACKLOG_RECORDS
        self._place()
        if batch:
            self._deliver(batch, polled_at)
        else:
            self._delivery.pass_over(self._progress.beyond(self._member.positions()))
        if not self._behind:
            self._delivery.acknowledge()
        if self._delivery.held_bytes > self._context.settings.max_in_flight_bytes // 2:
            self._delivery.settle()
        elif not self._delivery.settled and self._commit_due_in() <= 0:
            self._delivery.commit()
            self._committed_at = time.monotonic()

    def _deliver(self, batch: Batch, polled_at: float) -> None:
        self._progress.read(batch)
        routed = self._router.route(batch, self._context.models.current)
        seconds = time.perf_counter() - polled_at
        self._pace.note(len(batch), routed.size, seconds)
        self._context.dead_letter_limit.note(len(batch), routed.failures)
        self._delivery.send(routed, polled_at)
        if seconds > 2 * BATCH_SECONDS:
            # The next batch may be slower still, and no transaction may be open while it is labelled.
            self._delivery.settle()

    def _patience(self) -> float:
        """How long a poll may wait for records."""
        if self._behind:
            return 0
        return IDLE_SECONDS if self._delivery.settled else min(max(self._commit_due_in(), 0), IDLE_SECONDS)

    def _commit_due_in(self) -> float:
        interval = max(self._context.settings.commit_interval, BACKLOG_COMMIT_SECONDS * self._behind)
        return self._committed_at + interval - time.monotonic()

    def _place(self) -> None:
        """Learn where new partitions start. A dead worker's open transaction can hide that for a while."""
        if unplaced := self._progress.unplaced():
            stored = self._member.committed(unplaced, IDLE_SECONDS)
            if stored is not None:
                self._progress.place(unplaced, stored)

    def _look_up(self, unacknowledged: float = 0) -> None:
        health = self._context.health
        health.beat()
        self._monitor.check()
        if unacknowledged > UNACKNOWLEDGED_SECONDS:
            health.block("delivery", f"the brokers have not acknowledged a batch in {unacknowledged:.0f} s")
        else:
            health.clear("delivery")

    def releasing(self) -> None:
        self._delivery.settle()

    def assigned(self, partitions: frozenset[int]) -> None:
        self._context.health.clear("group")
        if partitions != self._partitions:
            self._partitions = partitions
            self._progress.assign(partitions)
            self._context.metrics.rebalances.inc()
            log.info("partitions assigned", topic=self._context.settings.input, partitions=sorted(partitions))

    def _connected(self) -> ExitStack:
        context, source = self._context, str(self._context.settings.input)
        with ExitStack() as stack:
            self._monitor = Monitor(self._cluster, self._topics, source, self._progress, context.health)
            stack.callback(self._monitor.close)
            self._member = stack.enter_context(closing(self._cluster.member(source, context.settings, self)))
            self._delivery = Delivery(
                context.settings,
                self._cluster,
                self._member,
                self._router,
                context.metrics,
                transactional_id=context.transactional_id,
                on_wait=self._look_up,
                on_commit=self._progress.commit,
            )
            stack.callback(self._delivery.close)
            stack.callback(self._progress.assign, frozenset())
            stack.callback(context.health.block, "group", "the consumer group is not joined")
            return stack.pop_all()
