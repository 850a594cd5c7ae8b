"""From a text's evidence to its label and confidence."""

import math
from typing import Any, NamedTuple

from siftline.kernels.jit import Doubles, Ints, kernel, step
from siftline.model.results import KNN, NONE
from siftline.model.verdicts import CANDIDATES, FEATURES, NEAREST, SIGNALS, Verdicts

_STRENGTH, _FAMILIARITY = 1.3, 4.0
"""What the winner's own logit and the text's coverage add to its margin. References are all on topic, so
a fit would lean on the margin alone, which off-topic text can have too."""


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
    rows: int
    """How many references it is meant for."""


@kernel
def decide(verdicts: Verdicts, decision: Decision, codes: Ints) -> None:
    for text in range(len(verdicts)):
        decide_one(verdicts[text], decision, codes)


@step
def decide_one(verdict: Any, decision: Decision, codes: Ints) -> None:
    """Fill a verdict's `codes`, `shares` and `signals`. `codes` is by label."""
    places, shares, signals = verdict.codes, verdict.shares, verdict.signals
    places[:] = -1
    if verdict.step == NONE:
        return
    count = _rank(verdict, decision.vote, places, shares)
    best, second, rest = shares[0], shares[1], 0.0
    for rank in range(1, count):
        shares[rank] = math.exp(shares[rank] - second) if rank > 1 else 1.0
        rest += shares[rank]
    margin = best - second - math.log(max(rest, 1.0))
    signals[0], signals[1] = 1, margin + _STRENGTH * best + _FAMILIARITY * (verdict.coverage - 1)
    signals[2], signals[3] = best, verdict.features[places[0], NEAREST]
    odds = 0.0
    for signal in range(SIGNALS):
        odds += decision.calibration[int(verdict.step == KNN), signal] * signals[signal]
    confidence = 1 / (1 + math.exp(-odds))
    if not verdict.written:
        confidence *= min(1.0, verdict.coverage / decision.least_coverage)
    if verdict.overruled:
        confidence = max(confidence, verdict.closeness)
    for rank in range(count):
        places[rank] = codes[verdict.candidates[places[rank]]]
        shares[rank] = min(confidence, (1 - confidence) * shares[rank] / rest) if rank else confidence


@step
def _rank(verdict: Any, vote: Doubles, places: Ints, logits: Doubles) -> int:
    """Sort the candidates' `places` by their `logits`, and give their number."""
    count, logits[1] = 0, 0
    while count < CANDIDATES and verdict.candidates[count] >= 0:
        logit, rank = 0.0, count
        for feature in range(FEATURES):
            logit += vote[feature] * verdict.features[count, feature]
        while rank > verdict.overruled and logit > logits[rank - 1]:
            logits[rank], places[rank] = logits[rank - 1], places[rank - 1]
            rank -= 1
        logits[rank], places[rank] = logit, count
        count += 1
    return count
