"""A local copy of the references topic, as compaction would leave it.

The model keeps only the newest references, yet a removal must bring back one that was displaced long ago. So
all are kept here, in a temporary SQLite database: a few megabytes of memory, and beyond that a nameless file
that is gone when the process is. Every answer but `since` depends only on the last record of each key,
which is why workers agree however much of the topic's history they saw.
"""

import codecs
import json
import math
import sqlite3
import weakref
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain, count
from threading import Lock
from typing import Any

import structlog
from pydantic import ValidationError

from siftline.errors import SiftlineError
from siftline.model.inputs import Reference
from siftline.model.options import ModelOptions
from siftline.model.text import label_key, text_key
from siftline.stream.live.records import ReferenceRecord, fault
from siftline.stream.records import Batch

log = structlog.get_logger(__name__)

# A larger cache takes a long topic in faster, and is memory that every worker with such a topic holds.
CACHE_KIB = 8192
# Rows in one statement. Each statement hands the interpreter to the loop and must wait to get it back.
ROWS_PER_STATEMENT = 2000

_SCHEMA = f"""
    PRAGMA cache_size = -{CACHE_KIB};
    PRAGMA journal_mode = OFF;
    CREATE TABLE records (
        arrival INTEGER PRIMARY KEY, key BLOB UNIQUE, identity TEXT, place INTEGER, size INTEGER,
        label_key TEXT, label TEXT, machine INTEGER, text TEXT
    );
    CREATE INDEX by_identity ON records (identity, place);
    CREATE INDEX by_label ON records (label_key, place);
"""
# Another producer may key its records in its own way, so two keys can hold one text.
_STANDING = """
    FROM records AS this
    WHERE NOT EXISTS (SELECT 1 FROM records WHERE identity = this.identity AND place > this.place)
"""

_Rows = list[list[Any]]


