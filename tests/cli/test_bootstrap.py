import pytest

from siftline import Classifier
from tests.commands import siftline


@pytest.fixture
def texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "terms.yaml").write_text("cards: [card, pin]\npost: [parcel]\nlegal: [lawyer]\n")
    lines = [f"card {number}" for number in range(6)] + [
        "card and pin",
        "CARD and PIN",
        "card or parcel",
        "hello",
    ]
    (tmp_path / "texts.txt").write_text("\n".join([*lines, "parcel lost", "parcel late", "=parcel torn"]))


def test_bootstrap_drafts_each_distinct_text_and_names_the_labels_that_got_none(texts):
    result = siftline("bootstrap", "texts.txt", "--dictionary", "terms.yaml")
    labels = {row["text"].lower(): row["label"] for row in result.events()}
    assert len(labels) == len(result.events()) == 12
    assert (labels["card 3"], labels["card and pin"], labels["parcel lost"]) == ("cards", "cards", "post")
    assert "Too few texts match 'legal'" in result.err


def test_names_and_answers_are_enough_and_answered_texts_are_not_drafted(texts, tmp_path):
    (tmp_path / "names.csv").write_text("label,term\ncard,\npost,\n")
    (tmp_path / "answers.csv").write_text("text,label\nPARCEL LOST,post\nhello,\n")
    result = siftline("bootstrap", "texts.txt", "--dictionary", "names.csv", "--references", "answers.csv")
    labels = {row["text"]: row["label"] for row in result.events()}
    assert (labels["card 3"], labels["parcel late"]) == ("card", "post")
    assert "parcel lost" not in labels
    assert "hello" in labels
    assert "siftline bootstrap" in siftline("explain", "hello", "--dictionary", "names.csv").err


def test_a_draft_is_replaced_unless_a_person_has_checked_rows_in_it(texts, tmp_path):
    again = ("bootstrap", "texts.txt", "--dictionary", "terms.yaml", "--references", "d.csv", "--to", "d.csv")
    assert siftline(*again).status == siftline(*again).status == 0
    draft = tmp_path / "d.csv"
    draft.write_bytes(checked := draft.read_bytes().replace(b"machine", b"", 1))
    assert "1 answer that would be lost" in siftline(*again).err
    assert draft.read_bytes() == checked


def test_text_fields_are_honoured(texts, tmp_path):
    (tmp_path / "events.jsonl").write_text(
        '{"a": {"b": "my card"}}\n{"a": {"b": "my parcel"}}\n{"a": null}\n'
    )
    result = siftline("bootstrap", "events.jsonl", "--dictionary", "terms.yaml", "--text-fields", "a.b")
    assert {row["text"]: row["label"] for row in result.events()} == {"my card": "cards", "my parcel": "post"}
    assert "1 event gave no text" in result.err


@pytest.mark.parametrize("name", ["draft.csv", "draft.xlsx", "draft.jsonl"])
def test_the_draft_reads_back_as_machine_labelled_references(texts, name):
    assert siftline("bootstrap", "texts.txt", "--dictionary", "terms.yaml", "--to", name).status == 0
    references = Classifier.build(references=name).references
    assert all(row.machine for row in references)
    assert "=parcel torn" in {row.text for row in references}


def test_per_label_caps_each_label(texts):
    assert (
        len(siftline("bootstrap", "texts.txt", "--dictionary", "terms.yaml", "--per-label", 1).events()) == 2
    )


def test_bootstrap_says_when_it_has_nothing_to_go_on(texts):
    assert "--dictionary" in siftline("bootstrap", "texts.txt").err
    result = siftline("bootstrap", "-", "--dictionary", "terms.yaml", stdin=b"hello there\n")
    assert (result.status, "Add terms" in result.err) == (2, True)
