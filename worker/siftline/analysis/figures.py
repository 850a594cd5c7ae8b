"""The figures of an evaluation, from what the model made of each row."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from siftline.analysis.scoring import LabelScore, exchanges, label_scores, machine_notes, ratio
from siftline.analysis.thresholds import LabelThresholds, ThresholdCounts
from siftline.api import Classifier
from siftline.model.inputs import Label, labels_of
from siftline.model.multi_label.label_sets import micro_f1
from siftline.model.results import STAGES
from siftline.wording import UNCALIBRATED, counted, listed, percent

CALIBRATION_BINS = 10
MIN_CONFIDENCES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
"""The values of `min_confidence` whose coverage is shown."""
_NOTEWORTHY = 0.02
"""The share of near-duplicates from which a note names them. Any set of short texts has a few."""


class Outcome(NamedTuple):
    """What the model made of one labelled row. In multi_label mode it is `right` if all its labels are."""

    text: str
    label: Label
    predicted: Label | None
    confidence: float
    stage: str
    right: bool
    in_top_2: bool

    @property
    def has(self) -> tuple[str, ...]:
        """The row's own labels."""
        return labels_of(self.label)

    @property
    def got(self) -> tuple[str, ...]:
        """Those that the model gave it, best first."""
        return labels_of(self.predicted or ())

    @property
    def best_is_right(self) -> bool:
        """Whether the row has the first label that it got. That is what confidence speaks of."""
        return not set(self.got[:1]).isdisjoint(self.has)


@dataclass(frozen=True)
class Part:
    """Some of the rows: their number, their share of all, and how many of them are right."""

    rows: int
    share: float
    accuracy: float | None


@dataclass(frozen=True)
class Confusion:
    """A label that was missed, and one that was given in its place. Either may be None."""

    label: str | None
    predicted: str | None
    rows: int


@dataclass(frozen=True)
class Bin:
    """The labelled rows whose confidence is from `low` to `high`."""

    low: float
    high: float
    rows: int
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class Coverage:
    """The share of rows that keep a label at a `min_confidence`, and the accuracy among those."""

    min_confidence: float
    coverage: float
    accuracy: float | None


@dataclass(frozen=True)
class Overlap:
    """The rows that are references too, and the accuracy on the rest."""

    rows: int
    share: float
    accuracy_without: float | None


@dataclass(frozen=True)
class Evaluation:
    """The figures of `siftline eval --json`, under the same names."""

    model: str
    rows: int
    folds: int | None
    multi_label: bool
    accuracy: float
    top2_accuracy: float
    micro_f1: float
    macro_f1: float
    ece: float
    calibrated: bool
    overlap: Overlap
    near_duplicates: int
    stages: dict[str, Part]
    labels: dict[str, LabelScore]
    confusions: list[Confusion]
    calibration: list[Bin]
    coverage: list[Coverage]
    thresholds: dict[str, LabelThresholds]
    """By label, from the rows that are no references."""
    notes: list[str]

    def headline(self) -> dict[str, str]:
        """The four figures that come first, by name."""
        shares = {"accuracy": self.accuracy, "macro F1": self.macro_f1, "top-2 accuracy": self.top2_accuracy}
        if self.multi_label:
            shares = {"micro F1": self.micro_f1, "macro F1": self.macro_f1, "all labels right": self.accuracy}
        return {name: percent(share) for name, share in shares.items()} | {
            "calibration error": f"{self.ece:.3f}"
        }


