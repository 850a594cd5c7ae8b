"""Some rows of a table, which are also events: a JSON object for each row."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self, overload

import msgspec
import numpy as np

from siftline.files.bulk.strings import Indices, Picked, Replacements, Strings, joined

_JSON_ESCAPES = Replacements(
    {byte: msgspec.json.encode(chr(byte))[1:-1] for byte in b'"\\' + bytes(range(32))}
)
_LONGEST_ESCAPE = len(r"\u0000")
# What a column adds to an object beside its name and its cell: `"":"",` or `"":null,`.
_PUNCTUATION = len('"":null,')


@dataclass(frozen=True)
class Table(Sequence[bytes]):
    """As a sequence it holds the events, which are written only if someone looks at them."""

    cells: Strings
    """Row after row, `width` of them in each."""
    width: int
    columns: dict[str, int]
    """By name: the column's position. A column with no name and no value in these rows is missing."""
    null_if_empty: Collection[str] = ()
    """The columns in which an empty cell is null to an event, and so free to take a label."""

    @classmethod
    def of(cls, columns: dict[str, list[str]], width: int) -> Self:
        """`width` is the header's, which may have columns that these rows lack."""
        rows = len(next(iter(columns.values())))
        padded = [*columns.values(), *[[""] * rows] * (width - len(columns))]
        cells = Strings.of(map(str.encode, chain.from_iterable(zip(*padded, strict=True))))
        return cls(cells, width, {name: place for place, name in enumerate(columns)})

    def __len__(self) -> int:
        return len(self.cells) // self.width

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> bytes | Self:
        if not isinstance(index, slice):
            return self._events[index]
        start, stop, _ = index.indices(len(self))
        return replace(self, cells=self.cells.between(start * self.width, stop * self.width))

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._events)

    def only(self, rows: Sequence[int]) -> Self:
        """These rows, which are in ascending order."""
        if len(rows) == len(self):
            return self
        indices = np.arange(len(self.cells)).reshape(-1, self.width)[list(rows)]
        return replace(self, cells=self.cells.taken(indices.ravel()))

    def indices(self, column: str) -> Indices:
        """Where a column's cells are among `cells`."""
        return np.arange(self.columns[column], len(self.cells), self.width, dtype=np.int32)

    def texts(self, column: str) -> list[str]:
        return self.cells.texts(self.indices(column))

    def most_event_bytes(self) -> int:
        """A size that none of the events exceeds."""
        longest_row = int(np.diff(self.cells.bounds[:: self.width]).max(initial=0))
        names = sum(len(name.encode()) for name in self.columns)
        return _LONGEST_ESCAPE * (longest_row + names) + _PUNCTUATION * len(self.columns) + len("{")

    def open_objects(self) -> list[Picked | bytes]:
        """Columns that, `joined`, give each row's event without its closing brace."""
        cells, pieces, before = self.cells.translated(_JSON_ESCAPES), list[Picked | bytes](), b"{"
        for name in self.columns:
            key, own = before + msgspec.json.encode(name), Picked(cells, self.indices(name))
            if name in self.null_if_empty:
                empty = (np.diff(cells.bounds)[own.indices] == 0).astype(np.int32)
                pieces += key, Picked(Strings.of([b':"', b":nu"]), empty), own
                pieces.append(Picked(Strings.of([b'"', b"ll"]), empty))
                before = b","
            else:
                pieces += key + b':"', own
                before = b'",'
        return [*pieces, before.removesuffix(b",")]

    @cached_property
    def _events(self) -> list[bytes]:
        return joined([*self.open_objects(), b"}\n"]).tobytes().splitlines()
