"""Set the vote, the gate and the confidence from held-out references."""

import numpy as np

from siftline.model.decision import Decision, decide
from siftline.model.jit import Doubles, Flags, Ints
from siftline.model.results import DICTIONARY, KNN, NONE
from siftline.model.verdicts import Verdicts

_LEAST_AMBIGUOUS = 0.13
"""The least share left outside the gate: a tenth, and some for the surer leads of the model fitted to all."""
_VOTING_SHARE = 0.35
"""The vote is fitted on this share, the least clear."""
_CHANCE = 1.5
"""Standard errors by which gzip-kNN must win before the gate is moved. Less makes its place a lottery."""
_STIFFNESS = np.array([0.2, 10, 10, 1])
"""By signal: how firmly its weight is drawn to the default, which matters where few references are wrong."""
_RARE_COVERAGE = 0.005
"""The share of held-out references that count as unusually unfamiliar."""
_DECIMALS = 4
"""Fitted numbers are rounded, so that replicas whose linear algebra differs in the last bit still agree."""


def default_decision(*, learning: bool) -> Decision:
    """Typical values: all there is with few references, and where a fit starts from with more."""
    vote = [-0.3, 3.0, 0.8, 1.0, 0.35] if learning else [0.0, 3.0, 2.5, 12.0, 0.8]
    calibration = [[1.3, 0.4, 0.0, 0.0], [0.6, 0.35, 0.0, 0.0]]
    return Decision(np.inf, np.array(vote), np.array(calibration), 0.1)


def calibrate(clear: Verdicts, searched: Verdicts, labels: Ints, count: int, default: Decision) -> Decision:
    """`clear` and `searched` are the same held-out texts, all sent one way and all the other."""
    leads = np.where(clear["step"] == NONE, -np.inf, clear["lead"].astype(float))
    right = searched["candidates"] == labels[:, None]
    voting = (searched["step"] == KNN) & right.any(axis=1)
    voting &= leads <= np.quantile(leads, _VOTING_SHARE, method="higher")
    voters = searched[voting]
    vote = _fit_choice(
        voters["features"],
        voters["candidates"] >= 0,
        right[voting],
        default.vote,
        1 / (abs(default.vote) + 0.5) ** 2,
    )

    for verdicts in (clear, searched):
        decide(verdicts, default._replace(vote=vote), np.arange(count, dtype=np.int32))
    right_clear, right_searched = (verdicts["codes"][:, 0] == labels for verdicts in (clear, searched))
    gate = _gate(leads, right_searched.astype(np.int32) - right_clear)
    passing = (leads >= gate) & (clear["step"] == DICTIONARY)
    ambiguous = ~passing & (searched["step"] == KNN)
    calibration = [
        _fit_odds(clear["signals"][passing], right_clear[passing], default.calibration[0]),
        _fit_odds(searched["signals"][ambiguous], right_searched[ambiguous], default.calibration[1]),
    ]
    coverage = float(np.quantile(clear["coverage"], _RARE_COVERAGE))
    return Decision(gate, vote, np.array(calibration), max(coverage, default.least_coverage))


def _gate(leads: Doubles, gains: Ints) -> float:
    """The lowest lead above which gzip-kNN, by `gains` per text, is no better than chance would make it."""
    order = np.argsort(leads, kind="stable")
    leads, gains = leads[order], gains[order]
    forgone, changed = (np.cumsum(values[::-1])[::-1] for values in (gains, abs(gains)))
    allowed = (forgone <= _CHANCE * np.sqrt(changed)) & (leads > 0) & (leads > np.r_[-np.inf, leads[:-1]])
    allowed[: int(np.ceil(_LEAST_AMBIGUOUS * len(leads)))] = False
    return float(leads[allowed][0]) if allowed.any() else np.inf


def _fit_odds(signals: Doubles, hits: Flags, prior: Doubles) -> Doubles:
    """Logistic regression: a choice between being right, and being wrong with all features 0."""
    features = np.stack([signals, np.zeros_like(signals)], axis=1)
    chosen = np.stack([hits, ~hits], axis=1)
    return _fit_choice(features, np.ones_like(chosen), chosen, prior, _STIFFNESS)


def _fit_choice(
    features: Doubles, offered: Flags, chosen: Flags, prior: Doubles, stiffness: Doubles
) -> Doubles:
    """A conditional logit on (texts, options, features), drawn towards `prior`, by Newton's method.

    Weights after the first may not be negative: more evidence never counts against a label.
    """

    def loss(weights: Doubles) -> tuple[float, Doubles]:
        logits = np.where(offered, features @ weights, -np.inf)
        logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
        return stiffness @ (weights - prior) ** 2 / 2 - logits[chosen].sum(), np.exp(logits)

    floor = np.where(np.arange(len(prior)) == 0, -np.inf, 0)
    weights = prior
    for _ in range(25):
        before, shares = loss(weights)
        centred = features - np.einsum("to,tof->tf", shares, features)[:, None]
        slope = stiffness * (weights - prior) - centred[chosen].sum(axis=0)
        curvature = np.einsum("tof,tog->fg", shares[:, :, None] * centred, centred) + np.diag(stiffness)
        moving, move = (weights > floor) | (slope < 0), np.zeros(len(prior))
        move[moving] = np.linalg.solve(curvature[moving][:, moving], -slope[moving])
        while loss(np.maximum(weights + move, floor))[0] > before and abs(move).max() > 1e-7:
            move /= 2
        weights = np.maximum(weights + move, floor)
        if abs(move).max() < 1e-6:
            break
    return weights.round(_DECIMALS)
