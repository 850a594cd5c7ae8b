"""What only the real adapters can show: networks, compression, and the libraries' own settings."""

import json
import struct
from contextlib import closing

import kafka as kafka_python
import pytest
from confluent_kafka import TopicPartition

from siftline.errors import UsageError
from siftline.settings.stream import StreamSettings
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import Interrupted, connect
from siftline.stream.kafka.clients.kafka_python import expansion
from siftline.stream.kafka.records import UNREAD_VALUE, Record
from tests.brokers.witness import PATIENCE, eventually
from tests.stream.harness import event, header, ids
from tests.stream.kafka.clients.helpers import Heard, drain


def test_a_member_that_the_group_dropped_cannot_commit_a_transaction(apache_kafka, client, opened):
    witness, node = apache_kafka.witness, apache_kafka.node
    name = witness.topic(partitions=1)
    witness.write(name, [b"0"])
    settings = StreamSettings(brokers=witness.address, client=client, group=name, session_timeout=1.5)
    cluster = opened(connect(settings))
    member, writer = (
        opened(cluster.member({name: ""}, settings, Heard())),
        opened(cluster.writer(transactional_id=name)),
    )
    drain(member, 1)
    beside_the_relay = type(witness)(node.address("PEER"))
    admin = beside_the_relay.admin()
    apache_kafka.network.hold("requests", "answers")
    try:
        eventually(lambda: not admin.describe_consumer_groups([name])[name].result().members)
    finally:
        apache_kafka.network.mend()
    with pytest.raises(Interrupted):
        writer.commit(member, {(name, 0): 1})
    writer.close()
    with closing(witness.consumer(name)) as consumer:
        assert consumer.committed([TopicPartition(name, 0)], PATIENCE)[0].offset < 0


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("acks", "delivery promise"),
        ("Enable_Auto_Commit", "delivery promise"),
        ("topic.request.required.acks", "delivery promise"),
        ("isolation.level", "delivery promise"),
        ("sasl.password", "sasl_password_file"),
        ("client.idd", "client.idd"),
    ],
)
def test_a_property_that_is_unknown_or_voids_the_promise_is_refused(broker, client, name, complaint):
    with pytest.raises(UsageError, match=complaint) as refusal:
        connect(StreamSettings(brokers=broker.address, client=client, client_properties={name: "s3cret"}))
    assert "s3cret" not in str(refusal.value)


def test_other_properties_reach_the_client(kafka, client, opened):
    name = kafka.topic(partitions=1, max_message_bytes=2000)
    settings = StreamSettings(
        brokers=kafka.address, client=client, client_properties={"compression.type": "lz4"}
    )
    cluster = opened(connect(settings))
    topics.write(cluster, topics.require(cluster, name), [Record(None, b"only fits compressed " * 500)])
    assert [len(message.value()) for message in kafka.read(name)] == [10_500]


def test_another_release_of_kafka_python_is_refused_with_the_cure(monkeypatch):
    monkeypatch.setattr(kafka_python, "__version__", "3.0.99")
    with pytest.raises(UsageError, match="pip install kafka-python==3"):
        connect(StreamSettings(brokers="127.0.0.1:9092"))


def has_empty_marker(folder):
    """Whether a partition's segments hold a control batch without a record."""
    for segment in folder.glob("*.log"):
        data, at = segment.read_bytes() if segment.exists() else b"", 0
        while at + 61 <= len(data):
            size, attributes, records = struct.unpack_from(">8xi9xh34xi", data, at)
            if attributes & 0x20 and not records:
                return True
            at += 12 + size
    return False


