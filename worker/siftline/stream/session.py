"""The loop, over one connection to the brokers: poll, decode, classify, encode, send, acknowledge, commit."""

import math
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial

import structlog

from siftline.events.codec import Unavailable
from siftline.pacing import BATCH_SECONDS
from siftline.stream.context import Context
from siftline.stream.delivery import Delivery
from siftline.stream.inputs.progress import Progress
from siftline.stream.inputs.state import Input
from siftline.stream.kafka.clients import Cluster, Commit, GroupOffsets, Interrupted, Partition
from siftline.stream.kafka.clients.interface import REQUEST_TIMEOUT
from siftline.stream.kafka.records import Batch
from siftline.stream.kafka.topics import STALL_SECONDS, Replaced, patiently
from siftline.stream.monitor import Monitor
from siftline.stream.routing.router import Routed, Router

log = structlog.get_logger(__name__)

# Seconds that an idle poll waits: how soon SIGTERM is heard, against an idle worker's CPU.
IDLE_SECONDS = 0.5
# A poll this large means that more is waiting, so the next batch is prepared while the broker takes this one.
# After a smaller one the loop waits for the acknowledgement, and lets the next events gather.
BACKLOG_RECORDS, BACKLOG_BYTES = 1024, 2**19
# Behind a backlog nobody waits for the newest event, and a commit costs as much as a thousand of them.
BACKLOG_COMMIT_SECONDS = 0.5
# Seconds without an acknowledgement before /readyz fails.
UNACKNOWLEDGED_SECONDS = 5.0
# After a silence this long the input may have been made again, and a client may not have noticed. Shorter
# catches a quicker swap before the monitor does, and puts a request before more of a quiet topic's events.
SILENCE_SECONDS = 0.5
# Among several inputs, one that is near its dead-letter limit holds a poll down to this many records and no
# fewer. Fewer would keep to its limit more exactly, and slow the other inputs down.
SHARED_POLL_RECORDS = 512


