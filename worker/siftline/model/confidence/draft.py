"""How much of a draft still teaches beside a person's answers.

Thousands of machine rows outvote a few hundred answers, however poor the draft is. So a model of the draft
alone and a model of the answers alone are both tried on the answers. As the draft falls behind, the machine
rows that the answers' model contradicts are left out first, and then the others.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Doubles, Flags, Floats, Ints, Longs
from siftline.model.confidence.calibration import FEWEST_REFERENCES
from siftline.model.confidence.fair_sample import sample
from siftline.model.references.near_duplicates import places_in_group

_CONTRADICTED, _CONFIRMED = (0.0, 0.15), (-0.2, 0.0)
"""The draft's advantage in accuracy. Over the first range, the machine rows that the answers' model
contradicts go from none kept to all. The second is the same for those that it confirms."""
_BENEFIT_OF_DOUBT = 3.0
"""The draft starts so many right answers ahead, so that a handful of answers cannot discredit it."""
_TYPICAL = 0.39, 0.46
"""Whether the answers are typical enough to judge the draft: not at all up to the first figure, and fully
from the second. The figure is `Contest.rank`. It is 0.5 for a fair sample, and less for texts that were
picked as unclear or as the mistakes of a good draft. The mistakes of a poor draft are like any others."""
_SELDOM_RIGHT, _STANDARD_ERRORS = (0.1, 0.17), (2.0, 0.5)
"""As the draft's accuracy on the answers goes over the first range, the standard errors that are taken off
their rank go over the second. Where it is seldom right, the answers may be its corrected mistakes, and a
model of those alone would be far worse than the draft."""
_RIGHT_BY_CHANCE = 0.3
"""A model of the draft gets up to this share of another such model's mistakes right."""
_DRAWN_WEIGHT = 4.0
"""An answer that was drawn at random counts as so many of the others."""
_ECHO = 0.9, 1.02
"""The draft model's accuracy on the answers, as a share of that on held-out machine rows. Only a draft that
was made from the answers fits them as well as it fits itself."""
_ONE_ASIDE_IN = 8
"""One machine row in so many is held out of the draft's model, to stand for the traffic."""
_LEAST_GUESSES = 10
"""A label without answers keeps at least so many of its machine rows, however poor the draft is."""
_SLIGHT_DRAFT = 0.02
"""Machine rows that number no more than this share of a person's can do little harm, and are not judged."""


class Contest(NamedTuple):
    """What the two models make of texts that they were not fitted to."""

    draft_right: Flags
    """By answer, as are the next three."""
    answers_right: Flags
    drawn: Flags
    leads: Floats
    """Those of the draft's model."""
    own_right: Flags
    """By held-out machine row, as is the next: whether the draft's model gives it its label."""
    own_leads: Floats
    confirmed: Flags
    """By machine row: whether the answers' model gives it its label."""

    @property
    def advantage(self) -> float:
        """How far the draft is ahead in accuracy."""
        gains = self.draft_right.astype(float) - self.answers_right
        mean = np.average(gains, weights=np.where(self.drawn, _DRAWN_WEIGHT, 1))
        return float(mean + _BENEFIT_OF_DOUBT / len(gains))

    @property
    def rank(self) -> float:
        """The mean rank of the answers' leads among those of the draft's own texts, from 0 to 1.

        It is taken low, since a few answers can rank high by chance.
        """
        caution = np.interp(self.draft_right.mean(), _SELDOM_RIGHT, _STANDARD_ERRORS)
        ranks = np.searchsorted(np.sort(self.own_leads), self.leads) / len(self.own_leads)
        return float(ranks.mean() - caution * ranks.std() / np.sqrt(len(ranks)))

    @property
    def may_be_mistakes(self) -> bool:
        """Whether the draft is so seldom right on the answers that they could be its corrected mistakes."""
        return bool(self.draft_right.mean() < _RIGHT_BY_CHANCE)

    @property
    def echo(self) -> float:
        """From 0 to 1: how likely the draft was made from these answers, and so repeats them."""
        return float(np.interp(self.draft_right.mean() / (self.own_right.mean() + 1e-9), _ECHO, [0, 1]))


def hold_contest(
    human: Flags,
    drawn: Flags,
    folds: Sequence[tuple[Flags, Longs]],
    try_on: Callable[[Flags, Longs], tuple[Flags, Floats]],
) -> Contest | None:
    """None where there are too few answers or machine rows. `human` and `drawn` are by reference.

    `folds` are those of the answers alone. `try_on(included, texts)` fits a model to the `included`
    references, and says of each of the `texts` whether it gets its label, and with what lead.
    """
    machine = ~human
    aside = machine & (np.cumsum(machine) % _ONE_ASIDE_IN == 0)
    slight = machine.sum() <= _SLIGHT_DRAFT * human.sum()
    if human.sum() <= FEWEST_REFERENCES or slight or not folds or not aside.any():
        return None
    answers = np.concatenate([texts for _, texts in folds])
    right, leads = try_on(machine & ~aside, np.r_[answers, np.flatnonzero(aside)])
    return Contest(
        draft_right=right[: len(answers)],
        answers_right=np.concatenate([try_on(*fold)[0] for fold in folds]),
        drawn=drawn[answers],
        leads=leads[: len(answers)],
        own_right=right[len(answers) :],
        own_leads=leads[len(answers) :],
        confirmed=try_on(human, np.flatnonzero(machine))[0],
    )


def taught_rows(contest: Contest, human: Flags, codes: Ints, *, vouched: bool) -> Flags:
    """By reference: whether it is fitted. A person's always are."""
    taught, shares, machine = human.copy(), _kept_shares(contest, vouched=vouched), np.flatnonzero(~human)
    for rows in (contest.confirmed, ~contest.confirmed):
        taught[machine[rows]] = sample(shares[rows])
    # A label that no answer has yet keeps about as many machine rows as the others have answers.
    answers = np.bincount(codes, human)
    taught |= (answers[codes] == 0) & (
        places_in_group(codes.astype(np.int64)) < _LEAST_GUESSES + answers.mean()
    )
    return taught


def _kept_shares(contest: Contest, *, vouched: bool) -> Doubles:
    """By machine row: the share of such rows that teach. `vouched` answers hold a known fair sample."""
    say = 1 if vouched else np.interp(contest.rank, _TYPICAL, [0, 1])
    advantage = say * contest.advantage + (1 - say) * 2 * _CONTRADICTED[1]
    shares = [np.interp(advantage, bounds, [0, 1]) ** 2 for bounds in (_CONTRADICTED, _CONFIRMED)]
    return np.where(contest.confirmed, shares[1], shares[0]).round(3)
