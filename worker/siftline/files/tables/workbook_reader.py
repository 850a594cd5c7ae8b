"""The program that unpacks a workbook for `workbooks.py`, in a process whose memory is capped.

It imports nothing of siftline's, so that it starts at once. The two exchange pickles through pipes:

1. It is sent the workbook's bytes, the bytes of memory that it may use, and how many top rows are wanted.
2. It answers with the top rows of each visible sheet, and is sent the name of one.
3. It answers with that sheet's rows, in blocks, and then with an empty block.

A text in place of an answer says why the workbook is unreadable.
"""

import io
import pickle
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

OUT_OF_MEMORY = 3
"""The exit status. Where it is calamine that runs out, the process aborts instead."""
CELL_BYTES = 32
"""What calamine takes for each cell of the rectangle around a sheet's values, however empty."""
# Rows in one answer, and fewer where they are wide. More make fewer messages, and take more memory.
_BLOCK_ROWS, _BLOCK_CELLS = 200, 2**16


def _serve() -> None:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    content, allowance, top_rows = pickle.load(sys.stdin.buffer)
    if sys.platform == "linux":  # Other systems do not enforce such a limit.
        import resource

        inherited, ceiling = resource.getrlimit(resource.RLIMIT_AS)
        if inherited == resource.RLIM_INFINITY or allowance < inherited:
            resource.setrlimit(resource.RLIMIT_AS, (allowance, ceiling))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = {
        sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=True)
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    }
    # Rows are sent from A1 on, so the empty cells above and beside a table count too.
    if sum(height * width for height, width in map(_extent, sheets.values())) * CELL_BYTES > allowance:
        raise MemoryError
    _answer({name: list(islice(_rows(sheet), top_rows)) for name, sheet in sheets.items()})
    sheet = sheets[pickle.load(sys.stdin.buffer)]
    rows, size = _rows(sheet), min(_BLOCK_ROWS, _BLOCK_CELLS // _extent(sheet)[1] + 1)
    while block := list(islice(rows, size)):
        _answer(block)
    _answer([])


def _answer(value: object) -> None:
    sys.stdout.buffer.write(pickle.dumps(value))
    sys.stdout.buffer.flush()


def _extent(sheet: "CalamineSheet") -> tuple[int, int]:
    return (sheet.end[0] + 1, sheet.end[1] + 1) if sheet.end else (0, 0)


def _rows(sheet: "CalamineSheet") -> Iterator[list[str]]:
    """A cell merged downwards, as a label is beside its terms, counts in each row that is not empty."""
    width, margin = _extent(sheet)[1], [""] * (sheet.start[1] if sheet.start else 0)
    # By top row and column: the bottom row.
    merges: dict[int, dict[int, int]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        if bottom > top and column < width:
            merges.setdefault(top, {})[column] = bottom
    # By column: the bottom row and the value of the merged cell that the rows are passing.
    running: dict[int, tuple[int, str]] = {}
    unpacked: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for number, values in enumerate(unpacked):
        row = margin + [value.strip() if type(value) is str else _shown(value) for value in values]
        if running and any(row):
            running = {column: merge for column, merge in running.items() if merge[0] >= number}
            for column, (_, value) in running.items():
                row[column] = value
        for column, bottom in merges.get(number, {}).items():
            running[column] = bottom, row[column]
        yield row


def _shown(value: object) -> str:
    """A cell as a spreadsheet shows it: it holds every number as a float, and shows 15 digits."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(getattr(value, "value", value)).strip()  # An error such as #N/A has its text in `value`.


if __name__ == "__main__":
    try:
        _serve()
    except MemoryError:
        sys.exit(OUT_OF_MEMORY)
    except BaseException as error:  # A panic in calamine is no `Exception`.
        _answer(str(error))
