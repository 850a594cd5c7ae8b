"""Answers to hand to a codec."""

import numpy as np

from siftline.events.codec import Answers
from siftline.events.labellers import Labellers
from siftline.model.results import Predictions
from siftline.settings import Settings

LABEL = 'say "é"'
ADDED = {"label": LABEL, "confidence": 0.9375, "stage": "dictionary", "model": "abc"}


def answers(count, code=0, multi_labels=None):
    """One labeller's."""
    codes, stages = np.full(count, code, np.int32), np.ones(count, np.uint8)
    return [Answers(Predictions((LABEL,), codes, np.full(count, 0.9375), stages, multi_labels), "abc")]


def labellers(*several, **one):
    return Labellers([Settings(**each) for each in several or [one]])


def label(codec, value):
    """The text and the labelled value, or the failure."""
    decoded = codec.decode([value])
    return decoded.failures.get(0) or (decoded.texts[0][0], decoded.labelled(answers(1))[0])
