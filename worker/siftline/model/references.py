"""The bounded, label-fair reference set."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from siftline.model.inputs import Reference
from siftline.model.text import label_key, text_key, utf8

_BLANK = text_key("")


class Keyed(NamedTuple):
    """A reference with its `text_key`."""

    key: str
    reference: Reference


def current(references: Iterable[Reference]) -> list[Keyed]:
    """The references that say something: not blank, and not replaced by a later live record of their text."""
    rows = [Keyed(text_key(reference.text), reference) for reference in references]
    latest: dict[str, int] = {}
    for key, reference in rows:
        if reference.offset is not None:
            latest[key] = max(reference.offset, latest.get(key, reference.offset))
    return [row for row in rows if row.key != _BLANK and row.reference.offset == latest.get(row.key)]


def bound(rows: Iterable[Keyed], max_references: int, max_bytes: int) -> list[Keyed]:
    """Let the largest label give way, row by row, until both bounds hold. The rest come back in key order."""
    queues: dict[str, list[Keyed]] = defaultdict(list)
    for row in rows:
        queues[row.reference.label].append(row)
    merged: dict[str, list[Keyed]] = defaultdict(list)
    for label, queue in queues.items():
        merged[label_key(label)] += queue
    # A row's rank and depth are the rows and the bytes of its label that would outlast it.
    ranked = []
    for queue in merged.values():
        rank = depth = 0
        for row in sorted(queue, key=_staying_power):
            size = len(utf8(row.reference.text))
            if size <= max_bytes:
                ranked.append((rank, _identity(row), depth, size, row))
                rank, depth = rank + 1, depth + size
    ranked = sorted(ranked, key=lambda entry: entry[:2])[:max_references]
    kept, room = [], max_bytes
    for _, _, _, size, row in sorted(ranked, key=lambda entry: (entry[2] + entry[3], entry[1])):
        room -= size
        if room < 0:
            break
        kept.append(row)
    return sorted(kept, key=_identity)


def _identity(row: Keyed) -> tuple[str, str, str, bool]:
    return row.key, row.reference.label, row.reference.text, row.reference.machine


def _staying_power(row: Keyed) -> tuple[int, bool, tuple[str, str, str, bool]]:
    """Sorts first what goes last: live records, newest first; a person's rows; machine-labelled rows."""
    offset = row.reference.offset
    return 1 if offset is None else -offset, row.reference.machine, _identity(row)
