"""The rows of a worker's references file, for as long as it follows a references topic.

Rows beyond the bounds are here too, since a removal can make room for them. They wait on disk, label by
label, in the order in which the bounds would let them in, so a build reads little more than it keeps.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from siftline.files.scratch import ROWS_PER_STATEMENT, Scratch
from siftline.model.inputs import Reference, label_of
from siftline.model.options import ModelOptions
from siftline.model.references.bounds import BLANK_KEY, main_label
from siftline.model.references.fair_shares import share_count
from siftline.model.text.normalising import label_key, text_key, utf8

# Text that is moved in or out at a time. More makes fewer statements where texts are long.
BYTES_PER_STATEMENT = 2**21

_SCHEMA = """
    CREATE TABLE unsorted
    (label_key TEXT, machine INTEGER, identity TEXT, label TEXT, text BLOB, drawn INTEGER)
"""
_SORT = """
    CREATE TABLE rows AS SELECT * FROM unsorted ORDER BY label_key, machine, identity, label, text, drawn;
    DROP TABLE unsorted;
"""

Hidden = Callable[[Collection[str]], set[str]]
"""Gives those of some text keys whose rows do not count."""


class Selection(NamedTuple):
    """The rows that the bounds could keep, and few more."""

    references: Iterator[Reference]
    label_keys: set[str]
    left_out: int
    """The rows that were not looked at."""


class Reserve:
    """The rows, on disk. Once it is filled, only `erase` changes it."""

    def __init__(self, references: Iterable[Reference], options: ModelOptions) -> None:
        self._scratch, self._most = Scratch(_SCHEMA, "the references"), options.max_references
        self._count = 0
        self._listed: set[str] = set()
        """The labels that stand in lists. A row with a list is filed under only one of them."""
        with self._scratch.open() as database:
            pending: list[tuple[object, ...]] = []
            size = 0
            for text, label, machine, _, drawn in references:
                key, encoded = text_key(text), utf8(text)
                self._count += key != BLANK_KEY
                if key != BLANK_KEY and len(encoded) <= options.max_reference_bytes:
                    main = label_key(main_label(key, label))
                    pending.append((main, machine, key, json.dumps(label), encoded, drawn))
                    self._listed.update(() if isinstance(label, str) else label)
                    size += len(encoded)
                if len(pending) == ROWS_PER_STATEMENT or size > BYTES_PER_STATEMENT:
                    self._scratch.put("unsorted", pending, width=6)
                    pending, size = [], 0
            self._scratch.put("unsorted", pending, width=6)
            database.executescript(_SORT)
            ends = "FROM (SELECT label_key, min(rowid) AS low, max(rowid) AS high FROM rows GROUP BY 1)"
            self._spans = {
                label: range(low, high + 1)
                for label, low, high in self._scratch.rows("label_key, low, high", ends)
            }

    def select(self, hidden: Hidden) -> Selection:
        """Take the same number of rows of each label that has so many, until there are `max_references`."""
        unread, looked_at = dict(self._spans), 0
        chosen: dict[str, list[tuple[int, int]]] = {label: [] for label in unread}

        def take(label: str, quota: int) -> int:
            nonlocal looked_at
            wanted = quota - len(chosen[label])
            while unread[label] and len(chosen[label]) < quota:
                page, unread[label] = unread[label][:wanted], unread[label][wanted:]
                chosen[label] += self._standing(page, hidden)
                looked_at += len(page)
                wanted = min(2 * wanted, ROWS_PER_STATEMENT)  # Hasten through a run of removed rows.
            return min(len(chosen[label]), quota)

        share_count(self._spans, take, self._most)
        places = [place for queue in chosen.values() for place in queue]
        labels = {label for label, queue in chosen.items() if queue and label}.union(
            map(label_key, self._listed)
        )
        return Selection(self._fetch(places), labels, self._count - looked_at)

    def erase(self, identities: Collection[str]) -> None:
        """Wipe these texts. Their rows stay, blank, since the rows are found by their numbers."""
        wipe = (
            "UPDATE rows SET text = x'' WHERE length(text) AND identity IN (SELECT value FROM json_each(?))"
        )
        with self._scratch.open() as database:
            wiped = database.execute(wipe, [json.dumps(list(identities))]).rowcount
        if wiped:
            self._scratch.rewrite()

    def _standing(self, page: range, hidden: Hidden) -> list[tuple[int, int]]:
        """The number and the size of each of these rows that counts."""
        source = "FROM (SELECT rowid AS number, length(text) AS size, identity FROM rows)"
        with self._scratch.open():
            rows = self._scratch.rows(
                "number, size, identity", f"{source} WHERE number BETWEEN ? AND ?", page[0], page[-1]
            )
        gone = hidden([identity for *_, identity in rows])
        return [(number, size) for number, size, identity in rows if identity not in gone]

    def _fetch(self, places: list[tuple[int, int]]) -> Iterator[Reference]:
        """The references at these row numbers, each of which comes with its size."""
        # In hex, since a text may hold what SQLite's JSON cannot, such as a lone surrogate.
        source = """
            FROM (SELECT hex(text) AS digits, label, machine, drawn FROM rows
                  WHERE rowid IN (SELECT value FROM json_each(?)))
        """
        numbers, size = [], 0
        for count, (number, length) in enumerate(places, 1):
            numbers.append(number)
            size += length
            if size > BYTES_PER_STATEMENT or count == len(places):
                with self._scratch.open():
                    rows = self._scratch.rows("digits, label, machine, drawn", source, json.dumps(numbers))
                for digits, label, machine, drawn in rows:
                    yield Reference(
                        bytes.fromhex(digits).decode("utf-8", "surrogatepass"),
                        label_of(json.loads(label)),
                        bool(machine),
                        random=bool(drawn),
                    )
                numbers, size = [], 0
