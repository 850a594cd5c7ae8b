"""The records inside a Kafka record batch (format 2), to and from columns.

kafka-python reads and writes them one Python object at a time, which costs more than labelling them. It still
does everything around them: batch headers, checksums, compression, sequence numbers and transactions.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Bytes, Longs, helper, i64, kernel
from siftline.stream.kafka.records import BATCH_OVERHEAD, Batch, Headers, Record, lengths

# A record's length, attributes, timestamp, offset and three more lengths, each at its longest.
_RECORD_OVERHEAD = 36


class Fetched(NamedTuple):
    """What `unpack` must know of a record batch besides its records' bytes."""

    records: int
    partition: int
    base_offset: int
    base_timestamp: int
    broker_stamped: bool
    """Every record has the base timestamp."""
    wanted_from: int
    """A fetch returns whole batches, so the first may start before the offset asked for."""


class Packed(NamedTuple):
    """The records of one record batch."""

    body: memoryview
    partition: int
    records: int
    base_timestamp: int
    max_timestamp: int


def unpack(topic: str, body: bytes, batches: Sequence[Fetched]) -> Batch:
    """Read the uncompressed records of these batches, which lie end to end in `body`."""
    data = np.frombuffer(body, np.uint8)
    table = _locate_records(data, np.array(batches, np.int64))
    timestamps, partitions, offsets = table[:3].tolist()
    keys, values = _slices(body, table[3:5]), _slices(body, table[5:7])
    headers: list[Headers | None] = [None] * len(values)
    if table[7].any():
        spans = _locate_headers(data, table[7].copy(), table[8].copy())
        written = _slices(body, spans[:2])
        names = {name: (name or b"").decode(errors="surrogateescape") for name in set(written)}
        pairs = list(zip(map(names.__getitem__, written), _slices(body, spans[2:]), strict=True))
        headers = [pairs[start:end] or None for start, end in pairwise([0, *table[7].cumsum().tolist()])]
    return Batch(topic, keys, values, headers, timestamps, partitions, offsets)


def pack(batch: Batch, batch_bytes: int) -> Iterator[Packed]:
    """Write the records into batches of one partition each; only a lone record exceeds `batch_bytes`."""
    pairs = list(chain.from_iterable(filter(None, batch.headers)))
    counts = np.array([len(own or ()) for own in batch.headers]) if pairs else np.zeros(len(batch), np.int64)
    names = list(map(itemgetter(0), pairs))
    written = {name: name.encode(errors="surrogateescape") for name in set(names)}
    partitions = np.array(batch.partitions, np.int64)
    data, table = _write_records(
        partitions,
        np.argsort(partitions, kind="stable"),
        np.array(batch.timestamps, np.int64),
        _column(batch.keys),
        _column(batch.values),
        counts,
        _column(list(map(written.__getitem__, names))),
        _column(list(map(itemgetter(1), pairs))),
        _column([name.encode() for name in batch.last_headers]),
        _column(list(chain.from_iterable(batch.last_headers.values()))),
        batch_bytes - BATCH_OVERHEAD,
    )
    return (Packed(data.data[start:end], *rest) for start, end, *rest in table.tolist())


def _column(entries: Sequence[bytes | None]) -> tuple[Bytes, Longs]:
    return np.frombuffer(b"".join(filter(None, entries)), np.uint8), lengths(entries)


def _slices(body: bytes, spans: Longs) -> list[bytes | None]:
    return [body[start:end] if start <= end else None for start, end in zip(*spans.tolist(), strict=True)]


@helper
def _read_varint(data: Bytes, at: int) -> tuple[int, int]:
    zigzag = shift = 0
    while True:
        if not 0 <= at < len(data):
            raise ValueError("a record runs past its batch")
        byte = i64(data[at])
        at += 1
        zigzag |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return (zigzag >> 1 & 0x7FFFFFFFFFFFFFFF) ^ -(zigzag & 1), at


@helper
def _read_span(data: Bytes, at: int, span: Longs) -> int:
    """Put a field's start and end in `span` (2); a null field ends before it starts."""
    size, at = _read_varint(data, at)
    span[0], span[1] = at, at + size
    return at + max(size, 0)


@kernel
def _locate_records(data: Bytes, batches: Longs) -> Longs:
    """For `batches` (b, 6) as in `Fetched`, a table (9, n).

    Its rows: timestamp, partition, offset, the key's span, the value's span, header count, headers' start.
    """
    table = np.empty((9, batches[:, 0].sum()), np.int64)
    row = end = 0
    for batch in batches:
        records, partition, base_offset, base_timestamp, broker_stamped, wanted_from = batch
        for _ in range(records):
            size, at = _read_varint(data, end)
            end = at + size
            later, at = _read_varint(data, at + 1)
            further, at = _read_varint(data, at)
            table[0, row] = base_timestamp + (0 if broker_stamped else later)
            table[1, row], table[2, row] = partition, base_offset + further
            at = _read_span(data, at, table[3:5, row])
            at = _read_span(data, at, table[5:7, row])
            table[7, row], table[8, row] = _read_varint(data, at)
            row += base_offset + further >= wanted_from
    if end != len(data):
        raise ValueError("the records do not fill their batches")
    return table[:, :row]


