"""librdkafka's mock cluster: Kafka's protocol on a loopback port, with no promise about delivery."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer

# Seconds that the broker may take to answer for the first time, on a busy machine.
START_TIMEOUT = 30


@contextmanager
def embedded_broker(*topics: str) -> Iterator[str]:
    """Run a broker inside this process, and give its address.

    Each of `topics` gets four partitions, which keep about 5 MiB each.
    """
    # The cluster lives as long as the client that asked for it.
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    try:
        (broker,) = host.list_topics(timeout=START_TIMEOUT).brokers.values()
        for topic in topics:
            host.list_topics(topic, timeout=START_TIMEOUT)
        yield f"{broker.host}:{broker.port}"
    finally:
        host.close()
