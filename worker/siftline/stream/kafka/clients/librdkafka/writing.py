"""Writing with confluent-kafka."""

import time
from collections import deque
from contextlib import suppress
from itertools import repeat

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from siftline.stream.kafka.clients.interface import REQUEST_TIMEOUT, Fault, GroupOffsets, Member, Rejected
from siftline.stream.kafka.clients.librdkafka.common import Opener, kafka_error, translate, translated, within
from siftline.stream.kafka.clients.librdkafka.reading import LibrdkafkaMember
from siftline.stream.kafka.records import BATCH_OVERHEAD, Batch

_FAULTS: dict[int, Fault] = {
    KafkaError.MSG_SIZE_TOO_LARGE: "size",
    KafkaError.RECORD_LIST_TOO_LARGE: "size",
    KafkaError.INVALID_TIMESTAMP: "timestamp",
    KafkaError.INVALID_RECORD: "other",
}
# How long a writer that is giving up waits for the brokers. They abort the transaction later anyway.
_ABORT_SECONDS = 2.0
# After a fatal error a flush waits out its time before it says so.
_SLICE_SECONDS = 0.1
# Long enough to gather a batch as it is handed over. A flush does not wait for it.
_LINGER_MS = 20


class LibrdkafkaWriter:
    def __init__(
        self, opener: Opener, batch_bytes: int, transactional_id: str | None, transaction_timeout: float
    ) -> None:
        failures: list[tuple[KafkaError, Message]] = []
        config: dict[str, object] = {
            "enable.idempotence": True,
            "acks": "all",
            "batch.size": max(batch_bytes - BATCH_OVERHEAD, 1),
            "linger.ms": _LINGER_MS,
            # The topic's limit is the one that counts, and the caller bounds what is in flight.
            "message.max.bytes": 10**9,
            "queue.buffering.max.messages": 0,
            "delivery.report.only.error": True,
            "on_delivery": lambda *report: failures.append(report),
        }
        if transactional_id:
            config["transactional.id"] = transactional_id
            # Offsets wait for their coordinator's connection to come back, so it must do that unasked.
            config["enable.sparse.connections"] = False
            config["transaction.timeout.ms"] = int(transaction_timeout * 1000)
        else:
            # No record may overtake one that failed or expired. The caller decides when to give up.
            config["enable.gapless.guarantee"] = True
            config["message.timeout.ms"] = 0
        self._failures = failures
        self._producer = opener.open(Producer, config)
        self._transactional = bool(transactional_id)
        self._in_transaction = False
        self._fatal: KafkaError | None = None
        self._topics: set[str] = set()
        if transactional_id:
            try:
                with translated(f"use transactional id {transactional_id!r}"):
                    self._producer.init_transactions(REQUEST_TIMEOUT)
            except BaseException:
                self.close()
                raise

    def send(self, batch: Batch) -> None:
        # Positional, for speed: two callbacks stand between the partition and the timestamp.
        none = repeat(None)
        columns = (
            batch.values,
            batch.keys,
            batch.partitions,
            none,
            none,
            batch.timestamps,
            batch.all_headers(),
        )
        if batch.topic not in self._topics:
            self._topics.add(batch.topic)
            # Unasked, the library takes up to a second to look a new topic up.
            with suppress(KafkaException):
                self._producer.list_topics(batch.topic, timeout=_ABORT_SECONDS)
        try:
            self._begin()
            deque(map(self._producer.produce, repeat(batch.topic), *columns), maxlen=0)
        except KafkaException as error:
            # An earlier record's failure is the cause, if there is one.
            self.flush(_SLICE_SECONDS)
            raise translate(f"write to topic {batch.topic!r}", error.args[0]) from None

    def flush(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while True:
            done = self._flush(min(timeout, _SLICE_SECONDS))
            if self._fatal and not self._failures:
                # The report that names the topic comes just after the error.
                self._flush(_SLICE_SECONDS)
            self._raise_failure()
            if done or time.monotonic() >= deadline:
                return done

    def _flush(self, timeout: float) -> bool:
        try:
            return self._producer.flush(timeout) == 0
        except (KafkaException, SystemError) as error:
            self._fatal = kafka_error(error)
            return False

    def _raise_failure(self) -> None:
        if self._failures:
            # The brokers' codes are positive; the library's own mark records dropped in consequence.
            error, message = max(self._failures, key=lambda report: report[0].code())
            if error.code() in _FAULTS:
                raise Rejected(str(message.topic()), error.name(), _FAULTS[error.code()])
            action = f"write to topic {message.topic()!r}"
            if self._in_transaction and error.code() < 0:
                # A transaction that has failed gives its cause to whichever call comes next.
                try:
                    self._producer.begin_transaction()
                except KafkaException as refusal:
                    error = error if refusal.args[0].code() == KafkaError._STATE else refusal.args[0]
            raise translate(action, error)
        if self._fatal:
            raise translate("write", self._fatal)

    def commit(self, member: Member | None = None, offsets: GroupOffsets | None = None) -> None:
        producer = self._producer
        assert member is None or isinstance(member, LibrdkafkaMember)

        def finish() -> None:
            if member and offsets:
                producer.send_offsets_to_transaction(
                    member.native(offsets), member.generation(), REQUEST_TIMEOUT
                )
            producer.commit_transaction(REQUEST_TIMEOUT)

        with translated("commit a transaction"):
            self._begin()
            # Sending offsets was seen to wait for ever after its connections had been cut.
            within(REQUEST_TIMEOUT + 1, finish)
        self._in_transaction = False

    def _begin(self) -> None:
        if self._transactional and not self._in_transaction:
            self._producer.begin_transaction()
            self._in_transaction = True

    def close(self) -> None:
        with suppress(Exception):
            self._producer.purge(blocking=False)
            if self._in_transaction:
                self._producer.abort_transaction(_ABORT_SECONDS)
        # The binding's own close waits for the brokers without a limit; dropping the client does not.
        vars(self).pop("_producer", None)
