"""What the loop relies on, asked of both adapters."""

from contextlib import ExitStack, closing

import pytest
from confluent_kafka import TopicPartition

from siftline.errors import UsageError
from siftline.settings.stream import StreamSettings
from siftline.stream import topics
from siftline.stream.clients import Interrupted, Rejected, connect
from siftline.stream.records import Batch, Record
from tests.brokers.witness import PATIENCE, eventually

AWKWARD = [
    Record(
        b"key", b"value", [("trace", b"1"), ("trace", b"2"), ("null", None), ("", b""), ("é", b"\xff")], 1000
    ),
    Record(None, None, None, 3000),
    Record(b"", b"", None, 2000),
    Record(b"tombstone", None, None, 1_700_000_000_000),
    Record(None, bytes(range(256)) * 400, [("only", None)], 1),
]


class Heard:
    def __init__(self):
        self.partitions, self.releases = None, 0

    def releasing(self):
        self.releases += 1

    def assigned(self, partitions):
        self.partitions = partitions


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def cluster(kafka, client, opened):
    return opened(connect(StreamSettings(brokers=kafka.address, client=client)))


def drain(reader, count, limit=1000):
    records = []

    def enough():
        batch = reader.poll(limit, 0.1)
        assert len(batch) <= limit
        records.extend(batch)
        return len(records) >= count

    eventually(enough)
    return records


def test_awkward_records_are_written_as_given(broker, cluster, opened):
    name, writer = broker.topic(partitions=1), opened(cluster.writer())
    writer.send(Batch.of(name, AWKWARD))
    assert writer.flush(PATIENCE)
    found = [Record(m.key(), m.value(), m.headers(), m.timestamp()[1]) for m in broker.read(name)]
    assert found == AWKWARD


@pytest.mark.parametrize("compression", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_awkward_records_are_read_as_written(broker, cluster, opened, compression):
    name = broker.topic(partitions=1)
    written = [
        dict(zip(("key", "value", "headers", "timestamp"), r, strict=False), partition=0) for r in AWKWARD
    ]
    broker.write(name, written, compression_type=compression, linger_ms=1000)
    found = drain(opened(cluster.reader(name, {0: 1})), 4, limit=3)
    assert found == [record._replace(offset=offset) for offset, record in enumerate(AWKWARD)][1:]


def test_a_key_goes_where_other_producers_put_it(broker, cluster):
    ours, theirs = broker.topic(partitions=7), broker.topic(partitions=7)
    keys = [bytes(range(size)) for size in range(40)] + [f"clé-{number}".encode() for number in range(100)]
    topics.write(cluster, topics.require(cluster, ours), (Record(key, b"v") for key in keys))
    broker.write(theirs, ({"key": key, "value": b"v"} for key in keys), partitioner="murmur2")
    placed = [
        {message.key(): message.partition() for message in broker.read(name)} for name in (ours, theirs)
    ]
    assert placed[0] == placed[1]
    assert len(placed[0]) == len(keys)


def test_topics_are_described_and_only_created_when_asked(kafka, cluster):
    name = f"{kafka.topic()}-new"
    with pytest.raises(topics.MissingTopic, match=name):
        topics.require_all(cluster, [name], wait=0.3)
    topic = topics.ensure(cluster, name, 3, {"max.message.bytes": "5000", "cleanup.policy": "compact"})
    cluster.create(name, 9, {})
    assert (topic.partitions, topic.max_bytes, topic.compacted) == (3, 5000, True)
    assert topics.patiently(lambda: cluster.bounds(topic)) == dict.fromkeys(range(3), range(0))


def test_the_brokers_timestamp_is_read_where_it_sets_one(kafka, cluster):
    name = kafka.topic(partitions=1, message_timestamp_type="LogAppendTime")
    kafka.write(name, [{"value": b"v", "timestamp": stamp} for stamp in (5, 9)])
    found = [
        record for batch in topics.read_to_end(cluster, topics.require(cluster, name)) for record in batch
    ]
    assert [record.timestamp for record in found] == [message.timestamp()[1] for message in kafka.read(name)]


def test_a_size_limit_falls_exactly_where_wire_size_says(kafka, cluster, opened):
    fits = Record(b"k", b"x" * 9000, [("h", b"v"), ("n", None)], 1000)
    name, writer = kafka.topic(partitions=1, max_message_bytes=fits.wire_size()), opened(cluster.writer(1000))
    writer.send(Batch.of(name, [fits, fits._replace(value=fits.value + b"x"), fits._replace(value=b"later")]))
    with pytest.raises(Rejected) as rejection:
        writer.flush(PATIENCE)
    assert (rejection.value.topic, rejection.value.too_large) == (name, True)
    assert [message.value() for message in kafka.read(name)] == [fits.value], "nothing may overtake a failure"


def test_only_committed_transactions_are_read(kafka, cluster, opened):
    name = kafka.topic(partitions=1)
    for value in (b"committed", b"aborted"):
        with closing(cluster.writer(transactional_id=name)) as writer:
            writer.send(Batch.of(name, [Record(None, value, None, 1)]))
            assert writer.flush(PATIENCE)
            if value == b"committed":
                writer.commit()
    reader, values = opened(cluster.reader(name, {0: 0})), []
    eventually(lambda: values.extend(reader.poll(10, 0.1).values) or reader.positions() == {0: 4})
    assert values == [b"committed"]


@pytest.mark.parametrize("transactional", [False, True])
def test_a_member_resumes_where_its_group_committed(kafka, cluster, opened, transactional):
    name = kafka.topic(partitions=1)
    kafka.write(name, [b"0", b"1", b"2"])
    with closing(cluster.member(name, StreamSettings(group=name), Heard())) as member:
        drain(member, 3)
        assert member.committed([0], PATIENCE) == {}
        if transactional:
            opened(cluster.writer(transactional_id=name)).commit(member, {0: 2})
        else:
            member.commit({0: 2})
    successor = opened(cluster.member(name, StreamSettings(group=name), Heard()))
    assert [record.value for record in drain(successor, 1)] == [b"2"]
    assert successor.committed([0], PATIENCE) == {0: 2}


def test_members_share_partitions_and_are_told_before_one_moves(kafka, cluster, opened):
    name, first, second = kafka.topic(partitions=2), Heard(), Heard()
    members = [opened(cluster.member(name, StreamSettings(group=name), first))]
    eventually(lambda: not members[0].poll(1, 0.1) and first.partitions == {0, 1})
    releases = first.releases
    members.append(opened(cluster.member(name, StreamSettings(group=name), second)))
    eventually(lambda: not any(member.poll(1, 0.05) for member in members) and second.partitions)
    assert {*first.partitions, *second.partitions} == {0, 1}
    assert len(first.partitions) == 1
    assert first.releases > releases


def test_a_member_that_the_group_dropped_cannot_commit_a_transaction(apache_kafka, client, opened):
    witness, node = apache_kafka.witness, apache_kafka.node
    name = witness.topic(partitions=1)
    witness.write(name, [b"0"])
    settings = StreamSettings(brokers=witness.address, client=client, group=name, session_timeout=1.5)
    cluster = opened(connect(settings))
    member, writer = (
        opened(cluster.member(name, settings, Heard())),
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
        writer.commit(member, {0: 1})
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
