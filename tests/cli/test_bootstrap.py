from collections import Counter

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


def test_bootstrap_writes_the_surest_distinct_texts_equally_for_each_label(texts):
    result = siftline("bootstrap", "texts.txt", "--dictionary", "terms.yaml")
    rows = result.events()
    assert Counter(row["label"] for row in rows) == {"cards": 3, "post": 3}
    assert [row["text"].lower() for row in rows].count("card and pin") == 1
    assert "Too few texts match 'legal'" in result.err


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
    assert (result.status, "labels none" in result.err) == (2, True)
