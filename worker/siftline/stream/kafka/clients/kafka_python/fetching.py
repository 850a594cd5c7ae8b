"""The library's fetcher, made to hand over whole record batches, with one request for each poll."""

import math
import struct
import time
from collections.abc import Iterator
from threading import Event, Lock
from typing import Any, NamedTuple

from crc32c import crc32c
from kafka import errors
from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecordBatch

from siftline.errors import SiftlineError
from siftline.stream.kafka.clients.kafka_python import wire

# Seconds that a poll with records in hand waits for the answers that it has just asked for. Those of a near
# broker then join the batch, and are not a turn late. A quiet broker adds this delay now and then.
ANSWER_SECONDS = 0.004
# Seconds between tries while nothing can be fetched.
_RETRY_SECONDS = 0.05

# A batch's offset, length, leader's epoch, format, checksum, attributes, last offset from the first, first
# and largest timestamp, and producer; then, past its epoch and sequence number, its count of records.
_HEADER = struct.Struct(">qiibIhiqqq6xi")
_START = struct.Struct(">8xi4xb")
_BEFORE_LENGTH_ENDS, _BEFORE_CHECKED = 12, 21
_IN_TRANSACTION = DefaultRecordBatch.TRANSACTIONAL_MASK | DefaultRecordBatch.CONTROL_MASK


class Stored(NamedTuple):
    """A record batch whose records are still as the broker keeps them."""

    records: memoryview
    compression: int
    fetched: wire.Fetched


class Answer(NamedTuple):
    """What one fetch got of one partition. The library takes it for a record at its last offset."""

    offset: int
    batches: list[Stored]


class _WholeBatches(Fetcher.PartitionRecords):  # type: ignore[misc]
    """A producer that sends events one at a time makes a batch of each, so a batch must cost little too."""

    def _unpack_records(self, partition: Any, records: Any, *_deserializers: object) -> Iterator[Answer]:
        batches: list[Stored] = []
        try:
            self._read_batches(memoryview(records._buffer), partition.partition, batches)
        finally:
            # The batches before a faulty one are handed on first.
            if batches:
                yield Answer(self.next_fetch_offset - 1, batches)
        self.drain()

    def _read_batches(self, data: memoryview, partition: int, batches: list[Stored]) -> None:
        """Add the committed batches. A fetch may cut its last one short."""
        start = 0
        while start + _START.size <= len(data):
            length, form = _START.unpack_from(data, start)
            end = start + _BEFORE_LENGTH_ENDS + length
            if end > len(data):
                break
            if form < 2:
                raise SiftlineError(
                    "the topic holds records written before Kafka 0.11: use --client librdkafka"
                )
            if end - start < _HEADER.size:
                raise errors.CorruptRecordError(f"a record batch of partition {partition} is too short")
            base, _, epoch, _, checksum, flags, last, first_time, last_time, producer, count = (
                _HEADER.unpack_from(data, start)
            )
            if self.check_crcs and crc32c(data[start + _BEFORE_CHECKED : end]) != checksum:
                raise errors.CorruptRecordError(f"the record batch at {partition}/{base} fails its checksum")
            if not flags & _IN_TRANSACTION or self._is_committed(
                data[start:end], flags, producer, base + last
            ):
                stamped = bool(flags & DefaultRecordBatch.TIMESTAMP_TYPE_MASK)
                whole = wire.Fetched(
                    count, partition, base, last_time if stamped else first_time, stamped, self.fetch_offset
                )
                batches.append(
                    Stored(data[start + _HEADER.size : end], flags & DefaultRecordBatch.CODEC_MASK, whole)
                )
            self.leader_epoch, self.next_fetch_offset, start = epoch, base + last + 1, end

    def _is_committed(self, batch: memoryview, flags: int, producer: int, last_offset: int) -> bool:
        """Whether a transaction's batch holds records to hand on. Its closing marker holds none."""
        self._consume_aborted_transactions_up_to(last_offset)
        if not flags & DefaultRecordBatch.CONTROL_MASK:
            return producer not in self.aborted_producer_ids
        # Compaction may have removed the marker's one record.
        if any(marker.abort for marker in DefaultRecordBatch(batch)):
            self.aborted_producer_ids.discard(producer)
        return False


class Fetching:
    """Takes the place of `Fetcher.fetch_records`, which waits for its I/O thread twice in each poll."""

    def __init__(self, fetcher: Any) -> None:
        self._fetcher, self._news = fetcher, Event()
        self._positions = Lock()
        """Held while the library's positions are moved on, or put into requests."""
        self._asked: list[Any] | None = []
        """The futures of the last requests; None until the I/O thread has sent them."""
        self._answers = 0
        self._failure: Exception | None = None
        fetcher.PartitionRecords, fetcher.fetch_records = _WholeBatches, self._fetch_records

    def _fetch_records(self, most: int, update_offsets: bool, timeout_ms: float) -> tuple[Any, bool]:
        """Gives the answers by partition, and False: the library need not sleep on an empty result."""
        started, answers_before = time.monotonic(), self._answers
        if self._failure:
            raise self._failure
        found = self._take(most, {})
        if self._asked is not None:
            self._asked = None
            self._fetcher._net.call_soon_threadsafe(self._ask)
        # A caller that will not wait is behind, and labels these records while the next are fetched.
        while timeout_ms:
            self._news.clear()
            patience = min(timeout_ms / 1000, self._patience(bool(found), self._answers > answers_before))
            if not patience or not self._news.wait(started + patience - time.monotonic()):
                return self._take(most, found), False
        return found, False

    def _patience(self, in_hand: bool, answered: bool) -> float:
        """For how many seconds from its start the poll should wait."""
        asked = self._asked
        if in_hand or self._fetcher._completed_fetches:
            return 0 if asked is not None and all(future.is_done for future in asked) else ANSWER_SECONDS
        if answered:
            return 0  # That broker had nothing, and must be asked again.
        # With no request under way, a leader or an offset is being looked up.
        return (
            math.inf if asked is None or self._fetcher._nodes_with_pending_fetch_requests else _RETRY_SECONDS
        )

    def _take(self, most: int, found: dict[Any, list[Answer]]) -> dict[Any, list[Answer]]:
        try:
            with self._positions:
                more = self._fetcher.fetched_records(most)[0]
        except Exception as error:
            if not found:
                raise
            # The library's positions are past what was found, so that goes first.
            self._failure, more = error, {}
        for partition, answers in more.items():
            found.setdefault(partition, []).extend(answers)
        return found

    async def _ask(self) -> None:
        """Runs on the I/O thread."""
        futures = []
        try:
            with self._positions:
                futures = await self._fetcher._send_fetches_async()
        except Exception as error:
            self._failure = error
        self._asked = futures
        for future in futures:
            future.add_both(self._hear)
        if not futures:
            self._news.set()

    def _hear(self, outcome: object) -> None:
        self._answers += not isinstance(outcome, Exception)
        self._news.set()
