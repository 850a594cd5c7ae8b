import json
import sys

import fsspec
import openpyxl
import pytest
import xlsxwriter

from siftline import InputError
from siftline.files import storage
from siftline.files.labelled.references import read_labelled, read_references, read_texts
from siftline.model.inputs import Reference

ROWS = [("café’s card, declined", "007"), ('two\nlines; one "quote"', "no"), ("null", "1.10"), ("NA", "NA")]
CLEAN = 'text,label\n"café’s card, declined",007\n"two\nlines; one ""quote""",no\nnull,1.10\nNA,NA\n'


def separated(separator):
    return CLEAN.replace(", ", "\0").replace(",", separator).replace("\0", ", ")


@pytest.fixture
def read(tmp_path):
    def read(content, name="rows.csv", **columns):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [row[:2] for row in read_references(tmp_path / name, **columns)]

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|", ", "])
def test_every_usual_separator_and_encoding_gives_the_same_rows(read, encoding, separator):
    assert read(separated(separator).encode(encoding)) == ROWS


@pytest.mark.parametrize(
    "content",
    [
        'Tickets, "spring\n\n' + CLEAN,
        "sep=;\n" + separated(";"),
        CLEAN.replace("text,label", " TEXT ,Label "),
        CLEAN.replace("null,1.10", ",\n\n  \n  null , 1.10 ,,"),
        CLEAN.replace("null", "text,label\nnull"),
    ],
    ids=["title", "sep line", "header case", "empty rows and padding", "two files joined"],
)
def test_a_table_as_people_type_it_gives_the_clean_rows(read, content):
    assert read(content) == ROWS


def test_a_windows_code_page_of_another_script_is_read(read):
    rows = [("где мой заказ, он не пришёл", "доставка"), ("верните деньги за товар", "возврат")]
    assert read(("text;label\r\n" + "\r\n".join(map(";".join, rows))).encode("cp1251")) == rows


