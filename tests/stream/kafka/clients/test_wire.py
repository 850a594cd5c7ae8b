"""Our kernels against kafka-python's own record-by-record code."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.partitioner import murmur2
from kafka.record.default_records import DefaultRecordBatchBuilder

from siftline.stream.kafka.clients.kafka_python import wire
from siftline.stream.kafka.partitioning import choose_partitions
from siftline.stream.kafka.records import BATCH_OVERHEAD, Batch, Record

FIELD = st.none() | st.binary(max_size=9) | st.integers(50, 9000).map(bytes)
HEADERS = st.none() | st.lists(st.tuples(st.text(max_size=4), FIELD), min_size=1, max_size=3)
RECORD = st.builds(Record, FIELD, FIELD, HEADERS, st.integers(-1, 2**62), st.integers(0, 2), st.just(-1))
RECORDS = st.lists(RECORD, min_size=1, max_size=12)
quickly = settings(derandomize=True, deadline=None, max_examples=60)


def slowly_packed(records):
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**30)
    for offset, record in enumerate(records):
        builder.append(offset, record.timestamp, record.key, record.value, record.headers or [])
    return bytes(builder.build()[BATCH_OVERHEAD:])


@quickly
@given(RECORDS, st.integers(1, 20_000))
def test_packed_batches_are_the_librarys_bytes_in_order_and_within_the_limit(records, limit):
    waiting = sorted(records, key=lambda record: record.partition)
    for packed in wire.pack(Batch.of("t", records), limit):
        own, waiting = waiting[: packed.records], waiting[packed.records :]
        assert bytes(packed.body) == slowly_packed(own)
        assert {record.partition for record in own} == {packed.partition}
        assert (packed.base_timestamp, packed.max_timestamp) == (
            own[0].timestamp,
            max(r.timestamp for r in own),
        )
        assert packed.records == 1 or len(packed.body) + BATCH_OVERHEAD <= limit
    assert not waiting


@quickly
@given(RECORDS, st.lists(st.text(max_size=4), max_size=2, unique=True), st.data())
def test_last_headers_are_each_records_last_wherever_a_batch_is_used(records, names, data):
    column = st.lists(FIELD.filter(bool), min_size=len(records), max_size=len(records))
    batch = replace(Batch.of("t", records), last_headers={name: data.draw(column) for name in names})
    expected = [
        record._replace(headers=[*(record.headers or ()), *added]) if added else record
        for row, record in enumerate(records)
        for added in [[(name, batch.last_headers[name][row]) for name in names]]
    ]
    joined = batch.take([0])
    joined.extend(batch.take(range(1, len(batch))))
    assert list(batch) == list(joined) == [batch[row] for row in range(len(batch))] == expected
    assert all(batch.sizes() >= [record.wire_size() for record in expected])
    size = data.draw(st.sampled_from(expected)).wire_size() - data.draw(st.integers(0, 1))
    assert batch.rows_over(size) == [row for row, record in enumerate(expected) if record.wire_size() > size]
    ours, plain = (wire.pack(each, 10_000) for each in (batch, Batch.of("t", expected)))
    assert [bytes(each.body) for each in ours] == [bytes(each.body) for each in plain]


@quickly
@given(RECORDS, st.integers(0, 12))
def test_unpacking_gives_back_the_records_from_the_wanted_offset(records, skipped):
    fetched = wire.Fetched(len(records), 7, 2**40, records[0].timestamp, False, 2**40 + skipped)
    expected = [record._replace(partition=7, offset=2**40 + at) for at, record in enumerate(records)][
        skipped:
    ]
    assert list(wire.unpack("t", slowly_packed(records) * 2, [fetched] * 2)) == expected * 2


def test_records_cut_short_are_an_error():
    body = slowly_packed([Record(b"key", b"value", [("name", b"value")])])
    for size in range(len(body)):
        with pytest.raises(ValueError, match="batch"):
            wire.unpack("t", body[:size], [wire.Fetched(1, 0, 0, 0, False, 0)])


@quickly
@given(RECORD)
def test_a_records_size_is_exact_and_its_estimate_is_no_less(record):
    assert record.wire_size() == BATCH_OVERHEAD + len(slowly_packed([record]))
    assert Batch.of("t", [record]).sizes()[0] >= record.wire_size()


@quickly
@given(RECORDS, st.integers(1, 50))
def test_keys_are_hashed_as_javas_producer_does_and_keyless_records_keep_their_partition(records, count):
    expected = [(r.partition if r.key is None else murmur2(r.key) & 0x7FFFFFFF) % count for r in records]
    assert choose_partitions(Batch.of("t", records), count) == expected
