"""Reading with kafka-python: whole record batches from its fetcher, and group joins on our terms."""

import gc
import math
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from threading import Event
from typing import Any, NoReturn

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.consumer.subscription_state import TopicPartitionState
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

from siftline.settings.stream import StreamSettings
from siftline.stream.kafka.clients import properties
from siftline.stream.kafka.clients.interface import (
    REQUEST_TIMEOUT,
    Commit,
    GroupOffsets,
    Interrupted,
    Listener,
    Offsets,
    Partition,
)
from siftline.stream.kafka.clients.kafka_python import expansion
from siftline.stream.kafka.clients.kafka_python.common import Opener, translated
from siftline.stream.kafka.clients.kafka_python.fetching import Fetching, Stored
from siftline.stream.kafka.records import Batch

_CLOSE_MS = 2_000
# The library leaves fetched bytes in reference cycles, and the collector counts objects, not bytes. So it is
# run after this many: less holds less garbage, and each run stops the loop for some milliseconds.
_COLLECT_BYTES = 64 * 2**20


class _Waiting:
    """What has been fetched of one topic, and not yet handed on. It is expanded only as it is taken."""

    def __init__(self, topic: str) -> None:
        self.fetched: deque[Stored] = deque()
        self._pieces: Iterator[expansion.Piece] = iter(())
        self._next_piece: expansion.Piece | None = None
        self._unpacked = Batch(topic)

    def __bool__(self) -> bool:
        return bool(self.fetched or self._next_piece or self._unpacked)

    def partitions(self) -> set[int]:
        waiting = {each.fetched.partition for each in self.fetched} | set(self._unpacked.partitions)
        if self._next_piece:
            waiting.add(self._next_piece.fetched.partition)
        return waiting

    def take(self, limit: int, room: int) -> tuple[Batch, int]:
        """Up to `limit` records and about `room` bytes; and how many bytes were expanded for them."""
        batch, expanded = self._unpacked, 0
        if len(batch) < limit and (self._next_piece or self.fetched):
            pieces = self._take_pieces(limit - len(batch), room - sum(map(len, filter(None, batch.values))))
            expanded = sum(len(piece.body) for piece in pieces)
            try:
                batch.extend(expansion.unpack(batch.topic, pieces))
            except ValueError as error:
                raise errors.CorruptRecordError(error) from None
        self._unpacked = batch.take(range(limit, len(batch)))
        return batch.take(range(limit)) if self._unpacked else batch, expanded

    def _take_pieces(self, records: int, room: int) -> list[expansion.Piece]:
        pieces = []
        while records > 0 and room > 0 and (piece := self._take_piece()):
            pieces.append(piece)
            records -= piece.fetched.records
            room -= len(piece.body)
        return pieces

    def _take_piece(self) -> expansion.Piece | None:
        """The piece after it is read ahead, to know whether its record batch has more."""
        while self._next_piece is None and self.fetched:
            self._pieces = expansion.pieces(*self.fetched.popleft())
            self._next_piece = next(self._pieces, None)
        piece, self._next_piece = self._next_piece, next(self._pieces, None)
        return piece


class _Consumer:
    """What a reader and a member share."""

    def __init__(self, opener: Opener, topics: Collection[str], config: Mapping[str, object]) -> None:
        self._topics, self._action = list(topics), f"read topic {' or '.join(map(repr, topics))}"
        self._consumer = opener.open(
            KafkaConsumer,
            {
                "enable_auto_commit": False,
                "auto_offset_reset": "earliest",
                "isolation_level": "read_committed",
                "fetch_max_bytes": properties.FETCH_BYTES,
                # Take all of a fetch at once, so that the next one is under way while we work.
                "max_poll_records": 2**31,
                **config,
            },
        )
        Fetching(self._consumer._fetcher)
        self._waiting: dict[str, _Waiting] = {}
        """By topic, where anything waits. Nothing more is taken from the library until all of it has gone."""
        self._uncollected = 0

    def _poll(self, limit: int, timeout: float) -> list[Batch]:
        batches, room = [], properties.FETCH_BYTES
        with translated(self._action):
            if not self._waiting:
                for partition, answers in self._consumer.poll(timeout * 1000).items():
                    if partition.topic not in self._waiting:
                        self._waiting[partition.topic] = _Waiting(partition.topic)
                    for answer in answers:
                        self._waiting[partition.topic].fetched += answer.batches
            while self._waiting and limit > 0 and room > 0:
                topic = next(iter(self._waiting))
                batch, expanded = self._waiting[topic].take(limit, room)
                limit, room = limit - len(batch), room - expanded
                batches += [batch] if batch else []
                if self._waiting[topic]:
                    self._waiting[topic] = self._waiting.pop(topic)  # To the back of the queue.
                    break
                del self._waiting[topic]
        self._uncollected += properties.FETCH_BYTES - room
        if self._uncollected > _COLLECT_BYTES:
            self._uncollected = 0
            gc.collect()
        return batches

    def _positions(self) -> GroupOffsets:
        waiting = {(topic, number) for topic, each in self._waiting.items() for number in each.partitions()}
        positions = {each: state.position for each, state in self._consumer._subscription.assignment.items()}
        return {
            (each.topic, each.partition): position.offset
            for each, position in positions.items()
            if position is not None and each not in waiting
        }

    def close(self) -> None:
        with suppress(Exception):
            self._consumer.close(autocommit=False, timeout_ms=_CLOSE_MS)


