"""What the kafka-python adapter earns by using the library's private names, beside its public calls.

python -m benchmarks.stream.private_names
"""

import statistics
import sys
import time
from contextlib import closing
from threading import Thread

from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from siftline.settings import Settings
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import connect
from siftline.stream.kafka.records import Record, now_ms
from tests.brokers import apache
from tests.brokers.witness import Witness

RECORDS, SINGLE_RECORDS, VALUE = 100_000, 3_000, b"x" * 300


def microseconds_each(work):
    started = time.process_time()
    work()
    return f"{(time.process_time() - started) / RECORDS * 1e6:.1f} CPU µs a record"


def write_publicly(address, name):
    with closing(
        KafkaProducer(bootstrap_servers=address, batch_size=2**19, metrics_enabled=False)
    ) as producer:
        for number in range(1, RECORDS + 1):
            producer.send(name, VALUE, b"key", partition=0)
            if number % 4096 == 0:
                producer.flush()


def read_publicly(address, name):
    with closing(
        KafkaConsumer(bootstrap_servers=address, max_poll_records=4096, metrics_enabled=False)
    ) as consumer:
        consumer.assign([partition := TopicPartition(name, 0)])
        consumer.seek(partition, 0)
        while consumer.position(partition) < RECORDS:
            consumer.poll(1000)


def delays(witness, cluster, *, patched):
    """Milliseconds from writing single records to polling them, with our `fetch_records` or theirs."""

    def feed():
        producer = witness.producer(linger_ms=0)
        for _ in range(SINGLE_RECORDS):
            producer.produce(name, b"%d" % time.time_ns())
            time.sleep(0.001)
        producer.flush()

    name, found = witness.topic(partitions=1), []
    with closing(cluster.reader(name, {0: 0})) as reader:
        if not patched:
            del reader._consumer._fetcher.fetch_records
        Thread(target=feed).start()
        while len(found) < SINGLE_RECORDS:
            values = reader.poll(4096, 0.5).values
            found += [(time.time_ns() - int(value)) / 1e6 for value in values]
    return f"p99 {statistics.quantiles(found[SINGLE_RECORDS // 3 :], n=100)[-1]:.0f} ms"


def main(address):
    witness = Witness(address)
    with closing(connect(Settings(brokers=address))) as cluster:
        ours, theirs = topics.require(cluster, witness.topic(partitions=1)), witness.topic(partitions=1)
        records = [Record(b"key", VALUE, None, now_ms())] * RECORDS
        print("write, public:", microseconds_each(lambda: write_publicly(address, theirs)))
        print("write, adapter:", microseconds_each(lambda: topics.write(cluster, ours, records)))
        print("read, public:", microseconds_each(lambda: read_publicly(address, ours.name)))
        print("read, adapter:", microseconds_each(lambda: sum(map(len, topics.read_to_end(cluster, ours)))))
        print("delay, public:", delays(witness, cluster, patched=False))
        print("delay, adapter:", delays(witness, cluster, patched=True))


if __name__ == "__main__":
    if reason := apache.why_unavailable():
        sys.exit(reason)
    with apache.ApacheKafka() as kafka:
        main(kafka.address)
