"""From evidence to a label and its confidence."""

import math
from typing import NamedTuple

import numpy as np

from siftline.model.evidence import CANDIDATES, FEATURES, NEAREST, SCORE, Evidence
from siftline.model.jit import Doubles, Ints, kernel, step
from siftline.model.results import KNN, NONE

SIGNALS = 5


class Decision(NamedTuple):
    """What held-out references settle."""

    gate: float
    """The lead at which the dictionary pass is clear."""
    vote: Doubles
    """(FEATURES,): the weight of each in a candidate's logit."""
    calibration: Doubles
    """(2, SIGNALS): from signals to the log-odds of being right, for the dictionary pass and for gzip-kNN."""
    least_coverage: float
    """Few references are less familiar than this. A text that is loses confidence in proportion."""


@kernel
def decide(evidence: Evidence, decision: Decision, codes: Ints) -> tuple[Ints, Doubles, Doubles]:
    """By text: its candidates, best first, as `codes` (by label) or -1; their probabilities; its signals."""
    texts = len(evidence.stages)
    ranked, shares = np.full((texts, CANDIDATES), -1, np.int32), np.zeros((texts, CANDIDATES))
    signals, logits, places = np.zeros((texts, SIGNALS)), np.empty(CANDIDATES), np.empty(CANDIDATES, np.int64)
    for text in range(texts):
        if evidence.stages[text] == NONE:
            continue
        count = _rank(evidence, text, decision.vote, logits, places)
        rest = 0.0
        for rank in range(1, count):
            shares[text, rank] = math.exp(logits[rank] - logits[1])
            rest += shares[text, rank]
        coverage = evidence.coverages[text]
        signals[text, 0] = 1
        signals[text, 1] = logits[0] - logits[1] - math.log(rest) if count > 1 else logits[0]
        signals[text, 2] = evidence.features[text, places[0], SCORE]
        signals[text, 3] = evidence.features[text, places[0], NEAREST]
        signals[text, 4] = coverage
        odds = 0.0
        for signal in range(SIGNALS):
            odds += decision.calibration[int(evidence.stages[text] == KNN), signal] * signals[text, signal]
        confidence = 1 / (1 + math.exp(-odds))
        if not evidence.written[text]:
            confidence *= min(1.0, coverage / decision.least_coverage)
        if evidence.overruled[text]:
            confidence = max(confidence, min(evidence.closeness[text], 1.0))
        for rank in range(count):
            ranked[text, rank] = codes[evidence.candidates[text, places[rank]]]
            shares[text, rank] = (
                min(confidence, (1 - confidence) * shares[text, rank] / rest) if rank else confidence
            )
    return ranked, shares, signals


@step
def _rank(evidence: Evidence, text: int, vote: Doubles, logits: Doubles, places: Ints) -> int:
    """Sort one text's candidates into `logits` and `places`, and give their number."""
    count = 0
    while count < CANDIDATES and evidence.candidates[text, count] >= 0:
        logit, rank = 0.0, count
        for feature in range(FEATURES):
            logit += vote[feature] * evidence.features[text, count, feature]
        while rank > evidence.overruled[text] and logit > logits[rank - 1]:
            logits[rank], places[rank] = logits[rank - 1], places[rank - 1]
            rank -= 1
        logits[rank], places[rank] = logit, count
        count += 1
    return count
