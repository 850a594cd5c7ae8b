"""Score a model against labelled rows, or against its own references by cross-validation."""

from collections.abc import Iterator, Sequence

import numpy as np

from siftline.analysis.figures import Evaluation, Outcome, summarise
from siftline.analysis.scoring import Advance, Spellings
from siftline.analysis.thresholds import ThresholdCounts
from siftline.api import Classifier
from siftline.errors import InputError
from siftline.model.inputs import Reference, labels_of
from siftline.model.references.folds import deal_folds, fold_units
from siftline.model.references.near_duplicates import near_duplicate_groups
from siftline.model.text.normalising import text_key
from siftline.pacing import BatchSizer

_NEVER_HELD_OUT = -1


def evaluate(
    model: Classifier, rows: Sequence[Reference], advance: Advance
) -> tuple[Evaluation, list[Outcome]]:
    outcomes, counts = [], ThresholdCounts(model.labels, model.thresholds)
    known = {text_key(reference.text) for reference in model.references}
    unseen: list[Outcome] = []
    for batch in _outcomes(model, rows, Spellings(model.labels)):
        new = [outcome for outcome in batch if text_key(outcome.text) not in known]
        _count(counts, model, new)
        outcomes += batch
        unseen += new
        advance(len(outcomes), len(rows))
    groups = near_duplicate_groups([*(row.text for row in model.references), *(row.text for row in unseen)])
    # A group has the number of its first text, so one with a reference in it has a reference's.
    alike = int((groups[len(model.references) :] < len(model.references)).sum())
    by_machine = sum(row.machine for row in rows)
    return summarise(model, outcomes, unseen, counts, near_duplicates=alike, by_machine=by_machine), outcomes


def cross_validate(model: Classifier, folds: int, advance: Advance) -> tuple[Evaluation, list[Outcome]]:
    """Label each reference with a model built without it. Rows labelled by machine are never scored."""
    rows = sorted(model.references, key=lambda row: (row.machine, row.labels))
    total, spellings = sum(not row.machine for row in rows), Spellings(model.labels)
    keys = [text_key(row.text) for row in rows]
    codes = np.unique(["|".join(row.labels) for row in rows], return_inverse=True)[1]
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
        zip(
            np.where(units < scored_units, deal_folds(units, folds), _NEVER_HELD_OUT).tolist(),
            rows,
            strict=True,
        )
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
    return summarise(model, outcomes, outcomes, counts, near_duplicates=alike, folds=folds), outcomes


def _count(counts: ThresholdCounts, model: Classifier, outcomes: Sequence[Outcome]) -> None:
    counts.add(
        has=[outcome.has for outcome in outcomes],
        got=[outcome.got for outcome in outcomes],
        probabilities=model.probabilities([outcome.text for outcome in outcomes]),
        columns=model.labels,
    )


def _outcomes(model: Classifier, rows: Sequence[Reference], spellings: Spellings) -> Iterator[list[Outcome]]:
    for part in BatchSizer().slices(len(rows)):
        predictions, candidates = model.classify_with_candidates([row.text for row in rows[part]], 2)
        batch = []
        for row, answer, best in zip(rows[part], predictions, candidates, strict=True):
            has = spellings.of(row.labels)
            label, predicted = (has[0], answer.label) if answer.labels is None else (has, answer.labels)
            right = set(has) == set(labels_of(predicted or ()))
            in_top_2 = right or any(candidate.label in has for candidate in best)
            batch.append(
                Outcome(row.text, label, predicted, answer.confidence, answer.stage, right, in_top_2)
            )
        yield batch
