"""CSV, TSV and xlsx as people save them: every cell is text, and the header is wherever its names are."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from siftline.errors import InputError
from siftline.files.storage import SPREADSHEET, Source
from siftline.wording import shorten

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
SEPARATORS = ",;\t|"
# How far down the header may stand. More allows a longer title, and finds a missing header later.
HEADER_ROWS = 50
MAX_CELL_CHARACTERS = 16 * 2**20
# What a spreadsheet would run as a formula, after any apostrophes. Writers add one, and readers drop it.
FORMULA = re.compile(r"'*\s*[=+\-@]")


class Row(NamedTuple):
    """A row's values by column name, and where it stands, as in `examples.csv, row 7`."""

    place: str
    cells: dict[str, Any]


def column_key(name: str) -> str:
    """What two spellings of one column name share."""
    return "_".join(name.casefold().replace("-", " ").split())


def read_table(source: Source, columns: Sequence[str]) -> Iterator[Row]:
    """The rows below the first that names all of `columns`. Those keep the caller's spelling."""
    rows = _sheet(source, columns) if source.suffix in WORKBOOKS else _delimited(source, columns)
    place, header = next(rows)
    names = _column_names(place, header, columns)
    last_named = max(index for index, name in enumerate(header) if name)
    for place, cells in rows:
        if not any(cells) or cells == header:
            continue
        if len(cells) > len(header) and any(cells[last_named + 1 :]):
            raise InputError(
                f"{place}: {len(cells)} cells under a header of {len(header)}. "
                "Put double quotes around a text that holds the separator."
            )
        cells += [""] * (len(names) - len(cells))
        named = zip(names, header, cells, strict=False)
        yield Row(place, {name: cell for name, written, cell in named if written or cell})


def starts_with_header(source: Source, columns: Sequence[str]) -> bool:
    first_line = source.start().splitlines()[:1]
    return any(_holds(row, columns) for each in SEPARATORS for row in _leniently(first_line, each))


def _holds(cells: Iterable[str], columns: Sequence[str]) -> bool:
    return set(map(column_key, columns)) <= set(map(column_key, cells))


def _header_index(rows: Iterable[list[str]], columns: Sequence[str]) -> int | None:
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


def _no_header(source: Source, columns: Sequence[str], top: Iterable[str]) -> InputError:
    lines = [line for line in top if line.strip(SEPARATORS + " \r\n")]
    if not lines:
        return InputError(f"{source.name}: the file is empty.")
    return InputError(
        f"{source.name}: no header row names {' and '.join(map(repr, columns))}; the file starts with "
        f"{shorten(lines[0])!r}. Add or rename the header; --text-column and --label-column choose "
        "other names for text and label."
    )


def _leniently(lines: list[str], separator: str) -> Iterator[list[str]]:
    """Each line on its own, so that a stray quote in a title cannot swallow the header."""
    for line in lines:
        cells: list[str] = []
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        yield cells


def _delimited(source: Source, columns: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """The header and the rows below it, split by the separator under which the header has its names."""
    if source.head.startswith(b"PK\x03\x04"):
        raise InputError(f"{source.name}: this is a workbook or a zip archive, not text. Name it .xlsx.")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    lines = source.lines(SPREADSHEET)
    top = list(islice(lines, HEADER_ROWS))
    found = {
        each: index
        for each in SEPARATORS
        if (index := _header_index(_leniently(top, each), columns)) is not None
    }
    if not found:
        raise _no_header(source, columns, top)
    separator = min(found, key=found.__getitem__)
    number = found[separator]
    if separator not in top[number]:
        separator = "\x1f"  # A table of one column has none, so its commas are text.
    rows = csv.reader(chain(top[number:], lines), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in rows:
            number += 1
            yield f"{source.name}, row {number}", [_unescaped(cell.strip()) for cell in cells]
    except csv.Error as error:
        cause = (
            f"a cell is longer than {MAX_CELL_CHARACTERS:,} characters, or its quote is never closed."
            if "field limit" in str(error)
            else "a cell opens with a double quote and does not end with one. "
            'Put the whole cell in quotes, and write each quote inside it twice ("").'
        )
        raise InputError(f"{source.name}, row {number + 1}: {cause}") from None


def _unescaped(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell


def _sheet(source: Source, columns: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """The header and the rows below it, from the one visible sheet that has such a header."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(source.stream)
        sheets = {
            sheet.name: book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        }
    except CalamineError as error:
        raise InputError(
            f"{source.name}: not a readable workbook ({error}). Save it again as .xlsx, with no password."
        ) from None
    tops = {name: [list(map(_shown, row)) for row in rows[:HEADER_ROWS]] for name, rows in sheets.items()}
    found = {name: index for name, top in tops.items() if (index := _header_index(top, columns)) is not None}
    if not found:
        raise _no_header(source, columns, (", ".join(row) for top in tops.values() for row in top))
    if len(found) > 1:
        raise InputError(
            f"{source.name}: the sheets {' and '.join(map(repr, found))} each hold such a table. "
            "Join them, or hide all but one."
        )
    [(name, index)] = found.items()
    where = source.name if len(sheets) == 1 else f"{source.name}, sheet {name!r}"
    for number, row in enumerate(sheets[name][index:], index + 1):
        yield f"{where}, row {number}", list(map(_shown, row))


def _shown(value: object) -> str:
    """A cell as a spreadsheet shows it: it holds every number as a float, and shows 15 digits."""
    if isinstance(value, bool):
        return str(value).upper()
    return f"{value:.15g}" if isinstance(value, float) else str(value).strip()
