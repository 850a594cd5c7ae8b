"""Rows with named values, from a table, from JSON Lines or from one JSON array."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from siftline.errors import InputError
from siftline.files.storage import Source
from siftline.files.tables.reading import WORKBOOKS, MissingColumn, Row, read_table, remembered_column_key
from siftline.wording import shorten

TABLES = (".csv", ".tsv", *WORKBOOKS)
JSON = (".jsonl", ".ndjson", ".json")
# Characters of a JSON array that are read at a time.
PIECE_CHARACTERS = 2**20
_ARRAY_START = re.compile(r"[ \t\r\n]*\[[ \t\r\n]*")
_COMMA = re.compile(r"[ \t\r\n]*,[ \t\r\n]*")


def is_json(source: Source) -> bool:
    return source.suffix in JSON or (source.suffix not in TABLES and source.start.startswith("{"))


def is_json_array(source: Source) -> bool:
    start = source.start
    return source.suffix in JSON and start.startswith("[") and start[1:].lstrip()[:1] in "{]"


def read_rows(source: Source, columns: Sequence[str]) -> Iterator[Row]:
    """Each row, which has all of `columns` under the caller's spelling. Numbers stay the text typed."""
    if not is_json(source):
        yield from read_table(source, columns)
        return
    for row in json_objects(source, columns):
        yield with_columns(row, columns)


def json_objects(source: Source, columns: Sequence[str]) -> Iterator[Row]:
    """Each object as it was written. `columns` is for the message about a value that is no object."""
    for place, value in _json_values(source):
        if not isinstance(value, dict):
            raise InputError(f"{place}: expected an object with {' and '.join(map(repr, columns))}.")
        yield Row(place, value)


def with_columns(row: Row, columns: Sequence[str]) -> Row:
    """The row, with `columns` respelled as the caller spells them."""
    for column in columns:
        if column not in row.cells:
            row.cells[column] = row.cells.pop(_required_spelling(row.place, row.cells, column))
    return row


def text_cell(row: Row, column: str) -> str:
    return as_text(row.cells[column], f"{row.place}: {column!r}")


def as_text(value: object, what: str) -> str:
    """A JSON value as the text that was typed."""
    if isinstance(value, bool):
        return json.dumps(value)
    if not isinstance(value, str):
        raise InputError(f"{what} is {shorten(json.dumps(value), 30)}, which is not text.")
    return value


def parse_json(text: str, name: str, line: int = 1, decoder: json.JSONDecoder | None = None) -> Any:
    """Parse `text`, which starts at `line` of the file `name`."""
    try:
        return (decoder or _VERBATIM).decode(text)
    except json.JSONDecodeError as error:
        place = f"{name}, line {line + error.lineno - 1}"
        found = shorten(text[error.pos : error.pos + 100], 20)
        raise InputError(
            f"{place}: not valid JSON at column {error.colno}: {error.msg}, "
            f"found {repr(found) if found else 'nothing more'}."
        ) from None
    except RecursionError:
        raise InputError(f"{name}, line {line}: the JSON is nested too deeply.") from None


def verbatim_json(**options: Any) -> json.JSONDecoder:
    """A decoder under which `1.10` stays "1.10"."""
    return json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, **options)


_VERBATIM = verbatim_json()


def _json_values(source: Source) -> Iterator[tuple[str, Any]]:
    if is_json_array(source):
        for number, value in enumerate(_array_items(source), 1):
            yield f"{source.name}, item {number}", value
        return
    for number, line in enumerate(source.lines(), 1):
        if not line.isspace():
            yield f"{source.name}, line {number}", parse_json(line.rstrip(), source.name, number)


def _array_items(source: Source) -> Iterator[Any]:
    """One at a time: parsed all at once, short rows take ten times the memory of their text."""
    stream = codecs.getreader(source.encoding())(source.stream)
    text, opening, lines, column = "", _ARRAY_START, 0, 0
    while True:
        try:
            piece = stream.read(max(PIECE_CHARACTERS, len(text)))
        except UnicodeError:
            raise InputError(
                f"{source.name}: not valid Unicode. Save the file as UTF-8, or give --encoding."
            ) from None
        if not piece:
            break
        text, done = text + piece, 0
        with suppress(json.JSONDecodeError, RecursionError):  # The item may go on in the next piece.
            while gap := opening.match(text, done):
                value, stop = _VERBATIM.raw_decode(text, gap.end())
                if stop == len(text):
                    break
                yield value
                done, opening = stop, _COMMA
        # Where in the file the rest of `text` starts, for a message.
        newline = text.rfind("\n", 0, done)
        lines += text.count("\n", 0, done)
        column = column + done if newline < 0 else done - newline - 1
        text = text[done:]
    if opening is _ARRAY_START or text.strip(" \t\r\n") != "]":
        # Empty, or broken. A stand-in for the items that were read lets the parser name the place.
        read = "[0" + "\n" * lines + " " * (column if lines else column - 2) if opening is _COMMA else ""
        parse_json(read + text, source.name)


def find_spelling(keys: Iterable[str], column: str) -> str | None:
    """The key under which a row has this column."""
    wanted = remembered_column_key(column)
    return next((key for key in keys if remembered_column_key(key) == wanted), None)


def _required_spelling(place: str, cells: dict[str, Any], column: str) -> str:
    if (key := find_spelling(cells, column)) is not None:
        return key
    raise MissingColumn(
        f"{place}: no {column!r} among the keys ({shorten(', '.join(cells))}). "
        "Add it; --text-column and --label-column choose other names for text and label."
    )
