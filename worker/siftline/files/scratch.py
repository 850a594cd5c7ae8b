"""A temporary SQLite database: a few megabytes of memory, and beyond that a nameless file."""

import json
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from threading import Lock
from typing import Any

from siftline.errors import SiftlineError

# A larger cache takes many rows in faster, and is memory that every worker with so many rows holds.
CACHE_KIB = 8192
# The most in one statement. Each statement hands the interpreter to the loop and must wait to get it back.
ROWS_PER_STATEMENT = 2000
# A cached statement of so many rows holds megabytes, and each other number of rows is another statement.
_CACHED_STATEMENTS = 2

Rows = list[list[Any]]


class Scratch:
    """Any thread may use it, inside `open`. `contents` names what it holds, for a message."""

    def __init__(self, schema: str, contents: str) -> None:
        self._contents, self._lock = contents, Lock()
        self._use(_connect())
        self._database.executescript(schema)

    def _use(self, database: sqlite3.Connection) -> None:
        self._database = database
        # A build may still be reading a database that has been replaced, so nobody else can close it.
        self._close = weakref.finalize(self, database.close)
        self._close.atexit = False

    def rewrite(self) -> None:
        """Move to a new file that has only the present rows. Deleted ones linger in the old one's pages."""
        with self.open() as database:
            database.execute("VACUUM")
            database.backup(fresh := _connect())
            self._close()
            self._use(fresh)

    @contextmanager
    def open(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._database
            except sqlite3.OperationalError as error:
                raise SiftlineError(
                    f"cannot keep a copy of {self._contents}: {error}. "
                    "Set TMPDIR to a writable folder with room for it."
                ) from error

    def put(self, table: str, rows: Sequence[Iterable[object]], width: int) -> None:
        """Add rows of `width` values, in place of any with the same unique key."""
        for start in range(0, len(rows), ROWS_PER_STATEMENT):
            part = rows[start : start + ROWS_PER_STATEMENT]
            slots = ",".join([f"({','.join('?' * width)})"] * len(part))
            self._database.execute(f"REPLACE INTO {table} VALUES {slots}", list(chain.from_iterable(part)))

    def rows(self, columns: str, source: str, *parameters: object) -> Rows:
        """All rows as one value: a cursor gives up the interpreter at each, and queues behind the loop."""
        query = f"SELECT json_group_array(json_array({columns})) FROM (SELECT {columns} {source})"
        rows: Rows = json.loads(self._database.execute(query, parameters).fetchone()[0])
        return rows


def _connect() -> sqlite3.Connection:
    database = sqlite3.connect(
        "", check_same_thread=False, isolation_level=None, cached_statements=_CACHED_STATEMENTS
    )
    database.executescript(f"PRAGMA cache_size = -{CACHE_KIB}; PRAGMA journal_mode = OFF")
    return database
