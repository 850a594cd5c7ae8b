"""Fit the decision rule to held-out references: the vote's weights, the gate and the confidence curves.

Each starts from a default and moves as far as the references warrant. `say`, from 0 to 1, is how much each
held-out reference counts against that default. It grows with their number, so that no figure jumps.
"""

from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Doubles, Flags, Ints
from siftline.model.confidence.vote import DecisionRule, VoteWeights, vote_again
from siftline.model.evidence import NEAREST, NO_LABEL, Evidence

FEWEST_REFERENCES = 10
"""So many fair held-out references have no say in confidence yet."""
CALIBRATED_REFERENCES = 100
"""So many have their full say in it."""
_REFERENCES_FOR_VOTE = 1_000
"""So many have their full say in the vote. The vote changes labels, and a few would move it by chance."""
_LEAST_AMBIGUOUS = 0.13
"""The least share of held-out texts that the gate sends to gzip-kNN. A tenth of events is promised. The rest
allows for the final model, which is fitted to more references and so has larger leads."""
_VOTING_SHARE = 0.35
"""The vote is fitted to this share of the held-out texts: those with the smallest leads."""
_CHANCE = 1.5
"""Standard errors by which gzip-kNN must win before the gate is raised. Less would raise it by chance."""
_STIFFNESS = np.array([0.2, 10, 10, 1])
"""By signal: how firmly its weight is drawn to the default, which matters where few references are wrong."""
_USUAL_ODDS = np.array([0.78, -0.56, -0.19, -0.06, 0.13])
"""By entry of `traits`: what it adds to the default curve's log-odds where signal 1 is 0."""
_USUAL_SLOPE = np.array([0.37, -0.23])
"""By the first two of `traits`: what each adds to the default weight of signal 1. The benchmark's part
`default-curve` finds both arrays."""
_CLEAR_BONUS = np.array([0.7, 0.05, 0, 0])
"""By signal: what its default weight gains for a text with a clear lead."""
_VOTE_WITH_LEARNED = VoteWeights(size=-0.3, score=3.0, nearest=0.8, nearness=1.0, saving=0.35)
_VOTE_ALONE = VoteWeights(size=0.0, score=3.0, nearest=2.5, nearness=12.0, saving=0.8)
"""The default vote, with learned terms and without."""
_REFERENCES_FOR_SAVING = 20
"""Beside learned terms, DEFLATE has its full weight from so many references for each label on. With fewer, a
text seldom has a close neighbour, and the bits that it saves are mostly chance."""
_LEAST_COVERAGE = 0.1
"""The default for `DecisionRule.least_coverage`. Held-out references can only raise it."""
_RARE_COVERAGE = 0.005
"""The share of held-out references that count as unusually unfamiliar."""
_ECHO_ODDS = 1.3
"""A draft that was made from the answers repeats each in the texts near it. That raises the log-odds of an
answer that is held out by about this much."""
_UNLIKE_ODDS, _ALIKE_ODDS, _LESS_ALIKE = -5.0, 1.0, 0.35
"""With one label: the log-odds of a text with no neighbour, and of one that is as near its neighbour as the
held-out references are at the quantile `_LESS_ALIKE`."""
_USUAL_LIKENESS, _LIKENESS_BOUNDS = np.array([0.5, 0.4]), (0.35, 0.7)
"""The coverage and the similarity at that quantile until references show them, and the bounds of both."""
_DECIMALS = 4
"""Fitted numbers are rounded, so that replicas whose linear algebra differs in the last bit still agree."""


def default_decision(*, learning: bool, labels: int, by_people: int, by_machine: int) -> DecisionRule:
    """The rule that is typical for so many labels, and so many references labelled by people and by machine.

    A model without fair references keeps it. For any other, `calibrate` starts from it.
    """
    of_model = traits(labels, by_people, by_machine)
    searched = np.array([of_model @ _USUAL_ODDS, of_model[:2] @ _USUAL_SLOPE, 0, 0])
    vote = _vote_with_learned((by_people + by_machine) / labels) if learning else _VOTE_ALONE
    return DecisionRule(
        gate=np.inf,
        vote=np.array(vote),
        calibration=np.stack([searched + _CLEAR_BONUS, searched]).round(_DECIMALS),
        least_coverage=_LEAST_COVERAGE,
        reference_count=by_people + by_machine,
    )