class ReferenceStore:
    """The last record of each key. Any thread may use it."""

    def __init__(self, partitions: int = 1) -> None:
        self._partitions = partitions
        self._database = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self._database.executescript(_SCHEMA)
        # A build may still be reading a store that the follower has replaced, so neither can close it.
        weakref.finalize(self, self._database.close).atexit = False
        self._lock = Lock()
        self._arrivals = count(1)
        self.arrival = 0
        """Grows with every batch."""

    def apply(self, batch: Batch) -> int:
        """Take in the topic's next records, and count the bad ones, which act as tombstones."""
        rows: dict[bytes, tuple[object, ...] | None] = {}
        bad = 0
        for key, value, _, _, partition, offset in batch:
            try:
                record = None if value is None else _parse(value)
            except ValidationError as error:
                record, bad = None, bad + 1
                if bad == 1:
                    log.error("bad reference record", topic=batch.topic, offset=offset, fault=fault(error))
            if record is None:
                rows[key or b""] = None
                continue
            identity, label = text_key(record.text), record.label and record.label.strip()
            key = identity.encode() if key is None else key
            place = offset * self._partitions + partition
            columns = (label and label_key(label), label, record.source == "machine", record.text)
            rows[key] = (next(self._arrivals), key, identity, place, len(record.text.encode()), *columns)
        if bad > 1:
            log.error("more bad reference records follow that one", topic=batch.topic, count=bad - 1)

        standing = [row for row in rows.values() if row]
        with self._open() as database:
            database.executemany(
                "DELETE FROM records WHERE key = ?", [(key,) for key in rows if not rows[key]]
            )
            for start in range(0, len(standing), ROWS_PER_STATEMENT):
                part = standing[start : start + ROWS_PER_STATEMENT]
                slots = ",".join(["(?,?,?,?,?,?,?,?,?)"] * len(part))
                database.execute(f"REPLACE INTO records VALUES {slots}", list(chain.from_iterable(part)))
            self.arrival = next(self._arrivals)
        return bad

    def select(self, options: ModelOptions, known_labels: Collection[str]) -> tuple[list[Reference], int]:
        """Each label's newest references: those that the bounds could keep, and few more.

        `known_labels` are the keys of the files' labels. Others get in by seniority while there is room
        under `max_labels`; the second result counts those that do not.
        """
        with self._open() as database:
            labels, room, refused = [], options.max_labels - len(known_labels), 0
            by_age = "SELECT label_key FROM records WHERE label_key NOTNULL GROUP BY 1 ORDER BY min(place)"
            for (label,) in database.execute(by_age):
                if label in known_labels or (room := room - 1) >= 0:
                    labels.append(label)
                else:
                    refused += 1
            return self._fetch(self._newest(labels, options), options.max_reference_bytes), refused

    def since(self, arrival: int, most: int, most_bytes: int) -> list[Reference]:
        """The latest references that a person labelled after `arrival`, oldest first."""
        latest = (
            f"{_STANDING} AND arrival > ? AND label NOTNULL AND NOT machine ORDER BY arrival DESC LIMIT ?"
        )
        with self._open():
            return self._fetch([self._rows("place, size, arrival", latest, arrival, most)], most_bytes)

    def mentioned(self, identities: Collection[str]) -> set[str]:
        """Those of these text keys that a record replaces or removes."""
        present = "FROM json_each(?) WHERE EXISTS (SELECT 1 FROM records WHERE identity = value)"
        with self._open():
            return {identity for (identity,) in self._rows("value", present, json.dumps(list(identities)))}

    def listing(self, removed: bool = False) -> Iterator[tuple[str, str | None, bool]]:
        """Text, label and whether a machine chose it, oldest first. Locks the store until the last."""
        query = f"SELECT text, label, machine {_STANDING} AND (label ISNULL) = ? ORDER BY arrival"
        with self._open() as database:
            for text, label, machine in database.execute(query, [removed]):
                yield text, label, bool(machine)

    def _newest(self, labels: list[str], options: ModelOptions) -> list[_Rows]:
        """Place, size and arrival of as many rows of each label as it takes to fill `max_references`."""
        newest = f"{_STANDING} AND label_key = ? AND size <= ? ORDER BY place DESC LIMIT ?"
        rows: dict[str, _Rows] = {}
        level = 0
        while labels and (missing := options.max_references - sum(map(len, rows.values()))) > 0:
            level += math.ceil(missing / len(labels))
            for label in labels:
                rows[label] = self._rows(
                    "place, size, arrival", newest, label, options.max_reference_bytes, level
                )
            labels = [label for label in labels if len(rows[label]) == level]
        return list(rows.values())

    def _fetch(self, queues: list[_Rows], most_bytes: int) -> list[Reference]:
        """Read texts only as far as `most_bytes` goes, shared evenly by the queues, newest first in each."""
        by_depth = []
        for queue in queues:
            depth = 0
            for place, size, arrival in sorted(queue, reverse=True):
                by_depth.append((depth := depth + size, place, size, arrival))
        wanted = []
        for _, _, size, arrival in sorted(by_depth):
            if (most_bytes := most_bytes - size) < 0:
                break
            wanted.append(arrival)
        chosen = "FROM records WHERE arrival IN (SELECT value FROM json_each(?))"
        rows = sorted(self._rows("place, text, label, machine", chosen, json.dumps(wanted)))
        return [Reference(text, label, bool(machine), place) for place, text, label, machine in rows]

    def _rows(self, columns: str, source: str, *parameters: object) -> _Rows:
        """All rows as one value: a cursor gives up the interpreter at each, and queues behind the loop."""
        query = f"SELECT json_group_array(json_array({columns})) FROM (SELECT {columns} {source})"
        rows: _Rows = json.loads(self._database.execute(query, parameters).fetchone()[0])
        return rows

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._database
            except sqlite3.OperationalError as error:
                raise SiftlineError(
                    f"cannot keep a copy of the references topic: {error}. "
                    "Set TMPDIR to a writable folder with room for it."
                ) from error


def _parse(value: bytes) -> ReferenceRecord:
    return ReferenceRecord.model_validate_json(value.removeprefix(codecs.BOM_UTF8))
