"""Several labels on a text. The sets are in the folder `multi_label` of DATA, and their labels are lists."""

import tempfile
from pathlib import Path

import fasttext
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks.classifier.data import sets
from benchmarks.classifier.measure import race, rate, table
from siftline import Classifier
from siftline.model.multi_label.label_sets import micro_f1

_TIMED = 6_000
"""A small set's texts are repeated up to this many, so that a pass is long enough to time."""


def siftline(references):
    model = Classifier.build(references=references, mode="multi_label")
    return lambda texts: model.classify(texts).multi_labels


def _tuned(train, thresholds):
    """A peer whose one threshold is the best on a fifth of the references. It is then trained on all."""

    def build(references):
        held_out, label = references[::5], train([row for at, row in enumerate(references) if at % 5])
        texts, truth = zip(*held_out, strict=True)
        best = max(thresholds, key=lambda each: micro_f1(zip(truth, label(list(texts), each), strict=True)))
        label = train(references)
        return lambda texts: label(texts, best)

    return build


def _char_svm(references):
    texts, lists = zip(*references, strict=True)
    words = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(2, 5), min_df=2)
    names = MultiLabelBinarizer()
    model = OneVsRestClassifier(LinearSVC(random_state=0))
    model.fit(words.fit_transform(texts), names.fit_transform(lists))
    return lambda texts, least: names.inverse_transform(
        model.decision_function(words.transform(texts)) > least
    )


def _fast_text(references):
    """One against all. Its own tags are its answer: turning them back into names is not timed."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        lines = (" ".join([*labels, *text.lower().split()]) + "\n" for text, labels in references)
        path.write_text("".join(lines), encoding="utf-8")
        model = fasttext.train_supervised(
            str(path), epoch=50, lr=0.5, wordNgrams=2, bucket=500_000, loss="ova", thread=1, verbose=0
        )
    return lambda texts, least: model.predict(
        [text.lower().replace("\n", " ") for text in texts], k=-1, threshold=least
    )[0]


def _tags(labels):
    return [f"__label__{'_'.join(label.split())}" for label in labels]


def _few(references, per_label):
    """The first references, until each label has so many."""
    counts, kept = {}, []
    for text, labels in references:
        if any(counts.get(label, 0) < per_label for label in labels):
            kept.append((text, labels))
            counts |= {label: counts.get(label, 0) + 1 for label in labels}
    return kept


def run(arguments):
    contenders = {
        "siftline": siftline,
        "char SVM": _tuned(_char_svm, np.arange(-0.8, 0.25, 0.05)),
        "fastText": _tuned(_fast_text, (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)),
    }
    rows = []
    for name, cut in sets(arguments.data / "multi_label").items():
        references = [(text, _tags(labels)) for text, labels in cut.references]
        truth, texts = list(map(_tags, cut.labels)), cut.texts * -(-_TIMED // len(cut.texts))
        found, speeds = race({each: (build(references), texts) for each, build in contenders.items()})
        marks = MultiLabelBinarizer().fit([labels for _, labels in references] + truth).transform
        for each, build in contenders.items():
            got, few = found[each][: len(truth)], build(_few(references, 5))(cut.texts)
            figures = (
                micro_f1(zip(truth, got, strict=True)),
                f1_score(marks(truth), marks(got), average="macro", zero_division=0),
                micro_f1(zip(truth, few, strict=True)),
            )
            rows.append([name, each, *(f"{100 * figure:.1f}" for figure in figures), rate(speeds[each])])
    columns = ["set", "", "micro F1", "macro F1", "micro F1, 5 a label", "events per CPU-second"]
    table("Several labels on a text", columns, rows)