def _vote_with_learned(references_per_label: float) -> VoteWeights:
    share = min(references_per_label / _REFERENCES_FOR_SAVING, 1)
    return _VOTE_WITH_LEARNED._replace(saving=round(share * _VOTE_WITH_LEARNED.saving, _DECIMALS))


def traits(labels: int, by_people: int, by_machine: int) -> Doubles:
    """The numbers that the default confidence curve depends on.

    Machine-labelled references agree with each other better than with the truth, so their margins promise
    less. And the more labels there are for so many references, the likelier it is that the right label is
    not among the candidates at all.
    """
    guessed, choice = np.sqrt(by_machine / (by_people + by_machine)), np.log(max(labels, 2))
    return np.array([1, guessed, choice, guessed * choice, np.log1p(by_people / labels)])


class HeldOut(NamedTuple):
    """The held-out references, each as it is seen by a model that was fitted without it."""

    clear: Evidence
    """With every lead taken as clear."""
    searched: Evidence
    """The same texts, with all of them sent through gzip-kNN."""
    codes: Ints
    """Their true labels."""
    fair: Flags
    """Whether each is a fair sample of the traffic. The rest are machine-labelled, and only help to place the
    gate."""


def calibrate(held_out: HeldOut, default: DecisionRule) -> DecisionRule:
    """Move the `default` as far as the held-out references warrant: the vote, the gate, then confidence."""
    clear, searched, codes, fair = held_out
    leads, fair_count = np.where(clear["informed"], clear["lead"].astype(float), -np.inf), fair.sum()
    right = searched["candidates"] == codes[:, None]
    voting = searched["informed"] & right.any(axis=1) & fair
    voting &= leads <= np.quantile(leads[fair], _VOTING_SHARE, method="higher")
    voters = searched[voting]
    vote = _fit_choice(
        inputs=voters["measures"],
        offered=voters["candidates"] != NO_LABEL,
        chosen=right[voting],
        say=float(np.interp(fair_count, [FEWEST_REFERENCES, _REFERENCES_FOR_VOTE], [0, 1])),
        prior=default.vote,
        stiffness=1 / (abs(default.vote) + 0.5) ** 2,
    )
    for evidence in (clear, searched):
        vote_again(evidence, default._replace(vote=vote))
    right_clear, right_searched = clear["winner"] == codes, searched["winner"] == codes

    gate = np.inf
    if fair_count >= CALIBRATED_REFERENCES:
        gate = _gate(leads[fair], (right_searched.astype(np.int32) - right_clear)[fair])
        if not fair.all():  # A person may have been asked about the least clear texts only.
            gate = max(gate, float(np.quantile(leads[~fair], _LEAST_AMBIGUOUS, method="higher")))

    passing = fair & (leads >= gate) & clear["informed"]
    ambiguous = fair & ~passing & searched["informed"]
    say = float(np.interp(fair_count, [FEWEST_REFERENCES, CALIBRATED_REFERENCES], [0, 1]))
    clear_prior, searched_prior = default.calibration
    curves = [
        _fit_odds(clear["signals"][passing], right_clear[passing], say**2, clear_prior),
        _fit_odds(searched["signals"][ambiguous], right_searched[ambiguous], say**2, searched_prior),
    ]
    coverage = float(say * np.quantile(clear["coverage"][fair], _RARE_COVERAGE))
    return default._replace(
        gate=gate,
        vote=vote,
        calibration=np.array(curves),
        least_coverage=max(coverage, default.least_coverage),
    )


def carry_over(
    measured: DecisionRule, default: DecisionRule, wanted: DecisionRule, share: float
) -> DecisionRule:
    """A rule for a model with corrections, from a rule that was `measured` on a model without them.

    `default` is the default rule of the measured model, and `wanted` that of the whole one. The curves move
    from `wanted` by a `share` of the amount by which the measurement moved them from `default`.
    """
    calibration = wanted.calibration + share * (measured.calibration - default.calibration)
    calibration[:, 1:] = np.maximum(calibration[:, 1:], 0)
    return measured._replace(calibration=calibration.round(_DECIMALS), reference_count=wanted.reference_count)


