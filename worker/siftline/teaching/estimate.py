"""How accurate the result is, going by the answers to the questions that were drawn at random."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from scipy.stats import binomtest

from siftline.model.inputs import Label
from siftline.teaching.answers import Answer

FEWEST_RANDOM = 10
"""With fewer, the interval would span more than half of all that is possible."""
_MOST_HELD_OUT = 1 / 8
"""The share of the answers that one trial model goes without. More is quicker, and reads lower."""
_MOST_FOLDS = 8
"""Each fold takes a draft and a build of its own."""


class Estimate(NamedTuple):
    """The share of new texts that get the right label, or all their labels, with its 95% interval."""

    accuracy: float
    low: float
    high: float
    trials: tuple[tuple[Answer, Label | None], ...]
    """Each random answer, with the label that its text got from a model that had not seen it."""


def estimate(
    answers: Sequence[Answer], label_unseen: Callable[[Sequence[Answer]], Sequence[Label | None]]
) -> Estimate | None:
    """`label_unseen` labels some answers' texts with a model that was drafted and built without them."""
    random = [answer for answer in answers if answer.random]
    if len(random) < FEWEST_RANDOM:
        return None
    count = min(math.ceil(len(random) / len(answers) / _MOST_HELD_OUT), _MOST_FOLDS)
    folds = (random[start::count] for start in range(count))
    trials = tuple(trial for fold in folds for trial in zip(fold, label_unseen(fold), strict=True))
    right = sum(answer.label == label for answer, label in trials)
    interval = binomtest(right, len(trials)).proportion_ci(0.95, "wilson")
    return Estimate(right / len(trials), float(interval.low), float(interval.high), trials)
