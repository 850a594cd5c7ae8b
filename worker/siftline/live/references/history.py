"""What the references topic has said of a text over time, and the records that take some of that back.

Compaction drops a text's earlier records, so each record that siftline writes sums them up in `earlier`.
Those of other producers are known for as long as the topic has them.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, TypeVar

from siftline.live.references.records import (
    Entry,
    ReferenceRecord,
    Removal,
    parsed_or_none,
    time_of,
    written_by,
)
from siftline.model.inputs import Label, labels_of
from siftline.model.text.normalising import label_key
from siftline.stream.kafka.records import Batch, Record

# Earlier entries that a record carries. More let `undo` go further back, and make each relabelling larger.
MOST_EARLIER = 8

Written = TypeVar("Written", ReferenceRecord, Removal)


class Undone(NamedTuple):
    """What taking back a text's latest entries comes to."""

    outcome: Literal["earlier record", "files", "text is gone", "erased"]
    taken_back: Entry
    restored: Entry | None
    records: list[Record]


@dataclass
class Past:
    """One text's entries, oldest first, each with the key of the record that told of it."""

    identity: str
    text: str | None = None
    entries: list[tuple[bytes, Entry]] = field(default_factory=list)
    standing: dict[bytes, Entry] = field(default_factory=dict)
    """The last record of each key that holds the text."""
    erased: bool = False

    def followed_by(self, record: Written) -> Written:
        """The record that is about to be written, with the entries that it replaces as its `earlier`."""
        earlier = tuple(entry for _, entry in self.entries[-MOST_EARLIER:])
        return record.model_copy(update={"earlier": earlier}) if earlier and not self.erased else record

    def undo_latest(self, text: str | None = None) -> Undone:
        """Go back to the last entry that said something else. `text` helps where compaction has taken it."""
        latest = _meaning(self._entries()[-1])
        return self._undo(lambda entry: _meaning(entry) == latest, self.text or text)

    def undo_by(self, author: str | None, since: datetime | None) -> Undone:
        """Go back to the last entry that is another's, or older."""
        return self._undo(lambda entry: written_by(entry.author, entry.written, author, since), self.text)

    def _entries(self) -> list[Entry]:
        return [entry for _, entry in self.entries] or list(self.standing.values())

    def _undo(self, is_taken_back: Callable[[Entry], bool], text: str | None) -> Undone:
        """Take back the latest entry, and those before it for as long as `is_taken_back` holds."""
        *rest, latest = self._entries()
        if self.erased:
            return Undone("erased", latest, None, [])
        while rest and is_taken_back(rest[-1]):
            rest.pop()
        tombstones = [Record(key, None) for key in self.standing]
        if not rest:
            return Undone("files", latest, None, tombstones)
        *earlier, restored = rest
        marks = {"author": restored.author, "written": restored.written, "earlier": tuple(earlier)}
        record: ReferenceRecord | Removal
        if restored.label is None:
            record = Removal.model_validate({"text_key": self.identity, "label": None} | marks)
        elif text is None:
            return Undone("text is gone", latest, None, tombstones)
        else:
            record = ReferenceRecord.model_validate(dict(restored) | marks | {"text": text})
        written = record.to_record()
        # A record of this text under another producer's key would count again if this one were deleted.
        others = [each for each in tombstones if each.key != written.key]
        return Undone("earlier record", latest, restored, [written, *others])


class History(NamedTuple):
    """What one reading of the topic tells."""

    pasts: dict[str, Past]
    """By text key, for the texts that were asked about and that the topic has a record for."""
    labels: set[Label]
    """The label, or the list of labels, of each key's last record, whatever its text."""


def read_history(batches: Iterable[Batch], identities: Collection[str]) -> History:
    """`identities` are the keys of the texts whose pasts are wanted."""
    label_of_key: dict[bytes, Label | None] = {}
    pasts: dict[str, Past] = defaultdict(lambda: Past(""))
    past_of_key: dict[bytes, Past] = {}
    for batch in batches:
        for key, value, _, timestamp, _, _ in batch:
            record = parsed_or_none(value)
            identity = record.identity if record else ""
            key = identity.encode() if key is None else key
            label_of_key[key] = record.label if record else None
            # A key that now holds another text, or none, no longer counts for its earlier one.
            if (before := past_of_key.pop(key, None)) and before.identity != identity:
                del before.standing[key]
                before.entries = [each for each in before.entries if each[0] != key]
            if record is None or identity not in identities:
                continue
            past = past_of_key[key] = pasts[identity]
            past.identity, past.erased = identity, isinstance(record, Removal) and record.erased
            past.standing[key] = entry = record.entry(time_of(timestamp))
            if isinstance(record, ReferenceRecord):
                past.text = record.text
            if record.earlier is not None:
                past.entries = [(key, each) for each in record.earlier]
            past.entries.append((key, entry))
    return History(
        {identity: past for identity, past in pasts.items() if past.standing},
        {label for label in label_of_key.values() if label is not None},
    )


def _meaning(entry: Entry) -> frozenset[str] | None:
    """Equal for entries that give the same labels, however spelled. None for a removal."""
    return None if entry.label is None else frozenset(map(label_key, labels_of(entry.label)))
