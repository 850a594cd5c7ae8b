"""The loop, over one connection to the brokers: poll, decode, classify, encode, send, acknowledge, commit."""

import math
import time
from contextlib import ExitStack, closing

import structlog

from siftline.events.codec import Unavailable
from siftline.pacing import BATCH_SECONDS
from siftline.stream.context import Context
from siftline.stream.delivery import Delivery
from siftline.stream.kafka.clients import Cluster, Interrupted, Offsets
from siftline.stream.kafka.clients.interface import REQUEST_TIMEOUT
from siftline.stream.kafka.records import Batch
from siftline.stream.kafka.topics import STALL_SECONDS, Replaced, patiently
from siftline.stream.monitor import Monitor
from siftline.stream.progress import Progress
from siftline.stream.routing.router import Routed, Router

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
# After a silence this long the input may have been made again, and a client may not have noticed. Shorter
# catches a quicker swap before the monitor does, and puts a request before more of a quiet topic's events.
SILENCE_SECONDS = 0.5


class Session:
    """One membership of the group. After `Interrupted` all that it has not committed is dropped with it."""

    def __init__(self, context: Context, cluster: Cluster) -> None:
        self._context, self._cluster, self._sizer = context, cluster, context.sizer
        settings, metrics = context.settings, context.metrics
        self._input = context.acceptance.topics[str(settings.input)]
        # Stored with each offset, so that one which belongs to an earlier topic of this name is never used.
        self._note = f"{self._input.cluster_id}/{self._input.id}" if self._input.id else ""
        self._router = Router(settings, context.codec, context.acceptance, self._input.id, metrics.time_step)
        self._progress = Progress(self._input.name, metrics)
        self._committed_at, self._heard_at = 0.0, -math.inf
        self._behind = False
        self._partitions: frozenset[int] | None = None

    def run(self) -> None:
        """Label events until the worker is stopped or nothing but dead letters is in sight; then commit."""
        context = self._context
        with self._connected():
            while not context.stopping.is_set() and (
                context.dead_letter_limit.room() or self._bad_run_ends()
            ):
                self._turn()
            self._delivery.settle()

    def _turn(self) -> None:
        self.waiting(0)
        exact = self._context.labeller.model.current.options.knn == "exact"
        limit = min(self._sizer.next_size(exact=exact), self._context.dead_letter_limit.room())
        batch = self._member.poll(limit, self._patience())
        polled_at = time.perf_counter()
        self._behind = len(batch) >= BACKLOG_RECORDS
        self._place(batch)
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
        if not self._progress.read(batch) or polled_at - self._heard_at > SILENCE_SECONDS:
            self.confirm_input()
        self._heard_at = polled_at
        routed = self._route(batch)
        seconds = time.perf_counter() - polled_at
        self._sizer.note_labelling(len(batch), routed.size, seconds)
        self._context.dead_letter_limit.note(len(batch), routed.failures)
        self._delivery.send(routed, polled_at)
        if seconds > 2 * BATCH_SECONDS:
            # The next batch may be slower still, and no transaction may be open while it is labelled.
            self._delivery.settle()

    def _route(self, batch: Batch) -> Routed:
        """Label a batch, waiting for a codec that cannot read it yet. A long wait leaves the group."""
        context, deadline = self._context, time.monotonic() + STALL_SECONDS
        while True:
            try:
                routed = self._router.route(batch, context.labeller.model.current)
            except Unavailable as error:
                self._delivery.settle()
                if context.health.block("codec", str(error)):
                    log.warning("cannot read events just now; waiting", cause=str(error))
                if time.monotonic() > deadline:
                    raise
                context.stopping.wait(IDLE_SECONDS)
                context.look_up()
            else:
                context.health.clear("codec")
                return routed

    def _patience(self) -> float:
        """How long a poll may wait for records."""
        if self._behind:
            return 0
        return IDLE_SECONDS if self._delivery.settled else min(max(self._commit_due_in(), 0), IDLE_SECONDS)

    def _commit_due_in(self) -> float:
        interval = max(self._context.settings.commit_interval, BACKLOG_COMMIT_SECONDS * self._behind)
        return self._committed_at + interval - time.monotonic()

    def _bad_run_ends(self) -> bool:
        """Whether there are good events to go on for, although nearly every record has failed of late."""
        context = self._context
        self._delivery.settle()
        found = context.lookout.glance(
            self._cluster, context.acceptance.topics[self._input.name], self._router.judge
        )
        if found:
            context.dead_letter_limit.forget()
        return found

    def _place(self, batch: Batch) -> None:
        """Learn where new partitions start. A dead worker's open transaction can hide that for a while."""
        if not (unplaced := self._progress.unplaced()):
            return
        needed_now = not unplaced.isdisjoint(batch.partitions)
        stored = self._member.committed(unplaced, REQUEST_TIMEOUT if needed_now else IDLE_SECONDS)
        if stored is None and needed_now:
            raise Interrupted("cannot read the group's offsets")
        if stored is None:
            return
        if stale := [partition for partition, commit in stored.items() if self._is_stale(commit.note)]:
            self.confirm_input()
            self._delivery.settle()
            self._member.commit(dict.fromkeys(stale, 0))
            raise Interrupted(
                f"partitions {stale} had offsets of an earlier input, and start from the beginning"
            )
        self._progress.place(unplaced, {partition: commit.offset for partition, commit in stored.items()})

    def _is_stale(self, note: str) -> bool:
        """Offsets that were mirrored from another cluster name another topic too, and are good."""
        return bool(self._note) and note != self._note and note.startswith(f"{self._input.cluster_id}/")

    def confirm_input(self) -> None:
        """End the session if the input is not the topic that it began with."""
        name, known = self._input.name, self._input.id
        if known and patiently(lambda: self._cluster.topic_id(name)) != known:
            raise Replaced(name)

    def committed(self, offsets: Offsets) -> None:
        self._progress.commit(offsets)

    def waiting(self, unacknowledged: float) -> None:
        health = self._context.health
        health.beat()
        self._monitor.check()
        self._context.notices.tell()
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
        context, cluster, source = self._context, self._cluster, self._input.name
        with ExitStack() as stack:
            self._monitor = Monitor(
                cluster, context.acceptance.topics, source, self._progress, context.health
            )
            stack.callback(self._monitor.close)
            self._member = stack.enter_context(
                closing(cluster.member(source, context.settings, self, self._note))
            )
            self._delivery = Delivery(context, cluster, self._member, self._router, self)
            stack.callback(self._delivery.close)
            stack.callback(context.health.clear, "codec")
            stack.callback(self._progress.assign, frozenset())
            stack.callback(context.health.block, "group", "the consumer group is not joined")
            return stack.pop_all()
