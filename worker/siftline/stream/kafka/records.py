"""Kafka records, held as columns so that a batch costs no object per record."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Headers = list[tuple[str, bytes | None]]

# Stands for the headers of a record, where one's name is not UTF-8 and the client cannot read that.
UNREADABLE_HEADERS: Headers = [("siftline.unreadable", b"headers")]

# A compressed record that is larger than this once expanded is not read. It could be of any size.
MAX_EXPANDED_BYTES = 64 * 2**20
# Stands for the value of such a record, and is told from a real one by identity.
UNREAD_VALUE = b"siftline.unread"

# The header of a record batch, which counts towards a topic's size limit.
BATCH_OVERHEAD = 61
NO_TIMESTAMP = -1
# The most that a lone record takes beside its key, value and headers; and a header beside its name and value.
_MOST_OVERHEAD, _HEADER_OVERHEAD = BATCH_OVERHEAD + 24, 10


def now_ms() -> int:
    """The present, as a record's timestamp."""
    return time.time_ns() // 10**6


class Record(NamedTuple):
    """One record. The offset of a record that is yet to be written is ignored."""

    key: bytes | None
    value: bytes | None
    headers: Headers | None = None
    timestamp: int = 0
    """Milliseconds since the epoch."""
    partition: int = 0
    offset: int = -1

    def wire_size(self) -> int:
        """What a topic's size limit counts when this record is sent alone and uncompressed."""

        def varint(number: int) -> int:
            return number.bit_length() // 7 + 1

        fields = [self.key, self.value]
        for name, value in self.headers or ():
            fields += name.encode(errors="surrogateescape"), value
        sizes = [len(entry or b"") for entry in fields]
        # Its attributes, and its distances in time and offset from the batch's start, take a byte each.
        body = 3 + varint(len(self.headers or ())) + sum(varint(size) + size for size in sizes)
        return BATCH_OVERHEAD + varint(body) + body


@dataclass(slots=True)
class Batch:
    """Records of one topic, in order within each partition."""

    topic: str
    keys: list[bytes | None] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    headers: list[Headers | None] = field(default_factory=list)
    timestamps: list[int] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    last_headers: dict[str, list[bytes]] = field(default_factory=dict, kw_only=True)
    """By name: a header that every record has after its own. As a column it costs no list for each record."""

    @classmethod
    def of(cls, topic: str, records: Iterable[Record]) -> "Batch":
        return cls(topic, *map(list, zip(*records, strict=True)))

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Record]:
        return map(Record, self.keys, self.values, self.all_headers(), *self._columns()[3:])

    def __getitem__(self, row: int) -> Record:
        return next(iter(self.take([row])))

    def copy(self) -> "Batch":
        """It shares the columns, so replace a column to change it. `dataclasses.replace` is slower."""
        return Batch(self.topic, *self._columns(), last_headers=self.last_headers)

    def take(self, rows: Sequence[int]) -> "Batch":
        """A batch of only these rows."""

        def taken(column: list[Any]) -> list[Any]:
            return (
                column[rows.start : rows.stop] if isinstance(rows, range) else [column[row] for row in rows]
            )

        last_headers = {name: taken(column) for name, column in self.last_headers.items()}
        return Batch(self.topic, *map(taken, self._columns()), last_headers=last_headers)

    def extend(self, other: "Batch") -> None:
        if self.last_headers or other.last_headers:
            self.headers, self.last_headers = list(self.all_headers()), {}
            other = replace(other, headers=list(other.all_headers()))
        for column, more in zip(self._columns(), other._columns(), strict=True):
            column.extend(more)

    def all_headers(self) -> Iterable[Headers | None]:
        """Each record's own headers and then the last ones."""
        if not self.last_headers:
            return self.headers
        last = zip(*(zip(repeat(name), column) for name, column in self.last_headers.items()), strict=True)
        if not any(self.headers):
            return map(list, last)
        return ([*(own or ()), *added] for own, added in zip(self.headers, last, strict=True))

    def first_offsets(self) -> dict[int, int]:
        """By partition."""
        return dict(zip(reversed(self.partitions), reversed(self.offsets), strict=True))

    def next_offsets(self) -> dict[int, int]:
        """By partition, the offset to commit once the whole batch is delivered."""
        last = dict(zip(self.partitions, self.offsets, strict=True))
        return {partition: offset + 1 for partition, offset in last.items()}

    def sizes(self) -> NDArray[np.int64]:
        """A quick upper bound on each record's `wire_size`. A name's character counts as four bytes."""
        sizes = lengths(self.keys) + lengths(self.values) + _MOST_OVERHEAD
        if any(self.headers):
            sizes += [
                sum([4 * len(name) + len(value or b"") + _HEADER_OVERHEAD for name, value in headers])
                if headers
                else 0
                for headers in self.headers
            ]
        for name, column in self.last_headers.items():
            sizes += lengths(column) + 4 * len(name) + _HEADER_OVERHEAD
        return sizes

    def rows_over(self, size: int) -> list[int]:
        """The rows whose `wire_size` is more than this."""
        if not any(self.headers):  # Then the longest entry of each column usually rules them all out.
            longest = [max(map(len, filter(None, each)), default=0) for each in (self.keys, self.values)]
            for name, column in self.last_headers.items():
                longest.append(max(map(len, column), default=0) + 4 * len(name) + _HEADER_OVERHEAD)
            if sum(longest) + _MOST_OVERHEAD <= size:
                return []
        return [row for row in np.flatnonzero(self.sizes() > size).tolist() if self[row].wire_size() > size]

    def _columns(self) -> tuple[list[Any], ...]:
        return self.keys, self.values, self.headers, self.timestamps, self.partitions, self.offsets


def lengths(column: Sequence[bytes | None]) -> NDArray[np.int64]:
    """The length of each entry; -1 for null, as on the wire."""
    try:
        return np.fromiter(map(len, column), np.int64, len(column))  # type: ignore[arg-type]
    except TypeError:
        if column.count(None) == len(column):
            return np.full(len(column), -1, np.int64)
        return np.array([-1 if entry is None else len(entry) for entry in column], np.int64)
