"""How far each reference is a fair sample of the traffic.

Whatever is measured on the references (the vote, the gate, confidence, a written term's reliability) is meant
to hold for events. Machine-labelled references cannot show that, since their labels are guesses. A person's
can, unless they were picked for being mistakes or for being unclear.

So the references are taken in three layers, in the order in which they come about: machine-labelled ones, a
person's from a file, and a person's live records. Each layer is tried on a model of the layers below it.
Mistakes show up because that model gets far fewer of them right than its own confidence expects. Texts that
were picked as unclear show up because none of them has a large lead.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Doubles, Flags, Floats, Ints, Longs
from siftline.model.confidence.calibration import FEWEST_REFERENCES
from siftline.model.inputs import Reference

MACHINE, FILED, LIVE = range(3)
FAIR_MAJORITY = 2 / 3
"""A model is called calibrated only if this share of a person's references is fair."""
_OWN_LEAD_SAMPLE = 500
"""About so many of a model's own references are enough to find its median lead on them."""
_MET = 0.45, 0.8
"""A layer's right answers, as a share of those that the model expects. Up to the first figure the layer has
no weight, and from the second its full weight. That is below 1 because the model may expect too much."""
_MET_BY_CHANCE = 0.8, 0.9
"""The same share again. Up to the first figure the layer is taken for a fair sample with mistakes added, and
its wrong answers are weighted down to the number expected. From the second they keep their full weight."""
_CLEAREST = 0.9
"""The quantile of a layer's leads that stands for its clearest texts."""
_CLEAR_ENOUGH = 0.3, 0.5
"""That lead, as a share of the model's lead on its own references. Up to the first figure the layer has no
weight, and from the second its full weight."""
_SLIGHT = 0.1
"""A layer no larger than this share of the fair references below it could add little, and is not tried."""
_OUTNUMBERING, _LENIENCE = (1, 5, 10, 30), (1, 2, 3, 20)
"""Where a layer is `_OUTNUMBERING` times the size of those below, its results are multiplied by `_LENIENCE`:
a small or poor draft must not discredit a large file. Corrected mistakes have next to no right answers, so
they still show."""
_PRIOR_REFERENCES = 5
"""Added to a label's fair references in `label_skew`, since a share that rests on a few is mostly chance."""
_QUESTIONS_FOR_ONE_DRAWN = 10
"""If a file has no more rows than this for each that was drawn at random, the others were chosen as hard."""
_FIRST_RECORDS = 3
"""Where there is nothing but live records, the oldest third of them take the place of a file."""


class Trial(NamedTuple):
    """How a model of the layers below does on each reference of a layer."""

    right: Flags
    confidences: Doubles
    leads: Floats
    own_lead: float
    """Its median lead on the references that it was fitted to."""


def spread_sample(texts: Longs) -> Longs:
    """Some of a model's own references, taken at even steps, on which to measure `Trial.own_lead`."""
    return texts[:: 1 + len(texts) // _OWN_LEAD_SAMPLE]


def layers(references: Sequence[Reference], *, has_dictionary: bool) -> Ints:
    """By reference: its layer. Beside a dictionary, even the oldest live records could be corrections."""
    found = np.array(
        [MACHINE if row.machine else FILED if row.offset is None else LIVE for row in references], np.int32
    )
    if not has_dictionary and (found == LIVE).all():
        oldest = np.argsort([row.offset or 0 for row in references], kind="stable")
        found[oldest[: len(found) // _FIRST_RECORDS + 1]] = FILED
    return found


def were_asked(drawn: Flags, layer_of: Ints) -> bool:
    """Whether the file's rows are mostly answers to questions, some of which were `drawn` at random."""
    asked = _QUESTIONS_FOR_ONE_DRAWN * drawn.sum()
    return bool(drawn.sum() > FEWEST_REFERENCES and asked >= (layer_of == FILED).sum())


def fairness(layer_of: Ints, try_on: Callable[[Flags, Longs], Trial], *, trust_file: bool) -> Doubles:
    """By reference: its weight as a sample of the traffic, from 0 to 1.

    `try_on(included, texts)` fits a model to the `included` references, and tries it on those at `texts`.
    With `trust_file`, a person's file rows are not tried.
    """
    weights = np.zeros(len(layer_of))
    for layer in (FILED, LIVE):
        texts, below = np.flatnonzero(layer_of == layer), layer_of < layer
        if not below.any() or (trust_file and layer == FILED):
            weights[texts] = layer == FILED
        elif len(texts) > _SLIGHT * weights.sum():
            trial = try_on(below, texts)
            lenience = float(np.interp(len(texts) / below.sum(), _OUTNUMBERING, _LENIENCE))
            weights[texts] = _without_mistakes(trial, lenience if layer == FILED else 1)
            weights[texts] *= _breadth(trial, lenience)
    return weights.round(2)


def _without_mistakes(trial: Trial, lenience: float) -> Doubles:
    """By reference: weights that leave out the mistakes beyond those that a fair sample would hold."""
    right, expected = trial.right.mean(), max(trial.confidences.sum(), 1) / len(trial.right)
    met = lenience * right / expected
    due = min(right * (1 - expected) / (expected * (1 - right) + 1e-9), 1)
    kept: Doubles = np.where(trial.right, 1, np.interp(met, _MET_BY_CHANCE, [due, 1]))
    return kept * float(np.interp(met, _MET, [0, 1]))


def _breadth(trial: Trial, lenience: float) -> float:
    """1 where some of the texts are clear, as some of any traffic is; 0 where all were picked as unclear."""
    clearest = np.quantile(trial.leads, _CLEAREST) / max(trial.own_lead, 1e-9)
    return float(np.interp(lenience * clearest, _CLEAR_ENOUGH, [0, 1]))


def sample(weights: Doubles) -> Flags:
    """By reference: whether it is taken as fair. Of those that weigh a third, every third one is."""
    return np.diff(np.floor(np.cumsum(weights).round(6)), prepend=0) > 0


def label_skew(codes: Ints, unfair: Doubles, label_count: int) -> Doubles:
    """By code: the log of the factor by which corrections have swollen its share of the references.

    `unfair` is, by reference, how far it is a correction. Mistakes come from the labels that a model
    neglects, and a fit to many of them would neglect the others instead.
    """
    sample = np.bincount(codes, 1 - unfair, label_count)
    if not sample.any():
        return np.zeros(label_count)
    swelling = np.log1p(np.bincount(codes, unfair, label_count) / (sample + _PRIOR_REFERENCES))
    # A label that only corrections have has no fair share to go back to, so it is left alone.
    skew: Doubles = (swelling - np.average(swelling, weights=sample)) * sample / (sample + 1)
    return skew
