"""Accuracy against the number of answers, beside the teacher with logistic regression."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.classifier.measure import accuracy, table
from benchmarks.teaching.analyst import FOUR, ROUND, ROUNDS, both_ways
from siftline import Classifier
from siftline.teaching.teacher.embedder import Embedder

COUNTS = range(0, ROUND * ROUNDS + 1, ROUND)
STYLES = {
    "teacher, chosen answers": ("#c2410c", "-"),
    "teacher, random answers": ("#c2410c", "--"),
    "words only, chosen answers": ("#1d4ed8", "-"),
    "words only, random answers": ("#1d4ed8", "--"),
    "MiniLM with logistic regression, random answers": ("#475569", "--"),
    "no draft, random answers": ("#94a3b8", ":"),
}


def run(arguments):
    curves = np.array([_curves(arguments, name) for name in FOUR])  # By set, way and count.
    for place, count in enumerate(COUNTS):
        rows = [
            [way, *(f"{figure:.1f}" for figure in (*figures, figures.mean()))]
            for way, figures in zip(STYLES, curves[:, :, place].T, strict=True)
            if np.isfinite(figures).all()
        ]
        table(f"Accuracy after {count} answers, %", ["", *FOUR, "mean"], rows)
    if arguments.plot:
        _plot(arguments.plot, curves)


def _curves(arguments, name):
    curves = []
    for analyst in both_ways(arguments, name):
        lessons = [analyst.start]
        for _ in range(ROUNDS):
            lessons.append(analyst.answer(lessons[-1]))
        chosen = [analyst.accuracy(lesson.classifier()) for lesson in lessons]
        random = [analyst.accuracy(analyst.at_random(count).classifier()) for count in COUNTS[1:]]
        curves += [chosen, [chosen[0], *random]]
    alone = [Classifier.build(references=analyst.cut.references[:count]) for count in COUNTS[1:]]
    return [*curves, _regression(analyst, arguments.teacher), [np.nan, *map(analyst.accuracy, alone)]]


def _regression(analyst, teacher):
    """Class-balanced, on the answers and the label names. Unlike a worker, it embeds every event."""
    embed, names = Embedder(teacher).vectors, [(name.replace("_", " "), name) for name in analyst.names]
    events, curve = embed(analyst.cut.texts), []
    for count in COUNTS:
        texts, labels = zip(*names, *analyst.cut.references[:count], strict=True)
        codes = [analyst.names.index(label) for label in labels]
        with warnings.catch_warnings():  # It takes one example for each label as a sign of a regression.
            warnings.simplefilter("ignore", UserWarning)
            model = LogisticRegression(C=50, class_weight="balanced", max_iter=500).fit(embed(texts), codes)
        curve.append(accuracy([analyst.names[code] for code in model.predict(events)], analyst.cut.labels))
    return curve


def _plot(path, curves):
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    figure, panels = pyplot.subplots(1, len(FOUR), figsize=(10, 4), sharey=True, layout="constrained")
    for axes, name, of_set in zip(panels, FOUR, curves, strict=True):
        for (way, (colour, line)), curve in zip(STYLES.items(), of_set, strict=True):
            axes.plot(COUNTS, curve, line, color=colour, marker=".", label=way)
        axes.set(title=name, xlabel="answers", xticks=COUNTS)
        axes.grid(alpha=0.25)
    panels[0].set(ylabel="accuracy, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
