"""CSV, TSV and xlsx as people save them: every cell is text, and the header is wherever its names are."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, compress, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from siftline.errors import InputError
from siftline.files.storage import SPREADSHEET, Source
from siftline.files.tables.formulas import may_be_escaped, unescaped
from siftline.files.tables.workbooks import Workbook, open_workbook
from siftline.wording import shorten

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
SEPARATORS = ",;\t|"
# How far down the header may stand. More allows a longer title, and finds a missing header later.
HEADER_ROWS = 50
# Rows handled at a time. More spreads the cost of a call, and falls out of the processor's cache.
BLOCK_ROWS = 2_000
# A very wide table gets fewer rows at a time.
BLOCK_CELLS = 2**18
# A longer cell is most likely a quote that was never closed, and would take the rest of the file.
MAX_CELL_CHARACTERS = 16 * 2**20
# The csv module needs one, so a table of one column gets a control character that no text has.
_NO_SEPARATOR = "\x1f"
_ZIP_START = b"PK\x03\x04"


class MissingColumn(InputError):
    """A file lacks a column that is needed."""


class Row(NamedTuple):
    """A row's values by column name, and where it stands, as in `examples.csv, row 7`."""

    place: str
    cells: dict[str, Any]


class Places(NamedTuple):
    """Where some rows stand: their file or sheet, and the number of each."""

    where: str
    numbers: "Sequence[int] | NDArray[np.int64]"

    def of(self, index: int) -> str:
        return f"{self.where}, row {self.numbers[index]}"


class ColumnBlock(NamedTuple):
    """Some rows of a table, as its columns by name. `width` is the header's."""

    places: Places
    columns: dict[str, list[str]]
    width: int


