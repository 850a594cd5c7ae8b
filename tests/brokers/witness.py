"""Writes and reads topics with confluent-kafka alone, so that siftline is never the judge of its own work."""

import time
import uuid
from contextlib import closing, suppress

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, OffsetSpec

# Generous, for a loaded machine. Only a failing test waits this long.
PATIENCE = 90


def eventually(condition, what="the condition", timeout=PATIENCE):
    """Wait for a true answer, and give it."""
    deadline = time.monotonic() + timeout
    while not (answer := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return answer


class Witness:
    def __init__(self, address, real=True):
        self.address, self.real = address, real
        self._config = {
            "bootstrap.servers": address,
            "log_level": 0,
            "reconnect.backoff.max.ms": 300,
            "retry.backoff.ms": 10,
            "message.max.bytes": 10**8,
        }

    def admin(self):
        return AdminClient(self._config)

    def producer(self, **config):
        defaults = {"enable.idempotence": self.real, "partitioner": "murmur2_random"}
        return Producer(self._config | defaults | dotted(config))

    def consumer(self, group="witness", **config):
        defaults = {"group.id": group, "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
        return Consumer(self._config | defaults | {"fetch.wait.max.ms": 20} | dotted(config))

    def topic(self, name=None, partitions=2, **config):
        """Create a topic and give its name. The embedded broker takes no config, and makes 4 partitions."""
        name, admin = name or f"t{uuid.uuid4().hex[:10]}", self.admin()
        if self.real:
            config = {key: str(value) for key, value in dotted(config).items()}
            admin.create_topics([NewTopic(name, partitions, config=config)])[name].result()

        def led():
            found = admin.list_topics(name, timeout=PATIENCE).topics[name].partitions
            with suppress(KafkaException):
                wanted = {TopicPartition(name, partition): OffsetSpec.latest() for partition in found}
                return found and [answer.result() for answer in admin.list_offsets(wanted).values()]

        eventually(led, f"topic {name}")
        return name

    def delete(self, topic):
        admin = self.admin()
        admin.delete_topics([topic])[topic].result()
        eventually(lambda: topic not in admin.list_topics(timeout=PATIENCE).topics)

    def forget(self, group):
        """Drop a group's offsets, as the brokers do once it has had no members for a week."""
        admin = self.admin()
        eventually(lambda: not admin.delete_consumer_groups([group])[group].exception(), "an empty group")

    def config(self, topic):
        admin, resource = self.admin(), ConfigResource("topic", topic)
        return {
            key: entry.value for key, entry in admin.describe_configs([resource])[resource].result().items()
        }

    def write(self, topic, records, **config):
        """Write values, or mappings of `produce`'s arguments, and give their count."""
        errors, count = [], 0
        producer = self.producer(**config)
        producer.list_topics(topic, timeout=PATIENCE)
        for record in records:
            arguments = record if isinstance(record, dict) else {"value": record}
            count += 1
            while len(producer) > 50_000:
                producer.poll(0.01)
            producer.produce(
                **{"topic": topic} | arguments, on_delivery=lambda error, _: error and errors.append(error)
            )
        assert producer.flush(PATIENCE) == 0
        assert not errors
        return count

    def stream(self, topic):
        """The messages that a reader of committed records can reach now, in order within each partition."""
        with closing(self.consumer(enable_partition_eof=True)) as consumer:
            unread = set(consumer.list_topics(topic, timeout=PATIENCE).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, partition, -2) for partition in unread])
            while unread:
                first = consumer.poll(PATIENCE)
                assert first is not None, f"topic {topic} does not end"
                for message in [first, *consumer.consume(10_000, 0)]:
                    if not message.error():
                        yield message
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unread.discard(message.partition())

    def read(self, topic, at_least=0):
        """Every message, once there are `at_least` so many."""
        (messages,) = eventually(
            lambda: len(found := list(self.stream(topic))) >= at_least and [found],
            f"{at_least} records in {topic}",
        )
        return messages

    def has_open_transaction(self, topic):
        admin = self.admin()
        found = admin.list_topics(topic, timeout=PATIENCE).topics[topic].partitions
        wanted = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in found}
        written, readable = (
            sum(
                answer.result().offset
                for answer in admin.list_offsets(wanted, isolation_level=level).values()
            )
            for level in (IsolationLevel.READ_UNCOMMITTED, IsolationLevel.READ_COMMITTED)
        )
        return readable < written

    def committed(self, group, topic):
        """By partition; 0 where the group has no offset."""
        return {partition: done for partition, (done, _) in self._offsets(group, topic).items()}

    def lag(self, group, topic):
        return sum(end - done for done, end in self._offsets(group, topic).values())

    def _offsets(self, group, topic):
        return eventually(lambda: self._try_offsets(group, topic), f"the offsets of group {group}")

    def _try_offsets(self, group, topic):
        """None while a broker that has just come back is not yet the coordinator or the leader."""
        with closing(self.consumer(group)) as consumer, suppress(KafkaException):
            found = consumer.list_topics(topic, timeout=PATIENCE).topics[topic].partitions
            stored = consumer.committed([TopicPartition(topic, partition) for partition in found], PATIENCE)
            return {
                each.partition: (max(each.offset, 0), consumer.get_watermark_offsets(each, PATIENCE)[1])
                for each in stored
            }
        return None


def dotted(config):
    return {key.replace("_", "."): value for key, value in config.items()}
