"""Topics, and the way to readers and writers."""

import struct
import time
from collections.abc import Collection, Mapping
from contextlib import closing, suppress

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    NewTopic,
    OffsetSpec,
    ResourceType,
)

from siftline.settings.connection import ConnectionSettings
from siftline.settings.stream import StreamSettings
from siftline.stream.kafka.clients import properties
from siftline.stream.kafka.clients.interface import (
    REQUEST_TIMEOUT,
    TOPIC_CONFIG,
    GroupOffsets,
    Listener,
    Member,
    Offsets,
    Reader,
    Topic,
    Writer,
)
from siftline.stream.kafka.clients.librdkafka.common import Opener, raise_any_error, translate, translated
from siftline.stream.kafka.clients.librdkafka.reading import LibrdkafkaMember, LibrdkafkaReader
from siftline.stream.kafka.clients.librdkafka.writing import LibrdkafkaWriter

# How a service that only speaks Kafka's protocol turns down a request that it does not have.
_UNSUPPORTED = (KafkaError._UNSUPPORTED_FEATURE, KafkaError.UNSUPPORTED_VERSION, KafkaError.INVALID_REQUEST)


class LibrdkafkaCluster:
    def __init__(self, settings: ConnectionSettings) -> None:
        self._opener = Opener(settings)
        self._brokers = settings.brokers
        self._complaints: dict[int, str] = {}
        self._admin = self._opener.open(AdminClient, {"error_cb": _keeping(self._complaints)})
        try:
            self._wait_for_answer()
        except BaseException:
            # Left to the collector, the client would go on trying to log in.
            self.close()
            raise

    def _wait_for_answer(self) -> None:
        deadline = time.monotonic() + REQUEST_TIMEOUT
        while not self._answers():
            self._raise_refusal()
            if time.monotonic() > deadline:
                cause = self._complaints.get(KafkaError._TRANSPORT) or self._complaints.get(
                    KafkaError._RESOLVE
                )
                raise properties.unreachable(self._brokers, cause)

    def _answers(self) -> bool:
        with suppress(KafkaException):
            return bool(self._admin.list_topics("__consumer_offsets", timeout=2))
        return False

    def _raise_refusal(self) -> None:
        """The library retries a refused login for ever, and tells only its error callback."""
        self._admin.poll(0)
        login = self._complaints.get(KafkaError._AUTHENTICATION, "")
        # A connection cut in mid-handshake gets the same code.
        if login and "Local: " not in login and "Disconnected" not in login:
            raise self._opener.security.refused(self._brokers, login)
        for complaint in self._complaints.values():
            if "certificate" in complaint or "unknown ca" in complaint:
                raise properties.tls_refused(self._brokers, complaint)

    def describe(self, names: Collection[str]) -> dict[str, Topic]:
        found = {}
        self._admin.poll(0)
        for name in names:
            action = f"describe topic {name!r}"
            with translated(action):
                cluster = self._admin.list_topics(name, timeout=REQUEST_TIMEOUT / 2)
            topic = cluster.topics[name]
            if topic.error is None:
                # The embedded broker has no controller, and so answers neither of these requests.
                real = cluster.controller_id in cluster.brokers
                config, topic_id = (self._config(name), self.topic_id(name)) if real else ({}, None)
                found[name] = Topic(name, len(topic.partitions), config, topic_id, cluster.cluster_id)
            elif topic.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise translate(action, topic.error)
        return found

    def topic_id(self, name: str) -> str | None:
        try:
            answers = self._admin.describe_topics(
                TopicCollection([name]), request_timeout=REQUEST_TIMEOUT / 2
            )
            found = answers[name].result().topic_id
        except KafkaException as error:
            if error.args[0].code() in {KafkaError.UNKNOWN_TOPIC_OR_PART, *_UNSUPPORTED}:
                return None
            raise translate(f"describe topic {name!r}", error.args[0]) from None
        halves = found.get_most_significant_bits(), found.get_least_significant_bits()
        return properties.written_topic_id(struct.pack(">qq", *halves))

    def _config(self, name: str) -> dict[str, str]:
        resource = ConfigResource(ResourceType.TOPIC, name)
        try:
            entries = self._admin.describe_configs([resource], request_timeout=REQUEST_TIMEOUT / 2)
            config = entries[resource].result()
        except KafkaException as error:
            if error.args[0].code() in {KafkaError.TOPIC_AUTHORIZATION_FAILED, *_UNSUPPORTED}:
                return {}
            raise translate(f"describe topic {name!r}", error.args[0]) from None
        return {key: config[key].value for key in TOPIC_CONFIG if key in config and config[key].value}

    def create(self, name: str, partitions: int | None, config: Mapping[str, str]) -> None:
        topic = NewTopic(name, partitions or -1, config=dict(config))
        try:
            self._admin.create_topics([topic], request_timeout=REQUEST_TIMEOUT)[name].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise translate(f"create topic {name!r}", error.args[0]) from None

    def bounds(self, topic: Topic, *, committed: bool = True) -> dict[int, range]:
        first = self._offsets(topic, OffsetSpec.earliest(), committed)  # type: ignore[no-untyped-call]
        end = self._offsets(topic, OffsetSpec.latest(), committed)  # type: ignore[no-untyped-call]
        return {partition: range(first[partition], end[partition]) for partition in first}

    def offsets_at(self, topic: Topic, timestamp: int) -> Offsets:
        found = self._offsets(topic, OffsetSpec.for_timestamp(timestamp), committed=True)
        return {partition: offset for partition, offset in found.items() if offset >= 0}

    def _offsets(self, topic: Topic, which: OffsetSpec, committed: bool) -> Offsets:
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        with translated(f"list the offsets of topic {topic.name!r}"):
            answers = self._admin.list_offsets(
                {TopicPartition(topic.name, partition): which for partition in range(topic.partitions)},
                isolation_level=level,
                request_timeout=REQUEST_TIMEOUT / 2,
            )
            return {each.partition: answer.result().offset for each, answer in answers.items()}

    def group_offsets(self, group: str, topic: Topic) -> Offsets:
        # The admin client has a call for this, which crashes the process if the coordinator has just moved.
        # A consumer that does not subscribe stays out of the group. Uncommitted, it waits for no transaction.
        config = {"group.id": group, "isolation.level": "read_uncommitted"}
        with closing(LibrdkafkaReader(self._opener, topic.name, config)) as reader:
            return reader.stored_offsets(group, range(topic.partitions))

    def set_group_offsets(self, group: str, offsets: GroupOffsets) -> bool:
        partitions = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
        try:
            answers = self._admin.alter_consumer_group_offsets(
                [ConsumerGroupTopicPartitions(group, partitions)], request_timeout=REQUEST_TIMEOUT
            )
            raise_any_error(answers[group].result().topic_partitions)
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_MEMBER_ID:
                return False
            raise translate(f"commit to group {group!r}", error.args[0]) from None
        return True

    def reader(self, topic: str, start: Offsets) -> Reader:
        # The binding insists on a group, though an assigned consumer that never commits does not join it.
        reader = LibrdkafkaReader(self._opener, topic, {"group.id": "siftline-reader"})
        reader.assign(start)
        return reader

    def member(self, notes: Mapping[str, str], settings: StreamSettings, listener: Listener) -> Member:
        return LibrdkafkaMember(self._opener, notes, settings, listener)

    def writer(
        self, batch_bytes: int = 2**16, transactional_id: str | None = None, transaction_timeout: float = 60
    ) -> Writer:
        return LibrdkafkaWriter(self._opener, batch_bytes, transactional_id, transaction_timeout)

    def close(self) -> None:
        # The binding has no close: its client stops when the last reference goes.
        vars(self).pop("_admin", None)


def _keeping(complaints: dict[int, str]) -> object:
    def keep(error: KafkaError) -> None:
        complaints[error.code()] = error.str()

    return keep
