"""Answers written into a user's own file."""

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftline import InputError
from siftline.files.editing.delimited import DelimitedSheet
from siftline.model.text import text_key
from siftline.page.books import Change
from siftline.page.file_book import FileBook
from siftline.settings import Settings
from siftline.teaching.answers import Answer, read_answers

SUFFIXES = [".csv", ".tsv", ".jsonl", ".xlsx"]


def book_of(path):
    return FileBook(str(path), Settings())


def give(book, text, label, random=False):
    book.write({text_key(text): Change(text, label, random)})


def saved(path):
    return {answer.text: answer.label for answer in read_answers(path)}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_answers_are_added_changed_and_taken_back_in_a_new_file(tmp_path, suffix):
    book = book_of(path := tmp_path / f"answers{suffix}")
    awkward = '=SUM(1)\r\n"a;b",\tc\x01 😀'
    for text, label, random in [
        ("one", "a", False),
        (awkward, "-b", True),
        ("ONE", "c", False),
        ("two", "a", False),
    ]:
        give(book, text, label, random)
    give(book, "two", None)
    assert list(read_answers(path)) == [Answer("one", "c"), Answer(awkward, "-b", True)]
    give(again := book_of(path), awkward, "d", True)
    assert (
        list(again.answers.values())
        == list(read_answers(path))
        == [Answer("one", "c"), Answer(awkward, "d", True)]
    )


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.sampled_from(SUFFIXES[:3]),
    st.lists(
        st.tuples(
            st.text(st.sampled_from("ab ,;\t\r\n\"'=é中"), max_size=5), st.sampled_from(["x", "y", None])
        )
    ),
)
def test_the_file_always_reads_back_as_the_book_says(tmp_path_factory, suffix, edits):
    book = book_of(path := tmp_path_factory.mktemp("book") / f"answers{suffix}")
    for text, label in edits:
        if text.strip():
            give(book, text, label)
    found = {text_key(text): label for text, label in saved(path).items()}
    assert found == {key: answer.label for key, answer in book.answers.items()}


def test_a_tables_other_rows_columns_and_form_are_kept(tmp_path):
    top = 'Tickets in März\r\n\r\nId;Text;Label;Note;source\r\n007;"zwei\r\nZeilen";a;  =A1;\r\n'
    rows = "8;Größe ändern, bitte;;später;\r\n9;geraten;a;;machine"
    (path := tmp_path / "answers.csv").write_bytes((top + rows).encode("cp1252"))
    book = FileBook(str(path), Settings(encoding="cp1252"))
    give(book, "größe ändern, bitte", "b")
    give(book, "geraten", "b")
    give(book, "neu", "a")
    assert (
        path.read_bytes().decode("cp1252")
        == top + "8;Größe ändern, bitte;b;später;\r\n9;geraten;b;;\r\n;neu;a;;\r\n"
    )
    give(book, "größe ändern, bitte", None)
    give(book, "退款", "a")
    assert "8;Größe ändern, bitte;;später;" in path.read_text("utf-8-sig")
    assert saved(path) == {"zwei\r\nZeilen": "a", "geraten": "b", "neu": "a", "退款": "a"}


def test_other_json_values_keep_their_bytes(tmp_path):
    untouched = '{ "text": "one", "label": "a" }\n\n'
    (path := tmp_path / "answers.jsonl").write_text(untouched + '{"n": 1.10, "Text": "two", "Label": "a"}')
    give(book_of(path), "two", "b")
    assert path.read_text() == untouched + '{"n":1.10,"Text":"two","Label":"b"}\n'


def test_a_workbook_keeps_its_other_sheets_and_formulas_or_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "notes"
    for row in (["Title"], ["text", "label", "length"], ["one", None, "=LEN(A3)"]):
        (book["Rows"] if "Rows" in book else book.create_sheet("Rows")).append(row)
    book.save(path := tmp_path / "answers.xlsx")
    give(book_of(path), "one", "a")
    book = openpyxl.load_workbook(path)
    assert (book.active["A1"].value, [cell.value for cell in book["Rows"][3]]) == (
        "notes",
        ["one", "a", "=LEN(A3)"],
    )
    book.active.add_chart(openpyxl.chart.BarChart())
    book.save(path)
    with pytest.raises(InputError, match="holds charts"):
        book_of(path)


