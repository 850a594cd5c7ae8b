"""What the loop relies on, asked of both adapters and of the broker in memory."""

from contextlib import closing

import pytest

from siftline.settings.stream import StreamSettings
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import Commit, Rejected, connect
from siftline.stream.kafka.records import Batch, Record
from tests.brokers.witness import PATIENCE, eventually
from tests.stream.kafka.clients.helpers import Heard, drain

AWKWARD = [
    Record(
        b"key", b"value", [("trace", b"1"), ("trace", b"2"), ("null", None), ("", b""), ("é", b"\xff")], 1000
    ),
    Record(None, None, None, 3000),
    Record(b"", b"", None, 2000),
    Record(b"tombstone", None, None, 1_700_000_000_000),
    Record(None, bytes(range(256)) * 400, [("only", None)], 1),
]


@pytest.fixture
def witness(backend):
    return backend[0]


@pytest.fixture
def cluster(backend, opened):
    witness, client = backend
    return opened(connect(StreamSettings(brokers=witness.address, client=client)))


def test_awkward_records_are_written_as_given(witness, cluster, opened):
    name, writer = witness.topic(partitions=1, retention_ms=-1), opened(cluster.writer())
    writer.send(Batch.of(name, AWKWARD))
    assert writer.flush(PATIENCE)
    found = [Record(m.key(), m.value(), m.headers(), m.timestamp()[1]) for m in witness.read(name)]
    assert found == AWKWARD


