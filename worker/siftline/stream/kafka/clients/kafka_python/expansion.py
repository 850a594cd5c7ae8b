"""Decompress a record batch a few megabytes at a time: 21 KiB of zstd can hold 381 MiB of records."""

import gzip
import io
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import lz4.frame  # type: ignore[import-untyped]
import zstandard
from kafka.codec import snappy_decode
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint, encode_varint

from siftline.stream.kafka.clients import properties
from siftline.stream.kafka.clients.kafka_python import wire
from siftline.stream.kafka.records import MAX_EXPANDED_BYTES, UNREAD_VALUE, Batch

_PIECE_BYTES = properties.FETCH_BYTES
# The longest that the length at a record's start can be.
_LENGTH_BYTES = 5
_OPENERS: dict[int, Callable[[memoryview], Any]] = {
    DefaultRecordBatch.CODEC_GZIP: lambda packed: gzip.open(io.BytesIO(packed)),  # noqa: SIM115
    DefaultRecordBatch.CODEC_LZ4: lambda packed: lz4.frame.open(io.BytesIO(packed)),
    DefaultRecordBatch.CODEC_ZSTD: lambda packed: zstandard.ZstdDecompressor().stream_reader(
        packed, read_across_frames=True
    ),
    # Snappy has no reader, and expands only about twentyfold at most.
    DefaultRecordBatch.CODEC_SNAPPY: lambda packed: io.BytesIO(snappy_decode(bytes(packed))),
}


class Piece(NamedTuple):
    """Some whole, uncompressed records of one record batch."""

    body: bytes | memoryview
    fetched: wire.Fetched
    unread: bool = False
    """It stands for one record over `MAX_EXPANDED_BYTES`, and lacks that record's value and headers."""


def pieces(stored: memoryview, compression: int, whole: wire.Fetched) -> Iterator[Piece]:
    """The records of a batch, from the bytes that follow its header."""
    if not whole.records:
        return
    if compression == DefaultRecordBatch.CODEC_NONE:
        yield Piece(stored, whole)
        return
    with _OPENERS[compression](stored) as stream:
        body = stream.read(_PIECE_BYTES)
        if len(body) < _PIECE_BYTES:
            yield Piece(body, whole)
            return
        while body:
            count, end, next_size = _whole_records(body)
            if count:
                yield Piece(body[:end], whole._replace(records=count))
                body = body[end:]
            elif next_size > MAX_EXPANDED_BYTES:
                yield Piece(_without_value(body), whole._replace(records=1), unread=True)
                for start in range(len(body), next_size, _PIECE_BYTES):
                    stream.read(min(_PIECE_BYTES, next_size - start))
                body = b""
            else:
                yield Piece(body + stream.read(next_size - len(body)), whole._replace(records=1))
                body = b""
            body += stream.read(_PIECE_BYTES - len(body))


def unpack(topic: str, pieces: Sequence[Piece]) -> Batch:
    """The records of these pieces, as columns."""
    batch = Batch(topic)
    for unread, group in groupby(pieces, attrgetter("unread")):
        run = list(group)
        part = wire.unpack(topic, b"".join([each.body for each in run]), [each.fetched for each in run])
        if unread:
            part.values = [UNREAD_VALUE] * len(part)
        batch.extend(part)
    return batch


def _whole_records(body: bytes) -> tuple[int, int, int]:
    """How many records `body` holds whole, where they end, and the size of the one that it cuts short."""
    count = end = 0
    while end + _LENGTH_BYTES <= len(body):
        size, start = decode_varint(body, end)
        if start + size > len(body):
            return count, end, start + size - end
        count, end = count + 1, start + size
    return count, end, len(body) - end


def _without_value(start_of_record: bytes) -> bytes:
    """A record with this one's timestamp, offset and key, if that is short enough to be here, and no more."""
    first = decode_varint(start_of_record)[1]
    after_timestamp = decode_varint(start_of_record, first + 1)[1]
    after_offset = decode_varint(start_of_record, after_timestamp)[1]
    key_size, key_start = decode_varint(start_of_record, after_offset)
    key_end = key_start + max(key_size, 0)
    null, no_headers = b"\1", b"\0"
    key = start_of_record[after_offset:key_end] if key_end <= len(start_of_record) else null
    fields = start_of_record[first:after_offset] + key + null + no_headers
    length = bytearray()
    encode_varint(len(fields), length.append)
    return bytes(length) + fields
