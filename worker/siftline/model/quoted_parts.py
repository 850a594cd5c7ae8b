"""Whether the message that a reply quotes helps to label it, as it does where replies say "yes, please"."""

from collections.abc import Sequence

import numpy as np

from siftline.kernels.jit import Flags, Held
from siftline.model.confidence.calibration import default_decision
from siftline.model.fitting import fit_fast
from siftline.model.references.bounds import Keyed
from siftline.model.references.folds import deal_folds
from siftline.model.steps import gather_evidence
from siftline.model.text.cleaning.cleaner import Cleaner
from siftline.model.text.letters import FOLDED
from siftline.model.text.normalising import text_key
from siftline.model.written.dictionary import find_hits

_MOST_TRIED = 3_000
"""References in the trial. More would show a smaller gain, and slow the start."""
_FEWEST_QUOTING = 20
"""With fewer references that quote a message, a trial could show nothing, and none is held."""
_FOLDS = 3
_LEAST_DEVIATIONS = 2.0
"""How far beyond chance the quoted parts must win. With less, they would sometimes count by luck."""


def cleaned(keyed: Sequence[Keyed], cleaner: Cleaner) -> list[Keyed]:
    """The references as the fit sees them. Those that say the same get one key, and so one fold."""
    texts = cleaner.texts([row.reference.text for row in keyed])
    return [
        row if text == row.reference.text else Keyed(text_key(text), row.reference._replace(text=text))
        for row, text in zip(keyed, texts, strict=True)
    ]


def quoted_parts_help(keyed: Sequence[Keyed], *, learning: bool) -> bool:
    """Whether clearly more held-out references are labelled right with their quoted parts than without."""
    # Their keys are hashes, so the first ones are a random sample.
    tried = [row for row in keyed if not row.reference.machine][:_MOST_TRIED]
    whole = cleaned(tried, Cleaner(enabled=True, with_quoted=True))
    own = cleaned(tried, Cleaner(enabled=True))
    if sum(one.key != other.key for one, other in zip(own, whole, strict=True)) < _FEWEST_QUOTING:
        return False
    by_label = dict.fromkeys(row.key for row in sorted(whole, key=lambda row: row.reference.label))
    fold_of = dict(zip(by_label, deal_folds(np.arange(len(by_label)), _FOLDS).tolist(), strict=True))
    if len(fold_of) < _FOLDS:
        return False
    folds = [fold_of[row.key] for row in whole]
    right_with, right_without = (_held_out_right(rows, folds, learning) for rows in (whole, own))
    wins, losses = (right_with & ~right_without).sum(), (right_without & ~right_with).sum()
    return bool(wins - losses > _LEAST_DEVIATIONS * np.sqrt(wins + losses))


def _held_out_right(keyed: Sequence[Keyed], folds: Sequence[int], learning: bool) -> Flags:
    """Fold after fold: whether each reference gets its label from a model of the other folds."""
    answers, wanted = [], []
    for number in range(_FOLDS):
        fitted = [row for row, fold in zip(keyed, folds, strict=True) if fold != number]
        held = [row.reference for row, fold in zip(keyed, folds, strict=True) if fold == number]
        label_count = len({row.reference.label for row in fitted})
        decision = default_decision(
            learning=learning, labels=label_count, by_people=len(fitted), by_machine=0
        )
        model = fit_fast(fitted, None, learning=learning, decision=decision)
        labels = [*model.labels([row.reference for row in fitted]), None]
        for chunk, packed in FOLDED.chunks([reference.text for reference in held]):
            evidence = gather_evidence(Held(model), packed, find_hits(None, chunk, packed))
            answers += [labels[code] for code in evidence["winner"].tolist()]
        wanted += [reference.label for reference in held]
    return np.array([answer == label for answer, label in zip(answers, wanted, strict=True)])