def test_an_edit_made_meanwhile_is_kept_and_so_are_the_answers_that_it_overwrote(tmp_path):
    book = book_of(path := tmp_path / "answers.csv")
    give(book, "one", "a")
    give(book, "two", "a")
    opened_in_an_editor = path.read_text("utf-8-sig")
    give(book, "two", "b")
    give(book, "three", "b")
    path.write_text(opened_in_an_editor.replace("one,a", "one,mine") + "typed,c\n")
    assert book.refresh()
    assert (saved(path), book.restored) == ({"one": "mine", "two": "b", "typed": "c", "three": "b"}, 2)
    assert not book.refresh()


def delete_rows(path, *texts):
    if path.suffix == ".xlsx":
        workbook = openpyxl.load_workbook(path)
        for row in reversed(list(workbook.active.rows)):
            if row[0].value in texts:
                workbook.active.delete_rows(row[0].row)
        workbook.save(path)
    else:
        lines = path.read_text("utf-8").splitlines(keepends=True)
        path.write_text("".join(line for line in lines if not any(text in line for text in texts)), "utf-8")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("deleted", [["one"], ["one", "three"]])
def test_rows_that_are_deleted_in_an_editor_stay_deleted(tmp_path, suffix, deleted):
    book, texts = book_of(path := tmp_path / f"answers{suffix}"), ["one", "two", "three", "four"]
    for text in texts:
        give(book, text, "a")
    delete_rows(path, *deleted)
    copy_in_the_editor = path.read_bytes()
    assert book.refresh()
    give(book, "five", "a")
    give(book, "six", "a")
    assert (saved(path).keys(), book.restored) == ({*texts, "five", "six"} - {*deleted}, 0)
    path.write_bytes(copy_in_the_editor)
    book.refresh()
    assert (saved(path).keys(), book.restored) == ({*texts, "five", "six"} - {*deleted}, 2)


def test_an_older_row_that_was_answered_and_then_deleted_stays_deleted(tmp_path):
    (path := tmp_path / "answers.csv").write_text("text,label\none,\ntwo,\nthree,a\n")
    book = book_of(path)
    give(book, "one", "b")
    give(book, "two", "b")
    path.write_text("text,label\ntwo,\nthree,a\n")
    book.refresh()
    assert saved(path) == {"two": "b", "three": "a"}


def test_the_same_label_typed_into_an_older_copy_costs_no_other_answer(tmp_path):
    (path := tmp_path / "answers.csv").write_text("text,label\none,\ntwo,\n")
    book = book_of(path)
    for text in ("new", "one", "two"):
        give(book, text, "a")
    path.write_text("text,label\none,\ntwo,a\n")
    book.refresh()
    assert saved(path) == {"new": "a", "one": "a", "two": "a"}


def test_a_lone_answer_outlasts_an_emptied_file_and_each_save_of_an_older_copy(tmp_path):
    book = book_of(path := tmp_path / "answers.csv")
    give(book, "one", "a")
    for content in ("", "text,label\n", "text,label\ntyped,c\n", "text,label\ntyped,c\n"):
        path.write_text(content)
        book.refresh()
        assert saved(path)["one"] == "a"


def test_an_edit_in_the_middle_of_a_write_is_not_overwritten(tmp_path, monkeypatch):
    book, content = book_of(path := tmp_path / "answers.csv"), DelimitedSheet.content

    def overtaken(sheet):
        monkeypatch.undo()
        path.write_text("text,label\ntyped,c\n")
        return content(sheet)

    monkeypatch.setattr(DelimitedSheet, "content", overtaken)
    give(book, "one", "a")
    assert saved(path) == {"typed": "c", "one": "a"}


def test_two_processes_on_one_file_keep_each_others_answers(tmp_path):
    books = [book_of(tmp_path / "answers.csv") for _ in range(2)]
    for number in range(6):
        give(books[number % 2], f"text {number}", "a")
    assert len(saved(tmp_path / "answers.csv")) == 6


def test_a_file_that_is_broken_meanwhile_is_left_alone_until_it_is_mended(tmp_path):
    book = book_of(path := tmp_path / "answers.csv")
    give(book, "one", "a")
    path.write_text(broken := 'text,label\n"never closed,a\n')
    with pytest.raises(InputError, match="double quote"):
        give(book, "two", "b")
    assert path.read_text() == broken
    path.unlink()
    give(book, "two", "b")
    assert saved(path) == {"one": "a", "two": "b"}