def discounted(rule: DecisionRule, echo: float) -> DecisionRule:
    """The rule with less confidence, as far as a draft's `echo` flattered the answers that were held out."""
    calibration = rule.calibration.copy()
    calibration[:, 0] -= _ECHO_ODDS * echo
    return rule._replace(calibration=calibration.round(_DECIMALS))


def one_label_decision(default: DecisionRule, held_out: Evidence) -> DecisionRule:
    """The rule for a single label. No rival can lose, so confidence says how familiar a text is."""
    say = np.interp(len(held_out), [0, FEWEST_REFERENCES], [0, 1])
    measured = np.stack([held_out["coverage"], held_out["measures"][:, 0, NEAREST]])
    usual = np.quantile(measured, _LESS_ALIKE, axis=1) if len(held_out) else _USUAL_LIKENESS
    coverage, nearest = np.clip(say * usual + (1 - say) * _USUAL_LIKENESS, *_LIKENESS_BOUNDS).round(_DECIMALS)
    curve = [_UNLIKE_ODDS, 0, 0, (_ALIKE_ODDS - _UNLIKE_ODDS) / nearest]
    return default._replace(
        calibration=np.array([curve, curve]).round(_DECIMALS), least_coverage=float(coverage)
    )


def _gate(leads: Doubles, gains: Ints) -> float:
    """The lowest lead from which on gzip-kNN beats the dictionary pass by no more than chance would explain.

    `gains` is by text: 1 if only gzip-kNN is right, -1 if only the dictionary pass is, and otherwise 0.
    """
    order = np.argsort(leads, kind="stable")
    leads, gains = leads[order], gains[order]
    forgone, changed = (np.cumsum(values[::-1])[::-1] for values in (gains, abs(gains)))
    allowed = (forgone <= _CHANCE * np.sqrt(changed)) & (leads > 0) & (leads > np.r_[-np.inf, leads[:-1]])
    allowed[: int(np.ceil(_LEAST_AMBIGUOUS * len(leads)))] = False
    return float(leads[allowed][0]) if allowed.any() else np.inf


def _fit_odds(signals: Doubles, hits: Flags, say: float, prior: Doubles) -> Doubles:
    """Logistic regression of `hits` on `signals`, put as a choice between being right and being wrong."""
    inputs = np.stack([signals, np.zeros_like(signals)], axis=1)
    chosen = np.stack([hits, ~hits], axis=1)
    return _fit_choice(inputs, np.ones_like(chosen), chosen, say, prior, _STIFFNESS)


def _fit_choice(
    inputs: Doubles, offered: Flags, chosen: Flags, say: float, prior: Doubles, stiffness: Doubles
) -> Doubles:
    """The weights under which a softmax over each text's options best predicts the `chosen` one.

    This is a conditional logit, fitted by Newton's method. `inputs` is (texts, options, weights), and
    `offered` and `chosen` are (texts, options). Each text counts as much as `say`, and each weight is drawn
    to its `prior` by its `stiffness`. Weights after the first may not be negative, since more evidence must
    never count against a label.
    """

    def loss(weights: Doubles) -> tuple[float, Doubles]:
        logits = np.where(offered, inputs @ weights, -np.inf)
        logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
        return stiffness @ (weights - prior) ** 2 / 2 - say * logits[chosen].sum(), np.exp(logits)

    floor = np.where(np.arange(len(prior)) == 0, -np.inf, 0)
    weights = prior
    for _ in range(25):
        before, probabilities = loss(weights)
        centred = inputs - np.einsum("to,tof->tf", probabilities, inputs)[:, None]
        slope = stiffness * (weights - prior) - say * centred[chosen].sum(axis=0)
        spread = say * probabilities[:, :, None] * centred
        curvature = np.einsum("tof,tog->fg", spread, centred) + np.diag(stiffness)
        moving, move = (weights > floor) | (slope < 0), np.zeros(len(prior))
        move[moving] = np.linalg.solve(curvature[moving][:, moving], -slope[moving])
        while loss(np.maximum(weights + move, floor))[0] > before and abs(move).max() > 1e-7:
            move /= 2
        weights = np.maximum(weights + move, floor)
        if abs(move).max() < 1e-6:
            break
    return weights.round(_DECIMALS)