class Session:
    """One membership of the group. After `Interrupted` all that it has not committed is dropped with it."""

    def __init__(self, context: Context, cluster: Cluster, inputs: Sequence[Input]) -> None:
        self._context, self._cluster, self._sizer = context, cluster, context.sizer
        self._inputs = {each.name: each for each in inputs}
        self._paused = [
            each for each in context.inputs if each not in inputs and not each.dead_letter_limit.room()
        ]
        self._topics = {name: context.acceptance.topics[name] for name in self._inputs}
        # Stored with each offset, so that one which belongs to an earlier topic of this name is never used.
        self._notes = {
            name: f"{each.cluster_id}/{each.id}" if each.id else "" for name, each in self._topics.items()
        }
        ids = {name: topic.id for name, topic in self._topics.items()}
        self._router = Router(
            context.settings, context.codec, context.acceptance, ids, context.metrics.time_step
        )
        self._progress = Progress(list(self._inputs), context.metrics)
        self._heard_at = dict.fromkeys(self._inputs, -math.inf)
        self._committed_at = self._end_sought_at = self._gather_until = 0.0
        self._behind = False
        self._partitions: frozenset[Partition] | None = None

    def run(self) -> None:
        """Label events until the worker is stopped or done, or has other inputs to read; then commit."""
        context = self._context
        with self._connected():
            while not (context.stopping.is_set() or context.at_end or self._inputs_change()):
                self._turn()
            self._delivery.settle()
            self._seek_end()

    def _turn(self) -> None:
        self.waiting(0)
        self._linger()
        batches = self._member.poll(limit := self._poll_limit(), self._patience())
        polled_at, records = time.perf_counter(), sum(map(len, batches))
        self._place(batches)
        size = sum([self._deliver(batch, polled_at) for batch in batches])
        self._behind = records >= BACKLOG_RECORDS or size >= BACKLOG_BYTES
        if 0 < records < limit and not self._behind:
            self._gather_until = polled_at + self._context.settings.linger
        if not batches:
            self._pass_over_markers()
        if not self._behind:
            self._delivery.acknowledge()
        if self._delivery.held_bytes > self._context.settings.max_in_flight_bytes // 2:
            self._delivery.settle()
        elif not self._delivery.settled and self._commit_due_in() <= 0:
            self._delivery.commit()
            self._committed_at = time.monotonic()
        if self._context.backfill and time.monotonic() > self._end_sought_at + IDLE_SECONDS:
            # One busy partition must not keep another's last marker from being passed.
            self._pass_over_markers()
            self._seek_end()

    def _linger(self) -> None:
        """A turn costs as much as fifty events. So events that follow others closely wait for more."""
        if (seconds := self._gather_until - time.perf_counter()) > 0:
            time.sleep(seconds)

    def _poll_limit(self) -> int:
        exact = any(model.options.knn == "exact" for model in self._context.classifiers.current)
        room = min(each.dead_letter_limit.room() for each in self._inputs.values())
        if len(self._inputs) > 1:
            room = max(room, SHARED_POLL_RECORDS)
        return min(self._sizer.next_size(exact=exact), room)

    def _pass_over_markers(self) -> None:
        self._delivery.pass_over(self._progress.beyond(self._member.positions()))

    def _deliver(self, batch: Batch, polled_at: float) -> int:
        """Gives the batch's bytes."""
        started = time.perf_counter()
        if not self._progress.read(batch) or polled_at - self._heard_at[batch.topic] > SILENCE_SECONDS:
            self.confirm_inputs([batch.topic])
        self._heard_at[batch.topic] = polled_at
        routed = self._route(batch)
        seconds = time.perf_counter() - started
        self._sizer.note_labelling(len(batch), routed.size, seconds)
        self._inputs[batch.topic].dead_letter_limit.note(len(batch), routed.failures)
        self._delivery.send(routed, polled_at)
        if seconds > 2 * BATCH_SECONDS:
            # The next batch may be slower still, and no transaction may be open while it is labelled.
            self._delivery.settle()
        return routed.size

    def _route(self, batch: Batch) -> Routed:
        """Label a batch, waiting for a codec that cannot read it yet. A long wait leaves the group."""
        context, deadline = self._context, time.monotonic() + STALL_SECONDS
        while True:
            try:
                routed = self._router.route(batch, context.classifiers.current)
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

    def _inputs_change(self) -> bool:
        """Whether an input has nothing but dead letters in sight, or one that was left out can be read."""
        return (
            self._monitor.input_returned
            or not all(each.is_paused() for each in self._paused)
            or not all(
                each.dead_letter_limit.room() or self._bad_run_ends(each) for each in self._inputs.values()
            )
        )

    def _bad_run_ends(self, source: Input) -> bool:
        """Whether there are good events to go on for, although nearly every record has failed of late."""
        context = self._context
        self._delivery.settle()
        topic = context.acceptance.topics[source.name]
        if found := source.lookout.glance(self._cluster, topic, self._router.judge, context.look_up):
            source.dead_letter_limit.forget()
        return found

    def _seek_end(self) -> None:
        """Ask how far the group has come. A partition that another worker holds may yet fall to this one."""
        backfill, self._end_sought_at = self._context.backfill, time.monotonic()
        if backfill and (wanted := [each for each in backfill.unreached if each[0] in self._inputs]):
            stored = self._member.committed(wanted, IDLE_SECONDS) or {}
            backfill.note({each: at.offset for each, at in stored.items() if not self._is_stale(each, at)})

    def _place(self, batches: Sequence[Batch]) -> None:
        """Learn where new partitions start. A dead worker's open transaction can hide that for a while."""
        if not (unplaced := self._progress.unplaced()):
            return
        needed_now = any(
            (batch.topic, each) in unplaced for batch in batches for each in set(batch.partitions)
        )
        stored = self._member.committed(unplaced, REQUEST_TIMEOUT if needed_now else IDLE_SECONDS)
        if stored is None and needed_now:
            raise Interrupted("cannot read the group's offsets")
        if stored is None:
            return
        if stale := [partition for partition, commit in stored.items() if self._is_stale(partition, commit)]:
            self.confirm_inputs({topic for topic, _ in stale})
            self._delivery.settle()
            self._member.commit(dict.fromkeys(stale, 0))
            raise Interrupted(
                f"partitions {stale} had offsets of an earlier input, and start from the beginning"
            )
        self._progress.place(unplaced, {partition: commit.offset for partition, commit in stored.items()})

    def _is_stale(self, partition: Partition, commit: Commit) -> bool:
        """Offsets that were mirrored from another cluster name another topic too, and are good."""
        note, cluster_id = self._notes[partition[0]], self._topics[partition[0]].cluster_id
        return bool(note) and commit.note != note and commit.note.startswith(f"{cluster_id}/")

    def confirm_inputs(self, names: Iterable[str]) -> None:
        """End the session if one of these inputs is not the topic that it began with."""
        for name in names:
            known = self._topics[name].id
            if known and patiently(partial(self._cluster.topic_id, name)) != known:
                raise Replaced(name)

    def committed(self, offsets: GroupOffsets) -> None:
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

    def assigned(self, partitions: frozenset[Partition]) -> None:
        self._context.health.clear("group")
        if partitions != self._partitions:
            self._partitions = partitions
            self._progress.assign(partitions)
            self._context.metrics.rebalances.inc()
            for name in self._inputs:
                numbers = sorted(number for topic, number in partitions if topic == name)
                log.info("partitions assigned", topic=name, partitions=numbers)

    def _connected(self) -> ExitStack:
        context, cluster, settings = self._context, self._cluster, self._context.settings
        with ExitStack() as stack:
            self._monitor = Monitor(
                cluster, context.acceptance.topics, settings.input, self._progress, context.health
            )
            stack.callback(self._monitor.close)
            self._member = stack.enter_context(closing(cluster.member(self._notes, settings, self)))
            self._delivery = Delivery(context, cluster, self._member, self._router, self)
            stack.callback(self._delivery.close)
            stack.callback(context.health.clear, "codec")
            stack.callback(self._progress.assign, frozenset())
            stack.callback(context.health.block, "group", "the consumer group is not joined")
            return stack.pop_all()
