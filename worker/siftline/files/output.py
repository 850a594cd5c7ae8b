"""Write rows for a spreadsheet, in which no text may turn into a formula."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from siftline.errors import SiftlineError, UsageError
from siftline.files.storage import Uri, display_name, replacing, suffix_of
from siftline.files.tables.formulas import escaped

Cells = Sequence[Any]

DELIMITED = {".csv": ",", ".tsv": "\t"}
"""By suffix: the separator."""

# Excel's own limits.
SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767
NUMBER_DIGITS = 15
# In characters.
_TEXT_WIDTH, _LABEL_WIDTH, _OTHER_WIDTH = 80, 32, 18


def check_writable(uri: Uri) -> None:
    """Refuse a format that cannot be written, before the work that would fill it."""
    if suffix_of(uri) not in _WRITERS:
        raise UsageError(f"{display_name(uri)}: the name should end in one of {', '.join(_WRITERS)}.")


def write_rows(
    uri: Uri, columns: Sequence[str], rows: Iterable[Cells | Mapping[str, Any]], *, labels: Sequence[str] = ()
) -> None:
    """Write the format that the suffix names. A row is its values in order, or a mapping by column.

    The file appears whole or not at all. A workbook offers `labels` in a drop-down in its column `label`.
    """
    check_writable(uri)
    ordered = ([row.get(name) for name in columns] if isinstance(row, Mapping) else row for row in rows)
    with writing(uri) as draft:
        if labels and suffix_of(uri) == ".xlsx":
            _write_workbook(draft, columns, ordered, labels)
        else:
            _WRITERS[suffix_of(uri)](draft, columns, ordered)


@contextmanager
def writing(uri: Uri) -> Iterator[Path]:
    """As `storage.replacing`, but a failure to fill the file names it."""
    with replacing(uri) as draft:
        try:
            yield draft
        except OverflowError as error:
            raise UsageError(f"{display_name(uri)}, {error}. Write a .csv file instead.") from None
        except OSError as error:
            raise SiftlineError(f"{display_name(uri)}: cannot write: {error.strerror}") from None


def fits_cell(text: str) -> bool:
    """As Excel counts: in UTF-16, where an emoji takes two units."""
    return len(text) <= CELL_CHARACTERS // 2 or len(text.encode("utf-16-le")) <= 2 * CELL_CHARACTERS


def _flat(value: Any) -> str | float:
    """A value as one cell: a text or a number as it is, and anything else as JSON."""
    if isinstance(value, str) or type(value) is int or isinstance(value, float):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _write_json_lines(path: Path, columns: Sequence[str], rows: Iterable[Cells]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for row in rows:
            file.write(json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False) + "\n")


def _write_delimited(separator: str, path: Path, columns: Sequence[str], rows: Iterable[Cells]) -> None:
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(
            [escaped(cell, separator) if isinstance(cell, str) else cell for cell in map(_flat, row)]
            for row in chain([columns], rows)
        )


def _write_workbook(
    path: Path, columns: Sequence[str], rows: Iterable[Cells], labels: Sequence[str] = ()
) -> None:
    from xlsxwriter import Workbook

    if len(columns) > SHEET_COLUMNS:
        raise OverflowError(f"row 1: a sheet holds {SHEET_COLUMNS:,} columns")
    options = {"constant_memory": True, "tmpdir": path.parent, "nan_inf_to_errors": True}
    with Workbook(path, options) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, book.add_format({"bold": True}))
        for index, name in enumerate(columns):
            sheet.set_column(index, index, _TEXT_WIDTH if name == "text" else _OTHER_WIDTH)
        if labels:
            _offer_labels(book, sheet, columns, labels)
        for number, row in enumerate(chain([columns], rows)):
            if number == SHEET_ROWS:
                raise OverflowError(f"row {number + 1}: a sheet holds {SHEET_ROWS:,} rows")
            for index, cell in enumerate(map(_flat, row)):
                _write_cell(sheet, number, index, cell)


def _offer_labels(book: Any, sheet: Any, columns: Sequence[str], labels: Sequence[str]) -> None:
    """The list is on a hidden sheet. Inside the rule it could hold no comma, and only 255 characters."""
    hidden, column = book.add_worksheet("labels"), columns.index("label")
    hidden.hide()
    for number, label in enumerate(labels):
        _write_cell(hidden, number, 0, label)
    # With no error shown, a label that is not on the list can still be typed.
    rule = {"validate": "list", "source": f"=labels!$A$1:$A${len(labels)}", "show_error": False}
    sheet.data_validation(1, column, SHEET_ROWS - 1, column, rule)
    # As text, or the label 007 would turn into 7.
    sheet.set_column(column, column, _LABEL_WIDTH, book.add_format({"num_format": "@"}))
    if "text" in columns:
        sheet.set_column(
            columns.index("text"), columns.index("text"), _TEXT_WIDTH, book.add_format({"text_wrap": True})
        )


def _write_cell(sheet: Any, row: int, column: int, cell: str | float) -> None:
    if isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 10**NUMBER_DIGITS):
        sheet.write_number(row, column, cell)
        return
    text = str(cell).encode(errors="backslashreplace").decode()
    if not fits_cell(text):
        raise OverflowError(
            f"row {row + 1}: a cell holds {CELL_CHARACTERS:,} characters, and an emoji counts as two"
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would paste such a text into the sheet as markup of its own.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(row, column, text)


_WRITERS: dict[str, Callable[[Path, Sequence[str], Iterable[Cells]], None]] = {
    **{suffix: partial(_write_delimited, separator) for suffix, separator in DELIMITED.items()},
    ".xlsx": _write_workbook,
    ".jsonl": _write_json_lines,
}
