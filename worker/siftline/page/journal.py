"""Tell an editor that saved an older copy of the answers file from a user who deleted rows on purpose.

Either way, answers are missing. But an older copy lacks all that the page wrote after the editor opened the
file, and nothing else. So a row that the page added, and that is still there, shows that the editor also had
everything from before that row: whatever is missing of that, the user took out.
"""

from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field

from siftline.model.inputs import Label
from siftline.page.books import Answers, Change

_BEFORE_THIS_RUN = 0


@dataclass
class _Written:
    """This run's latest change to one text."""

    change: Change
    write_number: int
    earlier_labels: set[Label | None] = field(default_factory=lambda: {None})
    """What an older copy of the file may have for the text. None is no answer."""


class Journal:
    """What one run of the page has written to its file. Texts go by their keys, and writes count from 1."""

    def __init__(self, texts_in_file: Iterable[str]) -> None:
        self._write_number = _BEFORE_THIS_RUN
        self._written: dict[str, _Written] = {}
        self._first_added = dict.fromkeys(texts_in_file, _BEFORE_THIS_RUN)
        """By text: the write that first gave it a row. No older copy of the file has that row."""
        self._last_added = dict(self._first_added)
        """By text: the write that gave it its present row. Taking an answer back removes a row."""

    def note(self, changes: Mapping[str, Change], before: Answers, added: Collection[str]) -> None:
        """Hear of one write: its changes, the answers before it, and the texts that it added a row for."""
        self._write_number += 1
        for key, change in changes.items():
            written = self._written.setdefault(key, _Written(change, self._write_number))
            written.change, written.write_number = change, self._write_number
            written.earlier_labels.add(_label_of(key, before))
        for key in added:
            self._first_added.setdefault(key, self._write_number)
            self._last_added[key] = self._write_number

    def overwritten(self, answers: Answers, present: Set[str]) -> dict[str, Change]:
        """The changes to write again after another program's save. The user's own edits stay.

        The file now has these `answers`, and rows for the texts that are `present`.
        """
        for key in present:
            self._first_added.setdefault(key, _BEFORE_THIS_RUN)
        # A file without any row may be deleted or half saved, and says nothing of what the editor had.
        editor_had_write = max((self._first_added[key] for key in present), default=_BEFORE_THIS_RUN - 1)
        lost = {}
        for key, written in list(self._written.items()):
            label = _label_of(key, answers)
            if label == written.change.label:
                continue
            editor_had_row = self._last_added.get(key, written.write_number) <= editor_had_write
            was_deleted = key not in present and editor_had_row
            if was_deleted or written.write_number <= editor_had_write or label not in written.earlier_labels:
                del self._written[key]
            else:
                lost[key] = written.change
        return lost


def _label_of(key: str, answers: Answers) -> Label | None:
    return answers[key].label if key in answers else None
