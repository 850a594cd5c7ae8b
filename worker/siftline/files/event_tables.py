"""Labelled events as a table: a column for each of their own fields, and for each part of each label."""

import json
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count
from typing import IO, Any, NamedTuple

import numpy as np

from siftline.files.bulk.strings import Picked, Strings
from siftline.files.bulk.table import Table
from siftline.files.bulk.writing import write_columns
from siftline.files.output import write_rows
from siftline.files.storage import Uri
from siftline.files.tables.reading import column_key
from siftline.paths import Steps

_EMPTY_CELL = Strings.of([b""])
# A float keeps no more digits than this, and `int` takes quadratic time over a very long number.
_LONGEST_NUMBER = 19


class LabelledRows(NamedTuple):
    """Rows of a table, and for each output the parts of its label by name."""

    table: Table
    labels: list[dict[str, Picked]]


def write_labelled_rows(
    uri: Uri, batches: Iterator[LabelledRows], outputs: Sequence[Steps], parts: Sequence[str]
) -> None:
    """From a table to CSV or TSV: the file that `write_events` gives for the same rows, in bulk."""
    own: dict[str, Any] = {}
    added: dict[Steps, dict[str, Any]] = {output: dict.fromkeys(parts) for output in outputs}
    with tempfile.TemporaryFile() as spool:
        # A column without a name is written only if it has a value, so rows wait until all have had one.
        for table, labels in batches:
            pickle.dump(LabelledRows(table, labels), spool)
            own |= table.columns
            for names, label in zip(added.values(), labels, strict=True):
                names |= label
            if len(own) == table.width:
                break
        for output in outputs:
            own.pop(output[0], None)

        def columns(batch: LabelledRows) -> list[Picked]:
            table, empty = batch.table, Picked(_EMPTY_CELL, np.zeros(len(batch.table), np.int32))
            kept = [
                Picked(table.cells, table.indices(name)) if name in table.columns else empty for name in own
            ]
            return kept + [column for label in batch.labels for column in label.values()]

        write_columns(uri, _header(own, added), map(columns, chain(_unpickled(spool), batches)))


def write_events(uri: Uri, blocks: Iterable[bytes], outputs: Sequence[Steps], parts: Sequence[str]) -> None:
    """`blocks` are labelled events as JSON Lines. Every label has the `parts`, and some have more."""
    own: dict[str, Any] = {}
    added: dict[Steps, dict[str, Any]] = {output: dict.fromkeys(parts) for output in outputs}
    with tempfile.TemporaryFile() as spool:
        # Any event may bring a new field, so the header is known only after the last.
        for block in blocks:
            events = _WITH_NUMBERS_AS_WRITTEN.decode(f"[{b','.join(block.splitlines()).decode()}]")
            labels = [[_take(fields, output) for fields in events] for output in outputs]
            for names, each in zip([own, *added.values()], [events, *labels], strict=True):
                names.update(dict.fromkeys(chain.from_iterable(each)))
            pickle.dump([events, *labels], spool)

        def rows(objects: list[list[dict[str, Any]]]) -> Iterator[tuple[Any, ...]]:
            by_source = zip([own, *added.values()], objects, strict=True)
            return zip(*(_column(each, name) for names, each in by_source for name in names), strict=True)

        write_rows(uri, _header(own, added), chain.from_iterable(map(rows, _unpickled(spool))))


def _unpickled(spool: IO[bytes]) -> Iterator[Any]:
    end = spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)


def _header(own: Iterable[str], added: Mapping[Steps, Iterable[str]]) -> list[str]:
    columns = list(own)
    for output, names in added.items():
        columns += _label_columns(".".join(output), list(names), columns, bare=len(added) == 1)
    return columns


def _column(objects: list[dict[str, Any]], name: str) -> list[Any]:
    values = [fields.get(name) for fields in objects]
    if {list, dict}.isdisjoint(map(type, values)):
        return values
    return [_as_json(value) if isinstance(value, list | dict) else value for value in values]


def _label_columns(field: str, names: Sequence[str], others: Sequence[str], *, bare: bool) -> list[str]:
    """Names for the parts of the label in `field` that none of the `others` has. `bare` tries no prefix."""
    taken = set(map(column_key, others))
    prefixes = chain([""] * bare, [f"{field}."], (f"{field}{number}." for number in count(2)))
    prefix = next(p for p in prefixes if taken.isdisjoint(column_key(p + name) for name in names))
    return [prefix + name for name in names]


def _take(fields: dict[str, Any], steps: Steps) -> dict[str, Any]:
    """Remove the field at these steps, and any object that held nothing else."""
    taken: dict[str, Any] = fields.pop(steps[0]) if len(steps) == 1 else _take(fields[steps[0]], steps[1:])
    if fields.get(steps[0]) == {}:
        del fields[steps[0]]
    return taken


class _Number(str):
    """A JSON number that would not survive as a float, such as 1.10."""


def _number(kind: type[float]) -> Callable[[str], object]:
    def parse(written: str) -> object:
        survives = len(written) <= _LONGEST_NUMBER and repr(kind(written)) == written
        return kind(written) if survives else _Number(written)

    return parse


_WITH_NUMBERS_AS_WRITTEN = json.JSONDecoder(parse_int=_number(int), parse_float=_number(float))


def _as_json(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
