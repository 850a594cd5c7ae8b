"""Writing with kafka-python: whole record batches go to its accumulator, with one future each."""

import time
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer, TopicPartition, errors
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from siftline.stream.kafka.clients import properties
from siftline.stream.kafka.clients.interface import REQUEST_TIMEOUT, Fault, GroupOffsets, Member, Rejected
from siftline.stream.kafka.clients.kafka_python import wire
from siftline.stream.kafka.clients.kafka_python.common import Opener, translated
from siftline.stream.kafka.clients.kafka_python.reading import KafkaPythonMember
from siftline.stream.kafka.records import Batch

_FAULTS: dict[type, Fault] = {
    errors.MessageSizeTooLargeError: "size",
    errors.RecordListTooLargeError: "size",
    errors.InvalidTimestampError: "timestamp",
    errors.InvalidRecordError: "other",
}
# How long a writer that is giving up waits for the brokers. They abort the transaction later anyway.
_ABORT_SECONDS = 2.0
# A flush looks out for a failure this often.
_SLICE_SECONDS = 0.1
# Nearly every transaction starts while the broker is still closing the last one, and waits this long.
_RETRY_MS = 10
# With no batch to send, the sender wakes this often.
_IDLE_MS = 1000


def _skip_empty_rounds(sender: Any) -> None:
    """The sender goes through every partition whenever it wakes, whether a batch waits or not."""
    send_batches, accumulator = sender._send_producer_data, sender._accumulator

    def send_waiting() -> float:
        """Gives the milliseconds for which the sender may sleep. Whoever adds a batch wakes it."""
        sleep_ms = send_batches() if any(list(accumulator._batches.values())) else 0
        return sleep_ms if any(list(accumulator._batches.values())) else _IDLE_MS

    sender._send_producer_data = send_waiting


class KafkaPythonWriter:
    def __init__(
        self, opener: Opener, batch_bytes: int, transactional_id: str | None, transaction_timeout: float
    ) -> None:
        config = {
            "enable_idempotence": True,
            "acks": "all",
            "transactional_id": transactional_id,
            "transaction_timeout_ms": int(transaction_timeout * 1000),
            # A batch that expired would let later ones overtake it. The caller decides when to give up.
            "delivery_timeout_ms": 2**31 - 1,
            "max_block_ms": REQUEST_TIMEOUT * 1000,
            "max_request_size": properties.REQUEST_BYTES,
        }
        if transactional_id:
            config["retry_backoff_ms"] = _RETRY_MS
        self._producer = opener.open(KafkaProducer, config)
        self._sender = self._producer._sender
        # Splitting a batch needs a future per record.
        self._sender._can_split = lambda batch, error: False
        _skip_empty_rounds(self._sender)
        self._transactions = self._producer._transaction_manager if transactional_id else None
        self._in_transaction = False
        self._batch_bytes = batch_bytes
        self._waiting: list[Any] = []
        self._failure: tuple[str, Exception] | None = None
        if self._transactions:
            try:
                with translated(f"use transactional id {transactional_id!r}"):
                    self._producer.init_transactions()
            except BaseException:
                self.close()
                raise

    def send(self, batch: Batch) -> None:
        self._raise_failure()
        with translated(f"write to topic {batch.topic!r}"):
            self._sender.add_topic(batch.topic)
            self._begin()
            batches = [self._batch(batch.topic, packed) for packed in wire.pack(batch, self._batch_bytes)]
            if self._transactions:
                self._raise_transaction_error()
                for each in batches:
                    self._transactions.maybe_add_partition_to_transaction(each.topic_partition)
        accumulator = self._producer._accumulator
        for each in batches:
            with accumulator._tp_lock(each.topic_partition):
                accumulator._incomplete.add(each)
                accumulator._batches[each.topic_partition].append(each)
            self._waiting.append(each.produce_future)
        self._sender.wakeup()

    def _batch(self, topic: str, packed: wire.Packed) -> Any:
        records = MemoryRecordsBuilder(2, self._producer.config["compression_attrs"], 0)
        records.skip(packed.records)
        builder = records._builder
        builder._buffer += packed.body
        builder._num_records, builder._last_offset = packed.records, packed.records - 1
        builder._first_timestamp, builder._max_timestamp = packed.base_timestamp, packed.max_timestamp
        batch = ProducerBatch(TopicPartition(topic, packed.partition), records)
        batch.produce_future.add_callback(self._answered, topic)
        return batch

    def _answered(self, topic: str, answer: tuple[int, int, Any]) -> None:
        """Runs on the sender's thread, before it sends anything more."""
        error_of_record = answer[2]
        if error_of_record is None or self._failure:
            return
        error = error_of_record(0)
        # The library gives a bare KafkaError to the innocent records of a batch with an invalid one.
        if "invalid records" in str(error):
            error = errors.InvalidRecordError()
        self._failure = topic, error
        if not self._transactions:
            self._sender.force_close()

    def flush(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while self._waiting and not self._failure:
            # In slices, since a sender that has stopped on a failure leaves later batches unanswered.
            if self._waiting[-1].wait(min(max(deadline - time.monotonic(), 0), _SLICE_SECONDS)):
                self._waiting.pop()
            elif time.monotonic() >= deadline:
                break
        self._raise_failure()
        return not self._waiting

    def _raise_failure(self) -> None:
        if self._failure is None:
            return
        topic, error = self._failure
        if type(error) in _FAULTS:
            raise Rejected(topic, type(error).__name__, _FAULTS[type(error)])
        with translated(f"write to topic {topic!r}"):
            raise error if isinstance(error, errors.KafkaError) else errors.KafkaError(error)

    def _raise_transaction_error(self) -> None:
        if self._transactions and self._transactions.has_error():
            # The sender fails the batches a moment after it notes the error, and they name the topic.
            self.flush(_ABORT_SECONDS)
            raise self._transactions.last_error

    def commit(self, member: Member | None = None, offsets: GroupOffsets | None = None) -> None:
        assert self._transactions
        with translated("commit a transaction"):
            self._begin()
            if offsets:
                assert isinstance(member, KafkaPythonMember)
                native = member.native(offsets)
                self._await(self._transactions.send_offsets_to_transaction(native, member.generation()))
            self._await(self._transactions.begin_commit())
        self._in_transaction = False

    def _begin(self) -> None:
        if self._transactions and not self._in_transaction:
            self._transactions.begin_transaction()
            self._in_transaction = True

    def _await(self, request: Any, timeout: float = REQUEST_TIMEOUT) -> None:
        """The producer's own methods wait for these requests without a limit."""
        self._sender.wakeup()
        if not request.wait(timeout * 1000):
            raise errors.KafkaTimeoutError("the transaction coordinator does not answer")

    def close(self) -> None:
        with suppress(Exception):
            if self._transactions and self._in_transaction:
                self._await(self._transactions.begin_abort(), _ABORT_SECONDS)
        with suppress(Exception):
            self._sender.force_close()
        self._sender.join(_ABORT_SECONDS)
        # The producer's own close would flush, here or at exit.
        self._producer._closed = True
        self._producer.close()