def test_a_cell_of_200_kib_is_read(read):
    assert read("text,label\n" + "long " * 40_000 + "end,a\n") == [("long " * 40_000 + "end", "a")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\nfine,a\nhello, world,b\n", "a.csv, row 3: 3 cells under a header of 2"),
        ("a.csv", 'text,label\nfine,a\n"open,b\nnext,c\n', "row 3: a cell opens with a double quote"),
        ("a.csv", "text,label\none,\ntwo,\n", "row 2: 'label' is empty, here and in every other row"),
        ("a.csv", "text,label,Label\nx,a,b\n", "two columns are called 'label'"),
        ("a.csv", "Title\nbody,class\nx,a\n", "starts with 'Title' / 'body,class'.*--text-column"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "", "empty"),
        ("a.csv", b"text,label\ncaf\xe9 au lait,a\ncaf\xc3\xa9 noir,b\n", "line 3: this line is UTF-8"),
        ("a.csv.gz", b"\x1f\x8b\x08", "cut or damaged"),
        ("a.csv", "text,label\n,a\n", "row 2: 'text' is empty, here and in every other row"),
        ("a.csv", b"PK\x03\x04", "Save it as .xlsx"),
        ("a.xlsx", "text,label\n", "not a readable workbook"),
        ("a.jsonl", '{"text": "x", "label": "a"}\n\n{"text": \n', "a.jsonl, line 3: not valid JSON"),
        ("a.jsonl", '{"text": null, "label": "a"}', "line 1: 'text' is empty"),
        ("a.jsonl", '{"text": "x", "label": [["a"]]}', "line 1: 'label' is"),
        ("a.jsonl", '{"body": "x", "label": "a"}', r"no 'text' among the keys \(body, label\)"),
        ("a.jsonl", b'{"text": "x", "label": "a"}\n{"text": "caf\xe9"}', "line 2: not valid UTF-8"),
        pytest.param("a.jsonl", '{"text":' + "[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_broken_file_is_named_with_its_row_and_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_an_encoding_that_shows_only_past_the_start_is_refused_at_its_line(read, monkeypatch):
    monkeypatch.setattr(storage, "HEAD_BYTES", 1024)
    with pytest.raises(InputError, match="line 5002: not valid UTF-8"):
        read(("text,label\n" + "plain,a\n" * 5000 + "café,a\n").encode("cp1252"))


def test_json_numbers_stay_as_typed(read):
    lines = [
        '{"text": "a\u2028b", "label": 1}',
        '{"Text": 42, "LABEL": 1.10}',
        '{"text": "c", "label": true}',
    ]
    expected = [("a\u2028b", "1"), ("42", "1.10"), ("c", "true")]
    assert read("\n".join(lines), "rows.jsonl") == expected
    assert read("[\n" + ",\n".join(lines) + "]", "rows.json") == expected


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    table = [[], [None, "Tickets"], [None, "Text", "Label"], *([None, *row] for row in ROWS), [None, "x", 3]]
    rows = list(read_labelled(workbook(tmp_path / "a.xlsx", Notes=[["read me"]], Data=table)))
    assert [row[:2] for _, row in rows] == [*ROWS, ("x", "3")]
    assert rows[-1][0].endswith("a.xlsx, sheet 'Data', row 8")


def test_a_failed_lookup_is_not_a_label(tmp_path):
    with pytest.raises(InputError, match="row 2: 'label' is #N/A"):
        list(read_references(workbook(tmp_path / "a.xlsx", Data=[["text", "label"], ["x", "#N/A"]])))


def test_two_sheets_of_rows_are_not_chosen_between_silently(tmp_path):
    table = [["text", "label"], ["x", "a"]]
    with pytest.raises(InputError, match="'May' and 'June'"):
        list(read_references(workbook(tmp_path / "a.xlsx", May=table, June=table)))


def test_other_column_names_and_the_machine_mark_are_honoured(tmp_path):
    (tmp_path / "a.csv").write_text("Body,Topic,Source\nx,a,Machine\ny,b,email\n")
    rows = read_references(tmp_path / "a.csv", text_column="body", label_column="topic")
    assert [row[:3] for row in rows] == [("x", "a", True), ("y", "b", False)]


@pytest.mark.parametrize("mark", [" machine ", "Machine.", "\uff4dachine"])
def test_a_machines_row_is_not_taken_for_a_persons_however_the_mark_is_typed(tmp_path, mark):
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": "x", "label": "a", "source": mark}))
    assert [row.machine for row in read_references(tmp_path / "a.jsonl")] == [True]


def test_null_is_a_blank_cell(read):
    rows = [{"text": None, "label": "a"}, {"text": "x", "label": None}, {"text": "y", "label": "b"}]
    assert read(json.dumps(rows), "a.json") == [("y", "b")]


def test_a_row_without_text_is_left_out_and_named(read, caplog):
    assert read("text,label\n,a\nx,b\n") == [("x", "b")]
    assert "row 2" in caplog.text


def test_a_uri_is_read_and_its_password_stays_out_of_messages():
    with fsspec.open("memory://bucket/rows.jsonl", "w") as file:
        json.dump({"text": "x", "label": "a"}, file)
    assert [row[:2] for row in read_references("memory://bucket/rows.jsonl")] == [("x", "a")]
    with pytest.raises(InputError, match=r"^memory://bucket/gone.csv: no such file"):
        list(read_references("memory://me:hunter2@bucket/gone.csv?signature=hunter2"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "hello, world\n\nbye; now\n"),
        ("a.csv", 'text\nhello, world\n"bye; now"\n'),
        ("a.txt", "Export\n\nid\ttext\n1\thello, world\n2\tbye; now\n"),
        ("a.jsonl", '{"text": "hello, world"}\n{"text": "bye; now"}\n'),
    ],
)
def test_unlabelled_texts_come_from_lines_or_a_column(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert list(read_texts(tmp_path / name)) == ["hello, world", "bye; now"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps the reader's memory")
@pytest.mark.parametrize("sheet", ["Data", "Notes"])
def test_a_workbook_with_a_far_cell_is_refused_unless_its_sheet_is_hidden(tmp_path, sheet):
    book = openpyxl.load_workbook(
        workbook(tmp_path / "a.xlsx", Data=[["text", "label"], ["x", "a"]], Notes=[["hi"]])
    )
    book[sheet]["T1000000"] = "stray"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="limit of 320 MiB"):
        list(read_references(tmp_path / "a.xlsx"))
    if sheet == "Notes":
        book[sheet].sheet_state = "hidden"
        book.save(tmp_path / "a.xlsx")
        assert list(read_references(tmp_path / "a.xlsx")) == [Reference("x", "a")]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps the reader's memory")
def test_a_workbook_whose_cells_share_one_long_text_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column("A1", ["a" * 32_000] * 12_000)
    with pytest.raises(InputError, match="limit of 320 MiB"):
        list(read_references(tmp_path / "a.xlsx"))


@pytest.mark.parametrize("label", ["\u200b", " \u2060\ufeff", "\u3164", "\u2800", "\x01", "half \ud800"])
def test_a_label_that_no_event_could_show_is_refused_with_its_row(tmp_path, label):
    rows = [{"text": "one", "label": "a"}, {"text": "two", "label": label}]
    (file := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(InputError, match=r"line 2: 'label' (has no visible|holds half)"):
        list(read_labelled(file, unlabelled=True))


@pytest.mark.parametrize("piece", [1, 7, 1000])
@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("ending", ["]\n", "", ",]", " {}]", "] more", ', {"text": ]'])
def test_a_json_array_read_in_pieces_gives_the_rows_or_the_fault_of_the_whole(
    tmp_path, monkeypatch, piece, indent, ending
):
    monkeypatch.setattr("siftline.files.rows.PIECE_CHARACTERS", piece)
    rows = [{"text": f"é], {number}", "label": "中"} for number in range(9)]
    content = json.dumps(rows, indent=indent, ensure_ascii=False)[:-1] + ending
    (file := tmp_path / "a.json").write_text(content, "utf-16" if indent else "utf-8-sig")
    try:
        json.loads(content)
    except json.JSONDecodeError as error:
        fault = f"line {error.lineno}: not valid JSON at column {error.colno}"
    else:
        assert [row.text for row in read_references(file)] == [row["text"] for row in rows]
        return
    with pytest.raises(InputError, match=fault):
        list(read_references(file))
