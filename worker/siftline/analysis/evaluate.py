"""Score a model against labelled rows, or against its own references by cross-validation."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from siftline.analysis.thresholds import LabelThresholds, ThresholdCounts
from siftline.api import Classifier
from siftline.errors import InputError
from siftline.model.inputs import Label, Reference, labels_of
from siftline.model.multi_label.label_sets import micro_f1
from siftline.model.references.folds import deal_folds, fold_units
from siftline.model.references.near_duplicates import near_duplicate_groups
from siftline.model.results import STAGES
from siftline.model.text.normalising import label_key, text_key
from siftline.pacing import BatchSizer
from siftline.wording import UNCALIBRATED, counted, listed, percent

Advance = Callable[[float, float | None], None]

CALIBRATION_BINS = 10
_NOTEWORTHY = 0.02
"""The share of near-duplicates from which a note names them. Any set of short texts has a few."""
THRESHOLDS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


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
        return labels_of(self.label)

    @property
    def got(self) -> tuple[str, ...]:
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
class LabelScore:
    rows: int
    predicted: int
    precision: float | None
    recall: float | None
    f1: float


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


def evaluate(
    model: Classifier, rows: Sequence[Reference], advance: Advance
) -> tuple[Evaluation, list[Outcome]]:
    outcomes, counts = [], ThresholdCounts(model.labels, model.thresholds)
    known = {text_key(reference.text) for reference in model.references}
    for outcome in _outcomes(model, rows, _spellings(model)):
        outcomes += outcome
        _count(counts, model, [each for each in outcome if text_key(each.text) not in known])
        advance(len(outcomes), len(rows))
    unseen = [outcome for outcome in outcomes if text_key(outcome.text) not in known]
    groups = near_duplicate_groups([*(row.text for row in model.references), *(row.text for row in unseen)])
    alike = int((groups[len(model.references) :] < len(model.references)).sum())
    by_machine = sum(row.machine for row in rows)
    return _summary(model, outcomes, unseen, counts, None, by_machine, alike), outcomes


def cross_validate(model: Classifier, folds: int, advance: Advance) -> tuple[Evaluation, list[Outcome]]:
    """Label each reference with a model built without it. Rows labelled by machine are never scored."""
    rows = sorted(model.references, key=lambda row: (row.machine, row.labels))
    total, spellings = sum(not row.machine for row in rows), _spellings(model)
    keys, codes = (
        [text_key(row.text) for row in rows],
        np.unique(["|".join(row.labels) for row in rows], return_inverse=True)[1],
    )
    units = fold_units(keys, near_duplicate_groups([row.text for row in rows]), codes) if total else codes[:0]
    # A person's rows come first, so their units are the lowest.
    scored_units = int(units[:total].max(initial=-1)) + 1
    if scored_units < 2:
        raise InputError(
            "Cross-validation needs references that a person labelled, two different ones at the least. "
            "Add some, or give a file of labelled rows: siftline eval FILE"
        )
    folds = min(folds, scored_units)
    dealt = list(
        zip(np.where(units < scored_units, deal_folds(units, folds), -1).tolist(), rows, strict=True)
    )
    outcomes: list[Outcome] = []
    counts = ThresholdCounts(model.labels, model.thresholds)
    for fold in range(folds):
        rest = [row for number, row in dealt if number != fold]
        held_out = [row for number, row in dealt if number == fold and not row.machine]
        partial = Classifier.build(
            model.dictionary, rest, more_labels_to_come=True, **model.options.model_dump()
        )
        for batch in _outcomes(partial, held_out, spellings):
            outcomes += batch
            _count(counts, partial, batch)
            advance(len(outcomes), total)
    alike = len(set(keys[:total])) - scored_units
    return _summary(model, outcomes, outcomes, counts, folds, 0, alike), outcomes


def _count(counts: ThresholdCounts, model: Classifier, outcomes: Sequence[Outcome]) -> None:
    counts.add(
        has=[outcome.has for outcome in outcomes],
        got=[outcome.got for outcome in outcomes],
        probabilities=model.probabilities([outcome.text for outcome in outcomes]),
        columns=model.labels,
    )


def _spellings(model: Classifier) -> dict[str, str]:
    return {label_key(label): label for label in model.labels}


def _outcomes(
    model: Classifier, rows: Sequence[Reference], spellings: dict[str, str]
) -> Iterator[list[Outcome]]:
    for part in BatchSizer().slices(len(rows)):
        predictions, candidates = model.classify_with_candidates([row.text for row in rows[part]], 2)
        batch = []
        for row, answer, best in zip(rows[part], predictions, candidates, strict=True):
            has = tuple(spellings.setdefault(label_key(label), label) for label in row.labels)
            label, predicted = (has[0], answer.label) if answer.labels is None else (has, answer.labels)
            right = set(has) == set(labels_of(predicted or ()))
            in_top_2 = right or any(candidate.label in has for candidate in best)
            batch.append(
                Outcome(row.text, label, predicted, answer.confidence, answer.stage, right, in_top_2)
            )
        yield batch


def _summary(
    model: Classifier,
    outcomes: list[Outcome],
    unseen: list[Outcome],
    counts: ThresholdCounts,
    folds: int | None,
    by_machine: int,
    alike: int,
) -> Evaluation:
    total = len(outcomes)
    labelled = [outcome for outcome in outcomes if outcome.got]
    labels, bins = _label_scores(outcomes), _calibration(labelled)
    overlap = Overlap(total - len(unseen), (total - len(unseen)) / total, _accuracy(unseen))
    by_stage = {stage: [outcome for outcome in outcomes if outcome.stage == stage] for stage in STAGES}
    mistakes = Counter(pair for outcome in outcomes for pair in _confusions(outcome))
    # Rows under the model's own threshold have lost their label, so a lower one cannot be shown.
    thresholds = sorted({max(least, model.options.min_confidence) for least in THRESHOLDS})
    kept = {least: [row for row in labelled if row.confidence >= least] for least in thresholds}
    return Evaluation(
        model=model.version,
        rows=total,
        folds=folds,
        multi_label=model.multi_label,
        accuracy=sum(outcome.right for outcome in outcomes) / total,
        top2_accuracy=sum(outcome.in_top_2 for outcome in outcomes) / total,
        micro_f1=micro_f1((outcome.has, outcome.got) for outcome in outcomes),
        macro_f1=sum(score.f1 for score in labels.values()) / max(len(labels), 1),
        ece=sum(each.rows * abs(each.accuracy - each.confidence) for each in bins) / max(len(labelled), 1),
        calibrated=model.calibrated,
        overlap=overlap,
        near_duplicates=alike,
        stages={
            stage: Part(len(rows), len(rows) / total, _accuracy(rows)) for stage, rows in by_stage.items()
        },
        labels=labels,
        confusions=[Confusion(*pair, rows) for pair, rows in mistakes.most_common()],
        calibration=bins,
        coverage=[
            Coverage(least, len(rows) / total, _ratio(sum(row.best_is_right for row in rows), len(rows)))
            for least, rows in kept.items()
        ],
        thresholds=counts.by_label(),
        notes=[*_near_duplicates(alike, total, folds), *_notes(model, labels, overlap, by_machine)],
    )


def _confusions(outcome: Outcome) -> Iterator[tuple[str | None, str | None]]:
    missed: list[str | None] = [label for label in outcome.has if label not in outcome.got]
    extra: list[str | None] = [label for label in outcome.got if label not in outcome.has]
    return product(missed or [None], extra or [None]) if missed or extra else iter(())


def _accuracy(outcomes: Sequence[Outcome]) -> float | None:
    return _ratio(sum(outcome.right for outcome in outcomes), len(outcomes))


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _label_scores(outcomes: list[Outcome]) -> dict[str, LabelScore]:
    """Every label that a row has or got, the lowest F1 first."""
    has = Counter(label for outcome in outcomes for label in outcome.has)
    got = Counter(label for outcome in outcomes for label in outcome.got)
    right = Counter(label for outcome in outcomes for label in outcome.got if label in outcome.has)
    scores = {
        label: LabelScore(
            rows=has[label],
            predicted=got[label],
            precision=_ratio(right[label], got[label]),
            recall=_ratio(right[label], has[label]),
            f1=2 * right[label] / (has[label] + got[label]),
        )
        for label in has.keys() | got.keys()
    }
    return dict(sorted(scores.items(), key=lambda item: (item[1].f1, item[0])))


def _calibration(labelled: list[Outcome]) -> list[Bin]:
    bins = defaultdict(list)
    for outcome in labelled:
        bins[min(int(outcome.confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)].append(outcome)
    return [
        Bin(
            low=number / CALIBRATION_BINS,
            high=(number + 1) / CALIBRATION_BINS,
            rows=len(rows),
            confidence=float(np.mean([row.confidence for row in rows])),
            accuracy=float(np.mean([row.best_is_right for row in rows])),
        )
        for number, rows in sorted(bins.items())
    ]


def _near_duplicates(alike: int, total: int, folds: int | None) -> Iterator[str]:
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
    if by_machine:
        yield f"{counted(by_machine, 'row')} marked source=machine: no person checked those labels."
    if not model.calibrated:
        yield UNCALIBRATED
