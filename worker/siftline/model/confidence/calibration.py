"""Set the vote, the gate and the confidence from held-out references."""

from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Doubles, Flags, Ints
from siftline.model.confidence.decision import Decision, decide
from siftline.model.results import DICTIONARY, KNN, NONE
from siftline.model.verdicts import Verdicts

FEWEST_ROWS, CALIBRATED_ROWS = 10, 100
"""Between so many fair held-out rows, their say in confidence grows from none to all."""
_ROWS_FOR_VOTE = 1_000
"""Their say in the vote grows up to so many: it changes labels, which a few rows would do by chance."""
_LEAST_AMBIGUOUS = 0.13
"""The least share left outside the gate: a tenth, and some for the surer leads of the model fitted to all."""
_VOTING_SHARE = 0.35
"""The vote is fitted on this share, the least clear."""
_CHANCE = 1.5
"""Standard errors by which gzip-kNN must win before the gate is moved. Less makes its place a lottery."""
_STIFFNESS = np.array([0.2, 10, 10, 1])
"""By signal: how firmly its weight is drawn to the default, which matters where few references are wrong."""
_USUAL_ODDS, _USUAL_SLOPE = np.array([0.78, -0.56, -0.19, -0.06, 0.13]), np.array([0.37, -0.23])
"""By trait: the default curve's log-odds at a signal of 0, and its slope. The benchmark's part
`default-curve` finds them."""
_CLEAR_BONUS = np.array([0.7, 0.05, 0, 0])
"""What the default curve gains inside the gate."""
_RARE_COVERAGE = 0.005
"""The share of held-out references that count as unusually unfamiliar."""
_DECIMALS = 4
"""Fitted numbers are rounded, so that replicas whose linear algebra differs in the last bit still agree."""


def default_decision(*, learning: bool, labels: int, answers: int, guesses: int) -> Decision:
    """What is typical of a model with so many labels, rows of a person's, and machine rows.

    It is all there is without fair rows, and where a fit starts from with them.
    """
    vote = [-0.3, 3.0, 0.8, 1.0, 0.35] if learning else [0.0, 3.0, 2.5, 12.0, 0.8]
    of_model = traits(labels, answers, guesses)
    searched = np.array([of_model @ _USUAL_ODDS, of_model[:2] @ _USUAL_SLOPE, 0, 0])
    return Decision(
        np.inf,
        np.array(vote),
        np.stack([searched + _CLEAR_BONUS, searched]).round(_DECIMALS),
        0.1,
        answers + guesses,
    )


def traits(labels: int, answers: int, guesses: int) -> Doubles:
    """What the default curve depends on.

    Machine rows agree with each other better than with the truth, so their margins promise less. And the
    more labels share the rows, the likelier it is that the right one is not among the candidates at all.
    """
    guessed, choice = np.sqrt(guesses / (answers + guesses)), np.log(max(labels, 2))
    return np.array([1, guessed, choice, guessed * choice, np.log1p(answers / labels)])


class HeldOut(NamedTuple):
    """References as the models that were fitted without them see them."""

    clear: Verdicts
    searched: Verdicts
    """The same texts, all sent one way and all the other."""
    labels: Ints
    fair: Flags
    """Whether each stands for the traffic. The rest are machine rows, which show how clear texts can be."""


