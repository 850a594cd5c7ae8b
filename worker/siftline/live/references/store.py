"""A local copy of the references topic, as compaction would leave it.

The model keeps only the newest references, yet a removal must bring back one that was displaced long ago. So
all are kept here, in a temporary SQLite database: a few megabytes of memory, and beyond that a nameless file
that is gone when the process is. Every answer but `since` depends only on the last record of each key,
which is why workers agree however much of the topic's history they saw.
"""

import json
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import count
from operator import itemgetter
from typing import NamedTuple

import structlog
from pydantic import ValidationError

from siftline.files.labelled.exports import AT_RANDOM
from siftline.files.scratch import Rows, Scratch
from siftline.live.references.records import Removal, fault, parse, time_of
from siftline.model.inputs import Label, Reference, label_of
from siftline.model.options import ModelOptions
from siftline.model.references.bounds import main_label
from siftline.model.references.fair_shares import share_bytes, share_count
from siftline.model.text.normalising import label_key
from siftline.stream.kafka.records import Batch

log = structlog.get_logger(__name__)

# `arrival` counts records as this process takes them in. `place` is a record's order in the topic, which is
# the same on every worker. `identity` is the text key, and `drawn` says that the text was drawn at random.
_SCHEMA = """
    CREATE TABLE records (
        arrival INTEGER PRIMARY KEY, key BLOB UNIQUE, identity TEXT, place INTEGER, size INTEGER,
        label_key TEXT, label TEXT, machine INTEGER, drawn INTEGER, text TEXT,
        erased INTEGER, author TEXT, written INTEGER
    );
    CREATE INDEX erasures ON records (identity) WHERE erased;
    CREATE INDEX by_identity ON records (identity, place);
    CREATE INDEX by_label ON records (label_key, place);
"""
# Each text's latest record. Another producer may choose its own keys, so two keys can hold one text.
_STANDING = """
    FROM records AS this
    WHERE NOT EXISTS (SELECT 1 FROM records WHERE identity = this.identity AND place > this.place)
"""
# A label is kept as JSON.
_IS_LIST = "label LIKE '[%'"


class Listed(NamedTuple):
    """A text's last record. A removal has no label and, unless an early release wrote it, no text."""

    text: str | None
    label: Label | None
    machine: bool
    author: str | None
    written: datetime | None
    identity: str
    erased: bool


