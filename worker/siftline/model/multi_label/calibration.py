"""Fit the `LabelRule` to held-out references: probabilities, thresholds, gzip-kNN's say and the gate.

Each number is drawn to a default, and a label's own numbers to those that all labels share. So a few
references move them little, and no count of references is a threshold.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from siftline.kernels.jit import Doubles, Flags, Floats, Longs
from siftline.model.evidence import NO_LABEL
from siftline.model.multi_label.model import LabelRule
from siftline.model.multi_label.steps import log_odds_of

_USUAL_CURVE, _CURVE_STIFFNESS = np.array([2.2, 7.0, -0.9]), np.array([1.0, 1.0, 1.0])
"""The default offset, slope and rival weight, and how firmly each is drawn to its default."""
_CAUTION, _HALF_CAUTION = 5.0, 5
"""What the default offset loses without references, and the number of them at which it loses half of that. A
handful shows what has a label, but hardly what lacks it, so any common word would seem to speak for one."""
_LABEL_STIFFNESS = np.array([4.0, 2.0])
"""How firmly a label's own offset and slope are drawn to the shared ones."""
_USUAL_SEARCHED, _SEARCHED_STIFFNESS = np.array([0, 0, 0.5, 0.3, 0.1]), np.array([20.0, 20, 5, 5, 20])
"""The same for `LabelRule.searched`."""
_USUAL_F1, _USUAL_F1_ROWS = 0.65, 20
"""The F1 that is assumed, and how many labels of held-out references that assumption is worth."""
_OWN_SAY, _OWN_ROWS = 0.25, 10
"""A label's threshold follows its own F1 by this share at most, and by half of that with so many references.
More helps the weak labels, and costs more mistakes in all."""
_LEAST_THRESHOLD = 0.15
"""However low a label's F1 is. A lower threshold would give that label to a great many texts."""
_LEAST_IN_DOUBT = 0.14
"""The share of held-out texts that the gate sends to gzip-kNN. A tenth of events is promised. The rest allows
for the final model, which is fitted to more references and so is clearer."""
_FEWEST_FOR_GATE = 100
"""With fewer held-out references there is no gate, and every text goes through gzip-kNN."""
WIDE_GATE = 1.5
"""Held-out references go through gzip-kNN within this gate, so that enough of them show what it is worth."""
_LEAST_COVERAGE, _RARE_COVERAGE = 0.1, 0.03
"""The default `least_coverage`, and the share of held-out references that count as unusually unfamiliar."""
_MOST_PAIRS = 150_000
"""Pairs of a text and a label that the curves are fitted to: those with the highest scores."""
_DECIMALS = 3
"""Fitted numbers are rounded, so that replicas whose linear algebra differs in the last bit still agree."""


class HeldOut(NamedTuple):
    """The held-out references, each as it is seen by a model that was fitted without it."""

    scores: Floats
    """(texts, codes), as is the next."""
    has: Flags
    doubts: NDArray[np.void]
    coverage: Floats
    fair: Flags
    """Whether each is a fair sample of the traffic. The others only help to place the gate."""


def default_rule(labels: int, references: int, unreferenced: float) -> LabelRule:
    """Before anything is measured. `unreferenced` is the share of all labels that no reference has."""
    offset, slope, rival = _USUAL_CURVE
    offset -= _CAUTION * (1 + unreferenced) / (1 + references / _HALF_CAUTION)
    return LabelRule(
        offsets=np.full(labels, round(offset, _DECIMALS), np.float32),
        slopes=np.full(labels, slope, np.float32),
        thresholds=np.full(labels, _USUAL_F1 / 2),
        rival=float(rival),
        searched=_USUAL_SEARCHED.astype(float),
        gate=np.inf,
        least_coverage=_LEAST_COVERAGE,
    )