@kernel
def _locate_headers(data: Bytes, counts: Longs, starts: Longs) -> Longs:
    """For each record's header count and start (n), every header's name span and value span (4, h)."""
    spans = np.empty((4, np.abs(counts).sum()), np.int64)
    header = 0
    for row, at in enumerate(starts):
        for _ in range(counts[row]):
            at = _read_span(data, _read_span(data, at, spans[:2, header]), spans[2:, header])
            header += 1
    return spans


@helper
def _write_varint(data: Bytes, at: int, number: int) -> int:
    zigzag = number << 1 ^ number >> 63
    while zigzag & ~0x7F:
        data[at] = zigzag & 0x7F | 0x80
        zigzag = zigzag >> 7 & 0x01FFFFFFFFFFFFFF
        at += 1
    data[at] = zigzag
    return at + 1


@helper
def _copy(target: Bytes, source: Bytes) -> int:
    # A slice assignment checks for overlap and is not vectorised; this loop is.
    for at in range(len(source)):
        target[at] = source[at]
    return len(source)


@helper
def _write_field(data: Bytes, at: int, column: tuple[Bytes, Longs], ends: Longs, row: int) -> int:
    size = column[1][row]
    at = _write_varint(data, at, size)
    return at + _copy(data[at:], column[0][ends[row] - max(size, 0) : ends[row]])


@kernel
def _write_records(
    partitions: Longs,
    order: Longs,
    timestamps: Longs,
    keys: tuple[Bytes, Longs],
    values: tuple[Bytes, Longs],
    header_counts: Longs,
    names: tuple[Bytes, Longs],
    header_values: tuple[Bytes, Longs],
    last_names: tuple[Bytes, Longs],
    last_values: tuple[Bytes, Longs],
    room: int,
) -> tuple[Bytes, Longs]:
    """Write n records, taken in `order`. A column is its entries end to end, and their lengths.

    `last_values` has n entries for each of `last_names`. Returns the bytes, and a table (b, 6) of
    batches: start, end, and the numbers of `Packed`.
    """
    key_ends, value_ends = np.maximum(keys[1], 0).cumsum(), np.maximum(values[1], 0).cumsum()
    name_ends, header_value_ends = names[1].cumsum(), np.maximum(header_values[1], 0).cumsum()
    header_ends = header_counts.cumsum()
    payload = len(keys[0]) + len(values[0]) + len(names[0]) + len(header_values[0])
    last_name_ends, last_value_ends = last_names[1].cumsum(), last_values[1].cumsum()
    payload += len(last_names[0]) * len(order) + len(last_values[0])
    headers = len(names[1]) + len(last_values[1])
    data = np.empty(payload + _RECORD_OVERHEAD * len(order) + 10 * headers, np.uint8)
    record = np.empty_like(data)
    table = np.empty((len(order), 6), np.int64)
    batches = at = done = 0
    fresh = True
    while done < len(order):
        row = order[done]
        if fresh or table[batches - 1, 2] != partitions[row]:
            table[batches] = (at, at, partitions[row], 0, timestamps[row], timestamps[row])
            batches += 1
        batch = table[batches - 1]
        record[0] = 0
        size = _write_varint(record, 1, timestamps[row] - batch[4])
        size = _write_varint(record, size, batch[3])
        size = _write_field(record, size, keys, key_ends, row)
        size = _write_field(record, size, values, value_ends, row)
        size = _write_varint(record, size, header_counts[row] + len(last_name_ends))
        for header in range(header_ends[row] - header_counts[row], header_ends[row]):
            size = _write_field(record, size, names, name_ends, header)
            size = _write_field(record, size, header_values, header_value_ends, header)
        for header in range(len(last_name_ends)):
            size = _write_field(record, size, last_names, last_name_ends, header)
            size = _write_field(record, size, last_values, last_value_ends, header * len(order) + row)
        start = _write_varint(data, at, size)
        fresh = batch[3] > 0 and start + size - batch[0] > room
        if not fresh:
            at = start + _copy(data[start:], record[:size])
            batch[1], batch[3], batch[5] = at, batch[3] + 1, max(batch[5], timestamps[row])
            done += 1
    return data, table[:batches]


def _compile() -> None:
    (packed,) = pack(Batch.of("", [Record(b"", b"", [("", b"")])]), 0)
    unpack("", bytes(packed.body), [Fetched(1, 0, 0, 0, False, 0)])


# Now, and not while the first batch waits.
_compile()