class ReferenceStore:
    """The last record of each key. Any thread may use it.

    Where a method takes `lists=False`, a record with a list of labels counts as a tombstone.
    """

    def __init__(self, partitions: int = 1) -> None:
        self._partitions = partitions
        self._scratch = Scratch(_SCHEMA, "the references topic")
        self._arrivals = count(1)
        self.arrival = 0
        """Grows with every batch, so a build that notes it can tell whether records have come since."""
        self._has_traces = False
        """An erasure has come since the database's file was last written anew."""

    def apply(self, batch: Batch) -> int:
        """Take in the topic's next records, and count the bad ones, which act as tombstones."""
        rows: dict[bytes, tuple[object, ...] | None] = {}
        bad, erasing = 0, False
        for key, value, _, timestamp, partition, offset in batch:
            try:
                record = None if value is None else parse(value)
            except ValidationError as error:
                record, bad = None, bad + 1
                if bad == 1:
                    log.error("bad reference record", topic=batch.topic, offset=offset, fault=fault(error))
            if record is None:
                rows[key or b""] = None
                continue
            identity = record.identity
            key = identity.encode() if key is None else key
            columns: tuple[object, ...]
            if isinstance(record, Removal):
                columns = (0, None, None, False, False, None, record.erased)
                erasing |= record.erased
            else:
                label, marks = record.label, (record.source == "machine", record.picked == AT_RANDOM)
                main = None if label is None else label_key(main_label(identity, label))
                stored = None if label is None else json.dumps(label)
                columns = (len(record.text.encode()), main, stored, *marks, record.text, False)
            written = round(1000 * record.written.timestamp()) if record.written else timestamp
            place = offset * self._partitions + partition
            rows[key] = (next(self._arrivals), key, identity, place, *columns, record.author, written)
        if bad > 1:
            log.error("more bad reference records follow that one", topic=batch.topic, count=bad - 1)

        standing = [row for row in rows.values() if row]
        with self._scratch.open() as database:
            database.executemany(
                "DELETE FROM records WHERE key = ?", [(key,) for key in rows if not rows[key]]
            )
            self._scratch.put("records", standing, width=13)
            self._has_traces |= erasing
            self.arrival = next(self._arrivals)
        return bad

    def select(
        self, options: ModelOptions, known_labels: Collection[str], *, lists: bool = True
    ) -> tuple[list[Reference], int]:
        """Each label's newest references: those that the bounds could keep, and few more.

        `known_labels` are the keys of the files' labels. Others get in by seniority while there is room
        under `max_labels`; the second result counts those that do not.
        """
        with self._scratch.open() as database:
            labels, room, refused = [], options.max_labels - len(known_labels), 0
            usable = f"label_key NOTNULL AND (? OR NOT {_IS_LIST})"
            by_age = f"SELECT label_key FROM records WHERE {usable} GROUP BY 1 ORDER BY min(place)"
            for (label,) in database.execute(by_age, [lists]):
                if not label or label in known_labels or (room := room - 1) >= 0:
                    labels.append(label)
                else:
                    refused += 1
            return self._fetch(self._newest(labels, options, lists), options.max_reference_bytes), refused

    def since(self, arrival: int, most: int, most_bytes: int) -> list[Reference]:
        """The latest references that a person labelled after `arrival`, oldest first."""
        latest = (
            f"{_STANDING} AND arrival > ? AND label NOTNULL AND NOT machine ORDER BY arrival DESC LIMIT ?"
        )
        with self._scratch.open():
            return self._fetch(
                [self._scratch.rows("place, size, arrival", latest, arrival, most)], most_bytes
            )

    def mentioned(self, identities: Collection[str], *, lists: bool = True) -> set[str]:
        """Those of these text keys that a record replaces or removes."""
        usable = "" if lists else f"AND (label ISNULL OR NOT {_IS_LIST})"
        present = f"FROM json_each(?) WHERE EXISTS (SELECT 1 FROM records WHERE identity = value {usable})"
        with self._scratch.open():
            return {
                identity for (identity,) in self._scratch.rows("value", present, json.dumps(list(identities)))
            }

    def has_lists(self) -> bool:
        with self._scratch.open():
            return bool(self._scratch.rows("arrival", f"FROM records WHERE {_IS_LIST} LIMIT 1"))

    def is_empty(self) -> bool:
        with self._scratch.open():
            return not self._scratch.rows("arrival", "FROM records LIMIT 1")

    def erased(self) -> set[str]:
        """The text keys that were erased."""
        with self._scratch.open():
            return {identity for (identity,) in self._scratch.rows("identity", f"{_STANDING} AND erased")}

    def wipe_erased(self) -> None:
        """Leave no trace, on disk or in SQLite's cache, of the records that erasures have replaced."""
        if self._has_traces:
            self._has_traces = False
            try:
                self._scratch.rewrite()
            except BaseException:
                self._has_traces = True
                raise

    def listing(self, removed: bool = False) -> Iterator[Listed]:
        """The references, or else the removals, oldest first. Locks the store until the last."""
        columns = "text, label, machine, author, written, identity, erased"
        query = f"SELECT {columns} {_STANDING} AND (label ISNULL) = ? ORDER BY arrival"
        with self._scratch.open() as database:
            for text, label, machine, author, written, identity, erased in database.execute(query, [removed]):
                label = label and label_of(json.loads(label))
                yield Listed(text, label, bool(machine), author, time_of(written), identity, bool(erased))

    def _newest(self, labels: list[str], options: ModelOptions, lists: bool) -> list[Rows]:
        """Place, size and arrival of as many rows of each label as it takes to fill `max_references`."""
        usable = "" if lists else f"AND NOT {_IS_LIST}"
        newest = f"{_STANDING} {usable} AND label_key = ? AND size <= ? ORDER BY place DESC LIMIT ?"
        rows: dict[str, Rows] = {}

        def take(label: str, quota: int) -> int:
            rows[label] = self._scratch.rows(
                "place, size, arrival", newest, label, options.max_reference_bytes, quota
            )
            return len(rows[label])

        share_count(labels, take, options.max_references)
        return list(rows.values())

    def _fetch(self, queues: list[Rows], most_bytes: int) -> list[Reference]:
        """Read texts only as far as `most_bytes` goes, shared evenly by the queues, newest first in each."""
        newest_first = (sorted(queue, reverse=True) for queue in queues)
        fitting = share_bytes(newest_first, most_bytes, size=itemgetter(1), tie_break=itemgetter(0))
        wanted = [arrival for _, _, arrival in fitting]
        chosen = "FROM records WHERE arrival IN (SELECT value FROM json_each(?))"
        rows = sorted(self._scratch.rows("place, text, label, machine, drawn", chosen, json.dumps(wanted)))
        return [
            Reference(text, label_of(json.loads(label)), bool(machine), place, bool(drawn))
            for place, text, label, machine, drawn in rows
        ]
