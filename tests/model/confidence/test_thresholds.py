import json
import pickle
import tomllib

import numpy as np
import pytest

from siftline import Classifier, Reference, UsageError
from siftline.files.output import write_rows
from siftline.sklearn import SiftlineClassifier
from tests.commands import siftline
from tests.model.samples import Topics, labels_of

TOPICS = Topics(labels=4, seed=3)
RARE = "topic 0"
ROWS = [row for number, row in enumerate(TOPICS.rows(1600)) if row[1] != RARE or number < 160]
EVENTS = TOPICS.rows(400)
TEXTS = [text for text, _ in EVENTS]
TERMS = {label: TOPICS.words(label)[:12] for _, label in EVENTS[:4]}


@pytest.mark.parametrize("threshold", [0.1, 0.8])
@pytest.mark.parametrize(
    "sources",
    [
        {"references": ROWS},
        {"references": ROWS[:40], "dictionary": TERMS},
        {"dictionary": TERMS},
        {"references": ROWS[:40], "knn": "exact"},
    ],
    ids=["references", "few references and terms", "terms", "exact"],
)
def test_a_label_wins_exactly_where_its_probability_reaches_its_threshold(sources, threshold):
    plain = Classifier.build(**sources)
    model = Classifier.build(**sources, label_thresholds={" Topic 0": threshold})
    probabilities = plain.probabilities(TEXTS)[:, plain.labels.index(RARE)]
    before, after = plain.classify(TEXTS), model.classify(TEXTS)
    assert before != after
    assert (model.probabilities(TEXTS) == plain.probabilities(TEXTS)).all()
    for old, new, probability in zip(before, after, probabilities, strict=True):
        assert (new.label == RARE) == (probability >= threshold)
        if new.label == RARE:
            assert new.confidence == probability
        elif old.label != RARE:
            assert new == old


def test_pins_and_known_texts_stand_and_min_confidence_gives_way():
    terms = {"fraud": ["stolen"], "cards": ["card", "pin", {"term": "expiry", "pin": True}]}
    model = Classifier.build(terms, label_thresholds={"fraud": 0.1}, min_confidence=0.6)
    model = model.with_known([Reference("stolen card", "cards")])
    assert labels_of(model, ["stolen card pin", "stolen expiry", "stolen card"]) == [
        "fraud",
        "cards",
        "cards",
    ]


def test_of_two_labels_over_their_thresholds_the_one_furthest_over_wins():
    terms = {"a": ["x"], "b": ["y"], "c": ["z", "w"]}
    for thresholds, winner in ({"a": 0.1, "b": 0.05}, "b"), ({"a": 0.05, "b": 0.1}, "a"):
        assert labels_of(Classifier.build(terms, label_thresholds=thresholds), ["x y z w"]) == [winner]


def test_a_threshold_is_in_the_version_and_the_saved_model_and_can_be_replaced(tmp_path):
    plain = Classifier.build(references=ROWS[:200])
    model = Classifier.build(references=ROWS[:200], label_thresholds={RARE: 0.1})
    assert model.version != plain.version
    for each, wanted_format in (plain, 1), (model, 2):
        each.to_disk(tmp_path)
        assert json.loads((tmp_path / "model.json").read_text())["format"] == wanted_format
    for copy in Classifier.from_disk(tmp_path), pickle.loads(pickle.dumps(model)):
        assert (copy.version, copy.classify(TEXTS)) == (model.version, model.classify(TEXTS))
    assert Classifier.from_disk(tmp_path, label_thresholds={}).version == plain.version
    with pytest.raises(UsageError, match="Did you mean 'topic 1'"):
        Classifier.from_disk(tmp_path, label_thresholds={"topik 1": 0.1})


@pytest.mark.parametrize(
    "thresholds", [{"a": 0}, {"a": 10}, {"a": "x"}, {"a": 0.1, "A": 0.2}, {"c": 0.1}, 0.1]
)
def test_a_threshold_that_cannot_be_meant_is_refused(thresholds):
    with pytest.raises(UsageError, match="label_thresholds"):
        Classifier.build({"a": ["x"], "b": ["y"]}, label_thresholds=thresholds)


def test_the_estimator_takes_thresholds_by_class():
    texts, classes = [text for text, _ in ROWS], [int(label[-1]) for _, label in ROWS]
    plain, eager = (
        SiftlineClassifier(label_thresholds=each).fit(texts, classes) for each in (None, {0: 0.05})
    )
    assert np.sum(eager.predict(TEXTS) == 0) > np.sum(plain.predict(TEXTS) == 0)


def test_the_line_that_eval_suggests_gives_the_figures_that_it_promised(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows("references.csv", ["text", "label"], ROWS)
    write_rows("test.csv", ["text", "label"], EVENTS)
    scoring = ("eval", "test.csv", "--references", "references.csv")
    rare = siftline(*scoring, "--json").json()["thresholds"][RARE]
    assert rare["suggested"]["recall"] > rare["now"]["recall"]
    assert rare["setting"] in siftline(*scoring, "--report", "report.html").out
    assert "Choosing label_thresholds" in (tmp_path / "report.html").read_text()

    (tmp_path / "siftline.toml").write_text(rare["setting"])
    after = siftline(*scoring, "--config", "siftline.toml", "--json").json()["labels"][RARE]
    assert (after["recall"], after["precision"]) == tuple(map(rare["suggested"].get, ("recall", "precision")))
    threshold = tomllib.loads(rare["setting"])["label_thresholds"][RARE]
    monkeypatch.setenv("SIFTLINE_LABEL_THRESHOLDS", f"{RARE}={threshold}")
    assert siftline(*scoring, "--json").json()["labels"][RARE] == after


def test_explain_says_when_a_threshold_decided(tmp_path):
    (tmp_path / "terms.yaml").write_text("fraud: [stolen]\ncards: [card, pin]")
    model = ("--dictionary", tmp_path / "terms.yaml", "--label-thresholds")
    assert (
        "fraud is given by label_thresholds"
        in siftline("explain", "stolen card pin", *model, "fraud=0.1").out
    )
    assert "fraud is withheld by label_thresholds" in siftline("explain", "stolen", *model, "fraud=0.9").out
    assert "label_thresholds" not in siftline("explain", "stolen", *model, "fraud=0.1").out
