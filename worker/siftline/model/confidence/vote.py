"""The vote among a text's candidate labels, and the confidence in its winner.

A candidate's logit is the weighted sum of its measures, and the highest wins. Four signals then give the
log-odds that the winner is right:

0. the constant 1;
1. the winner's margin over all its rivals together, plus its strength, less the text's strangeness;
2. the winner's logit;
3. the similarity of the winner's nearest reference.
"""

import math
from typing import Any, NamedTuple

from siftline.kernels.jit import Doubles, helper, kernel
from siftline.model.evidence import CANDIDATES, MEASURES, NEAREST, NO_LABEL, SIGNALS, Evidence

_STRENGTH = 1.3
"""What each unit of the winner's own logit adds to its margin in signal 1."""
_FAMILIARITY = 6.0
"""What signal 1 loses for each unit by which the coverage is under `_FAMILIAR`.

Neither weight is fitted. All references are on topic, so a fit would trust the margin alone, and off-topic
text can have a wide margin too."""
_FAMILIAR = 0.92
_CLEAR_CURVE, _SEARCHED_CURVE = 0, 1


class VoteWeights(NamedTuple):
    """A weight for each measure, in the order of the measures."""

    size: float
    score: float
    nearest: float
    nearness: float
    saving: float


class DecisionRule(NamedTuple):
    """The gate, the vote's weights and the confidence curves: all that is measured on held-out references."""

    gate: float
    """The lead from which the dictionary pass is clear."""
    vote: Doubles
    """(MEASURES,): the weight of each measure in a candidate's logit."""
    calibration: Doubles
    """(2, SIGNALS): the weight of each signal in the log-odds, for clear texts and then for searched ones."""
    least_coverage: float
    """Few held-out references have less coverage. A text that has less loses confidence in proportion."""
    reference_count: int
    """The size of the model that it is meant for."""


@kernel
def vote_again(evidence: Evidence, rule: DecisionRule) -> None:
    """Repeat each text's vote under another rule. The measures and the ceiling stay as they are."""
    for text in range(len(evidence)):
        vote(evidence[text], rule)


@helper
def vote(evidence: Any, rule: DecisionRule) -> None:
    """Fill one text's `ranking`, `logits`, `odds`, `signals`, `winner` and `confidence` from its measures."""
    if not evidence.informed:
        evidence.winner = NO_LABEL
        return
    count = _rank(evidence, rule.vote)
    logits, signals, winner = evidence.logits, evidence.signals, evidence.ranking[0]
    runner_up = logits[1] if count > 1 else 0.0
    for rank in range(1, count):
        evidence.odds[rank] = math.exp(logits[rank] - runner_up) if rank > 1 else 1.0
    margin = logits[0] - runner_up - math.log(max(_odds_of_all_rivals(evidence.odds, count), 1.0))
    signals[0], signals[1] = (
        1,
        margin + _STRENGTH * logits[0] + _FAMILIARITY * (evidence.coverage - _FAMILIAR),
    )
    signals[2], signals[3] = logits[0], evidence.measures[winner, NEAREST]
    curve, log_odds = _CLEAR_CURVE if evidence.clear else _SEARCHED_CURVE, 0.0
    for signal in range(SIGNALS):
        log_odds += rule.calibration[curve, signal] * signals[signal]
    confidence = 1 / (1 + math.exp(-log_odds))
    if not evidence.written_support:
        confidence *= min(1.0, evidence.coverage / rule.least_coverage)
        confidence = min(confidence, evidence.ceiling)
    if evidence.correction_decides:
        confidence = max(confidence, evidence.closeness)
    evidence.winner, evidence.confidence = evidence.candidates[winner], confidence


@helper
def answer_with_vote(answer: Any, step: int, evidence: Any) -> None:
    """Answer with the vote's winner. Its rivals share the rest of the probability, but none gets more."""
    answer.step, answer.codes[:], confidence = step, NO_LABEL, evidence.confidence
    answer.codes[0], answer.probabilities[0] = evidence.winner, confidence
    count = _count(evidence)
    all_rivals = _odds_of_all_rivals(evidence.odds, count)
    for rank in range(1, count):
        share = (1 - confidence) * evidence.odds[rank] / all_rivals
        answer.codes[rank] = evidence.candidates[evidence.ranking[rank]]
        answer.probabilities[rank] = min(confidence, share)


@helper
def written_confidence(tally: Any, evidence: Any) -> float:
    """The confidence in a label that the written terms decide.

    Where the references agree, theirs is the better one. Where they name another label, their confidence in
    that counts against it.
    """
    if evidence.confidence > 0 and evidence.winner == tally.leader:
        return float(evidence.confidence)
    against = 0.0 if tally.leader_is_unreferenced else evidence.confidence
    return float(tally.confidence * (1 - against) / (1 - tally.confidence * against + 1e-12))


@helper
def _count(evidence: Any) -> int:
    count = 0
    while count < CANDIDATES and evidence.candidates[count] != NO_LABEL:
        count += 1
    return count


@helper
def _rank(evidence: Any, weights: Doubles) -> int:
    """Sort the candidates by their logits, and give their number. A correction that decides stays first."""
    ranking, logits, count = evidence.ranking, evidence.logits, _count(evidence)
    best_open_rank = 1 if evidence.correction_decides else 0
    for place in range(count):
        logit, rank = 0.0, place
        for measure in range(MEASURES):
            logit += weights[measure] * evidence.measures[place, measure]
        while rank > best_open_rank and logit > logits[rank - 1]:
            logits[rank], ranking[rank] = logits[rank - 1], ranking[rank - 1]
            rank -= 1
        logits[rank], ranking[rank] = logit, place
    return count


@helper
def _odds_of_all_rivals(odds: Doubles, count: int) -> float:
    total = 0.0
    for rank in range(1, count):
        total += odds[rank]
    return total
