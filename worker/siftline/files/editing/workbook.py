"""Edit an .xlsx workbook, keeping its other sheets, its formats and its drop-downs."""

import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from siftline.errors import InputError
from siftline.files.output import CELL_CHARACTERS, fits_cell
from siftline.files.tables.reading import HEADER_ROWS, column_key, header_index

# openpyxl would write the workbook without these.
_NOT_KEPT = re.compile(r"xl/(charts|media|drawings/drawing|slicer|threadedComments)")
# What XML cannot hold, and text that reads as the escape for it.
_TO_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
# The row above a sheet's row 0.
_HEADER = -1


class WorkbookSheet:
    def __init__(self, name: str, content: bytes | None, columns: Sequence[str]) -> None:
        """With no `content`, a new workbook that has just these columns."""
        self._name = name
        if content is None:
            self._book = openpyxl.Workbook()
            self._book.active.append(columns)
        else:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if any(map(_NOT_KEPT.match, archive.namelist())):
                    raise self._cannot_edit("holds charts, pictures or comments")
            self._book = openpyxl.load_workbook(io.BytesIO(content), rich_text=True)
        self._sheet, self._header_row = self._find_table(columns)
        self._columns = [column_key(_shown(cell.value)) for cell in self._sheet[self._header_row]]
        # Formats and drop-downs may reach far below the last row that holds anything.
        rows = self._sheet.iter_rows(min_row=self._header_row + 1, values_only=True)
        self._length = max((number for number, row in enumerate(rows, 1) if any(row)), default=0)
        for column in map(column_key, columns):
            if any(self._cell(row, column).data_type == "f" for row in range(self._length)):
                raise self._cannot_edit(f"has formulas in the column {column!r}")

    def __len__(self) -> int:
        return self._length

    def cells(self, row: int) -> dict[str, str]:
        return {column: text for column in self._columns if (text := _shown(self._cell(row, column).value))}

    def change(self, row: int, cells: Mapping[str, str]) -> None:
        if not all(map(fits_cell, cells.values())):
            raise InputError(
                f"{self._name}: a cell holds {CELL_CHARACTERS:,} characters. Keep long texts in a .csv file."
            )
        for column, text in cells.items():
            if text and column not in self._columns:
                self._columns.append(column)
                self._cell(_HEADER, column).value = column
            if column in self._columns:
                cell = self._cell(row, column)
                cell.value = _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text) or None
                cell.data_type = "s"  # Never a formula, whatever it starts with.
        self._length = max(self._length, row + 1)

    def remove(self, row: int) -> None:
        """The row is emptied, so that no formula below it comes to point at another."""
        self.change(row, dict.fromkeys(self._columns, ""))

    def content(self) -> bytes:
        self._book.save(content := io.BytesIO())
        return content.getvalue()

    def _cell(self, row: int, column: str) -> Any:
        return self._sheet.cell(self._header_row + 1 + row, 1 + self._columns.index(column))

    def _find_table(self, columns: Sequence[str]) -> tuple[Any, int]:
        for sheet in self._book.worksheets:
            top = sheet.iter_rows(max_row=min(HEADER_ROWS, sheet.max_row), values_only=True)
            index = header_index((list(map(_shown, row)) for row in top), columns)
            if index is not None and sheet.sheet_state == "visible":
                return sheet, index + 1
        raise self._cannot_edit(f"has no table with the columns {' and '.join(map(repr, columns))}")

    def _cannot_edit(self, why: str) -> InputError:
        return InputError(
            f"{self._name} {why}, so answers cannot be written into it. "
            "Add a file for them after it: --references answers.csv."
        )


def _shown(value: object) -> str:
    return "" if value is None else str(unescape(str(value))).strip()