def test_a_transactions_marker_that_compaction_has_emptied_is_passed_over(apache_kafka, own_pipeline):
    eager = {"segment_ms": 1, "delete_retention_ms": 100, "min_cleanable_dirty_ratio": 0}
    pipeline = own_pipeline.topics(1, {"cleanup_policy": "compact", **eager})
    producer = pipeline.witness.producer(transactional_id=pipeline.input)
    producer.init_transactions(PATIENCE)
    producer.list_topics(pipeline.input, timeout=PATIENCE)
    producer.begin_transaction()
    producer.produce(pipeline.input, event(0), b"key")
    producer.flush(PATIENCE)
    # The cleaner keeps a marker, emptied, if it is all that shows a producer's newest epoch.
    pipeline.witness.producer(transactional_id=pipeline.input).init_transactions(PATIENCE)

    def emptied():
        pipeline.feed([{"key": b"key", "value": event(1)}])
        return has_empty_marker(apache_kafka.node.folder / "data" / f"{pipeline.input}-0")

    eventually(emptied, "the log cleaner")
    pipeline.feed([{"key": b"last", "value": event(2)}])
    assert set(ids(pipeline.drain(pipeline.start())[0])) == {1, 2}


@pytest.mark.parametrize("compression", ["gzip", "snappy", "lz4", "zstd"])
def test_a_batch_that_expands_a_lot_is_read_whole_a_few_megabytes_at_a_time(
    kafka, client, opened, compression
):
    name, values = (
        kafka.topic(partitions=1, max_message_bytes=10**7),
        [b"%d" % n * 30_000 for n in range(400)],
    )
    kafka.write(name, values, compression_type=compression, linger_ms=1000, batch_size=10**8)
    reader, sizes = (
        opened(opened(connect(StreamSettings(brokers=kafka.address, client=client))).reader(name, {0: 5})),
        [],
    )
    found = []
    while len(found) < 395:
        (batch,) = eventually(lambda: (polled := reader.poll(1000, 0.1)) and [polled])
        found += batch.values
        sizes.append(sum(map(len, batch.values)))
    assert found == values[5:]
    assert max(sizes) < 10 * 2**20 < sum(sizes) / 3


@pytest.mark.parametrize("client", ["kafka-python"])
def test_a_record_that_expands_past_the_limit_is_a_dead_letter_unread(real_pipeline, monkeypatch):
    monkeypatch.setattr(expansion, "MAX_EXPANDED_BYTES", 6 * 2**20)
    pipeline = real_pipeline.topics(1)
    huge = {"key": b"huge", "value": event(1, "a" * 7 * 2**20)}
    pipeline.feed(
        [event(0), huge, UNREAD_VALUE, event(2)], compression_type="zstd", linger_ms=500, batch_size=10**8
    )
    output, (letter, lookalike) = pipeline.drain(pipeline.start())
    assert ids(output) == [0, 2]
    assert (letter.key(), header(letter, "reason"), header(letter, "truncated")) == (
        b"huge",
        "too_large",
        "true",
    )
    assert (lookalike.value(), header(lookalike, "reason")) == (UNREAD_VALUE, "not_json")


@pytest.mark.parametrize("client", ["librdkafka"])
def test_a_batch_that_librdkafka_cannot_expand_is_refused_by_its_limit(real_pipeline):
    pipeline = real_pipeline.topics(1)
    values = [json.dumps({"text": "a" * 900_000}).encode()] * 3
    pipeline.feed(values, compression_type="zstd", linger_ms=500, batch_size=10**8)
    worker = pipeline.start(client_properties={"receive.message.max.bytes": 10**6})
    assert "expands past librdkafka's limit" in str(worker.failure())
    assert pipeline.committed() == 0


def test_kafka_python_learns_of_a_broker_that_was_away_when_the_brokers_were_last_listed(kafka):
    with closing(connect(StreamSettings(brokers=kafka.address))) as cluster:
        topic, manager = topics.require(cluster, kafka.topic(partitions=1)), cluster._admin._manager
        # As if it knew only another broker, under the id 99. That one answers requests for metadata.
        ((number, broker),) = manager.cluster._brokers.items()
        manager.cluster._brokers = {99: type(broker)(99, broker.host, broker.port, None)}
        if connection := manager._conns.get(number):
            manager.run(connection.close)
        assert topics.patiently(lambda: cluster.bounds(topic)) == {0: range(0)}
