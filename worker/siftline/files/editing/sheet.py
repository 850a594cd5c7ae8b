"""What the editors of all formats have in common."""

from collections.abc import Mapping
from typing import Protocol


class Sheet(Protocol):
    """A file's rows, in memory. A row keeps its number for as long as the sheet lasts.

    Columns are named as `tables.column_key` spells them.
    """

    def __len__(self) -> int: ...

    def cells(self, row: int) -> dict[str, str]:
        """The row's cells that are not blank."""

    def change(self, row: int, cells: Mapping[str, str]) -> None:
        """Set these cells, adding any column that is missing. The row `len(sheet)` is a new one."""

    def remove(self, row: int) -> None: ...

    def content(self) -> bytes:
        """The whole file."""
