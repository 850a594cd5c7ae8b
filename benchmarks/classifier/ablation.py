"""What each part of the cascade earns. It reaches into the model to turn parts off."""

from dataclasses import replace
from unittest import mock

import numpy as np

from benchmarks.classifier.data import sets
from benchmarks.classifier.measure import accuracy, calibration_error, table, with_means
from benchmarks.classifier.peers import labeller
from siftline import Classifier
from siftline.kernels.jit import Held
from siftline.model import fitting
from siftline.model.evidence import SAVING
from siftline.model.results import DICTIONARY, KNN, NONE, REFERENCE
from siftline.model.text.chunks import Chunk


def without_deflate(references, **options):
    efforts = {
        name: getattr(fitting, name)._replace(primers=0) for name in ("EFFORT_ALONE", "EFFORT_WITH_LEARNED")
    }
    with mock.patch.multiple(fitting, **efforts):
        return Classifier.build(references=references, **options)


def _with_gate(model, gate):
    return Classifier(replace(model._cascade, fast=Held(model._cascade.fast.value.with_gate(gate))))


def run(arguments):
    accuracies, shares = {}, {}
    for name, cut in sets(arguments.data).items():
        whole = Classifier.build(references=cut.references)
        variants = {
            "dictionary pass alone": _with_gate(whole, -np.inf),
            "kNN alone, no DEFLATE": without_deflate(cut.references, learn=False),
            "kNN alone": Classifier.build(references=cut.references, learn=False),
            "cascade, no DEFLATE": without_deflate(cut.references),
            "cascade": whole,
            "cascade, no gate": _with_gate(whole, np.inf),
        }
        accuracies[name] = [accuracy(labeller(model)(cut.texts), cut.labels) for model in variants.values()]
        predictions = whole.classify(cut.texts)
        evidence = whole._cascade.run(Chunk(cut.texts)).evidence
        shares[name] = [
            *((predictions.stages == stage).mean() for stage in (REFERENCE, DICTIONARY, KNN, NONE)),
            evidence["measures"][:, :, SAVING].any(axis=1).mean(),
            calibration_error(predictions, cut.labels),
        ]
    table(
        "Accuracy of each part, %",
        ["set", *variants],
        with_means(accuracies, ["{:.2f}".format] * len(variants)),
    )
    columns = [
        "set",
        "`reference`",
        "`dictionary`",
        "`knn`",
        "`none`",
        "DEFLATE told labels apart",
        "calibration error",
    ]
    table("Stages and calibration", columns, with_means(shares, ["{:.1%}".format] * 5 + ["{:.3f}".format]))