def summarise(
    model: Classifier,
    outcomes: list[Outcome],
    unseen: list[Outcome],
    counts: ThresholdCounts,
    *,
    near_duplicates: int,
    by_machine: int = 0,
    folds: int | None = None,
) -> Evaluation:
    """`unseen` are the outcomes of rows that are no references. `folds` is for a cross-validation."""
    total = len(outcomes)
    has_and_got = [(outcome.has, outcome.got) for outcome in outcomes]
    labelled = [(outcome.confidence, outcome.best_is_right) for outcome in outcomes if outcome.got]
    labels, bins = label_scores(has_and_got), _calibration(labelled)
    overlap = Overlap(total - len(unseen), (total - len(unseen)) / total, _accuracy(unseen))
    by_stage = {stage: [outcome for outcome in outcomes if outcome.stage == stage] for stage in STAGES}
    mistakes = Counter(pair for has, got in has_and_got for pair in exchanges(has, got))
    # Rows under the model's own threshold have lost their label, so a lower one cannot be shown.
    thresholds = sorted({max(least, model.options.min_confidence) for least in MIN_CONFIDENCES})
    kept = {least: [right for confidence, right in labelled if confidence >= least] for least in thresholds}
    return Evaluation(
        model=model.version,
        rows=total,
        folds=folds,
        multi_label=model.multi_label,
        accuracy=sum(outcome.right for outcome in outcomes) / total,
        top2_accuracy=sum(outcome.in_top_2 for outcome in outcomes) / total,
        micro_f1=micro_f1(has_and_got),
        macro_f1=sum(score.f1 for score in labels.values()) / max(len(labels), 1),
        ece=sum(each.rows * abs(each.accuracy - each.confidence) for each in bins) / max(len(labelled), 1),
        calibrated=model.calibrated,
        overlap=overlap,
        near_duplicates=near_duplicates,
        stages={
            stage: Part(len(rows), len(rows) / total, _accuracy(rows)) for stage, rows in by_stage.items()
        },
        labels=labels,
        confusions=[Confusion(*pair, rows) for pair, rows in mistakes.most_common()],
        calibration=bins,
        coverage=[
            Coverage(least, len(right) / total, ratio(sum(right), len(right)))
            for least, right in kept.items()
        ],
        thresholds=counts.by_label(),
        notes=[
            *_near_duplicate_notes(near_duplicates, total, folds),
            *_notes(model, labels, overlap, by_machine),
        ],
    )


def _accuracy(outcomes: Sequence[Outcome]) -> float | None:
    return ratio(sum(outcome.right for outcome in outcomes), len(outcomes))


def _calibration(labelled: list[tuple[float, bool]]) -> list[Bin]:
    """From each labelled row's confidence, and whether its best label is right."""
    bins = defaultdict(list)
    for confidence, right in labelled:
        bins[min(int(confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)].append((confidence, right))
    return [
        Bin(
            low=number / CALIBRATION_BINS,
            high=(number + 1) / CALIBRATION_BINS,
            rows=len(rows),
            confidence=float(np.mean([confidence for confidence, _ in rows])),
            accuracy=float(np.mean([right for _, right in rows])),
        )
        for number, rows in sorted(bins.items())
    ]


def _near_duplicate_notes(alike: int, total: int, folds: int | None) -> Iterator[str]:
    if alike and alike >= _NOTEWORTHY * total:
        rows = f"{counted(alike, 'row')} ({alike / total:.1%})"
        yield (
            f"Near-duplicates: {rows} like another but for a number or a word, and held out with it."
            if folds
            else f"Near-duplicates: {rows} like a reference but for a number or a word. That can flatter."
        )


def _notes(
    model: Classifier, labels: dict[str, LabelScore], overlap: Overlap, by_machine: int
) -> Iterator[str]:
    """What makes the figures mean less than they seem to."""
    if overlap.rows:
        yield (
            f"Overlap: {counted(overlap.rows, 'row')} ({overlap.share:.1%}) also among the references, "
            "which tends to inflate the score. "
        ) + (
            "Leave the file out to cross-validate instead."
            if overlap.accuracy_without is None
            else f"Accuracy on the others is {overlap.accuracy_without:.1%}."
        )
    if unknown := sorted(labels.keys() - set(model.labels)):
        rows = counted(sum(labels[label].rows for label in unknown), "row")
        yield f"The model has no label {listed(unknown)}, so {rows} cannot be right."
    yield from machine_notes(by_machine)
    if not model.calibrated:
        yield UNCALIBRATED
