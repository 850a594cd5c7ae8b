"""A local copy of the references topic, as compaction would leave it.

The model keeps only the newest references, yet a removal must bring back one that was displaced long ago. So
all are kept here, in a temporary SQLite database: a few megabytes of memory, and beyond that a nameless file
that is gone when the process is. Every answer but `since` depends only on the last record of each key,
which is why workers agree however much of the topic's history they saw.
"""

import codecs
import json
from collections.abc import Collection, Iterator
from itertools import count
from operator import itemgetter

import structlog
from pydantic import ValidationError

from siftline.files.labelled.exports import AT_RANDOM
from siftline.files.scratch import Rows, Scratch
from siftline.live.references.records import ReferenceRecord, fault
from siftline.model.inputs import Label, Reference, label_of
from siftline.model.options import ModelOptions
from siftline.model.references.bounds import main_label
from siftline.model.references.fair_shares import share_bytes, share_count
from siftline.model.text.normalising import label_key, text_key
from siftline.stream.kafka.records import Batch

log = structlog.get_logger(__name__)

_SCHEMA = """
    CREATE TABLE records (
        arrival INTEGER PRIMARY KEY, key BLOB UNIQUE, identity TEXT, place INTEGER, size INTEGER,
        label_key TEXT, label TEXT, machine INTEGER, drawn INTEGER, text TEXT
    );
    CREATE INDEX by_identity ON records (identity, place);
    CREATE INDEX by_label ON records (label_key, place);
"""
# Another producer may key its records in its own way, so two keys can hold one text.
_STANDING = """
    FROM records AS this
    WHERE NOT EXISTS (SELECT 1 FROM records WHERE identity = this.identity AND place > this.place)
"""


_IS_LIST = "label LIKE '[%'"
"""A label is kept as JSON."""


class ReferenceStore:
    """The last record of each key. Any thread may use it.

    Where a method takes `lists=False`, a record with a list of labels counts as a tombstone.
    """

    def __init__(self, partitions: int = 1) -> None:
        self._partitions = partitions
        self._scratch = Scratch(_SCHEMA, "the references topic")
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
            identity, label = text_key(record.text), record.label
            key = identity.encode() if key is None else key
            place = offset * self._partitions + partition
            marks = record.source == "machine", record.picked == AT_RANDOM
            main = None if label is None else label_key(main_label(identity, label))
            columns = (main, None if label is None else json.dumps(label), *marks, record.text)
            rows[key] = (next(self._arrivals), key, identity, place, len(record.text.encode()), *columns)
        if bad > 1:
            log.error("more bad reference records follow that one", topic=batch.topic, count=bad - 1)

        standing = [row for row in rows.values() if row]
        with self._scratch.open() as database:
            database.executemany(
                "DELETE FROM records WHERE key = ?", [(key,) for key in rows if not rows[key]]
            )
            self._scratch.put("records", standing, 10)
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

    def listing(self, removed: bool = False) -> Iterator[tuple[str, Label | None, bool]]:
        """Text, label and whether a machine chose it, oldest first. Locks the store until the last."""
        query = f"SELECT text, label, machine {_STANDING} AND (label ISNULL) = ? ORDER BY arrival"
        with self._scratch.open() as database:
            for text, label, machine in database.execute(query, [removed]):
                yield text, label and label_of(json.loads(label)), bool(machine)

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


def _parse(value: bytes) -> ReferenceRecord:
    return ReferenceRecord.model_validate_json(value.removeprefix(codecs.BOM_UTF8))
