"""Read a table in bulk.

A kernel splits ordinary rows of CSV and TSV. A stretch of the file that holds anything else goes to
`tables.reading`, which either mends the rows or names their fault.
"""

import io
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from siftline.files.bulk.strings import WHITE_SPACE, ByteSet, Strings, as_array
from siftline.files.bulk.table import Table
from siftline.files.storage import SPREADSHEET, Source
from siftline.files.tables import formulas, reading
from siftline.files.tables.reading import HEADER_ROWS, MAX_CELL_CHARACTERS, WORKBOOKS, Header, Places
from siftline.kernels.jit import Bytes, Flags, Longs, helper, i64, kernel, u64

_QUOTE, _SPACE, _LINE_FEED, _RETURN = b'" \n\r'
# By code point, up to the last one that is.
_IS_WHITE_SPACE = np.bincount(list(map(ord, WHITE_SPACE))).astype(bool)
_APOSTROPHE, _BREAKS, _NOTHING = map(ByteSet, (b"'", formulas.BREAKS.encode(), b""))


class _Split(NamedTuple):
    """What `_split_rows` made of a stretch of the file."""

    used: int
    """Its bytes up to the end of the last whole row."""
    ordinary: bool
    """If not, the fields below mean nothing."""
    rows: int
    """How many whole rows there are, empty ones too."""
    kept: Longs
    """The indices of the rows that are not empty."""
    data: Bytes
    bounds: Longs
    """Those rows' cells, as in `Strings`."""


def read_tables(source: Source, columns: Sequence[str]) -> Iterator[tuple[Table, Places]]:
    """The rows that `tables.reading.read_table` gives, many at a time."""
    if source.suffix in WORKBOOKS:
        return map(_as_table, reading.read_blocks(source, columns))
    return _delimited(source, columns)


def _as_table(block: reading.ColumnBlock) -> tuple[Table, Places]:
    return Table.of(block.columns, block.width), block.places


def _delimited(source: Source, columns: Sequence[str]) -> Iterator[tuple[Table, Places]]:
    reading.refuse_archive(source)
    pieces = source.pieces(SPREADSHEET)
    header, rows_read, separator, unread = _read_header(source, pieces, columns)
    # A row that outgrows a piece is tried again only at twice the length, to keep the time linear.
    while (more := _at_least(pieces, len(unread))) or unread:
        unread += more
        # The end of the file may be a broken row. And a small file need not wait for the kernel.
        split = _split(unread, separator, header) if more else None
        stretch, unread = (unread[: split.used], unread[split.used :]) if split else (unread, b"")
        if split and split.ordinary:
            yield _ordinary(split, header), Places(source.name, rows_read + 1 + split.kept)
            rows_read += split.rows
        else:
            rows = list(reading.csv_rows(source, _lines(stretch), separator, rows_read))
            yield from map(_as_table, header.blocks(iter(rows), rows_read, escaped=True))
            rows_read += len(rows)


def _read_header(
    source: Source, pieces: Iterator[bytes], columns: Sequence[str]
) -> tuple[Header, int, str, bytes]:
    """The header, its row's number, the separator, and what has been read below it."""
    start = b""
    while len(start.splitlines()) <= HEADER_ROWS and (more := _at_least(pieces, len(start))):
        start += more
    above, separator = reading.find_header(source.name, list(islice(_lines(start), HEADER_ROWS)), columns)
    lines = _lines(start)
    cells = next(reading.csv_rows(source, islice(lines, above, None), separator, above))
    return Header(source.name, above + 1, cells, columns), above + 1, separator, lines.read().encode()


def _at_least(pieces: Iterator[bytes], size: int) -> bytes:
    """More than `size` bytes, or all that are left."""
    taken = []
    while size >= 0 and (piece := next(pieces, None)) is not None:
        taken.append(piece)
        size -= len(piece)
    return b"".join(taken)


