import csv
import json
from html.parser import HTMLParser
from pathlib import Path

import pytest
from sklearn.metrics import accuracy_score, f1_score

from siftline.files.output import write_rows
from tests.commands import siftline

pytestmark = pytest.mark.usefixtures("samples")


def test_the_figures_are_those_of_what_classify_answers():
    result = siftline(
        "eval", "events.jsonl", "--label-column", "expected", "--dictionary", "terms.yaml", "--json"
    ).json()
    events = siftline("classify", "events.jsonl", "--dictionary", "terms.yaml").events()
    truth, answers = [e["expected"] for e in events], [e["classification"] for e in events]
    predicted = [answer["label"] or "" for answer in answers]
    assert 0 < result["accuracy"] == pytest.approx(accuracy_score(truth, predicted))
    assert result["macro_f1"] == pytest.approx(
        f1_score(truth, predicted, labels=list(set(truth)), average="macro")
    )
    assert result["stages"]["none"]["rows"] == predicted.count("") > 0
    assert sum(each["rows"] for each in result["confusions"]) == round(len(truth) * (1 - result["accuracy"]))
    for point in result["coverage"]:
        kept = [a for a in answers if a["label"] and a["confidence"] >= point["min_confidence"]]
        assert point["coverage"] == pytest.approx(len(kept) / len(events))
    assert not result["calibrated"]
    assert any("plain score" in note for note in result["notes"])


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    Path("pins.yaml").write_text("a: [{term: x, pin: true}]\nb: [y]")
    write_rows("test.csv", ["text", "label"], [("x", "a"), ("x x", " A"), ("x!", "a"), ("x?", "b")])
    result = siftline("eval", "test.csv", "--dictionary", "pins.yaml", "--json").json()
    assert (result["accuracy"], result["ece"]) == (0.75, 0.25)


def test_rows_that_are_references_too_are_counted_and_reported():
    write_rows("known.csv", ["text", "label"], [("red apple", 1), ("blue sky", 2)])
    write_rows("test.csv", ["text", "label"], [("Red  APPLE", 1), ("zzz", 2), ("", 3), ("blue sky", 2)])
    result = siftline("eval", "test.csv", "--references", "known.csv", "--json").json()
    assert result["overlap"] == {"rows": 2, "share": 0.5, "accuracy_without": 0.0}
    shown = siftline("eval", "test.csv", "--references", "known.csv").out
    assert "2 rows (50.0%) also among the references" in shown
    assert "no label '3'" in shown


def test_top_2_in_exact_mode_counts_either_neighbour_and_accuracy_only_the_label():
    near, far = "the parcel never arrived at my door", "the parcel never arrived on time, sadly enough"
    write_rows("known.csv", ["text", "label"], [(near, "a"), (far, "b"), ("0123456789", "c")])
    write_rows("test.csv", ["text", "label"], [(near + "!", label) for label in "abbc"])
    result = siftline("eval", "test.csv", "--references", "known.csv", "--knn", "exact", "--json").json()
    assert (result["accuracy"], result["top2_accuracy"]) == (0.25, 0.75)


def test_without_a_file_each_reference_is_scored_by_a_model_that_lacks_it_and_its_copies():
    with Path("references.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))[1::3]
    copies = [(text.upper(), label, "") for text, label in rows[:30] if text.isascii()]
    by_machine = [("written by a script", "payments", "machine")]
    write_rows("twice.csv", ["text", "label", "source"], [(*row, "") for row in rows] + copies + by_machine)
    result = siftline(
        "eval", "--references", "twice.csv", "--folds", 3, "--json", "--to", "rows.jsonl"
    ).json()
    scored = {json.loads(line)["text"].casefold() for line in Path("rows.jsonl").read_bytes().splitlines()}
    assert scored == {text.casefold() for text, _ in rows}
    assert (result["folds"], result["stages"]["reference"]["rows"]) == (3, 0)
    assert result["accuracy"] > 1 / 6


def test_a_column_name_may_be_meant_for_the_scored_file_alone_but_must_be_somewhere():
    flags = ["--references", "references.csv", "--label-column", "expected", "--json"]
    assert siftline("eval", "events.jsonl", *flags).json()["rows"] == 150
    assert siftline("eval", "references.csv", *flags).status == 2
    assert siftline("eval", *flags).status == 2


def test_cross_validation_without_references_says_what_to_give():
    result = siftline("eval", "--dictionary", "terms.yaml")
    assert result.status == 2
    assert "siftline eval FILE" in result.err


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("count", [1, 150])
def test_the_report_loads_nothing_and_shows_markup_as_text(count):
    names = [f'"><img src=x> {number}' for number in range(count)]
    write_rows("terms.csv", ["label", "term"], [(name, f"word{n}") for n, name in enumerate(names)])
    rows = [(f"word{n}", name) for n, name in enumerate(names)] + [("<script>alert(1)</script>", names[0])]
    write_rows("test.csv", ["text", "label"], rows)
    assert siftline("eval", "test.csv", "--dictionary", "terms.csv", "--report", "report.html").status == 0
    page = Page("report.html")
    assert "svg" in page.tags
    assert page.tags.isdisjoint({"script", "img", "link"})
    assert page.attributes.isdisjoint({"src", "href"})
    assert all(text in page.text for text in [*names, "<script>alert(1)</script>"])