def calibrate(held_out: HeldOut, count: int, default: Decision) -> Decision:
    """The `default`, moved as far as the held-out references of these `count` labels warrant."""
    clear, searched, labels, fair = held_out
    leads, evidence = np.where(clear["step"] == NONE, -np.inf, clear["lead"].astype(float)), fair.sum()
    right = searched["candidates"] == labels[:, None]
    voting = (searched["step"] == KNN) & right.any(axis=1) & fair
    voting &= leads <= np.quantile(leads[fair], _VOTING_SHARE, method="higher")
    voters = searched[voting]
    vote = _fit_choice(
        voters["features"],
        voters["candidates"] >= 0,
        right[voting],
        float(np.interp(evidence, [FEWEST_ROWS, _ROWS_FOR_VOTE], [0, 1])),
        default.vote,
        1 / (abs(default.vote) + 0.5) ** 2,
    )

    for verdicts in (clear, searched):
        decide(verdicts, default._replace(vote=vote), np.arange(count, dtype=np.int32))
    right_clear, right_searched = (verdicts["codes"][:, 0] == labels for verdicts in (clear, searched))
    gate = np.inf
    if evidence >= CALIBRATED_ROWS:
        gate = _gate(leads[fair], (right_searched.astype(np.int32) - right_clear)[fair])
        if not fair.all():  # A person may have been asked about the least clear texts only.
            gate = max(gate, float(np.quantile(leads[~fair], _LEAST_AMBIGUOUS, method="higher")))
    passing = fair & (leads >= gate) & (clear["step"] == DICTIONARY)
    ambiguous = fair & ~passing & (searched["step"] == KNN)
    say = float(np.interp(evidence, [FEWEST_ROWS, CALIBRATED_ROWS], [0, 1]))
    calibration = [
        _fit_odds(verdicts["signals"][chosen], hits[chosen], say**2, prior)
        for verdicts, hits, chosen, prior in zip(
            (clear, searched),
            (right_clear, right_searched),
            (passing, ambiguous),
            default.calibration,
            strict=True,
        )
    ]
    coverage = float(say * np.quantile(clear["coverage"][fair], _RARE_COVERAGE))
    return Decision(gate, vote, np.array(calibration), max(coverage, default.least_coverage), default.rows)


def carry_over(measured: Decision, default: Decision, wanted: Decision, share: float) -> Decision:
    """A decision for a model with corrections, from one that was `measured` without them.

    `default` and `wanted` are the two models' defaults. `share` of what the measurement found is kept.
    """
    calibration = wanted.calibration + share * (measured.calibration - default.calibration)
    calibration[:, 1:] = np.maximum(calibration[:, 1:], 0)
    return measured._replace(calibration=calibration.round(_DECIMALS), rows=wanted.rows)


def _gate(leads: Doubles, gains: Ints) -> float:
    """The lowest lead above which gzip-kNN, by `gains` per text, is no better than chance would make it."""
    order = np.argsort(leads, kind="stable")
    leads, gains = leads[order], gains[order]
    forgone, changed = (np.cumsum(values[::-1])[::-1] for values in (gains, abs(gains)))
    allowed = (forgone <= _CHANCE * np.sqrt(changed)) & (leads > 0) & (leads > np.r_[-np.inf, leads[:-1]])
    allowed[: int(np.ceil(_LEAST_AMBIGUOUS * len(leads)))] = False
    return float(leads[allowed][0]) if allowed.any() else np.inf


def _fit_odds(signals: Doubles, hits: Flags, say: float, prior: Doubles) -> Doubles:
    """Logistic regression: a choice between being right, and being wrong with all features 0."""
    features = np.stack([signals, np.zeros_like(signals)], axis=1)
    chosen = np.stack([hits, ~hits], axis=1)
    return _fit_choice(features, np.ones_like(chosen), chosen, say, prior, _STIFFNESS)


def _fit_choice(
    features: Doubles, offered: Flags, chosen: Flags, say: float, prior: Doubles, stiffness: Doubles
) -> Doubles:
    """A conditional logit on (texts, options, features), drawn towards `prior`, by Newton's method.

    Each text counts as much as `say`. Weights after the first may not be negative: more evidence never
    counts against a label.
    """

    def loss(weights: Doubles) -> tuple[float, Doubles]:
        logits = np.where(offered, features @ weights, -np.inf)
        logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
        return stiffness @ (weights - prior) ** 2 / 2 - say * logits[chosen].sum(), np.exp(logits)

    floor = np.where(np.arange(len(prior)) == 0, -np.inf, 0)
    weights = prior
    for _ in range(25):
        before, shares = loss(weights)
        centred = features - np.einsum("to,tof->tf", shares, features)[:, None]
        slope = stiffness * (weights - prior) - say * centred[chosen].sum(axis=0)
        spread = say * shares[:, :, None] * centred
        curvature = np.einsum("tof,tog->fg", spread, centred) + np.diag(stiffness)
        moving, move = (weights > floor) | (slope < 0), np.zeros(len(prior))
        move[moving] = np.linalg.solve(curvature[moving][:, moving], -slope[moving])
        while loss(np.maximum(weights + move, floor))[0] > before and abs(move).max() > 1e-7:
            move /= 2
        weights = np.maximum(weights + move, floor)
        if abs(move).max() < 1e-6:
            break
    return weights.round(_DECIMALS)
