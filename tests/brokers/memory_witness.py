"""The `Witness` of a `MemoryBroker`, so that one test can run on that and on Apache Kafka."""

import uuid

from kafka.partitioner.default import murmur2

from siftline.stream.kafka.records import Record, now_ms
from tests.brokers.witness import Witness, dotted


class Message:
    """A record, with the methods of confluent-kafka's."""

    def __init__(self, topic, record):
        self.topic = lambda: topic
        self.timestamp = lambda: (1, record.timestamp)
        for name in ("key", "value", "headers", "partition", "offset"):
            setattr(self, name, lambda name=name: getattr(record, name))


class MemoryWitness(Witness):
    def __init__(self, broker):
        self.broker, self.address, self.real = broker, "memory", True

    def topic(self, name=None, partitions=2, **config):
        name = name or f"t{uuid.uuid4().hex[:10]}"
        self.broker.create(name, partitions, {key: str(value) for key, value in dotted(config).items()})
        return name

    def delete(self, topic):
        del self.broker.topics[topic]
        for (_, name), offsets in self.broker.offsets.items():
            if name == topic:
                offsets.clear()

    def forget(self, group):
        for (name, _), offsets in self.broker.offsets.items():
            if name == group:
                offsets.clear()

    def config(self, topic):
        return self.broker.topics[topic].config

    def write(self, topic, records, **config):
        count, partitions = 0, len(self.broker.topics[topic].logs)
        for count, given in enumerate(records, 1):
            fields = {"key": None, "timestamp": now_ms()} | (
                given if isinstance(given, dict) else {"value": given}
            )
            spread = count if fields["key"] is None else murmur2(fields["key"]) & 0x7FFFFFFF
            self.broker.append(topic, Record(**{"partition": spread % partitions} | fields))
        return count

    def stream(self, topic):
        start = dict.fromkeys(range(len(self.broker.topics[topic].logs)), 0)
        return (Message(topic, record) for record in self.broker.reader(topic, start).poll(2**31, 0))

    def has_open_transaction(self, topic):
        described = self.broker.describe([topic])[topic]
        return self.broker.bounds(described) != self.broker.bounds(described, committed=False)

    def _try_offsets(self, group, topic):
        described = self.broker.describe([topic])[topic]
        stored = self.broker.group_offsets(group, described)
        return {
            each: (stored.get(each, 0), span.stop) for each, span in self.broker.bounds(described).items()
        }
