"""Send, acknowledge, commit: the order of these three is the promise that nothing is lost."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import structlog

from siftline.ops.metrics import Metrics
from siftline.settings import Settings
from siftline.stream.clients import Cluster, Interrupted, Member, Offsets, Rebalancing, Rejected, Writer
from siftline.stream.clients.interface import REQUEST_TIMEOUT
from siftline.stream.preflight import written_topics
from siftline.stream.routing import Routed, Router
from siftline.stream.topics import STALL_SECONDS, wire_bytes

log = structlog.get_logger(__name__)

# How often a wait for the broker looks up, to beat and to hear of a deleted topic.
_WAIT_SECONDS = 0.5


@dataclass(slots=True)
class _Sent:
    routed: Routed
    polled_at: float
    refusals: dict[str, str]
    latency: float = 0.0
    acknowledged_at: float = 0.0


class Delivery:
    """Holds batches from their sending to their commit.

    One batch at most awaits its acknowledgement, while the loop prepares the next. So a failure can never
    let a later batch overtake an earlier one.
    """

    def __init__(
        self,
        settings: Settings,
        cluster: Cluster,
        member: Member,
        router: Router,
        metrics: Metrics,
        *,
        transactional_id: str | None,
        on_wait: Callable[[float], None],
        on_commit: Callable[[Offsets], None],
    ) -> None:
        self._settings, self._cluster, self._member = settings, cluster, member
        self._router, self._metrics = router, metrics
        self._transactional_id, self._on_wait, self._on_commit = transactional_id, on_wait, on_commit
        self._writer = self._open_writer()
        self._in_flight: _Sent | None = None
        self._acknowledged: list[_Sent] = []
        self._offsets: Offsets = {}
        self.held_bytes = 0

    @property
    def settled(self) -> bool:
        """Everything sent is committed."""
        return not (self._in_flight or self._offsets)

    def send(self, routed: Routed, polled_at: float, refusals: dict[str, str] | None = None) -> None:
        """Start writing a batch, once the one before it is acknowledged."""
        self.acknowledge()
        started = time.perf_counter()
        self._in_flight = _Sent(routed, polled_at, refusals or {})
        # The writer raises this again when it is flushed.
        with suppress(Rejected):
            self._write(routed)
        self._metrics.time_step("send", time.perf_counter() - started)

    def acknowledge(self) -> None:
        """Wait until the broker has the batch in flight. Only then are its offsets put up for commit."""
        sent, self._in_flight = self._in_flight, None
        if sent is None:
            return
        started = time.perf_counter()
        try:
            self._flush()
        except Rejected as rejection:
            self._isolate(sent, rejection)
            return
        now = time.perf_counter()
        sent.latency, sent.acknowledged_at = now - sent.polled_at, time.time()
        self._acknowledged.append(sent)
        self._offsets |= sent.routed.source.next_offsets()
        self.held_bytes += sent.routed.size
        self._metrics.time_step("acknowledge", now - started)

    def pass_over(self, offsets: Offsets) -> None:
        """Put offsets up for commit that lie past transaction markers and aborted records alone."""
        self.acknowledge()
        self._offsets |= offsets

    def commit(self) -> bool:
        """Commit all that was sent. False if a rebalance is in the way; the work is then kept for later."""
        self.acknowledge()
        if not self._offsets:
            return True
        started = time.perf_counter()
        try:
            if self._transactional_id:
                self._writer.commit(self._member, self._offsets)
            else:
                self._member.commit(self._offsets)
        except Interrupted as error:
            self._metrics.commit_failures.inc()
            if not isinstance(error, Rebalancing):
                raise
            if self._transactional_id:
                self._renew_writer()
            return False
        self._metrics.time_step("commit", time.perf_counter() - started)
        for sent in self._acknowledged:
            self._count(sent)
        self._on_commit(self._offsets)
        self._acknowledged, self._offsets, self.held_bytes = [], {}, 0
        return True

    def settle(self) -> None:
        """Commit all that was sent, waiting out a rebalance if need be."""
        deadline = time.monotonic() + REQUEST_TIMEOUT
        while not self.commit():
            if time.monotonic() > deadline:
                raise Interrupted("cannot commit: the group does not finish rebalancing")
            time.sleep(0.1)

    def close(self) -> None:
        self._writer.close()

    def _open_writer(self) -> Writer:
        limits = map(self._router.limit, written_topics(self._settings))
        return self._cluster.writer(
            wire_bytes(limits), self._transactional_id, self._settings.transaction_timeout
        )

    def _write(self, routed: Routed) -> None:
        for batch in routed.batches:
            self._writer.send(batch)

    def _flush(self) -> None:
        started = time.monotonic()
        while not self._writer.flush(_WAIT_SECONDS):
            waited = time.monotonic() - started
            self._on_wait(waited)
            if waited > STALL_SECONDS:
                raise Interrupted(f"the brokers have not acknowledged a batch in {STALL_SECONDS:.0f} s")

    def _renew_writer(self) -> None:
        """Replace a failed writer. That aborts its transaction, so the uncommitted batches are sent again."""
        self._writer.close()
        self._writer = self._open_writer()
        if self._transactional_id:
            try:
                for sent in self._acknowledged:
                    self._write(sent.routed)
                self._flush()
            except Rejected as rejection:
                raise Interrupted(str(rejection)) from None

    def _isolate(self, sent: _Sent, rejection: Rejected) -> None:
        """Find the rejected record by halving its batch, and route it elsewhere.

        This is rare: the router keeps back whatever the topics' visible configuration rules out.
        """
        source, refusals = sent.routed.source, sent.refusals
        if len(source) > 1:
            half = len(source) // 2
            parts = [source.take(range(half)), source.take(range(half, len(source)))]
        else:
            log.warning(str(rejection), source=f"{source.topic}/{source.partitions[0]}/{source.offsets[0]}")
            parts = [source]
            if rejection.too_large:
                (rejected,) = (batch[0] for batch in sent.routed.batches if batch.topic == rejection.topic)
                self._router.learn_limit(rejection.topic, rejected)
            else:
                refusals = refusals | {rejection.topic: str(rejection)}
        self._renew_writer()
        for part in parts:
            self._on_wait(0)
            self.settle()
            self.send(self._router.route(part, sent.routed.model, refusals), sent.polled_at, refusals)
        self.settle()

    def _count(self, sent: _Sent) -> None:
        routed, metrics = sent.routed, self._metrics
        metrics.count_events(routed.predictions, routed.withheld)
        metrics.time_events(sent.latency, routed.source.timestamps, sent.acknowledged_at)
        if routed.failures:
            metrics.count_dead_letters(failure.reason for failure in routed.failures.values())
        if routed.tombstones:
            metrics.tombstones.inc(routed.tombstones)
        if routed.reviews:
            metrics.reviews.inc(routed.reviews)