class Header:
    """A table's header, which is row `number` of `where` and names all of `columns`."""

    def __init__(self, where: str, number: int, cells: list[str], columns: Sequence[str]) -> None:
        self._where, self.written = where, [cell.strip() for cell in cells]
        self.names = _column_names(f"{where}, row {number}", list(map(unescaped, self.written)), columns)
        self._needed = self.names.index(columns[0])

    def positions(self, has_values: Callable[[int], bool]) -> dict[str, int]:
        """By name: each column's position. One that the header leaves blank counts if it has values."""
        return {
            name: place for place, name in enumerate(self.names) if self.written[place] or has_values(place)
        }

    def blocks(self, rows: Iterator[list[str]], rows_above: int, *, escaped: bool) -> Iterator[ColumnBlock]:
        """Rows from below the header, tidied. In an `escaped` table, formulas have an apostrophe in front."""
        while block := list(islice(rows, min(BLOCK_ROWS, BLOCK_CELLS // len(self.names) + 1))):
            yield self._block(block, range(rows_above + 1, rows_above + 1 + len(block)), escaped)
            rows_above += len(block)

    def _block(self, rows: list[list[str]], numbers: Sequence[int], escaped: bool) -> ColumnBlock:
        header, needed = self.written, self._needed
        if set(map(len, rows)) != {len(header)}:
            rows = [
                _fitted(f"{self._where}, row {n}", row, header) for n, row in zip(numbers, rows, strict=True)
            ]
        cells = [list(map(str.strip, column)) for column in zip(*rows, strict=True)]
        if "" in cells[needed] or header[needed] in cells[needed]:  # A row may be empty, or the header again.
            kept = [any(row) and list(row) != header for row in zip(*cells, strict=True)]
            numbers, cells = list(compress(numbers, kept)), [list(compress(each, kept)) for each in cells]
        if escaped:
            cells = [list(map(unescaped, each)) if may_be_escaped(each) else each for each in cells]
        columns = {
            name: cells[place] for name, place in self.positions(lambda place: any(cells[place])).items()
        }
        return ColumnBlock(Places(self._where, numbers), columns, len(header))


class _Grid(NamedTuple):
    """The header, which is row `number`, and the rows below it."""

    where: str
    number: int
    rows: Iterator[list[str]]


def column_key(name: str) -> str:
    """What two spellings of one column name share."""
    return "_".join(name.casefold().replace("-", " ").split())


remembered_column_key = lru_cache(maxsize=4096)(column_key)
"""For readers that ask again for each row. Give it names only: a text would stay here after it was erased."""


def read_table(source: Source, columns: Sequence[str]) -> Iterator[Row]:
    """The rows below the first that names all of `columns`. Those keep the caller's spelling."""
    for block in read_blocks(source, columns):
        for index, cells in enumerate(zip(*block.columns.values(), strict=True)):
            yield Row(block.places.of(index), dict(zip(block.columns, cells, strict=True)))


def read_blocks(source: Source, columns: Sequence[str]) -> Iterator[ColumnBlock]:
    """The same rows, many at a time and by column, which takes a third of the time."""
    if source.suffix in WORKBOOKS:
        with open_workbook(source) as book:
            yield from _blocks(_sheet(source, book, columns), columns, escaped=False)
    else:
        yield from _blocks(_delimited(source, columns), columns, escaped=True)


def _blocks(grid: _Grid, columns: Sequence[str], *, escaped: bool) -> Iterator[ColumnBlock]:
    where, number, rows = grid
    return Header(where, number, next(rows), columns).blocks(rows, number, escaped=escaped)


def _fitted(place: str, row: list[str], header: list[str]) -> list[str]:
    """The row at the header's width, unless that would drop a value or hide a text that was split."""
    if len(row) > len(header):
        last_named = max(index for index, name in enumerate(header) if name)
        if "".join(row[last_named + 1 :]).strip():
            raise InputError(
                f"{place}: {len(row)} cells under a header of {len(header)}. "
                "Put double quotes around a text that holds the separator."
            )
    return row[: len(header)] + [""] * (len(header) - len(row))


def starts_with_header(source: Source, columns: Sequence[str]) -> bool:
    """In the first line; or below a title, between tabs, which prose does not have."""
    top = source.start.splitlines()[:HEADER_ROWS]
    first = (row for each in SEPARATORS for row in _leniently(top[:1], each))
    tabbed = (row for row in _leniently(top, "\t") if len(row) > 1)
    return any(_holds(row, columns) for row in chain(first, tabbed))


def _holds(cells: Iterable[str], columns: Sequence[str]) -> bool:
    return set(map(column_key, columns)) <= set(map(column_key, cells))


def header_index(rows: Iterable[list[str]], columns: Sequence[str]) -> int | None:
    """The index of the first row that names all of `columns`."""
    return next((index for index, cells in enumerate(rows) if _holds(cells, columns)), None)


def _column_names(place: str, header: list[str], columns: Sequence[str]) -> list[str]:
    """One distinct name for each cell of the header."""
    wanted = {column_key(column): column for column in columns}
    seen: Counter[str] = Counter()
    names = []
    for number, cell in enumerate(header, 1):
        name = wanted.get(column_key(cell), cell or f"column {number}")
        seen[name] += 1
        if seen[name] > 1 and name in columns:
            raise InputError(f"{place}: two columns are called {name!r}. Rename one.")
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _no_header(name: str, columns: Sequence[str], top: Iterable[str]) -> InputError:
    lines = [line for line in top if line.strip(SEPARATORS + " \r\n")]
    if not lines:
        return InputError(f"{name}: the file is empty.")
    return MissingColumn(
        f"{name}: no header row names {' and '.join(map(repr, columns))}; the file starts with "
        f"{' / '.join(repr(shorten(line, 40)) for line in lines[:3])}. "
        "Add or rename the header; --text-column and --label-column choose "
        "other names for text and label."
    )


def _leniently(lines: list[str], separator: str) -> Iterator[list[str]]:
    """Each line on its own, so that a stray quote in a title cannot swallow the header."""
    for line in lines:
        cells: list[str] = []
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        yield cells


def find_header(name: str, top: list[str], columns: Sequence[str]) -> tuple[int, str]:
    """Which of a file's first lines is the header, and the separator under which it has its names."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))  # For the rows below it too.
    found = {
        each: index
        for each in SEPARATORS
        if (index := header_index(_leniently(top, each), columns)) is not None
    }
    if not found:
        raise _no_header(name, columns, top)
    separator = min(found, key=found.__getitem__)
    # A table of one column has no separator, so its commas are text.
    return found[separator], separator if separator in top[found[separator]] else _NO_SEPARATOR


def refuse_archive(source: Source) -> None:
    if source.head.startswith(_ZIP_START):
        raise InputError(
            f"{source.name}: this is a workbook or a zip archive, not text. Save it as .xlsx, or unpack it."
        )


def _delimited(source: Source, columns: Sequence[str]) -> _Grid:
    refuse_archive(source)
    lines = source.lines(SPREADSHEET)
    top = list(islice(lines, HEADER_ROWS))
    above, separator = find_header(source.name, top, columns)
    return _Grid(source.name, above + 1, csv_rows(source, chain(top[above:], lines), separator, above))


def csv_rows(source: Source, lines: Iterable[str], separator: str, rows_above: int) -> Iterator[list[str]]:
    """The cells of each row in these lines of `source`. A broken row is refused by its number."""
    try:
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            rows_above += 1
            yield cells
    except csv.Error as error:
        cause = (
            f"a cell is longer than {MAX_CELL_CHARACTERS:,} characters, or its quote is never closed."
            if "field limit" in str(error)
            else "a cell opens with a double quote and does not end with one. "
            'Put the whole cell in quotes, and write each quote inside it twice ("").'
        )
        raise InputError(f"{source.name}, row {rows_above + 1}: {cause}") from None


def _sheet(source: Source, book: Workbook, columns: Sequence[str]) -> _Grid:
    """The one visible sheet that has such a header."""
    tops = book.tops(HEADER_ROWS)
    found = {name: index for name, top in tops.items() if (index := header_index(top, columns)) is not None}
    if not found:
        raise _no_header(
            source.name, columns, (", ".join(filter(None, row)) for top in tops.values() for row in top)
        )
    if len(found) > 1:
        raise InputError(
            f"{source.name}: the sheets {' and '.join(map(repr, found))} each hold such a table. "
            "Join them, or hide all but one."
        )
    [(name, index)] = found.items()
    where = source.name if len(tops) == 1 else f"{source.name}, sheet {name!r}"
    return _Grid(where, index + 1, islice(book.rows(name), index, None))
