"""One label at 1% of the references: its figures as it is, and at the threshold that `eval` suggests.

The suggestion comes from cross-validation of the references. The test rows only score it, and are weighted so
that the label is 1% of them too.
"""

import random

import numpy as np

from benchmarks.classifier.data import REFERENCES, read
from benchmarks.classifier.measure import table
from siftline import Classifier
from siftline.analysis.evaluate import cross_validate

_SHARE = 0.01
_LABELS = {"banking77": 4, "clinc150": 4, "sms_spam": 1, "r8": 2, "thucnews_titles": 2, "ag_news": 1}
"""By set: how many of its labels are tried. They are drawn at random, but never the commonest."""


def _figures(model, label, test):
    got = np.array([each.label == label for each in model.classify([text for text, _ in test])])
    has = np.array([each == label for _, each in test])
    found, false_alarms = _SHARE * got[has].mean(), (1 - _SHARE) * got[~has].mean()
    return f"{100 * got[has].mean():.0f}", f"{100 * found / max(found + false_alarms, 1e-9):.0f}"


def run(arguments):
    rows = []
    for name, count in _LABELS.items():
        if not (folder := arguments.data / name).is_dir():
            continue
        train, test = read(folder / "train.jsonl", REFERENCES), read(folder / "test.jsonl")
        names, sizes = np.unique([label for _, label in train], return_counts=True)
        for label in random.Random(0).sample(np.delete(names, sizes.argmax()).tolist(), count):
            others = [row for row in train if row[1] != label]
            own = [row for row in train if row[1] == label][: round(len(others) * _SHARE / (1 - _SHARE))]
            model = Classifier.build(references=own + others)
            suggested = cross_validate(model, 5, lambda *_: None)[0].thresholds[label].suggested
            then = ["none", "", ""]
            if suggested:
                eager = Classifier.build(
                    references=own + others, label_thresholds={label: suggested.threshold}
                )
                then = [suggested.threshold, *_figures(eager, label, test)]
            rows.append(
                [name, label, f"{len(own)} of {len(own + others):,}", *_figures(model, label, test), *then]
            )
    columns = ["set", "label", "references", "recall", "precision", "suggested", "recall", "precision"]
    table("A rare label's threshold", columns, rows)
