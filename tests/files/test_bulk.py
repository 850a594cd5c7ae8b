"""Tables in bulk, against the plain reader and writer that take a row at a time."""

import csv
import io
import json
from unittest import mock

import fsspec
import msgspec
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from siftline import InputError
from siftline.files import storage
from siftline.files.bulk import reading
from siftline.files.bulk.strings import Picked, Strings
from siftline.files.bulk.table import Table
from siftline.files.bulk.writing import write_columns
from siftline.files.output import write_rows
from siftline.files.tables.reading import HEADER_ROWS, MAX_CELL_CHARACTERS, read_table

CELLS = st.text("ab'=-@\",;\t\n\r |é中。😀\\\0\x1f\x85\xa0\u2003\u3000", max_size=6) | st.just("long " * 20)
ROWS = st.lists(st.lists(CELLS, max_size=3) | st.just(["id", "text", "note"]), max_size=8)
# What a program would not have written.
TYPED = st.lists(st.sampled_from([*'a,;" \n\r\t', "\r\n", '""', "'=", "é"]), max_size=12).map("".join)


def read(content, reader):
    """Each row's place and cells, or the message."""
    fsspec.filesystem("memory").pipe("bulk.csv", content)
    try:
        with storage.open_source("memory://bulk.csv") as source:
            return list(reader(source, ["text"]))
    except InputError as error:
        return str(error)


def in_bulk(source, columns):
    for table, places in reading.read_tables(source, columns):
        assert table.texts("text") == [json.loads(event)["text"] for event in table]
        yield from ((places.of(row), json.loads(event)) for row, event in enumerate(table))


@settings(max_examples=120, derandomize=True, deadline=None)
@given(
    rows=ROWS,
    typed=TYPED,
    separator=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    piece_bytes=st.sampled_from([1, 7, 64, 400]),
)
def test_a_table_in_bulk_has_the_rows_or_the_fault_that_it_has_row_by_row(
    rows, typed, separator, line_end, piece_bytes
):
    file = io.StringIO()
    # What is read with the header goes to the kernel only if the file goes on, so plain rows stand around.
    plain = [[number, "x", ""] for number in range(2 * HEADER_ROWS)]
    writer = csv.writer(file, delimiter=separator, lineterminator=line_end)
    writer.writerows([["Export"], ["id", "Text", "note"], *plain, *rows])
    file.write(typed)
    writer.writerows([*rows, *plain, *plain])
    content = file.getvalue().encode()
    with mock.patch.object(storage, "PIECE_BYTES", piece_bytes):
        found, expected = read(content, in_bulk), read(content, read_table)
    # Of two faults, either may be met first.
    assert found == expected or (isinstance(found, str) and isinstance(expected, str))


@pytest.mark.parametrize(
    "last_rows",
    [b'1,"open\n2,b\n', b'1,"a"b\n', b"1,a,b\n", b"1,\xff\n", b"1,no line end", b'1,"a\nb"\r', b"1,\xc3"],
)
def test_the_end_of_a_long_file_is_read_or_named_as_it_is_row_by_row(monkeypatch, last_rows):
    monkeypatch.setattr(storage, "PIECE_BYTES", 100)
    monkeypatch.setattr(storage, "HEAD_BYTES", 100)
    content = b"id,text\n" + b'1,"two\nlines"\n\n' * 200 + last_rows
    assert read(content, in_bulk) == read(content, read_table)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_short_empty_padded_and_guarded_rows_need_no_slow_reading(monkeypatch, encoding):
    monkeypatch.setattr(storage, "PIECE_BYTES", 101)
    rows = '1, "le café ""crème"""\r\n' * 60 + "2,\xa0'=1 \r\n,,\r\n\r\n" * 60
    content = f"id,text,note\r\n{rows}".encode(encoding)
    expected = read(content, read_table)
    monkeypatch.setattr(reading.Header, "blocks", None)
    assert read(content, in_bulk) == expected
    assert [cells["text"] for _, cells in expected[59:61]] == ['le café "crème"', "=1"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), name=CELLS)
def test_a_rows_event_is_its_cells_as_json(rows, name):
    table = Table.of(dict(zip([name, "text"], map(list, zip(*rows, strict=True)), strict=True)), width=3)
    events = [msgspec.json.encode({name: first, "text": text}) for first, text in rows]
    assert list(table) == events
    assert (list(table[1:]), list(table.only([0]))) == (events[1:], events[:1])
    assert max(map(len, events)) <= table.most_event_bytes()


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@settings(max_examples=100, derandomize=True, deadline=None)
@given(rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5))
@example(rows=[('a;=1+1,+1\t-1|@A1;\t=1\n=1\r =1;"=1"', "\u3000'-1"), ("中-文", "a,'=1")])
def test_columns_are_written_with_the_bytes_that_rows_get(suffix, rows):
    cells = Strings.of(cell.encode() for row in rows for cell in row)
    batch = [Picked(cells, np.arange(column, len(cells), 2)) for column in (0, 1)]
    write_columns(f"memory://columns.{suffix}", rows[0], [batch, batch])
    write_rows(f"memory://rows.{suffix}", rows[0], rows * 2)
    memory = fsspec.filesystem("memory")
    assert memory.cat(f"columns.{suffix}") == memory.cat(f"rows.{suffix}")


@pytest.mark.parametrize("count", [0, 3, 300])
@pytest.mark.parametrize("last", ["é", "a\0b"])
def test_strings_come_back_as_the_texts_that_they_were(count, last):
    texts = [*map(str, range(count)), "", last]
    assert Strings.of(map(str.encode, texts)).texts(np.arange(1, len(texts))) == texts[1:]


def test_a_cell_is_too_long_by_its_characters_and_not_by_its_bytes():
    def second_text(cell):
        found = read(b"id,text\n" + b"1,a\n" * 60 + f'2,"{cell}"\n'.encode() + b"3,b\n", in_bulk)
        return found if isinstance(found, str) else found[60][1]["text"]

    assert second_text(cell := "中" * (MAX_CELL_CHARACTERS // 2)) == cell
    assert "row 62: a cell is longer than" in second_text("x" * (MAX_CELL_CHARACTERS + 1))
