"""An evaluation as one HTML page that loads nothing and runs nothing."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from siftline.analysis.figures import Evaluation, Outcome
from siftline.analysis.thresholds import SHOWN
from siftline.files.storage import Uri, display_name, replacing
from siftline.model.inputs import Label
from siftline.wording import percent, printable, shorten

# What a reader takes in at a glance. A longer list of labels folds away, and --to has every row.
MATRIX_LABELS = 16
SHOWN_LABELS = 15
SHOWN_CONFUSIONS = 15
SHOWN_MISTAKES = 50
MISTAKE_CHARACTERS = 400


class Matrix(NamedTuple):
    """Counts by true label and predicted label. `elsewhere` holds the predictions that have no column."""

    labels: list[str]
    counts: Counter[tuple[Label, Label | None]]
    elsewhere: dict[str, int]


def write_report(uri: Uri, result: Evaluation, outcomes: Sequence[Outcome], scored: Uri | None) -> None:
    """`scored` is the file of labelled rows; None after cross-validation."""
    wrong = (outcome for outcome in outcomes if not outcome.right)
    curve = [point for point in result.coverage if point.accuracy is not None]
    lowest = min((point.accuracy or 0 for point in curve), default=0)
    write_page(
        uri,
        "report.html",
        result=result,
        scored=scored and display_name(scored).rsplit("/", 1)[-1],
        curve=curve,
        curve_floor=min(0.9, math.floor(10 * lowest) / 10),  # The axis starts at a whole tenth.
        matrix=None if result.multi_label else _matrix(result, outcomes),
        confusions=result.confusions[:SHOWN_CONFUSIONS],
        shown_labels=SHOWN_LABELS,
        shown_thresholds=SHOWN,
        mistakes=heapq.nlargest(SHOWN_MISTAKES, wrong, key=lambda outcome: outcome.confidence),
        mistake_characters=MISTAKE_CHARACTERS,
    )


def write_page(uri: Uri, template: str, **values: object) -> None:
    pages = Environment(
        loader=PackageLoader("siftline.analysis", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    pages.filters |= {"percent": percent, "shorten": shorten, "number": "{:,}".format}
    page = pages.get_template(template).render(**values)
    with replacing(uri) as draft:
        draft.write_text(page, encoding="utf-8")


def _matrix(result: Evaluation, outcomes: Sequence[Outcome]) -> Matrix:
    """All labels where they are few, else those of the most frequent confusions, each beside its partner."""
    labels = sorted(result.labels)
    if len(labels) > MATRIX_LABELS:
        confused = [label for each in result.confusions for label in (each.label, each.predicted) if label]
        labels = list(dict.fromkeys(confused + labels))[:MATRIX_LABELS]
    counts = Counter((outcome.label, outcome.predicted) for outcome in outcomes)
    shown = {label: sum(counts[label, other] for other in labels) for label in labels}
    return Matrix(labels, counts, {label: result.labels[label].rows - shown[label] for label in labels})
