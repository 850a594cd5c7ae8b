"""What the commands print. A user's text goes through `printable`, and is never read as markup."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from siftline.wording import printable, printable_json


def show(*lines: str | Text) -> None:
    """Print lines, and leave wrapping to the terminal, so that grep sees whole rows."""
    for line in lines:
        if isinstance(line, Text):
            Console().print(line, soft_wrap=True)
        else:
            print(printable(line))


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def put_rows(to: str | None, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table, or print JSON Lines."""
    from siftline.files.output import write_rows

    if to:
        write_rows(to, columns, rows)
        return
    for row in rows:
        line = json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False)
        sys.stdout.buffer.write(f"{printable_json(line)}\n".encode())


def put_json_lines(lines: bytes) -> None:
    """Print them at once. A pipe gets the very bytes, and a terminal the same JSON made harmless."""
    if sys.stdout.isatty():
        lines = printable_json(lines.decode(errors="replace")).encode()
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()


def show_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A titled table, or nothing where there are no rows. `>` before a name marks a column of numbers.

    rich's own tables take seconds over the 10,000 rows of a large dictionary.
    """
    lines = [
        [name.lstrip(">") for name in columns],
        *([printable(_cell(cell)) for cell in row] for row in rows),
    ]
    if len(lines) == 1:
        return
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    show("", Text(printable(title), style="bold"))
    for line in lines:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = zip(columns, line, gaps, strict=True)
        print(
            "".join(
                f"  {gap}{cell}" if name[:1] == ">" else f"  {cell}{gap}" for name, cell, gap in cells
            ).rstrip()
        )


def title_of_part(title: str, shown: int, count: int) -> str:
    """The title of a table that has room for only `shown` of `count` rows."""
    return f"{title} ({shown} of {count:,})" if count > shown else title


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else str(value)


def waiting(message: str) -> AbstractContextManager[object]:
    """A spinner on standard error, where that is a terminal."""
    return Console(stderr=True).status(message) if sys.stderr.isatty() else nullcontext()


@contextmanager
def progress(description: str, wanted: bool = True) -> Iterator[Callable[[float, float | None], None]]:
    """A bar on standard error, where that is a terminal. Yields a function of what is done and the total."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    from rich.progress import Progress, TimeElapsedColumn

    with Progress(
        *Progress.get_default_columns(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
