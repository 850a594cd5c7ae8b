import csv

import fsspec
import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from siftline import UsageError
from siftline.files.labelled.references import read_references
from siftline.files.output import write_rows
from siftline.model.text.labels import tidy_label

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "{=1}", "<r><t>x</t></r>", "http://localhost/"]
# Readers trim a cell's padding.
CELLS = st.text("ab'=+-@\",;\t\n\r |é中\x1b<>&_", min_size=1).map(str.strip).filter(bool)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "jsonl"])
@settings(max_examples=30, derandomize=True, deadline=None)
@given(rows=st.lists(st.tuples(CELLS, CELLS.filter(tidy_label)), min_size=1, max_size=5))
@example(rows=[("'=1", "007"), ("<r>a&</r>", "1.10"), ("_x000D_", "no")])
def test_what_is_written_reads_back_unchanged(suffix, rows):
    write_rows(f"memory://rows.{suffix}", ["text", "label"], rows)
    assert [row[:2] for row in read_references(f"memory://rows.{suffix}")] == rows
    fsspec.filesystem("memory").rm(f"rows.{suffix}")


def test_a_workbook_holds_text_as_text_and_numbers_as_numbers(tmp_path):
    write_rows(tmp_path / "a.xlsx", ["=name", "n"], [(text, -0.5) for text in FORMULAS])
    rows = list(openpyxl.load_workbook(tmp_path / "a.xlsx").active)
    assert [(text.value, text.data_type, text.hyperlink) for text, _ in rows] == [
        (text, "s", None) for text in ["=name", *FORMULAS]
    ]
    assert rows[1][1].value == -0.5


def test_no_csv_cell_starts_like_a_formula(tmp_path):
    write_rows(tmp_path / "a.csv", ["=name", "n"], [{"=name": text, "n": -1} for text in FORMULAS[:4]])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'=name", "n"], *(["'" + text, "-1"] for text in FORMULAS[:4])]


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@pytest.mark.parametrize("opened_with", ",;\t|")
@settings(max_examples=50, derandomize=True, deadline=None)
@given(text=CELLS)
@example(text='a;=1+1,+1\t-1|@A1;\t=1\n=1\r =1;"=1"')
def test_no_formula_appears_under_another_separator(suffix, opened_with, text):
    write_rows(uri := f"memory://split.{suffix}", ["id", "text"], [("a", text), (text, "a")])
    with fsspec.open(uri, "r", encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=opened_with) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_a_sign_after_the_files_own_separator_is_left_alone(tmp_path):
    write_rows(tmp_path / "a.csv", ["text"], [["hi, @ann, -5"]])
    assert (tmp_path / "a.csv").read_text("utf-8-sig") == 'text\n"hi, @ann, -5"\n'


def test_a_cell_is_measured_as_excel_measures_it(tmp_path):
    write_rows(tmp_path / "a.xlsx", ["text"], [["😀" * 16_383 + "é"]])
    with pytest.raises(UsageError, match="row 2: a cell holds 32,767"):
        write_rows(tmp_path / "a.xlsx", ["text"], [["😀" * 16_384]])


def test_a_text_too_long_for_a_cell_is_refused_and_the_old_file_stays(tmp_path):
    (tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(UsageError, match="row 3: a cell holds 32,767 characters"):
        write_rows(tmp_path / "a.xlsx", ["text"], [["short"], ["x" * 40_000]])
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.xlsx", "old")]


@pytest.mark.parametrize(("name", "message"), [("a.pdf", "should end in"), ("gone/a.csv", "folder does not")])
def test_a_place_that_cannot_be_written_is_named(tmp_path, name, message):
    with pytest.raises(UsageError, match=message):
        write_rows(tmp_path / name, ["text"], [])
