"""Several files of references as one. For each text, one file has the say, and the others' rows go.

That is the last file in which a person labelled the text or, if there is none, the last that has the text.
"""

import json
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence

from siftline.files.scratch import ROWS_PER_STATEMENT, Scratch
from siftline.model.inputs import Reference
from siftline.model.text.normalising import text_key

# Text that is held at a time. More makes fewer statements where texts are long.
CHARACTERS_PER_BLOCK = 2**21

_SCHEMA = "CREATE TABLE claims (key TEXT, rank INTEGER)"
_BEST_RANKS = """
    FROM (SELECT wanted.value AS key, (SELECT max(rank) FROM claims WHERE claims.key = wanted.value) AS rank
          FROM json_each(?) AS wanted)
"""


def merged(files: Sequence[Iterable[Reference]]) -> Iterator[Reference]:
    """The rows that stand, in their order. Each file is read once, and its rows wait on disk."""
    if len(files) == 1:
        yield from files[0]
        return
    # Each row claims its text, with its file's number as its rank. A person's row outranks every machine's.
    claims, person_bonus, blocks = Scratch(_SCHEMA, "the references"), len(files), 0
    with tempfile.TemporaryFile() as spool:
        with claims.open() as database:
            for number, rows in enumerate(files):
                for block in _blocks(rows):
                    keys = [text_key(row.text) for row in block]
                    ranks = [number if row.machine else number + person_bonus for row in block]
                    claims.put("claims", list(zip(keys, ranks, strict=True)), width=2)
                    pickle.dump((number, keys, block), spool)
                    blocks += 1
            database.execute("CREATE INDEX by_key ON claims (key, rank)")
        spool.seek(0)
        for _ in range(blocks):
            number, keys, block = pickle.load(spool)
            with claims.open():
                best = dict(claims.rows("key, rank", _BEST_RANKS, json.dumps(keys)))
            yield from (
                row for key, row in zip(keys, block, strict=True) if best[key] % person_bonus == number
            )


def _blocks(rows: Iterable[Reference]) -> Iterator[list[Reference]]:
    block, size = [], 0
    for row in rows:
        block.append(row)
        size += len(row.text)
        if len(block) == ROWS_PER_STATEMENT or size > CHARACTERS_PER_BLOCK:
            yield block
            block, size = [], 0
    yield block
