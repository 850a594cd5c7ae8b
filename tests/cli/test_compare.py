import csv
import json

import numpy as np
import pytest
from scipy.stats import binomtest

from siftline import Classifier, compare
from siftline.analysis.comparing.chance import paired_test
from tests.commands import siftline
from tests.made_up import LABELS, mislabelled, rows, save


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With the saved model `old`, and labelled rows in test.csv."""
    monkeypatch.chdir(tmp_path)
    Classifier.build(references=rows(400)).to_disk("old")
    save(tmp_path / "test.csv", rows(400, seed=9))
    return tmp_path


def test_a_filtered_export_fails_and_its_moves_are_named(folder):
    save(folder / "filtered.csv", rows(100, labels=["fish"]))
    (folder / "new.toml").write_text('references = "filtered.csv"')
    result = siftline("compare", "old", "new.toml", "test.csv", "--json", "--to", "moved.csv")
    found = json.loads(result.out)
    assert (result.status, found["judgement"]["verdict"]) == (1, "worse")
    assert (
        found["old"]["score"] == siftline("eval", "test.csv", "--model", "old", "--json").json()["accuracy"]
    )
    assert {(move["old"], move["new"]) for move in found["moves"][:3]} == {
        (label, "fish") for label in ("birds", "tools", "trees")
    }
    assert any("would hold" in note for note in found["notes"])
    moved = list(csv.DictReader((folder / "moved.csv").read_text("utf-8-sig").splitlines()))
    assert len(moved) == found["moved"] == sum(move["rows"] for move in found["moves"])
    back = siftline("compare", "new.toml", "old", "test.csv")
    assert (back.status, "clearly better" in back.out) == (0, True)


def test_other_draws_of_the_references_do_not_fail():
    models, test = [Classifier.build(references=rows(200, seed)) for seed in range(5)], rows(400, seed=9)
    results = [compare(old, new, test) for old in models for new in models if old is not new]
    assert all(result.moved for result in results)
    assert not any(result.worse for result in results)


@pytest.mark.parametrize(("worse", "better"), [(0, 0), (7, 0), (30, 18), (60, 30), (5, 25)])
def test_the_chance_is_that_of_mcnemars_exact_test(worse, better):
    gains = [-1] * worse + [1] * better + [0] * 100
    exact = binomtest(max(worse, better), worse + better, alternative="greater").pvalue if worse else 1
    assert paired_test(gains, np.arange(len(gains))).p_value == pytest.approx(exact, rel=0.15, abs=1e-4)


def test_copies_of_one_text_are_one_piece_of_evidence():
    old, new = Classifier.build({"a": ["apple", "pear"]}), Classifier.build({"a": ["apple"]})
    result = compare(old, new, [(f"pear {number}", "a") for number in range(50)] + [("apple", "a")])
    assert (result.judgement.old_better, result.worse) == (50, False)


def test_rows_among_the_references_earn_nothing_and_wrong_ones_still_show():
    chance = np.random.default_rng(0)
    noise = [(text, LABELS[chance.integers(4)]) for text, _ in rows(200, seed=5)]
    old, learned_by_heart = Classifier.build(references=rows(200)), Classifier.build(references=noise)
    signed = [(f"Hello,\n\n{text}\n\nBest regards,\nAnn", label) for text, label in noise]
    for test in (noise, signed):
        result = compare(old, learned_by_heart, test)
        assert (result.new.known_rows, result.new.score < 0.4) == (200, True)
    # A model is not spared by the old one's having every row.
    assert compare(old, Classifier.build(references=rows(200)[:12]), rows(200)).worse
    fresh = rows(100, seed=7)
    assert compare(old, old.with_known(mislabelled(fresh)), fresh).worse
    assert compare(old, old, rows(200)).moved == 0


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("texts.txt", "an apple\na pear\n", []),
        ("texts.csv", "id,text\n1,an apple\n2,a pear\n", []),
        ("texts.csv", "text,label\nan apple,\na pear,\n", []),
        ("texts.jsonl", '{"a": {"b": "an apple"}}\n{"a": {"b": "a pear"}}\n', ["--text-fields", "a.b"]),
        ("-", '{"text": "an apple"}\n{"text": "a pear"}\n', []),
    ],
)
def test_texts_without_labels_show_the_moves_alone(folder, name, content, flags):
    Classifier.build({"fruit": ["apple", "pear"]}).to_disk("old")
    Classifier.build({"fruit": ["apple"], "trees": ["pear"]}).to_disk("new")
    (folder / name).write_text(content)
    found = siftline("compare", "old", "new", name, "--json", *flags, stdin=content.encode()).json()
    assert (found["rows"], found["judgement"]) == (2, None)
    assert [(move["old"], move["new"], move["examples"]) for move in found["moves"]] == [
        ("fruit", "trees", ["a pear"])
    ]


def test_lists_of_labels_are_compared_label_by_label(folder):
    pairs = zip(rows(600, 1, LABELS[:2]), rows(600, 2, LABELS[2:]), strict=True)
    both = [(f"{one} {other}", [first, second]) for (one, first), (other, second) in pairs]
    Classifier.build(references=both[:400], mode="multi_label").to_disk("old")
    Classifier.build(references=[(text, each[:1]) for text, each in both[:400]], mode="multi_label").to_disk(
        "new"
    )
    save(folder / "test.csv", [(text, "|".join(each)) for text, each in both[400:]])
    result = siftline("compare", "old", "new", "test.csv", "--json", "--to", "moved.csv")
    assert result.status == 1
    moves = json.loads(result.out)["moves"]
    assert {(move["old"], move["new"]) for move in moves[:2]} == {("tools", None), ("trees", None)}
    assert moves[0]["old_right"] > moves[0]["new_right"]
    assert '[""birds"", ""tools""]' in (folder / "moved.csv").read_text()


def test_one_classifier_of_a_config_file_is_compared(folder):
    (folder / "terms.json").write_text('{"fish": ["cod"]}')
    (folder / "new.toml").write_text(
        '[classifiers.a]\nmodel = "old"\n[classifiers.b]\ndictionary = "terms.json"'
    )
    assert "--classifier" in siftline("compare", "old", "new.toml", "test.csv").err
    assert "same model" in siftline("compare", "old", "new.toml", "test.csv", "--classifier", "a").out
    assert siftline("compare", "old", "new.toml", "test.csv", "--classifier", "b").status == 1
    assert siftline("compare", "old", "old", "test.csv", "--classifier", "b").status == 2


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["old", "test.csv", "test.csv"], "siftline build"),
        (["old", "absent", "test.csv"], "absent"),
        (["old", "old"], "Give a FILE"),
        (["old", "old", "absent.csv"], "absent.csv"),
        (["old", "old", "test.csv", "--label-column", "tag"], "tag"),
    ],
)
def test_a_wrong_call_is_not_taken_for_a_worse_model(folder, arguments, complaint):
    result = siftline("compare", *arguments)
    assert (result.status, complaint in result.err) == (2, True)


def test_the_page_keeps_labels_and_texts_as_text(folder):
    Classifier.build({"<b>x": ["apple"]}).to_disk("old")
    Classifier.build({'"><script>y': ["apple"]}).to_disk("new")
    (folder / "texts.txt").write_text('apple "><img src=x>\n')
    for new in ("old", "new"):
        assert siftline("compare", "old", new, "texts.txt", "--report", "page.html").status == 0
    page = (folder / "page.html").read_text()
    assert "&lt;script&gt;y" in page
    assert not any(tag in page for tag in ("<script", "<img", "<b>x"))