def _lines(text: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")


def _split(text: bytes, separator: str, header: Header) -> _Split:
    written = as_array("".join(header.written).encode())
    return _Split(*_split_rows(as_array(text), ord(separator), len(header.written), written, _IS_WHITE_SPACE))


def _ordinary(split: _Split, header: Header) -> Table:
    cells, width = Strings(split.data, split.bounds), len(header.names)
    cells = cells.changed(cells.holding(_APOSTROPHE, _BREAKS, _NOTHING), formulas.unescaped)
    ends = cells.bounds
    positions = header.positions(lambda place: bool((ends[place + 1 :: width] > ends[place:-1:width]).any()))
    return Table(cells, width, positions)


@kernel
def _split_rows(
    text: Bytes, separator: int, width: int, header: Bytes, white_space: Flags
) -> tuple[int, bool, int, Longs, Bytes, Longs]:
    """A `_Split` of UTF-8 that starts with a row, by the rules of `tables.reading.csv_rows`.

    Cells are stripped, and a short row is filled up to `width`. A row is not ordinary if it is longer, if it
    is broken, or if its cells end to end spell `header`.
    """
    # Rows with a separator between all their cells fit. Only a stretch of far shorter ones can run out.
    data, bounds = np.empty(len(text), np.uint8), np.empty(2 * len(text) + width + 1, np.int64)
    kept = np.empty(len(text), np.int64)
    used = rows = kept_rows = at = size = column = bounds[0] = 0
    ordinary = True
    while True:
        cell_start = size
        at, size = _read_cell(text, at, separator, data, size)
        if at < 0 or _is_too_long(data, cell_start, size):
            used, ordinary = len(text), False
            break
        # A return at the very end may yet be followed by its line feed.
        if at >= len(text) - 1 and (at >= len(text) or text[at] != _LINE_FEED):
            break
        size, first = _strip(data, cell_start, size, white_space), kept_rows * width
        column += 1
        if column <= width and first + width < len(bounds):
            bounds[first + column] = size
        else:
            ordinary = False
        at += 1
        if text[u64(at - 1)] == separator:
            continue
        if text[u64(at - 1)] == _RETURN and text[u64(at)] == _LINE_FEED:
            at += 1
        if ordinary and size > bounds[first]:
            for missing in range(column, width):
                bounds[first + missing + 1] = size
            ordinary = not _spells(data, bounds[first], size, header)
            kept[kept_rows] = rows
            kept_rows += 1
        used, rows, column = at, rows + 1, 0
    cells = kept_rows * width
    return used, ordinary, rows, kept[:kept_rows], data[: bounds[cells]], bounds[: cells + 1]


@helper
def _read_cell(text: Bytes, at: int, separator: int, data: Bytes, size: int) -> tuple[int, int]:
    """Append the cell that starts at `at` to `data[:size]`. Gives where it ends, and the new size.

    It ends at its separator, at a line end or at the end of `text`; or at -1 if its quotes are broken.
    """
    while at < len(text) and text[u64(at)] == _SPACE:
        at += 1
    if at == len(text) or text[u64(at)] != _QUOTE:
        while at < len(text) and not _ends_cell(text[u64(at)], separator):
            data[u64(size)] = text[u64(at)]
            at, size = at + 1, size + 1
        return at, size
    at += 1
    while at < len(text):
        if text[u64(at)] == _QUOTE:
            at += 1
            if at == len(text) or _ends_cell(text[at], separator):
                break
            if text[at] != _QUOTE:
                return -1, size
        data[u64(size)] = text[u64(at)]
        at, size = at + 1, size + 1
    return at, size


@helper
def _is_too_long(data: Bytes, start: int, stop: int) -> bool:
    if stop - start <= MAX_CELL_CHARACTERS:
        return False
    characters = 0
    for at in range(start, stop):
        characters += _starts_character(data[at])
    return characters > MAX_CELL_CHARACTERS


@helper
def _starts_character(byte: int) -> bool:
    return byte & 0xC0 != 0x80


@helper
def _ends_cell(byte: int, separator: int) -> bool:
    return byte == separator or (byte <= _RETURN and (byte == _RETURN or byte == _LINE_FEED))  # noqa: SIM109


@helper
def _strip(data: Bytes, start: int, stop: int, white_space: Flags) -> int:
    """Do as `str.strip` does to `data[start:stop]`, which keeps its start. Gives the new stop."""
    while stop > start:
        last = stop - 1
        while not _starts_character(data[u64(last)]):
            last -= 1
        if _white_space_bytes(data, last, white_space) == 0:
            break
        stop = last
    first = start
    while first < stop and _white_space_bytes(data, first, white_space) > 0:
        first += _white_space_bytes(data, first, white_space)
    if first > start:
        for at in range(first, stop):
            data[at - (first - start)] = data[at]
    return stop - (first - start)


@helper
def _white_space_bytes(data: Bytes, at: int, white_space: Flags) -> int:
    """The length of the UTF-8 character at `at` if it is white space, and otherwise 0."""
    point, length = i64(data[u64(at)]), 1
    if point >= 0xF0:
        return 0
    if point >= 0xE0:
        point, length = (point & 0x0F) << 12 | (i64(data[at + 1]) & 0x3F) << 6 | i64(data[at + 2]) & 0x3F, 3
    elif point >= 0xC0:
        point, length = (point & 0x1F) << 6 | i64(data[at + 1]) & 0x3F, 2
    return length if point < len(white_space) and white_space[u64(point)] else 0


@helper
def _spells(data: Bytes, start: int, stop: int, word: Bytes) -> bool:
    same = stop - start == len(word)
    for at in range(len(word) if same else 0):
        same &= data[start + at] == word[at]
    return same