@pytest.mark.parametrize("compression", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_awkward_records_are_read_as_written(witness, cluster, opened, compression):
    name = witness.topic(partitions=1, retention_ms=-1)
    written = [
        dict(zip(("key", "value", "headers", "timestamp"), r, strict=False), partition=0) for r in AWKWARD
    ]
    witness.write(name, written, compression_type=compression, linger_ms=1000)
    found = drain(opened(cluster.reader(name, {0: 1})), 4, limit=3)
    assert found == [record._replace(offset=offset) for offset, record in enumerate(AWKWARD)][1:]


def test_a_key_goes_where_other_producers_put_it(witness, cluster):
    ours, theirs = witness.topic(partitions=7), witness.topic(partitions=7)
    keys = [bytes(range(size)) for size in range(40)] + [f"clé-{number}".encode() for number in range(100)]
    topics.write(cluster, topics.require(cluster, ours), (Record(key, b"v") for key in keys))
    witness.write(theirs, ({"key": key, "value": b"v"} for key in keys), partitioner="murmur2")
    placed = [
        {message.key(): message.partition() for message in witness.read(name)} for name in (ours, theirs)
    ]
    assert placed[0] == placed[1]
    assert len(placed[0]) == len(keys)


def test_topics_are_described_and_only_created_when_asked(witness, cluster):
    name = f"{witness.topic()}-new"
    with pytest.raises(topics.MissingTopic, match=name):
        topics.require_all(cluster, [name], wait=0.3)
    topic = topics.ensure(cluster, name, 3, {"max.message.bytes": "5000", "cleanup.policy": "compact"})
    cluster.create(name, 9, {})
    assert (topic.partitions, topic.max_bytes, topic.compacted) == (3, 5000, True)
    assert topics.patiently(lambda: cluster.bounds(topic)) == dict.fromkeys(range(3), range(0))


def test_the_brokers_timestamp_is_read_where_it_sets_one(witness, cluster):
    name = witness.topic(partitions=1, message_timestamp_type="LogAppendTime")
    witness.write(name, [{"value": b"v", "timestamp": stamp} for stamp in (5, 9)])
    found = [
        record for batch in topics.read_to_end(cluster, topics.require(cluster, name)) for record in batch
    ]
    assert [record.timestamp for record in found] == [
        message.timestamp()[1] for message in witness.read(name)
    ]


def test_a_size_limit_falls_exactly_where_wire_size_says(witness, cluster, opened):
    fits = Record(b"k", b"x" * 9000, [("h", b"v"), ("n", None)], 1000)
    name = witness.topic(partitions=1, max_message_bytes=fits.wire_size(), retention_ms=-1)
    writer = opened(cluster.writer(1000))
    writer.send(Batch.of(name, [fits, fits._replace(value=fits.value + b"x"), fits._replace(value=b"later")]))
    with pytest.raises(Rejected) as rejection:
        writer.flush(PATIENCE)
    assert (rejection.value.topic, rejection.value.fault) == (name, "size")
    assert [message.value() for message in witness.read(name)] == [fits.value], (
        "nothing may overtake a failure"
    )


def test_only_committed_transactions_are_read(witness, cluster, opened):
    name = witness.topic(partitions=1, retention_ms=-1)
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
def test_a_member_resumes_where_its_group_committed(witness, cluster, opened, transactional):
    name = witness.topic(partitions=1)
    witness.write(name, [b"0", b"1", b"2"])
    with closing(cluster.member({name: "a note"}, StreamSettings(group=name), Heard())) as member:
        drain(member, 3)
        assert member.committed([(name, 0)], PATIENCE) == {}
        if transactional:
            opened(cluster.writer(transactional_id=name)).commit(member, {(name, 0): 2})
        else:
            member.commit({(name, 0): 2})
    successor = opened(cluster.member({name: ""}, StreamSettings(group=name), Heard()))
    assert [record.value for record in drain(successor, 1)] == [b"2"]
    assert successor.committed([(name, 0)], PATIENCE) == {(name, 0): Commit(2, "a note")}


def test_members_share_partitions_and_are_told_before_one_moves(witness, cluster, opened):
    name, first, second = witness.topic(partitions=2), Heard(), Heard()
    members = [opened(cluster.member({name: ""}, StreamSettings(group=name), first))]
    eventually(lambda: not members[0].poll(1, 0.1) and first.partitions == {(name, 0), (name, 1)})
    releases = first.releases
    members.append(opened(cluster.member({name: ""}, StreamSettings(group=name), second)))
    eventually(lambda: not any(member.poll(1, 0.05) for member in members) and second.partitions)
    assert {*first.partitions, *second.partitions} == {(name, 0), (name, 1)}
    assert len(first.partitions) == 1
    assert first.releases > releases


def test_a_topic_that_is_made_again_has_another_id(witness, cluster):
    name = witness.topic()
    before = topics.require(cluster, name)
    assert (len(before.id), cluster.topic_id(name), bool(before.cluster_id)) == (22, before.id, True)
    witness.delete(name)
    assert cluster.topic_id(name) is None
    witness.topic(name)
    assert cluster.topic_id(name) not in (None, before.id)


def test_a_timestamp_out_of_range_is_rejected_as_such(witness, cluster, opened):
    name, writer = witness.topic(partitions=1, message_timestamp_before_max_ms=1000), opened(cluster.writer())
    writer.send(Batch.of(name, [Record(b"k", b"v", None, 5)]))
    with pytest.raises(Rejected) as rejection:
        writer.flush(PATIENCE)
    assert rejection.value.fault == "timestamp"


def test_a_groups_offsets_are_set_from_outside_only_while_it_is_empty(witness, cluster, opened):
    name = witness.topic(partitions=2)
    witness.write(name, [{"value": value, "partition": 0} for value in (b"0", b"1")])
    topic = topics.require(cluster, name)
    assert topics.patiently(lambda: cluster.group_offsets(name, topic)) == {}
    assert cluster.set_group_offsets(name, {(name, 0): 1})
    member = opened(cluster.member({name: ""}, StreamSettings(group=name), Heard()))
    assert [record.value for record in drain(member, 1)] == [b"1"]
    assert not cluster.set_group_offsets(name, {(name, 0): 0})
    assert cluster.group_offsets(name, topic) == {0: 1}


def test_a_member_reads_several_topics_in_order_and_keeps_their_offsets_apart(witness, cluster, opened):
    counts = {witness.topic(partitions=1): count for count in (300, 5)}
    for name, count in counts.items():
        witness.write(name, [f"{name} {number}".encode() for number in range(count)])
    group, read = next(iter(counts)), {name: [] for name in counts}
    member = opened(cluster.member({name: name for name in counts}, StreamSettings(group=group), Heard()))

    def all_read():
        batches = member.poll(40, 0.1)
        assert sum(map(len, batches)) <= 40
        for batch in batches:
            read[batch.topic] += batch.values
        assert all(at <= len(read[name]) for (name, _), at in member.positions().items())
        return sum(map(len, read.values())) == 305

    eventually(all_read)
    assert read == {name: [f"{name} {at}".encode() for at in range(count)] for name, count in counts.items()}
    ends = {(name, 0): count for name, count in counts.items()}
    member.commit(ends)
    assert member.committed(ends, PATIENCE) == {each: Commit(at, each[0]) for each, at in ends.items()}


def test_the_first_offset_from_a_time_on_is_found(witness, cluster):
    name = witness.topic(partitions=2, retention_ms=-1)
    stamps = [(0, 1000), (0, 3000), (0, 2000), (1, 1000)]
    witness.write(name, [{"value": b"v", "partition": each, "timestamp": stamp} for each, stamp in stamps])
    topic = topics.require(cluster, name)
    assert [cluster.offsets_at(topic, time) for time in (0, 2000, 3001)] == [{0: 0, 1: 0}, {0: 1}, {}]