class KafkaPythonReader(_Consumer):
    def __init__(self, opener: Opener, topic: str, start: Offsets) -> None:
        super().__init__(opener, [topic], {})
        self._consumer.assign([TopicPartition(topic, partition) for partition in start])
        for partition, offset in start.items():
            self._consumer.seek(TopicPartition(topic, partition), offset)

    def poll(self, limit: int, timeout: float) -> Batch:
        batches = self._poll(limit, timeout)
        return batches[0] if batches else Batch(self._topics[0])

    def positions(self) -> Offsets:
        return {partition: offset for (_, partition), offset in self._positions().items()}


class _JoinDue(Exception):
    pass


def _announce_join(timeout_ms: float) -> NoReturn:
    raise _JoinDue


def _find_only_when_unknown(coordinator: Any) -> None:
    """Each poll would wait for the I/O thread, only to hear that the group's coordinator is known."""
    find = coordinator.ensure_coordinator_ready
    coordinator.ensure_coordinator_ready = lambda timeout_ms=None: (
        coordinator.coordinator_id is not None or find(timeout_ms)
    )


class KafkaPythonMember(_Consumer):
    """Left to itself, the library joins from within `poll`, calls its listener where no commit is possible,
    and forgets a join that ends between two polls. So it only announces that a join is due, and we run it.
    """

    def __init__(
        self, opener: Opener, notes: Mapping[str, str], settings: StreamSettings, listener: Listener
    ) -> None:
        session_ms = int(settings.session_timeout * 1000)
        config = {
            "group_id": settings.group_id,
            "group_instance_id": settings.instance_id,
            "session_timeout_ms": session_ms,
            "heartbeat_interval_ms": min(properties.HEARTBEAT_MS, session_ms // 3),
            "partition_assignment_strategy": [CooperativeStickyAssignor],
            "metadata_max_age_ms": properties.PARTITIONS_REFRESH_MS,
        }
        super().__init__(opener, notes, config)
        self._group, self._listener, self._notes = settings.group_id, listener, notes
        self._coordinator = self._consumer._coordinator
        self._coordinator.ensure_active_group = _announce_join
        _find_only_when_unknown(self._coordinator)
        # Heartbeats are the I/O thread's. A poll that looked out for them would spin while one is late.
        self._coordinator.time_to_next_poll = lambda: math.inf
        self._member_id: str | None = None
        self._join: Any = None
        self._join_over = Event()
        self._consumer.subscribe(self._topics)

    def poll(self, limit: int, timeout: float) -> list[Batch]:
        with translated(f"take part in group {self._group!r}"):
            if self._join is None:
                try:
                    if self._waiting:
                        self._coordinator.poll(timeout_ms=0)
                    return self._poll(limit, timeout)
                except _JoinDue:
                    self._begin_join()
            if self._join_over.wait(timeout):
                self._end_join()
        return []

    def _begin_join(self) -> None:
        if self._member_id is not None:
            self.generation()
        self._listener.releasing()
        self._waiting.clear()
        self._join_over.clear()
        self._join = self._consumer._manager.call_soon(self._joining)
        self._join.add_both(lambda _: self._join_over.set())

    async def _joining(self) -> None:
        # A leader that has not yet heard of a topic would hand out none of its partitions.
        cluster = self._consumer._cluster
        while not all(map(cluster.partitions_for_topic, self._topics)):
            await cluster.request_update()
        await self._coordinator.ensure_active_group_async()

    def _end_join(self) -> None:
        join, self._join = self._join, None
        if join.exception:
            raise join.exception
        self._member_id = self.generation().member_id
        # All that was polled is committed, and only the group's offsets are sure to be current.
        assignment = self._consumer._subscription.assignment
        for partition in assignment:
            assignment[partition] = TopicPartitionState()
        self._listener.assigned(frozenset((each.topic, each.partition) for each in assignment))

    def generation(self) -> Any:
        """Our place in the group. Brokers take a transaction's offsets unchecked if it names none."""
        metadata = self._consumer.group_metadata()
        if metadata.generation_id < 0 or self._member_id not in (None, metadata.member_id):
            raise Interrupted(f"group {self._group!r} has dropped this worker")
        return metadata

    def positions(self) -> GroupOffsets:
        return {} if self._join else self._positions()

    def committed(self, partitions: Collection[Partition], timeout: float) -> dict[Partition, Commit] | None:
        wanted = [TopicPartition(*partition) for partition in partitions]
        with translated(f"read the offsets of group {self._group!r}"), suppress(errors.KafkaTimeoutError):
            found = self._coordinator.fetch_committed_offsets(wanted, timeout_ms=timeout * 1000)
            return {
                (each.topic, each.partition): Commit(at.offset, at.metadata or "")
                for each, at in found.items()
            }
        return None

    def commit(self, offsets: GroupOffsets) -> None:
        with translated(f"commit to group {self._group!r}"):
            self._consumer.commit(self.native(offsets), timeout_ms=REQUEST_TIMEOUT * 1000)

    def native(self, offsets: GroupOffsets) -> dict[Any, Any]:
        return {
            TopicPartition(topic, partition): OffsetAndMetadata(offset, self._notes[topic], -1)
            for (topic, partition), offset in offsets.items()
        }