def calibrate(held_out: HeldOut, default: LabelRule) -> LabelRule:
    scores, has, doubts, coverage, fair = held_out
    rule, rivals = default, _rival_scores(scores)
    if fair.any():
        rule = _with_curves(rule, scores[fair], rivals[fair], has[fair])
    log_odds = rule.offsets + rule.slopes * scores + np.float32(rule.rival) * rivals
    rule = rule._replace(thresholds=_thresholds(log_odds[fair], has[fair]))

    texts, places = np.nonzero((doubts["codes"] != NO_LABEL) & fair[:, None])
    pairs = texts, doubts["codes"][texts, places]
    inputs = np.column_stack([np.ones(len(texts)), log_odds[pairs], doubts["measures"][texts, places]])
    searched = _fit_odds(inputs, log_odds[pairs], has[pairs], _USUAL_SEARCHED, _SEARCHED_STIFFNESS)
    searched[2:] = np.maximum(searched[2:], 0)  # Neighbours with a label must never count against it.
    searched[1] = max(searched[1], -1)
    rule = rule._replace(searched=searched)

    margins = abs(log_odds - log_odds_of(rule.thresholds)).min(axis=1)
    samples = [margins[each] for each in (fair, ~fair) if each.sum() >= _FEWEST_FOR_GATE]
    gate = max((np.quantile(each, _LEAST_IN_DOUBT) for each in samples), default=np.inf)
    rare = np.quantile(coverage, _RARE_COVERAGE) * min(len(coverage) / _FEWEST_FOR_GATE, 1)
    return rule._replace(
        gate=round(float(gate), _DECIMALS), least_coverage=round(max(float(rare), _LEAST_COVERAGE), _DECIMALS)
    )


def _rival_scores(scores: Floats) -> Floats:
    """(texts, codes): the best score of the other labels, and -1 at least."""
    second, best = np.sort(np.pad(scores, ((0, 0), (0, 2)), constant_values=-1))[:, -2:].T[:, :, None]
    rivals: Floats = np.where(scores == best, second, best)
    return rivals


def _with_curves(rule: LabelRule, scores: Floats, rivals: Floats, has: Flags) -> LabelRule:
    chosen: Longs = np.argsort(-scores.ravel(), kind="stable")[:_MOST_PAIRS]
    codes, hits = chosen % has.shape[1], has.ravel()[chosen]
    inputs = np.column_stack([np.ones(len(chosen)), scores.ravel()[chosen], rivals.ravel()[chosen]])
    usual = np.array([rule.offsets[0], rule.slopes[0], rule.rival], float)
    shared = _fit_odds(inputs, np.zeros(len(chosen)), hits, usual, _CURVE_STIFFNESS)
    by_label = np.split(
        np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, None, has.shape[1]))[:-1]
    )
    own = np.array(
        [
            _fit_odds(inputs[each, :2], shared[2] * inputs[each, 2], hits[each], shared[:2], _LABEL_STIFFNESS)
            for each in by_label
        ],
        np.float32,
    )
    return rule._replace(offsets=own[:, 0].copy(), slopes=np.maximum(own[:, 1], 1), rival=float(shared[2]))


def _thresholds(log_odds: Floats, has: Flags) -> Doubles:
    """By code. Where probabilities are calibrated, F1 is highest at a threshold of half that F1.

    A threshold that was simply the best on a label's few held-out references would be mostly chance.
    """
    overall = best_f1(log_odds.ravel(), has.ravel())
    overall = (overall * has.sum() + _USUAL_F1 * _USUAL_F1_ROWS) / (has.sum() + _USUAL_F1_ROWS)
    own = np.array([best_f1(*each) for each in zip(log_odds.T, has.T, strict=True)])
    say = _OWN_SAY * has.sum(axis=0) / (has.sum(axis=0) + _OWN_ROWS)
    thresholds: Doubles = np.maximum((say * own + (1 - say) * overall) / 2, _LEAST_THRESHOLD).round(2)
    return thresholds


def best_f1(values: Floats, hits: Flags) -> float:
    found = np.cumsum(hits[np.argsort(-values, kind="stable")])
    return float((2 * found / (np.arange(1, len(found) + 1) + hits.sum())).max(initial=0))


def _fit_odds(inputs: Doubles, given: Doubles, hits: Flags, prior: Doubles, stiffness: Doubles) -> Doubles:
    """Logistic regression by Newton's method: the weights of `inputs`, beside log-odds that are `given`."""

    def loss(weights: Doubles) -> float:
        log_odds = given + inputs @ weights
        return float(np.logaddexp(0, np.where(hits, -log_odds, log_odds)).sum()) + float(
            stiffness @ (weights - prior) ** 2 / 2
        )

    weights = prior.astype(float)
    for _ in range(25):
        probabilities = (1 + np.tanh((given + inputs @ weights) / 2)) / 2
        slope = inputs.T @ (probabilities - hits) + stiffness * (weights - prior)
        curvature = (inputs.T * (probabilities * (1 - probabilities))) @ inputs + np.diag(stiffness)
        move, before = np.linalg.solve(curvature, -slope), loss(weights)
        while abs(move).max() > 1e-6 and loss(weights + move) > before:
            move /= 2
        weights = weights + move
        if abs(move).max() < 1e-5:
            break
    return weights.round(_DECIMALS)
