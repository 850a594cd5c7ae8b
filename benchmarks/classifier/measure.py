"""Scores, timings and tables."""

import statistics
import time

import numpy as np

_LONG_PASS = 1.0
"""Seconds. A contender this slow is timed once."""


def accuracy(predicted, labels):
    return 100 * statistics.fmean(one == other for one, other in zip(predicted, labels, strict=False))


def calibration_error(predictions, labels):
    right = np.array(
        [prediction.label == label for prediction, label in zip(predictions, labels, strict=True)]
    )
    bins = np.minimum((predictions.confidences * 10).astype(int), 9)
    return abs(np.bincount(bins, predictions.confidences - right)).sum() / len(labels)


def race(contenders, batch=1_000, passes=7):
    """`contenders` maps a name to (function, texts). Gives each one's labels and events per CPU-second.

    They take turns, so that a slow spell of the machine falls on all; the median pass counts.
    """
    labels, seconds = {}, {name: [] for name in contenders}
    for _ in range(passes):
        for name, (function, texts) in contenders.items():
            if sum(seconds[name]) < _LONG_PASS:
                started = time.process_time()
                found = [function(texts[start : start + batch]) for start in range(0, len(texts), batch)]
                seconds[name].append(time.process_time() - started)
                labels[name] = [label for part in found for label in part]
    return labels, {name: len(labels[name]) / statistics.median(seconds[name]) for name in contenders}


def rate(value):
    """Three significant figures."""
    return f"{float(f'{value:.3g}'):,g}" if value < 1e6 else f"{float(f'{value:.3g}'):,.0f}"


def table(title, columns, rows):
    print(f"\n### {title}\n")
    for row in (columns, ["---"] * len(columns), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)


def with_means(rows, formats, mean=statistics.fmean):
    """Rows of figures by name, formatted, and a last row of their means."""
    means = [mean(column) for column in zip(*rows.values(), strict=True)]
    return [
        [name, *(form(value) for form, value in zip(formats, values, strict=True))]
        for name, values in (rows | {"**mean**": means}).items()
    ]
