"""Find the default confidence curve of `model/confidence/calibration.py` again, from train rows alone."""

from unittest import mock

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.classifier import peers
from benchmarks.classifier.corrections import DRAFTED_SETS, draft_with, drafted, live, mistakes
from benchmarks.classifier.data import read
from benchmarks.classifier.measure import table
from siftline import Classifier, Reference
from siftline.model import fitting
from siftline.model.confidence.calibration import traits
from siftline.model.text.chunks import Chunk

_HELD_OUT, _POOL = 800, 6_000


def _models(folder, pool):
    """Models such as a user has before there are fair rows to measure on."""
    typical = peers.typical_terms(pool[:600], 4 * len({label for _, label in pool}))
    drafts = [(typical, draft_with(typical, pool))]
    if folder.name in DRAFTED_SETS:
        drafts.append(drafted(folder, pool))
    for terms, draft in [*drafts, (None, [Reference(*row) for row in pool[:50]])]:
        wrong = mistakes(Classifier.build(terms, draft), pool)
        for count in (0, 30, 100, 300, 1_000):
            if count <= len(wrong):
                yield Classifier.build(terms, draft + live(wrong[:count]))
    for count in (30, 100, 300, 2_000):
        yield Classifier.build(references=pool[:count])


def _observe(model, rows):
    """By text that the curve applies to: the curve's inputs, and whether its label is right."""
    cascade, (texts, labels) = model._cascade, zip(*rows, strict=True)
    outcome = cascade.run(Chunk(texts))
    signals = outcome.evidence["signals"]
    voted = outcome.evidence["measured"] & outcome.evidence["informed"]
    by_machine = sum(row.machine for row in model.references)
    of_model = traits(
        len(cascade.fast.value.references.label_sizes), len(model.references) - by_machine, by_machine
    )
    inputs = np.c_[np.tile(of_model, (len(texts), 1)), np.outer(signals[:, 1], of_model[:2])]
    return inputs[voted], (np.array(cascade.names)[outcome.codes] == labels)[voted]


def _fit(observations):
    inputs, right = map(np.concatenate, zip(*observations, strict=True))
    return LogisticRegression(fit_intercept=False, solver="newton-cholesky").fit(inputs, right)


def _error(curve, inputs, right):
    confidences = curve.predict_proba(inputs)[:, 1]
    return abs(np.bincount(np.minimum(confidences * 10, 9).astype(int), confidences - right)).sum() / len(
        right
    )


def run(arguments):
    seen = {}
    with mock.patch.object(fitting, "FEWEST_REFERENCES", np.inf):
        for path in sorted(arguments.data.glob("*/train.jsonl")):
            rows = read(path, _POOL + _HELD_OUT)
            held = min(_HELD_OUT, len(rows) // 3)
            models = _models(path.parent, rows[:-held])
            seen[path.parent.name] = [
                _observe(m, rows[-held:]) for m in models if not m._cascade.rules.value.paraphrases_only
            ]
    weights = _fit([each for group in seen.values() for each in group]).coef_[0].round(2).tolist()
    table("The default curve", ["_USUAL_ODDS", "_USUAL_SLOPE"], [[weights[:-2], weights[-2:]]])
    rows = []
    for name, own in seen.items():
        curve = _fit([each for other, group in seen.items() if other != name for each in group])
        rows.append([name, f"{np.mean([_error(curve, *each) for each in own]):.3f}"])
    table("Its mean calibration error on a set that it was not fitted to", ["set", "error"], rows)
