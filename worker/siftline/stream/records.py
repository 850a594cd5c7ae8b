"""Kafka records, held as columns so that a batch costs no object per record."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Headers = list[tuple[str, bytes | None]]


class Record(NamedTuple):
    """One record. The offset of a record that is yet to be written is ignored."""

    key: bytes | None
    value: bytes | None
    headers: Headers | None = None
    timestamp: int = 0
    """Milliseconds since the epoch."""
    partition: int = 0
    offset: int = -1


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

    @classmethod
    def of(cls, topic: str, records: Iterable[Record]) -> "Batch":
        return cls(topic, *map(list, zip(*records, strict=True)))

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Record]:
        return map(Record._make, zip(*self._columns(), strict=True))

    def __getitem__(self, row: int) -> Record:
        return Record._make(column[row] for column in self._columns())

    def take(self, rows: Sequence[int]) -> "Batch":
        """A batch of only these rows."""
        if isinstance(rows, range):
            return Batch(self.topic, *(column[rows.start : rows.stop] for column in self._columns()))
        return Batch(self.topic, *([column[row] for row in rows] for column in self._columns()))

    def extend(self, other: "Batch") -> None:
        for column, more in zip(self._columns(), other._columns(), strict=True):
            column.extend(more)

    def first_offsets(self) -> dict[int, int]:
        """By partition."""
        return dict(zip(reversed(self.partitions), reversed(self.offsets), strict=True))

    def next_offsets(self) -> dict[int, int]:
        """By partition, the offset to commit once the whole batch is delivered."""
        last = dict(zip(self.partitions, self.offsets, strict=True))
        return {partition: offset + 1 for partition, offset in last.items()}

    def sizes(self) -> NDArray[np.int64]:
        """No less than the bytes of each record's key, value and headers."""
        sizes = np.maximum(lengths(self.keys), 0) + np.maximum(lengths(self.values), 0)
        if any(self.headers):
            # UTF-8 spends up to four bytes on a character, and the two lengths take up to five each.
            sizes += [
                sum([4 * len(name) + len(value or b"") + 10 for name, value in headers]) if headers else 0
                for headers in self.headers
            ]
        return sizes

    def _columns(self) -> tuple[list, ...]:  # type: ignore[type-arg]
        return self.keys, self.values, self.headers, self.timestamps, self.partitions, self.offsets


def lengths(column: Sequence[bytes | None]) -> NDArray[np.int64]:
    """The length of each entry; -1 for null, as on the wire."""
    try:
        return np.fromiter(map(len, column), np.int64, len(column))  # type: ignore[arg-type]
    except TypeError:
        return np.array([-1 if entry is None else len(entry) for entry in column], np.int64)
