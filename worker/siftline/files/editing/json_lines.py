"""Edit JSON Lines. Every value that is not changed keeps its bytes."""

import io
from collections.abc import Mapping

import msgspec

from siftline.errors import InputError
from siftline.files.tables.reading import column_key

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class JsonLinesSheet:
    def __init__(self, name: str, text: str, encoding: str) -> None:
        self._name, self._encoding = name, encoding
        self._lines = io.StringIO(text, newline="").readlines()
        if self._lines and not self._lines[-1].endswith(("\r", "\n")):
            self._lines[-1] += "\n"

    def __len__(self) -> int:
        return len(self._lines)

    def cells(self, row: int) -> dict[str, str]:
        written = {column_key(key): bytes(value) for key, value in self._members(row).items()}
        return {
            column: msgspec.json.decode(value) if value.startswith(b'"') else value.decode()
            for column, value in written.items()
            if value not in (b'""', b"null")
        }

    def change(self, row: int, cells: Mapping[str, object]) -> None:
        if row == len(self):
            self._lines.append("")
        members: dict[str, object] = dict(self._members(row))
        spelled = {column_key(key): key for key in members}
        members |= {
            spelled.get(column, column): cell
            for column, cell in cells.items()
            if cell != "" or column in spelled
        }
        self._lines[row] = msgspec.json.encode(members).decode() + "\n"

    def remove(self, row: int) -> None:
        self._lines[row] = ""

    def content(self) -> bytes:
        return "".join(self._lines).encode(self._encoding)

    def _members(self, row: int) -> dict[str, msgspec.Raw]:
        try:
            return _members(self._lines[row].strip() or "{}")
        except ValueError:
            raise InputError(f"{self._name}, line {row + 1}: not a JSON object.") from None
