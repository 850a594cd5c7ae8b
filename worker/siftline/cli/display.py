"""What the commands print. A user's text goes through `printable`, and is never read as markup."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from siftline.wording import printable

# Off a terminal nothing is wrapped, so that grep sees whole rows.
_UNLIMITED = 100_000


def show(*parts: str | Text | Table) -> None:
    """Print each part on a line of its own."""
    console = Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _UNLIMITED
    )
    for part in parts:
        console.print(
            printable(part) if isinstance(part, str) else part, soft_wrap=not isinstance(part, Table)
        )


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def show_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A titled table, or nothing where there are no rows. `>` before a name marks a column of numbers."""
    table = Table(box=None, header_style="dim")
    for name in columns:
        numeric = name.startswith(">")
        table.add_column(name.lstrip(">"), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(_cell(value))) for value in row))
    if table.row_count:
        show("", Text(printable(title), style="bold"), table)


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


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
