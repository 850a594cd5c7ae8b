import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siftline import Classifier, InputError, Reference
from siftline.files.labelled import merging
from siftline.files.labelled.references import read_references
from siftline.files.output import write_rows
from siftline.settings.load import load_settings
from tests.commands import siftline

TEXT = "my card never came"
rows = st.builds(
    Reference, st.sampled_from(["a", "A ", "b", "c\ud800"]), st.sampled_from("xy"), st.booleans()
)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = ["text", "label", "source"]
    write_rows("old.csv", columns, [(TEXT, "cards", ""), ("close my account", "account", "")])
    write_rows("questions.xlsx", columns, [(TEXT.upper(), "delivery", ""), ("where is my refund", "", "")])
    write_rows(
        "draft.jsonl", columns, [(TEXT, "fees", "machine"), ("where is my refund", "refunds", "machine")]
    )


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(rows, max_size=5), min_size=1, max_size=4))
def test_each_text_keeps_the_rows_of_the_last_file_with_a_persons_row_or_else_of_the_last(files):
    def winner(text):
        return max(
            (not row.machine, number)
            for number, file in enumerate(files)
            for row in file
            if row.text.strip().lower() == text.strip().lower()
        )[1]

    expected = [row for number, file in enumerate(files) for row in file if winner(row.text) == number]
    assert list(merging.merged([iter(file) for file in files])) == expected


def test_merging_holds_only_a_block_of_rows(monkeypatch):
    monkeypatch.setattr(merging, "CHARACTERS_PER_BLOCK", 2**14)
    files = [(Reference(f"{number} " + "x" * 1000, label) for number in range(2000)) for label in "ab"]
    tracemalloc.start()
    try:
        assert sum(row.label == "b" for row in merging.merged(files)) == 2000
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("names", "label"),
    [
        (["old.csv", "questions.xlsx", "draft.jsonl"], "delivery"),
        (["draft.jsonl", "questions.xlsx", "old.csv"], "cards"),
    ],
)
def test_a_later_file_wins_and_a_person_beats_a_machine(files, names, label):
    model = Classifier.build(references=names)
    assert sorted(row.label for row in model.references) == sorted([label, "account", "refunds"])
    flags = [part for name in names for part in ("--references", name)]
    [event] = siftline("classify", "-", *flags, stdin=json.dumps({"text": TEXT}).encode()).events()
    assert (event["classification"]["label"], event["classification"]["model"]) == (label, model.version)


def test_check_notes_unanswered_rows_once_and_sees_no_conflict_between_files(files):
    result = siftline("check", "--references", "old.csv,questions.xlsx")
    assert (result.status, result.err.count("questions.xlsx, row 3: the label is empty; 1 row")) == (0, 1)
    assert "One text" not in result.out


def test_a_file_that_lacks_the_chosen_columns_keeps_the_usual_ones(files):
    write_rows("export.csv", ["body", "topic"], [("stop the emails", "privacy")])
    found = read_references(["export.csv", "draft.jsonl"], "body", "topic")
    assert [row.label for row in found] == ["privacy", "fees", "refunds"]
    with pytest.raises(InputError, match=r"export\.csv: no header row names 'bdy'"):
        list(read_references(["export.csv", "draft.jsonl"], "bdy", "topic"))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("old.csv, gone.jsonl", ["old.csv", "gone.jsonl"]),
        ('["old.csv", "a,b.csv"]', ["old.csv", "a,b.csv"]),
        ("memory://a.csv,memory://b.csv", ["memory://a.csv", "memory://b.csv"]),
        ("Smith, Ann.csv", ["Smith, Ann.csv"]),
        ("[2026] answers.csv", ["[2026] answers.csv"]),
        ("memory://export?files=a.csv,b.csv", ["memory://export?files=a.csv,b.csv"]),
        ("one.csv,two.csv", ["one.csv,two.csv"]),
    ],
)
def test_commas_part_a_list_of_files_but_not_a_name(files, tmp_path, monkeypatch, given, expected):
    (tmp_path / "one.csv,two.csv").touch()
    (tmp_path / "a.toml").write_text(f"references = {json.dumps(expected)}")
    assert load_settings("a.toml").references == expected
    monkeypatch.setenv("SIFTLINE_REFERENCES", given)
    assert load_settings().references == expected


def test_swapped_columns_in_one_of_the_files_are_refused(files):
    write_rows(
        "swapped.csv", ["text", "label"], [("fees", f"why was I charged {n} times over") for n in range(4)]
    )
    with pytest.raises(InputError, match=r"^swapped\.csv: The text and label columns look swapped"):
        list(read_references(["old.csv", "swapped.csv", "draft.jsonl"]))
