"""A file as events: the bytes that a worker would get from a topic."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import msgspec

from siftline.errors import InputError
from siftline.files.bulk.reading import read_tables
from siftline.files.labelled.references import is_plain_text
from siftline.files.rows import TABLES, is_json_array, parse_json
from siftline.files.storage import SPREADSHEET, UNICODE, Source
from siftline.files.tables.reading import BLOCK_ROWS, starts_with_header
from siftline.paths import Steps, parse_path, quoted

# Bytes of lines handled at a time. More spreads the cost of a call, and falls out of the processor's cache.
BLOCK_BYTES = 2**18


class Block(NamedTuple):
    """Events that follow each other in a file."""

    values: Sequence[bytes]
    """A `bulk.table.Table` where the file is a table."""
    place: Callable[[int], str]
    """Given an index into `values`, says where that event stands, as in `events.csv, row 7`."""


class Events(NamedTuple):
    """A file's events, and how to find their text."""

    blocks: Iterator[Block]
    plain: bool
    """Whether each event is a plain text, and not JSON."""
    fields: list[str]
    """The path in an event of each of the fields that were asked for."""
    from_table: bool = False


def read_events(source: Source, fields: Sequence[str], plain: bool, outputs: Sequence[Steps]) -> Events:
    """`fields` are the paths or the columns that hold the text; `plain` makes each line a text."""
    columns = [parse_path(field).column for field in fields]
    if not plain and (source.suffix in TABLES or starts_with_header(source, columns)):
        return Events(
            _table(source, list(dict.fromkeys(columns)), {steps[0] for steps in outputs}),
            plain=False,
            fields=list(map(quoted, columns)),
            from_table=True,
        )
    if not plain and is_json_array(source):
        return Events(_array(source), plain=False, fields=list(fields))
    plain = plain or (source.suffix == ".txt" and is_plain_text(source, columns))
    return Events(_lines(source, plain), plain, list(fields))


def _numbered(source: Source, noun: str, groups: Iterable[list[bytes]]) -> Iterator[Block]:
    def counting_from(first: int) -> Callable[[int], str]:
        return lambda index: f"{source.name}, {noun} {first + index}"

    first = 1
    for values in groups:
        yield Block(values, counting_from(first))
        first += len(values)


def _lines(source: Source, plain: bool) -> Iterator[Block]:
    def as_they_are() -> Iterator[list[bytes]]:
        # read1 returns what a pipe holds now, so a line is answered without waiting for the next.
        while block := source.stream.read1(BLOCK_BYTES):
            if not block.endswith(b"\n"):
                block += source.stream.readline()
            # split is several times as fast as splitlines, but knows one line end only.
            yield block.splitlines() if b"\r" in block else block.removesuffix(b"\n").split(b"\n")

    if source.encoding(SPREADSHEET if plain else UNICODE).startswith("utf-8"):
        return _numbered(source, "line", as_they_are())
    lines = (line.rstrip("\r\n").encode() for line in source.lines(SPREADSHEET))
    return _numbered(source, "line", iter(lambda: list(islice(lines, BLOCK_ROWS)), []))


def _array(source: Source) -> Iterator[Block]:
    text = source.text()
    try:
        items = msgspec.json.decode(text, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        parse_json(text, source.name)  # Names the line, where it can.
        raise InputError(f"{source.name}: {error}") from None
    return _numbered(source, "item", [[msgspec.json.format(bytes(item), indent=-1) for item in items]])


def _table(source: Source, text_columns: list[str], output_fields: set[str]) -> Iterator[Block]:
    for table, places in read_tables(source, text_columns):
        yield Block(replace(table, null_if_empty=output_fields), places.of)
