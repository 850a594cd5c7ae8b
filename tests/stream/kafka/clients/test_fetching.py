"""Our reading of a fetch's record batches, beside kafka-python's own."""

from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st
from kafka import TopicPartition, errors
from kafka.consumer.fetcher import Fetcher, IsolationLevel
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords
from kafka.record.util import calc_crc32c

from siftline.errors import SiftlineError
from siftline.stream.kafka.clients.kafka_python import expansion
from siftline.stream.kafka.clients.kafka_python.fetching import _WholeBatches

STEPS = st.lists(
    st.tuples(
        st.sampled_from(["plain", "open", "open", "commit", "abort"]), st.integers(1, 2), st.integers(1, 3)
    ),
    max_size=10,
)


def written(steps):
    """A partition's bytes, its aborted transactions, and the offset after it."""
    data, offset, began, aborted = b"", 0, {}, []
    for step, producer, count in steps:
        closes = step in ("commit", "abort")
        if closes and producer not in began:
            continue
        builder = DefaultRecordBatchBuilder(
            2, 0 if closes else count % 2, step != "plain", producer, 0, 0, 10**6
        )
        for place in range(count := 1 if closes else count):
            key = b"\0\0\0" + bytes([step == "commit"]) if closes else None
            builder.append(place, 1000 + place, key, b"%d" % (offset + place), [])
        batch = bytearray(builder.build())
        batch[:8], batch[22] = offset.to_bytes(8), batch[22] | 0x20 * closes
        batch[17:21] = calc_crc32c(batch[21:]).to_bytes(4)
        if step == "open":
            began.setdefault(producer, offset)
        elif closes and (first := began.pop(producer)) >= 0 and step == "abort":
            aborted.append(SimpleNamespace(producer_id=producer, first_offset=first))
        data, offset = data + batch, offset + count
    return data, aborted, offset


def read(kind, data, aborted, start=0):
    """The offsets and values, the next offset to fetch, and whether a fault ended the reading."""
    options = {"isolation_level": IsolationLevel.READ_COMMITTED, "aborted_transactions": aborted}
    part, taken, faulty = (
        kind(start, TopicPartition("t", 0), MemoryRecords(bytes(data)), **options),
        [],
        False,
    )
    try:
        while part:
            taken += part.take()
    except (errors.CorruptRecordError, SiftlineError):
        faulty = True
    if kind is _WholeBatches:
        stored = [batch for answer in taken for batch in answer.batches]
        taken = expansion.unpack("t", [piece for batch in stored for piece in expansion.pieces(*batch)])
    return [(record.offset, record.value) for record in taken], part.next_fetch_offset, faulty


@settings(derandomize=True, deadline=None, max_examples=200)
@given(STEPS, st.integers(0, 80), st.integers(0, 2))
def test_the_committed_records_are_the_librarys_however_the_fetch_is_cut(steps, cut, start):
    data, aborted, _ = written(steps)
    data = data[: len(data) - cut] if cut < len(data) else data
    assert read(_WholeBatches, data, aborted, start) == read(Fetcher.PartitionRecords, data, aborted, start)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(1, 5), st.data())
def test_a_damaged_batch_is_a_fault_and_those_before_it_are_read(count, data):
    steps = [("plain", 1, 2)] * count
    damaged = data.draw(st.integers(0, count - 1))
    whole, start = bytearray(written(steps)[0]), len(written(steps[:damaged])[0])
    # The checksum covers all from the format's byte on.
    at = start + data.draw(st.integers(17, len(whole) // count - 1))
    whole[at] ^= data.draw(st.integers(1, 255))
    before = [(offset, b"%d" % offset) for offset in range(2 * damaged)]
    assert read(_WholeBatches, whole, []) == (before, 2 * damaged, True)
