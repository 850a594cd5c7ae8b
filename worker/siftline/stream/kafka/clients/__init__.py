"""The only package that imports a Kafka client."""

from siftline.errors import UsageError
from siftline.settings.connection import ConnectionSettings
from siftline.stream.kafka.clients.interface import (
    Cluster,
    Commit,
    Denied,
    GroupOffsets,
    Interrupted,
    Listener,
    Member,
    Offsets,
    Partition,
    Reader,
    Rebalancing,
    Rejected,
    Topic,
    Writer,
)
from siftline.stream.kafka.clients.security import LoginRefused, Security

__all__ = [
    "Cluster",
    "Commit",
    "Denied",
    "GroupOffsets",
    "Interrupted",
    "Listener",
    "Member",
    "Offsets",
    "Partition",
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
    try:
        return _cluster(settings)
    except LoginRefused:
        if not (tokens := Security.of(settings).tokens):
            raise
    # A kept token may have just expired, or its key been withdrawn. Only a new one's refusal is final.
    tokens.discard()
    return _cluster(settings)


def _cluster(settings: ConnectionSettings) -> Cluster:
    if settings.client == "librdkafka":
        from siftline.stream.kafka.clients.librdkafka.cluster import LibrdkafkaCluster

        return LibrdkafkaCluster(settings)
    from siftline.stream.kafka.clients.kafka_python.cluster import KafkaPythonCluster

    return KafkaPythonCluster(settings)
