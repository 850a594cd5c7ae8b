"""Answers in the user's own references file."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from siftline.errors import InputError, SiftlineError
from siftline.files.editing.edited_file import EditedFile, Overtaken, Stamp
from siftline.files.editing.json_lines import JsonLinesSheet
from siftline.files.editing.sheet import Sheet
from siftline.files.labelled.exports import AT_RANDOM, PICKED
from siftline.files.labelled.label_cells import label_cell
from siftline.files.labelled.references import lacks_column, read_labelled
from siftline.files.storage import is_remote
from siftline.files.tables.reading import column_key
from siftline.model.text.normalising import text_key
from siftline.page.books import Answers, Change, apply
from siftline.page.journal import Journal
from siftline.settings import Settings
from siftline.teaching.answers import is_missing, read_answers

_SOURCE = "source"
# Times that a write starts again because another program has saved the file meanwhile.
_ATTEMPTS = 5


def is_draft(uri: str, settings: Settings, draft: str) -> bool:
    """Whether a references file holds only machine rows, or is yet to be written as the draft."""
    if is_missing(uri):
        return Path(uri).name == Path(draft).name
    with suppress(InputError):  # Its fault is named when it is read for its answers.
        rows = read_labelled(
            uri, encoding=settings.encoding, separator=settings.label_separator, unlabelled=True
        )
        return all(row.machine for _, row in rows)
    return False


def _has_content(path: str) -> bool:
    with suppress(OSError):
        return Path(path).expanduser().stat().st_size > 0
    return False


class FileBook:
    """Each write replaces the file whole, so a reader or a crash never meets half a row."""

    def __init__(self, uri: str, settings: Settings, separator: str | None = None) -> None:
        """A `separator` stands for multi_label mode."""
        self.name, self._settings, self._separator = uri, settings, separator
        # A column's name that the file lacks was meant for the unlabelled texts.
        filled = not is_remote(uri) and _has_content(uri)
        columns = [
            usual if filled and lacks_column(uri, chosen, settings.encoding) else chosen
            for chosen, usual in ((settings.text_column, "text"), (settings.label_column, "label"))
        ]
        self._text, self._label = map(column_key, columns)
        self._file = EditedFile(uri, columns, settings.encoding)
        self.answers: Answers = {}
        self.restored = 0
        self._stamp: Stamp = None
        self._rows: dict[str, list[int]] = {}
        """By text key: the numbers of its rows in the sheet."""
        with self._file.lock:
            self._sheet: Sheet | None = self._read()
        self._journal = Journal(self._rows)
        if self._stamp is None:
            # Made now, so that a folder that cannot be written is found before the first answer.
            self.write({})

    def refresh(self) -> bool:
        if self._sheet is not None and self._file.stamp() == self._stamp:
            return False
        with self._file.lock:
            self._save({}, only_if_lost=True)
        return True

    def write(self, changes: Mapping[str, Change]) -> None:
        with self._file.lock:
            self._save(changes, only_if_lost=False)

    def _save(self, changes: Mapping[str, Change], *, only_if_lost: bool) -> None:
        for _ in range(_ATTEMPTS):
            if self._sheet is None or self._file.stamp() != self._stamp:
                self._sheet = self._read()
                lost = self._journal.overwritten(self.answers, self._rows.keys())
            else:
                lost = {}
            if only_if_lost and not lost:
                return
            # Until it is saved, the sheet differs from the file. After any failure it is read again.
            sheet, self._sheet = self._sheet, None
            without_row = [key for key in changes if not self._rows.get(key)]
            for key, change in (lost | dict(changes)).items():
                self._edit(sheet, key, change)
            try:
                self._stamp = self._file.save(sheet, self._stamp)
            except Overtaken:
                continue
            self._sheet, self.restored = sheet, self.restored + len(lost)
            self._journal.note(changes, self.answers, added=[key for key in without_row if self._rows[key]])
            apply(lost | dict(changes), self.answers)
            return
        raise SiftlineError(f"{self.name} keeps changing. Try again once the other program has finished.")

    def _read(self) -> Sheet:
        self._sheet, stamp, settings = None, self._file.stamp(), self._settings
        # The usual reader goes first, since it names what is wrong with a file, and bounds its size.
        found = (
            read_answers(
                self.name, settings.text_column, settings.label_column, settings.encoding, self._separator
            )
            if stamp
            else ()
        )
        answers = {text_key(answer.text): answer for answer in found}
        sheet, self._rows = self._file.read(), {}
        for row in range(len(sheet)):
            if text := sheet.cells(row).get(self._text):
                self._rows.setdefault(text_key(text), []).append(row)
        self.answers, self._stamp = answers, stamp
        return sheet

    def _edit(self, sheet: Sheet, key: str, change: Change) -> None:
        label = "" if change.label is None else change.label
        if self._separator and not isinstance(sheet, JsonLinesSheet):
            label = label_cell(label, self._separator)
        cells: dict[str, Any] = {self._label: label} | ({PICKED: AT_RANDOM} if change.random else {})
        rows = self._rows.setdefault(key, [])
        if not rows and change.label is not None:
            rows.append(len(sheet))
            sheet.change(rows[0], {self._text: change.text} | cells)
            return
        for row in rows.copy():
            present = sheet.cells(row)
            if change.label is None and present.keys() <= {self._text, self._label, PICKED}:
                sheet.remove(row)
                rows.remove(row)
            else:
                sheet.change(
                    row, cells | ({_SOURCE: ""} if present.get(_SOURCE, "").lower() == "machine" else {})
                )
