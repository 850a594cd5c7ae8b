"""Send, acknowledge, commit: the order of these three is the promise that nothing is lost."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import structlog

from siftline.stream.context import Context
from siftline.stream.kafka.clients import (
    Cluster,
    GroupOffsets,
    Interrupted,
    Member,
    Rebalancing,
    Rejected,
    Writer,
)
from siftline.stream.kafka.clients.interface import REQUEST_TIMEOUT
from siftline.stream.kafka.records import Record
from siftline.stream.kafka.topics import STALL_SECONDS, of_topic, wire_bytes
from siftline.stream.preflight import written_topics
from siftline.stream.routing.router import Routed, Router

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


class Owner(Protocol):
    """What the session that owns a delivery does at its steps. Each may raise, to end the session."""

    def waiting(self, unacknowledged: float) -> None:
        """The brokers have not acknowledged a batch for so many seconds."""

    def confirm_inputs(self, names: Iterable[str]) -> None:
        """A transaction with offsets of these topics is about to be committed."""

    def committed(self, offsets: GroupOffsets) -> None: ...


class Delivery:
    """Holds batches from their sending to their commit.

    One batch at most awaits its acknowledgement, while the loop prepares the next. So a failure can never
    let a later batch overtake an earlier one.
    """

    def __init__(
        self, context: Context, cluster: Cluster, member: Member, router: Router, owner: Owner
    ) -> None:
        self._context, self._cluster, self._member = context, cluster, member
        self._router, self._owner, self._metrics = router, owner, context.metrics
        self._transactional_id = context.transactional_id
        self._writer = self._open_writer()
        self._in_flight: _Sent | None = None
        self._acknowledged: list[_Sent] = []
        self._offsets: GroupOffsets = {}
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
        except Interrupted:
            self._note_wait(sent.routed, time.perf_counter() - started)
            for batch in sent.routed.batches:
                self._context.acceptance.note_unanswered(batch)
            raise
        now = time.perf_counter()
        self._note_wait(sent.routed, now - started)
        sent.latency, sent.acknowledged_at = now - sent.polled_at, time.time()
        self._acknowledged.append(sent)
        self._offsets |= of_topic(sent.routed.source.topic, sent.routed.source.next_offsets())
        self.held_bytes += sent.routed.size
        self._metrics.time_step("acknowledge", now - started)

    def pass_over(self, offsets: GroupOffsets) -> None:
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
                self._owner.confirm_inputs({topic for topic, _ in self._offsets})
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
        self._owner.committed(self._offsets)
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
        settings = self._context.settings
        limits = map(self._context.acceptance.size_limit, written_topics(settings))
        return self._cluster.writer(wire_bytes(limits), self._transactional_id, settings.transaction_timeout)

    def _note_wait(self, routed: Routed, seconds: float) -> None:
        self._context.sizer.note_wait(len(routed.source), routed.size, seconds)

    def _write(self, routed: Routed) -> None:
        for batch in routed.batches:
            self._writer.send(batch)

    def _flush(self) -> None:
        started = time.monotonic()
        while not self._writer.flush(_WAIT_SECONDS):
            waited = time.monotonic() - started
            self._owner.waiting(waited)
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
            # A review topic may have got a copy from each classifier.
            (written,) = (batch for batch in sent.routed.batches if batch.topic == rejection.topic)
            self._context.acceptance.learn(rejection, max(written, key=Record.wire_size))
            # Of a record that is too large, the router may yet make a smaller one.
            if rejection.fault != "size":
                refusals = refusals | {rejection.topic: str(rejection)}
        self._renew_writer()
        for part in parts:
            self._owner.waiting(0)
            self.settle()
            self.send(self._router.route(part, sent.routed.models, refusals), sent.polled_at, refusals)
        self.settle()

    def _count(self, sent: _Sent) -> None:
        routed, metrics = sent.routed, self._metrics
        classifiers = zip(self._context.classifiers.metrics, routed.predictions, routed.reviews, strict=True)
        for own, predictions, reviews in classifiers:
            own.count_events(predictions, routed.withheld)
            if reviews:
                own.reviews.inc(reviews)
        metrics.time_events(sent.latency, routed.source.timestamps, sent.acknowledged_at)
        letters = [*routed.failures.values(), *routed.refused_copies.values()]
        metrics.count_dead_letters(failure.reason for failure in letters)
        for topic, count in routed.copies.items():
            metrics.routed.labels(topic).inc(count)
        if routed.tombstones:
            metrics.tombstones.inc(routed.tombstones)
        if routed.restamped:
            metrics.restamped.inc(routed.restamped)
        if letters or routed.restamped:
            self._context.notices.count(letters, routed.restamped)
