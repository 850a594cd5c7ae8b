"""Choose the references to keep within `max_references` and `max_reference_bytes`, in bounded memory."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import NamedTuple

from siftline.model.inputs import Label, Reference, labels_of
from siftline.model.references.fair_shares import share_bytes, share_count
from siftline.model.text.normalising import label_key, text_key, utf8

_SPARE_ROWS = 50_000
"""References that are taken in between two prunings. More prune less often, and hold more memory."""
_SPARE_BYTES = 2**25
"""The same in bytes of text."""
_DROPPED_TEXT = "\U0010ffff"
"""Replaces a text that can no longer be kept. It sorts last, so its entry never moves ahead of another."""
BLANK_KEY = text_key("")


class Keyed(NamedTuple):
    """A reference with its `text_key`."""

    key: str
    reference: Reference


def main_label(key: str, label: Label) -> str:
    """The label in whose share of the bounds a reference counts. Of several, its text's key picks one."""
    if isinstance(label, str):
        return label
    return sorted(label, key=label_key)[int(key[:8], 16) % len(label)] if label else ""


def current(references: Iterable[Reference]) -> list[Keyed]:
    """The references that say something: not blank, and not replaced by a later live record of their text."""
    rows = [Keyed(text_key(reference.text), reference) for reference in references]
    latest: dict[str, int] = {}
    for key, reference in rows:
        if reference.offset is not None:
            latest[key] = max(reference.offset, latest.get(key, reference.offset))
    return [row for row in rows if row.key != BLANK_KEY and row.reference.offset == latest.get(row.key)]


def admit(references: Iterable[Reference], max_references: int, max_bytes: int) -> tuple[list[Keyed], int]:
    """The `current` references that the bounds let in, in key order, and how many they leave out.

    The largest label gives way, one reference at a time, until both bounds hold. References that cannot be
    kept are dropped while more are still being read. So give live records first: a late one still replaces a
    file's reference, but the next in line for that reference's place may be gone by then.
    """
    shortlist, live, replaced = _Shortlist(max_references, max_bytes), [], set()
    for reference in references:
        key = text_key(reference.text)
        if reference.offset is not None:
            live.append(reference)
            replaced.add(key)
        elif key != BLANK_KEY and key not in replaced:
            shortlist.add(key, reference)
    shortlist.withdraw(replaced)
    for key, reference in current(live):
        shortlist.add(key, reference)
    kept = shortlist.kept()
    return kept, shortlist.offered - len(kept)


class _Entry(NamedTuple):
    """A reference, sorting in the order of keeping: live records, newest first; a person's; a machine's."""

    from_file: bool
    negated_offset: int
    machine: bool
    key: str
    labels: tuple[str, ...]
    text: str
    size: int
    random: bool
    is_list: bool

    def identity(self) -> tuple[str, tuple[str, ...], str, bool]:
        return self.key, self.labels, self.text, self.machine

    def keyed(self) -> Keyed:
        offset = None if self.from_file else -self.negated_offset
        label = self.labels if self.is_list else self.labels[0]
        return Keyed(self.key, Reference(self.text, label, self.machine, offset, self.random))


class _Shortlist:
    """The references that may yet be kept, in a queue for each label."""

    def __init__(self, max_references: int, max_bytes: int) -> None:
        self._max_references, self._max_bytes = max_references, max_bytes
        self._queues: dict[str, list[_Entry]] = defaultdict(list)
        self._new_rows = self._new_bytes = 0
        self.offered = 0

    def add(self, key: str, reference: Reference) -> None:
        text, label, machine, offset, random = reference
        self.offered += 1
        if (size := len(utf8(text))) > self._max_bytes:
            return
        is_list = not isinstance(label, str)
        entry = _Entry(
            offset is None, -(offset or 0), machine, key, labels_of(label), text, size, random, is_list
        )
        self._queues[label_key(main_label(key, label))].append(entry)
        self._new_rows, self._new_bytes = self._new_rows + 1, self._new_bytes + size
        too_many = self._new_rows > max(_SPARE_ROWS, self._max_references)
        if too_many or self._new_bytes > max(_SPARE_BYTES, self._max_bytes):
            self._prune()

    def withdraw(self, keys: Collection[str]) -> None:
        for queue in self._queues.values() if keys else ():
            rest = [entry for entry in queue if entry.key not in keys]
            self.offered -= len(queue) - len(rest)
            queue[:] = rest

    def kept(self) -> list[Keyed]:
        self._prune()
        # The quota can leave a few references too many. Those furthest back in their queues go.
        ranked = sorted(
            (
                (rank, entry.identity(), label)
                for label, queue in self._queues.items()
                for rank, entry in enumerate(queue)
            )
        )
        counts = Counter(label for *_, label in ranked[: self._max_references])
        queues = (self._queues[label][:count] for label, count in counts.items())
        kept = share_bytes(queues, self._max_bytes, size=attrgetter("size"), tie_break=_Entry.identity)
        return [entry.keyed() for entry in sorted(kept, key=_Entry.identity)]

    def _prune(self) -> None:
        """Sort the queues, and drop what cannot be kept, whatever comes later."""
        self._new_rows = self._new_bytes = 0
        quota = share_count(
            self._queues, lambda label, most: min(len(self._queues[label]), most), self._max_references
        )
        for queue in self._queues.values():
            queue.sort()
            del queue[quota:]
            depth = 0
            for place, entry in enumerate(queue):
                # It is past the byte bound, but still counts towards `max_references`. So only its text goes.
                if depth > self._max_bytes and entry.text != _DROPPED_TEXT:
                    queue[place] = entry._replace(text=_DROPPED_TEXT)
                depth += entry.size
