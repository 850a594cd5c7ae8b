"""Reading with confluent-kafka."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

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
from siftline.stream.kafka.clients.librdkafka.common import (
    Opener,
    raise_any_error,
    translate,
    translated,
    within,
)
from siftline.stream.kafka.records import UNREADABLE_HEADERS, Batch

# The library expands all of a fetch at once, and repetitive events shrink a thousandfold. So it fetches less
# than kafka-python does: more saves round trips to a distant broker, and lets such events take more memory.
_FETCH_BYTES = 2**16
# Messages taken before their size is known.
_FIRST_MESSAGES = 16


def _headers(messages: list[Message]) -> list[Any]:
    # One pass only: asked again, a message with a bad header name returns a half-built list.
    headers: list[Any] = []
    remaining = map(Message.headers, messages)
    while len(headers) < len(messages):
        try:
            headers.extend(remaining)
        except (SystemError, UnicodeDecodeError):
            headers.append(UNREADABLE_HEADERS)
    return headers


def _batch(topic: str, messages: list[Message]) -> Batch:
    def column(field: Callable[[Message], object]) -> list[Any]:
        return list(map(field, messages))

    return Batch(
        topic,
        column(Message.key),
        column(Message.value),
        _headers(messages),
        [stamp for _, stamp in map(Message.timestamp, messages)],
        column(Message.partition),
        column(Message.offset),
    )


def _named(partitions: Collection[Partition]) -> list[TopicPartition]:
    return [TopicPartition(*partition) for partition in partitions]


class _Consumer:
    """What a reader and a member share."""

    _harmless: Collection[int] = ()

    def __init__(self, opener: Opener, topics: Collection[str], config: Mapping[str, object]) -> None:
        self._topics, self._action = list(topics), f"read topic {' or '.join(map(repr, topics))}"
        self._partitions: frozenset[Partition] = frozenset()
        self._consumer = opener.open(
            Consumer,
            {
                "enable.auto.commit": False,
                "enable.auto.offset.store": False,
                "auto.offset.reset": "earliest",
                "isolation.level": "read_committed",
                "fetch.max.bytes": _FETCH_BYTES,
                # Only a producer heeds this, yet it may not be the larger of the two.
                "message.max.bytes": _FETCH_BYTES,
                "queued.max.messages.kbytes": 2 * properties.FETCH_BYTES // 1000,
                # The default, a second, leaves a fast reader idle each time the queue has been full.
                "fetch.queue.backoff.ms": 10,
                **config,
            },
        )

    def _consume(self, limit: int, timeout: float) -> list[Message]:
        with translated(self._action):
            messages = self._take_waiting(limit)
            # With a time-out, consume waits until it has as many messages as it was asked for.
            if not messages and timeout and (messages := self._consumer.consume(1, timeout)):
                messages += self._take_waiting(limit - 1)
        errors = list(filter(None, map(Message.error, messages)))
        for error in errors:
            if error.code() not in self._harmless:
                raise translate(self._action, error)
        return [message for message in messages if not message.error()] if errors else messages

    def _take_waiting(self, limit: int) -> list[Message]:
        """Take messages in growing steps, so as to stop near `FETCH_BYTES` however large they are."""
        messages: list[Message] = []
        wanted, size = min(limit, _FIRST_MESSAGES), 1
        while wanted > 0:
            taken = self._consumer.consume(wanted, 0)
            messages += taken
            if len(taken) < wanted:
                break
            size += sum(map(len, taken))
            fitting = len(messages) * (properties.FETCH_BYTES - size) // size
            wanted = min(limit - len(messages), fitting, 4 * len(messages))
        return messages

    def _positions(self) -> GroupOffsets:
        with translated(self._action):
            found = self._consumer.position(_named(self._partitions))
        return {(each.topic, each.partition): each.offset for each in found if each.offset >= 0}

    def close(self) -> None:
        with suppress(Exception):
            within(REQUEST_TIMEOUT, self._consumer.close)


class LibrdkafkaReader(_Consumer):
    # The library looks for a coordinator even of a group that it will never join.
    _harmless = (KafkaError.GROUP_AUTHORIZATION_FAILED,)

    def __init__(self, opener: Opener, topic: str, config: Mapping[str, object]) -> None:
        super().__init__(opener, [topic], config)
        self._topic = topic

    def assign(self, start: Offsets) -> None:
        self._partitions = frozenset((self._topic, partition) for partition in start)
        self._consumer.assign([TopicPartition(self._topic, each, offset) for each, offset in start.items()])

    def poll(self, limit: int, timeout: float) -> Batch:
        return _batch(self._topic, self._consume(limit, timeout))

    def positions(self) -> Offsets:
        return {partition: offset for (_, partition), offset in self._positions().items()}

    def stored_offsets(self, group: str, partitions: Collection[int]) -> Offsets:
        """What `group`, whose id this reader was opened with, has committed."""
        wanted = [TopicPartition(self._topic, partition) for partition in partitions]
        with translated(f"read the offsets of group {group!r}"):
            found = self._consumer.committed(wanted, REQUEST_TIMEOUT)
            raise_any_error(found)
        return {each.partition: each.offset for each in found if each.offset >= 0}


class LibrdkafkaMember(_Consumer):
    def __init__(
        self, opener: Opener, notes: Mapping[str, str], settings: StreamSettings, listener: Listener
    ) -> None:
        session_ms = int(settings.session_timeout * 1000)
        config = {
            "group.id": settings.group_id,
            "session.timeout.ms": session_ms,
            "heartbeat.interval.ms": min(properties.HEARTBEAT_MS, session_ms // 3),
            "max.poll.interval.ms": max(300_000, session_ms),
            "partition.assignment.strategy": "cooperative-sticky",
            "topic.metadata.refresh.interval.ms": properties.PARTITIONS_REFRESH_MS,
            # Unset, the cache would follow that interval, and forget the leaders during a short outage.
            "metadata.max.age.ms": properties.IDLE_CONNECTION_MS,
        }
        if settings.instance_id:
            config["group.instance.id"] = settings.instance_id
        super().__init__(opener, notes, config)
        self._group, self._listener, self._notes = settings.group_id, listener, notes
        self._revoked: set[Partition] = set()
        # What went wrong in a callback. Raised there, it would leave the rebalance half done.
        self._failure: Exception | None = None
        self._consumer.subscribe(
            self._topics, on_assign=self._assign, on_revoke=self._revoke, on_lost=self._lose
        )

    def poll(self, limit: int, timeout: float) -> list[Batch]:
        self._revoked.clear()
        messages = self._consume(limit, timeout)
        if self._failure:
            raise self._failure
        if self._revoked & self._partitions and messages:
            raise Interrupted("a partition left and came back within one poll")
        if self._revoked:
            messages = [each for each in messages if (each.topic(), each.partition()) in self._partitions]
        if len(self._topics) == 1:
            return [_batch(self._topics[0], messages)] if messages else []
        by_topic: defaultdict[str, list[Message]] = defaultdict(list)
        for topic, run in groupby(messages, Message.topic):
            by_topic[str(topic)] += run
        return [_batch(topic, own) for topic, own in by_topic.items()]

    def positions(self) -> GroupOffsets:
        return self._positions()

    def _assign(self, _consumer: Consumer, added: list[TopicPartition]) -> None:
        self._partitions |= {(each.topic, each.partition) for each in added}
        if not self._failure:
            self._listener.assigned(self._partitions)

    def _revoke(self, _consumer: Consumer, revoked: list[TopicPartition]) -> None:
        self._revoked.update((each.topic, each.partition) for each in revoked)
        self._partitions -= self._revoked
        if not self._failure:
            try:
                self._listener.releasing()
                self._listener.assigned(self._partitions)
            except Exception as error:
                self._failure = error

    def _lose(self, _consumer: Consumer, _lost: list[TopicPartition]) -> None:
        self._failure = self._failure or self._dropped()

    def _dropped(self) -> Interrupted:
        return Interrupted(f"group {self._group!r} has dropped this worker")

    def generation(self) -> Any:
        """Our place in the group. Brokers take a transaction's offsets unchecked if it names none."""
        metadata = self._consumer.consumer_group_metadata()
        if not self._consumer.memberid():
            raise self._dropped()
        return metadata

    def committed(self, partitions: Collection[Partition], timeout: float) -> dict[Partition, Commit] | None:
        try:
            found = self._consumer.committed(_named(partitions), timeout)
        except KafkaException as error:
            if error.args[0].code() == KafkaError._TIMED_OUT:
                return None
            raise translate(f"read the offsets of group {self._group!r}", error.args[0]) from None
        if any(each.error for each in found):
            return None
        return {
            (each.topic, each.partition): Commit(each.offset, each.metadata or "")
            for each in found
            if each.offset >= 0
        }

    def native(self, offsets: GroupOffsets) -> list[TopicPartition]:
        return [TopicPartition(topic, each, at, self._notes[topic]) for (topic, each), at in offsets.items()]

    def commit(self, offsets: GroupOffsets) -> None:
        with translated(f"commit to group {self._group!r}"):
            raise_any_error(self._consumer.commit(offsets=self.native(offsets), asynchronous=False))

    def close(self) -> None:
        # Closing revokes every partition, and the listener must not commit then.
        self._failure = self._failure or self._dropped()
        super().close()
