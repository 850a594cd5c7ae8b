"""Topics, and the way to readers and writers."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.protocol.consumer import OffsetSpec

from siftline.settings.connection import ConnectionSettings
from siftline.settings.stream import StreamSettings
from siftline.stream.kafka.clients import properties
from siftline.stream.kafka.clients.interface import (
    REQUEST_TIMEOUT,
    TOPIC_CONFIG,
    GroupOffsets,
    Interrupted,
    Listener,
    Member,
    Offsets,
    Reader,
    Topic,
    Writer,
)
from siftline.stream.kafka.clients.kafka_python.common import Opener, translated
from siftline.stream.kafka.clients.kafka_python.reading import KafkaPythonMember, KafkaPythonReader
from siftline.stream.kafka.clients.kafka_python.writing import KafkaPythonWriter

# The library retries a refused login until its time is up, so a short try comes before the patient one.
_FIRST_TRY_SECONDS = 2.0


class KafkaPythonCluster:
    def __init__(self, settings: ConnectionSettings) -> None:
        self._opener = Opener(settings)
        try:
            self._admin = self._opener.open(KafkaAdminClient, {}, _FIRST_TRY_SECONDS)
        except Interrupted:
            self._admin = self._opener.open(KafkaAdminClient, {}, REQUEST_TIMEOUT - _FIRST_TRY_SECONDS)

    def describe(self, names: Collection[str]) -> dict[str, Topic]:
        found = self._existing(names)
        configs, cluster_id = self._configs(found), self._admin._manager.cluster.cluster_id
        return {
            name: Topic(name, len(topic["partitions"]), configs.get(name, {}), _id_of(topic), cluster_id)
            for name, topic in found.items()
        }

    def topic_id(self, name: str) -> str | None:
        found = self._existing([name])
        return _id_of(found[name]) if found else None

    def _existing(self, names: Collection[str]) -> dict[str, dict[str, Any]]:
        found = {}
        with translated("describe topics"):
            described = self._admin.describe_topics(list(names))
        for topic in described:
            error = errors.for_code(topic["error_code"])
            if error is errors.NoError:
                found[topic["name"]] = topic
            elif error is not errors.UnknownTopicOrPartitionError:
                with translated(f"describe topic {topic['name']!r}"):
                    raise error()
        return found

    def _configs(self, names: Collection[str]) -> dict[str, dict[str, str]]:
        # The embedded broker has no controller, and no configuration to describe.
        if not self._admin._manager.cluster.controller:
            return {}
        resources = [ConfigResource("topic", name, list(TOPIC_CONFIG)) for name in names]
        described = {}
        with translated("describe topics"), suppress(errors.UnsupportedVersionError):
            described = self._admin.describe_configs(resources, config_filter="all").get("topic", {})
        return {
            name: {key: entry["value"] for key, entry in config.items() if entry["value"] is not None}
            for name, config in described.items()
        }

    def create(self, name: str, partitions: int | None, config: Mapping[str, str]) -> None:
        with translated(f"create topic {name!r}"), suppress(errors.TopicAlreadyExistsError):
            self._admin.create_topics({name: {"num_partitions": partitions or -1, "configs": config}})

    def bounds(self, topic: Topic, *, committed: bool = True) -> dict[int, range]:
        level = "read_committed" if committed else "read_uncommitted"
        partitions = [TopicPartition(topic.name, partition) for partition in range(topic.partitions)]
        with translated(f"list the offsets of topic {topic.name!r}"):
            first, end = (
                self._admin.list_partition_offsets(dict.fromkeys(partitions, which), level)
                for which in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
            )
        return {each.partition: range(first[each].offset, end[each].offset) for each in partitions}

    def offsets_at(self, topic: Topic, timestamp: int) -> Offsets:
        wanted = {TopicPartition(topic.name, partition): timestamp for partition in range(topic.partitions)}
        with translated(f"list the offsets of topic {topic.name!r}"):
            found = self._admin.list_partition_offsets(wanted, "read_committed")
        return {each.partition: at.offset for each, at in found.items() if at.offset >= 0}

    def group_offsets(self, group: str, topic: Topic) -> Offsets:
        partitions = [TopicPartition(topic.name, partition) for partition in range(topic.partitions)]
        with translated(f"read the offsets of group {group!r}"):
            found = self._admin.list_group_offsets({group: partitions})[group]
        return {each.partition: stored.offset for each, stored in found.items() if stored.offset >= 0}

    def set_group_offsets(self, group: str, offsets: GroupOffsets) -> bool:
        native = {TopicPartition(*each): OffsetAndMetadata(at, "", -1) for each, at in offsets.items()}
        with translated(f"commit to group {group!r}"):
            for error in self._admin.alter_group_offsets(group, native).values():
                if error is errors.UnknownMemberIdError:
                    return False
                if error is not errors.NoError:
                    raise error()
        return True

    def reader(self, topic: str, start: Offsets) -> Reader:
        return KafkaPythonReader(self._opener, topic, start)

    def member(self, notes: Mapping[str, str], settings: StreamSettings, listener: Listener) -> Member:
        return KafkaPythonMember(self._opener, notes, settings, listener)

    def writer(
        self, batch_bytes: int = 2**16, transactional_id: str | None = None, transaction_timeout: float = 60
    ) -> Writer:
        return KafkaPythonWriter(self._opener, batch_bytes, transactional_id, transaction_timeout)

    def close(self) -> None:
        with suppress(Exception):
            self._admin.close()


def _id_of(topic: dict[str, Any]) -> str | None:
    return properties.written_topic_id(UUID(str(topic["topic_id"])).bytes) if topic.get("topic_id") else None
