"""A file as events, the bytes that a worker would get from a topic, and labelled events as a table."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, count, islice
from typing import Any, NamedTuple

import msgspec

from siftline.errors import InputError
from siftline.files.labelled.references import is_plain_text
from siftline.files.output import write_rows
from siftline.files.rows import TABLES, is_json_array, parse_json
from siftline.files.storage import SPREADSHEET, UNICODE, Source, Uri
from siftline.files.tables.reading import BLOCK_ROWS, column_key, read_blocks, starts_with_header
from siftline.paths import Steps, parse_path, quoted

# About BLOCK_ROWS short events, for the same reason.
BLOCK_BYTES = 2**18


class Block(NamedTuple):
    """Events that follow each other in a file."""

    values: list[bytes]
    place: Callable[[int], str]
    """Given an index into `values`, says where that event stands, as in `events.csv, row 7`."""


class Events(NamedTuple):
    """A file's events, and how to find their text."""

    blocks: Iterator[Block]
    plain: bool
    fields: list[str]
    from_table: bool = False


def read_events(source: Source, fields: Sequence[str], plain: bool, outputs: Sequence[Steps]) -> Events:
    """`fields` are the paths or the columns that hold the text; `plain` makes each line a text."""
    columns = [parse_path(field).column for field in fields]
    if not plain and (source.suffix in TABLES or starts_with_header(source, columns)):
        return Events(
            _table(source, list(dict.fromkeys(columns)), {steps[0] for steps in outputs}),
            False,
            list(map(quoted, columns)),
            from_table=True,
        )
    if not plain and is_json_array(source):
        return Events(_array(source), False, list(fields))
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
    encode = msgspec.json.Encoder().encode
    for block in read_blocks(source, text_columns):
        columns: dict[str, list[Any]] = dict(block.columns)
        for output_field in output_fields & columns.keys():
            columns[output_field] = [cell or None for cell in columns[output_field]]
        # Filling a template is three times as fast as encoding a dict for each row.
        template = b"{%b}" % b",".join(encode(key).replace(b"%", b"%%") + b":%b" for key in columns)
        rows = zip(*(map(encode, cells) for cells in columns.values()), strict=True)
        yield Block(list(map(template.__mod__, rows)), block.place)


def write_event_table(
    uri: Uri, events: Iterable[bytes], outputs: Sequence[Steps], parts: Sequence[str]
) -> None:
    """Write labelled events with a column for each of their fields, and for the `parts` of each label."""
    with tempfile.TemporaryFile() as spool:
        # Any event may bring a new field, so the header is known only after the last.
        own: dict[str, Any] = {}
        added: dict[Steps, dict[str, Any]] = {output: dict.fromkeys(parts) for output in outputs}
        for event in events:
            fields = _WITH_NUMBERS_AS_WRITTEN.decode(event.decode())
            for output, names in added.items():
                names |= _take(fields, output)
            own |= fields
            spool.write(event + b"\n")
        columns = list(own)
        for output, names in added.items():
            columns += _label_columns(".".join(output), list(names), columns, bare=len(outputs) == 1)

        def cells(line: bytes) -> list[Any]:
            fields = _WITH_NUMBERS_AS_WRITTEN.decode(line.decode())
            labels = [(_take(fields, output), names) for output, names in added.items()]
            return [
                *(_cell(fields.get(name)) for name in own),
                *(_cell(label[name]) for label, names in labels for name in names),
            ]

        spool.seek(0)
        write_rows(uri, columns, map(cells, spool))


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
        return kind(written) if len(written) < 20 and repr(kind(written)) == written else _Number(written)

    return parse


_WITH_NUMBERS_AS_WRITTEN = json.JSONDecoder(parse_int=_number(int), parse_float=_number(float))


def _cell(value: Any) -> Any:
    return _as_json(value) if isinstance(value, list | dict) else value


def _as_json(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(key)}: {_as_json(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
