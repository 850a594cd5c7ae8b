"""A file that is edited here while other programs may write to it too."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from siftline.errors import UsageError
from siftline.files.editing.delimited import DelimitedSheet
from siftline.files.editing.json_lines import JsonLinesSheet
from siftline.files.editing.sheet import Sheet
from siftline.files.output import DELIMITED
from siftline.files.storage import SPREADSHEET, UNICODE, is_remote, open_source, replacing, translated

_JSON_LINES = (".jsonl", ".ndjson")
EDITABLE = (*DELIMITED, ".xlsx", *_JSON_LINES)

Stamp = tuple[int, int, int] | None
"""What tells one state of a file from another. None while it is missing."""


class Overtaken(Exception):
    """Someone else wrote the file after it was read. Nothing was saved."""


class EditedFile:
    def __init__(self, uri: str, columns: Sequence[str], encoding: str | None) -> None:
        self.name, self._columns, self._code_page = uri, columns, encoding
        if is_remote(uri) or Path(uri).suffix.lower() not in EDITABLE:
            raise UsageError(
                f"Answers are written into a local file that ends in one of {', '.join(EDITABLE)}. "
                "Add one as the last --references."
            )
        self._path = Path(uri).expanduser().resolve()
        lock_name = f"siftline-{hashlib.sha256(os.fsencode(self._path)).hexdigest()[:16]}.lock"
        self.lock = FileLock(Path(tempfile.gettempdir(), lock_name))
        """Keeps out other siftline processes. An editor takes no lock, and is noticed by the `stamp`."""

    def stamp(self) -> Stamp:
        try:
            return _stamp_of(self._path)
        except FileNotFoundError:
            return None

    def read(self) -> Sheet:
        """The file as it is; an empty table if it is missing."""
        suffix, exists = self._path.suffix.lower(), self._path.exists() and self._path.stat().st_size
        if suffix == ".xlsx":
            from siftline.files.editing.workbook import WorkbookSheet

            return WorkbookSheet(self.name, self._path.read_bytes() if exists else None, self._columns)
        text, encoding = "", "utf-8"
        if exists:
            with open_source(self.name, self._code_page) as source:
                candidates = UNICODE if suffix in _JSON_LINES else SPREADSHEET
                text, encoding = "".join(source.lines(candidates)), source.encoding(candidates)
        if suffix in _JSON_LINES:
            return JsonLinesSheet(self.name, text, encoding)
        if not text.strip():
            # Without the byte-order mark, Excel reads UTF-8 as the local code page.
            text, encoding = DELIMITED[suffix].join(self._columns), "utf-8-sig"
        return DelimitedSheet(self.name, text, encoding, self._columns)

    def save(self, sheet: Sheet, read_at: Stamp) -> Stamp:
        """Replace the file whole, on the disk itself, unless it has changed since the stamp `read_at`."""
        with replacing(self.name) as draft:
            with translated(self.name, "write"), draft.open("wb") as file:
                file.write(sheet.content())
                file.flush()
                os.fsync(file.fileno())
            saved = _stamp_of(draft)
            if self.stamp() != read_at:
                raise Overtaken
        return saved


def _stamp_of(path: Path) -> Stamp:
    state = path.stat()
    return state.st_ino, state.st_size, state.st_mtime_ns
