"""Lists of labels through files and commands, one step after another."""

import json
from pathlib import Path

import pytest
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer

from siftline import Classifier, InputError, Lesson
from siftline.files.labelled.label_cells import label_cell, labels_in
from siftline.files.output import write_rows
from siftline.sklearn import SiftlineClassifier
from tests.commands import siftline
from tests.model.samples import Tags, f1

TAGS = Tags(labels=5, seed=2)
ROWS, EVENTS = TAGS.rows(400), TAGS.rows(200)
MODE = ("--mode", "multi_label")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows("tags.jsonl", ["text", "label"], ROWS)
    write_rows("test.jsonl", ["text", "label"], EVENTS)


def test_every_form_of_file_gives_the_same_model():
    wanted = Classifier.build(references=ROWS, mode="multi_label").version
    joined = [(text, " | ".join(has) or "[]") for text, has in ROWS]
    write_rows("joined.csv", ["text", "label"], [*joined, ("nobody has answered this", "")])
    write_rows("joined.xlsx", ["text", "label"], joined)
    write_rows("lists.tsv", ["text", "label"], ROWS)
    write_rows("long.csv", ["text", "label"], [(text, each) for text, has in ROWS for each in has or ["|"]])
    tasks = [
        {"data": {"text": text}, "annotations": [{"result": [{"value": {"choices": has}}] if has else []}]}
        for text, has in ROWS
    ]
    Path("studio.json").write_text(json.dumps([*tasks, {"data": {"text": "open"}, "annotations": []}]))
    for name in "tags.jsonl", "joined.csv", "joined.xlsx", "lists.tsv", "long.csv", "studio.json":
        assert Classifier.build(references=name, mode="multi_label").version == wanted, name

    write_rows("doccano.csv", ["text", "label"], [(text, "#".join(has) or "[]") for text, has in ROWS])
    with pytest.raises(InputError, match="--label-separator '#'"):
        Classifier.build(references="doccano.csv", mode="multi_label")
    assert wanted in siftline("check", "--references", "doccano.csv", *MODE, "--label-separator", "#").out


@pytest.mark.parametrize("labels", [(), ("a",), ("a", "b"), ("a|b", "c"), ('["x"]',), ("[]",)])
def test_a_cell_is_read_back_as_it_was_written(labels):
    assert labels_in(label_cell(labels, "|"), "", "|") == list(labels)


def test_eval_gives_the_figures_of_what_classify_answers_with_a_saved_model():
    assert siftline("build", "model", "--references", "tags.jsonl", *MODE).status == 0
    result = siftline("eval", "test.jsonl", "--model", "model", "--json", "--report", "report.html").json()
    events = siftline("classify", "test.jsonl", "--model", "model").events()
    marks = MultiLabelBinarizer().fit(has for _, has in ROWS).transform
    truth, got = marks(e["label"] for e in events), marks(e["classification"]["labels"] for e in events)
    for average in "micro", "macro":
        assert result[f"{average}_f1"] == pytest.approx(f1_score(truth, got, average=average))
    assert result["accuracy"] == pytest.approx((truth == got).all(axis=1).mean())
    assert result["thresholds"]["topic 0"]["now"]["recall"] == result["labels"]["topic 0"]["recall"]
    assert f"{result['micro_f1']:.1%}</b>micro F1" in Path("report.html").read_text()
    assert "micro F1" in siftline("eval", "--model", "model", "--folds", "2", "--to", "rows.csv").out


def test_explain_terms_and_check_take_lists():
    Path("terms.json").write_text(json.dumps({"topic 0": [TAGS.word("topic 0"), TAGS.word("topic 1")]}))
    model = ("--references", "tags.jsonl", "--dictionary", "terms.json", *MODE)
    text = " ".join(TAGS.words("topic 2")[:3] + TAGS.words("topic 3")[:3])
    assert sorted(siftline("explain", text, *model, "--json").json()["labels"]) == ["topic 2", "topic 3"]
    assert "threshold" in siftline("explain", text, *model).out
    verdicts = [row["verdict"] for row in siftline("terms", *model, "--only", "written", "--json").json()]
    assert verdicts == ["fine", "misleads"]
    assert "All is well" in siftline("check", *model).out
    write_rows("odd.jsonl", ["text", "label"], [("one", ["a", "b"]), ("two", ["a", "a,b"])])
    warnings = siftline("check", "--references", "odd.jsonl", *MODE).out
    assert "Every reference has 'a'" in warnings
    assert "'a,b' looks like several" in warnings
    assert "--mode multi_label" in siftline("check", "--references", "odd.jsonl").err


def test_the_teaching_loop_drafts_lists_and_answers_improve_them():
    Path("terms.json").write_text(json.dumps({f"topic {n}": TAGS.words(f"topic {n}")[:6] for n in range(5)}))
    sources, truth = ("--dictionary", "terms.json", *MODE), dict(ROWS)

    def drafted(*answers):
        given = [word for name in answers for word in ("--references", name)]
        result = siftline("bootstrap", "tags.jsonl", *sources, *given, "--to", "draft.csv")
        assert result.status == 0, result.err
        return f1(
            Classifier.build("terms.json", ["draft.csv", *answers], mode="multi_label"), EVENTS
        ), result.err

    first, _ = drafted()
    asked = siftline("review", "tags.jsonl", *sources, "--count", "150").events()
    answers = [(row["text"], "|".join(truth[row["text"]]) or "[]", row["picked"]) for row in asked]
    write_rows("answers.xlsx", ["text", "label", "picked"], answers)
    second, said = drafted("answers.xlsx")
    assert second > first + 0.05 > f1(Classifier.build("terms.json", mode="multi_label"), EVENTS)
    assert "150 answers" in said
    assert "All labels right with this draft" in said
    again = siftline("review", "tags.jsonl", *sources, "--references", "answers.xlsx").events()
    assert {row["text"] for row in again}.isdisjoint(row["text"] for row in asked)


def test_a_few_labels_that_most_texts_lack_are_not_drafted_for_all():
    texts = [text for text, _ in ROWS]
    draft = Lesson(
        texts,
        {"topic 0": TAGS.words("topic 0")[:5], "topic 1": TAGS.words("topic 1")[:5]},
        mode="multi_label",
    ).draft()
    given = [label in dict(ROWS)[row.text] for row in draft for label in row.label]
    assert len(given) > 40
    assert sum(given) > 0.8 * len(given)


def test_the_estimator_takes_lists_of_labels_and_indicator_matrices():
    (texts, lists), (events, truth) = zip(*ROWS, strict=True), zip(*EVENTS, strict=True)
    marks = MultiLabelBinarizer().fit(lists)
    by_lists = SiftlineClassifier().fit(texts, lists)
    predicted = by_lists.predict(events)
    assert by_lists.classes_.tolist() == marks.classes_.tolist()
    assert f1_score(marks.transform(truth), predicted, average="micro") == pytest.approx(
        f1(by_lists.model_, EVENTS)
    )
    assert (predicted == (by_lists.predict_proba(events) >= list(by_lists.model_.thresholds.values()))).all()
    for matrix in marks.transform(lists), MultiLabelBinarizer(sparse_output=True).fit_transform(lists):
        by_matrix = SiftlineClassifier().fit(texts, matrix)
        assert (by_matrix.predict(events) == predicted).all()
    assert 0 < by_lists.score(events, truth) == by_matrix.score(events, marks.transform(truth))
    scores = cross_val_score(SiftlineClassifier(), texts, marks.transform(lists), cv=2, scoring="f1_micro")
    assert scores.min() > 0.6
