"""Edit CSV or TSV. A row that is not changed keeps its bytes, and the file its separator and line ends."""

import csv
import io
from collections.abc import Mapping, Sequence

from siftline.files.tables.formulas import escaped, unescaped
from siftline.files.tables.reading import HEADER_ROWS, column_key, find_header


class DelimitedSheet:
    def __init__(self, name: str, text: str, encoding: str, columns: Sequence[str]) -> None:
        lines = io.StringIO(text, newline="").readlines()
        header_at, self._separator = find_header(name, lines[:HEADER_ROWS], columns)
        self._encoding, self._title = encoding, "".join(lines[:header_at])
        self._line_end = "\n" if lines[header_at].endswith("\n") and "\r" not in lines[header_at] else "\r\n"
        if not lines[-1].endswith(("\r", "\n")):
            lines[-1] += self._line_end
        del lines[:header_at]
        # Each of these has the header first. A row may take several lines.
        self._cells: list[list[str]] = []
        self._written: list[str] = []
        reader, start = csv.reader(lines, delimiter=self._separator, skipinitialspace=True), 0
        for cells in reader:
            self._cells.append(cells)
            self._written.append("".join(lines[start : reader.line_num]))
            start = reader.line_num
        self._columns = list(map(column_key, self._cells[0]))

    def __len__(self) -> int:
        return len(self._cells) - 1

    def cells(self, row: int) -> dict[str, str]:
        pairs = reversed(list(zip(self._columns, self._cells[row + 1], strict=False)))
        return {column: unescaped(cell.strip()) for column, cell in pairs if cell.strip()}

    def change(self, row: int, cells: Mapping[str, str]) -> None:
        if row == len(self):
            self._cells.append([])
            self._written.append("")
        for column in cells:
            if cells[column] and column not in self._columns:
                self._columns.append(column)
                self._write(0, [*self._cells[0], column])
        old = self._cells[row + 1] + [""] * (len(self._columns) - len(self._cells[row + 1]))
        for column in cells.keys() & self._columns:
            old[self._columns.index(column)] = escaped(cells[column], self._separator)
        self._write(row + 1, old)

    def remove(self, row: int) -> None:
        self._cells[row + 1], self._written[row + 1] = [], ""

    def content(self) -> bytes:
        text = self._title + "".join(self._written)
        try:
            return text.encode(self._encoding)
        except UnicodeEncodeError:  # The file's code page lacks a letter of a new row.
            return text.encode("utf-8-sig")

    def _write(self, at: int, cells: list[str]) -> None:
        line = io.StringIO()
        # With both marks as the line end, a cell that holds either one is quoted.
        csv.writer(line, delimiter=self._separator, lineterminator="\r\n").writerow(cells)
        self._cells[at], self._written[at] = cells, line.getvalue()[:-2] + self._line_end
