"""The only package that imports a Kafka client."""

from siftline.errors import UsageError
from siftline.settings.connection import ConnectionSettings
from siftline.stream.kafka.clients.interface import (
    Cluster,
    Commit,
    Denied,
    Interrupted,
    Listener,
    Member,
    Offsets,
    Reader,
    Rebalancing,
    Rejected,
    Topic,
    Writer,
)

__all__ = [
    "Cluster",
    "Commit",
    "Denied",
    "Interrupted",
    "Listener",
    "Member",
    "Offsets",
    "Reader",
    "Rebalancing",
    "Rejected",
    "Topic",
    "Writer",
    "connect",
]


def connect(settings: ConnectionSettings) -> Cluster:
    """Reach the brokers with the chosen client; `Interrupted` if none answers, `Denied` if they refuse."""
    if not settings.brokers:
        raise UsageError("no brokers are set: give --brokers host:port")
    if settings.client == "librdkafka":
        from siftline.stream.kafka.clients.librdkafka.cluster import LibrdkafkaCluster

        return LibrdkafkaCluster(settings)
    from siftline.stream.kafka.clients.kafka_python.cluster import KafkaPythonCluster

    return KafkaPythonCluster(settings)
