"""How far each reference stands for the traffic.

Whatever is measured on the references (the vote, the gate, confidence, a written term's record) is meant to
hold for events. Machine rows cannot show that, since their labels are guesses. A person's rows can, unless
they were picked for being mistakes or for being unclear. So the references are taken in layers, in the order
in which they come about, and each layer is tried on a model of those below it. Mistakes give themselves away
by being wrong far more often than that model expects, and unclear picks by having no clear text among them.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Doubles, Flags, Floats, Ints, Longs
from siftline.model.inputs import Reference

MACHINE, FILED, LIVE = range(3)
_MET = 0.45, 0.8
"""A layer's right answers, as a share of those expected: up to the first it counts for nothing, and from
the second in full. The room below 1 is for an expectation that is too high."""
_MET_BY_CHANCE = 0.8, 0.9
"""Under this, the layer is taken for a sample with mistakes added, and only so many of those count as due."""
_CLEAREST, _CLEAR_ENOUGH = 0.9, (0.3, 0.5)
"""This quantile of a layer's leads, as a share of the model's own lead, gives the layer's weight likewise."""
_SLIGHT = 0.1
"""A layer that is no more than this share of the fair rows below it could add little, and goes untried."""
_OUTNUMBERING, _LENIENCE = (1, 5, 10, 30), (1, 2, 3, 20)
"""A file's right answers count so many times where it outnumbers its machine rows so many times: a small
or poor draft must not discredit a large file. Corrected mistakes have next to no right answers anyway."""
_PRIOR_ROWS = 5
"""Added to a label's fair rows, since a share that rests on a few is mostly chance."""
_FIRST_RECORDS = 3
"""Where there is nothing but live records, the oldest one in so many take the place of a file."""


class Trial(NamedTuple):
    """How a model of the layers below does on each row of a layer."""

    right: Flags
    confidences: Doubles
    leads: Floats
    own_lead: float
    """Its usual lead on the rows that it was fitted to."""


def layers(references: Sequence[Reference], *, written: bool) -> Ints:
    """By reference. `written` says that there is a dictionary, which live records could be correcting."""
    found = np.array(
        [MACHINE if row.machine else FILED if row.offset is None else LIVE for row in references], np.int32
    )
    if not written and (found == LIVE).all():
        oldest = np.argsort([row.offset or 0 for row in references], kind="stable")
        found[oldest[: len(found) // _FIRST_RECORDS + 1]] = FILED
    return found


def fairness(layer_of: Ints, try_on: Callable[[Flags, Longs], Trial]) -> Doubles:
    """By reference: its weight as a sample of the traffic, from 0 to 1.

    `try_on` fits the references that are marked, and tries the model on those that are listed.
    """
    weights = np.zeros(len(layer_of))
    for layer in (FILED, LIVE):
        texts, below = np.flatnonzero(layer_of == layer), layer_of < layer
        if not below.any():
            weights[texts] = layer == FILED
        elif len(texts) > _SLIGHT * weights.sum():
            trial = try_on(below, texts)
            lenience = float(np.interp(len(texts) / below.sum(), _OUTNUMBERING, _LENIENCE))
            weights[texts] = _without_mistakes(trial, lenience if layer == FILED else 1)
            weights[texts] *= _breadth(trial, lenience)
    return weights.round(2)


def _without_mistakes(trial: Trial, lenience: float) -> Doubles:
    """By row: weights that leave out the mistakes beyond those that a fair sample would hold."""
    right, expected = trial.right.mean(), max(trial.confidences.sum(), 1) / len(trial.right)
    met = lenience * right / expected
    due = min(right * (1 - expected) / (expected * (1 - right) + 1e-9), 1)
    kept: Doubles = np.where(trial.right, 1, np.interp(met, _MET_BY_CHANCE, [due, 1]))
    return kept * float(np.interp(met, _MET, [0, 1]))


def _breadth(trial: Trial, lenience: float) -> float:
    """1 where some of the rows are clear, as some of any traffic is; 0 where all were picked as unclear."""
    clearest = np.quantile(trial.leads, _CLEAREST) / max(trial.own_lead, 1e-9)
    return float(np.interp(lenience * clearest, _CLEAR_ENOUGH, [0, 1]))


def sample(weights: Doubles) -> Flags:
    """By reference: whether it is taken as fair. Of those that weigh a third, every third one is."""
    return np.diff(np.floor(np.cumsum(weights).round(6)), prepend=0) > 0


def label_skew(labels: Ints, surplus: Doubles, count: int) -> Doubles:
    """By label: the log of the factor by which corrections have swollen its share of the references.

    `surplus` is, by reference, how far it is a correction. Mistakes come from the labels that a model
    neglects, and a fit to many of them would neglect the others instead.
    """
    sample = np.bincount(labels, 1 - surplus, count)
    if not sample.any():
        return np.zeros(count)
    swelling = np.log1p(np.bincount(labels, surplus, count) / (sample + _PRIOR_ROWS))
    # A label that only corrections have has no share to go back to.
    skew: Doubles = (swelling - np.average(swelling, weights=sample)) * sample / (sample + 1)
    return skew
