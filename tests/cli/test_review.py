import csv
import json
from pathlib import Path

import openpyxl
import pytest

from siftline import Lesson
from tests.commands import siftline

REVIEW = ("review", "events.jsonl", "--dictionary", "terms.yaml")


def fill_in(name, count):
    """Answer the first questions with their first candidate."""
    if name.endswith(".xlsx"):
        book = openpyxl.load_workbook(name)
        for row in list(book.active.rows)[1 : count + 1]:
            row[1].value = row[2].value.split()[0]
        book.save(name)
        return
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    for row in rows[1 : count + 1]:
        row[1] = row[2].split()[0]
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.mark.parametrize("name", ["questions.xlsx", "questions.csv"])
def test_a_partly_filled_table_serves_every_next_step_and_keeps_its_random_marks(samples, name):
    assert siftline(*REVIEW, "--count", 70, "--to", name).status == 0
    fill_in(name, 60)
    rows = siftline(*REVIEW, "--count", 70).events()[:60]
    random = {row["text"] for row in rows if row["picked"] == "random"}
    assert {answer.text for answer in Lesson(["a"], references=name).answers if answer.random} == random

    asked = siftline(*REVIEW, "--references", name, "--count", 500).events()
    assert len(asked) == 90
    assert {row["label"] for row in asked} == {""}
    assert not {row["text"] for row in asked} & {row["text"] for row in rows}
    drafted = siftline("bootstrap", "events.jsonl", "--dictionary", "terms.yaml", "--references", name)
    assert "by 12 answers to random questions" in drafted.err
    assert "60 references" in siftline("build", "model", "--references", name).out


def test_a_workbook_offers_the_labels_as_text_and_takes_others_too(samples):
    labels = ["007", "=1+1", "a, b", *(f"label {number}" for number in range(150))]
    Path("names.json").write_text(json.dumps({label: [] for label in labels}))
    assert siftline("review", "events.jsonl", "--dictionary", "names.json", "--to", "q.xlsx").status == 0
    book = openpyxl.load_workbook("q.xlsx")
    [rule] = book.active.data_validations.dataValidation
    assert (rule.formula1, "B2" in rule.sqref, rule.showErrorMessage) == ("labels!$A$1:$A$153", True, False)
    assert [(cell.value, cell.data_type) for cell in book["labels"]["A"]] == [
        (each, "s") for each in sorted(labels)
    ]


@pytest.mark.parametrize("content", [None, "", "text,label\n", "text,label\nhello,\n"])
def test_references_without_an_answer_yet_are_a_first_round(samples, content):
    if content is not None:
        Path("answers.csv").write_text(content)
    result = siftline(*REVIEW, "--references", "answers.csv", "--count", 5)
    assert result.events() == siftline(*REVIEW, "--count", 5).events() != []
    assert ("does not exist" in result.err) == (content is None)


def test_neither_answers_nor_the_texts_are_overwritten(samples):
    assert siftline(*REVIEW, "--to", "q.csv").status == siftline(*REVIEW, "--to", "q.csv").status == 0
    fill_in("q.csv", 3)
    before = Path("q.csv").read_bytes()
    for more in ((), ("--references", "./q.csv")):
        assert "3 answers that would be lost" in siftline(*REVIEW, *more, "--to", "q.csv").err
    assert Path("q.csv").read_bytes() == before
    assert siftline(*REVIEW, "--to", "events.jsonl").status == 2

    Path("answers.csv").write_bytes(before)
    assert siftline(*REVIEW, "--references", "answers.csv", "--to", "q.csv").status == 0


def test_a_mistyped_answer_is_pointed_out(samples):
    Path("answers.csv").write_text("text,label\nwhere is it,delivrey\n")
    assert (
        "'delivrey', which looks like a slip for 'delivery'"
        in siftline(*REVIEW, "--references", "answers.csv").err
    )


def test_a_source_of_texts_is_asked_for():
    assert "--review-topic" in siftline("review").err
    assert "not both" in siftline("review", "a.csv", "--input", "b").err
