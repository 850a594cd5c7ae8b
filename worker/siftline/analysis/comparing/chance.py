"""Whether one model's lead over another, on the same rows, is more than chance.

If the two are equally good, each row on which they differ is as likely to favour one as the other. So the
lead is set against those that come of tossing a coin for each such row. With rows that are simply right or
wrong, that is McNemar's exact test.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from siftline.kernels.jit import Longs

Verdict = Literal["worse", "better", "no clear difference"]

# The chance under which a lead is clear. A higher one finds smaller leads, and raises more false alarms.
CLEAR_CHANCE = 0.01
# Two builds from equally good references differ by this much, and enough rows would make any lead clear.
NEGLIGIBLE = 0.005
# Rounds of tossing all coins. More give a smaller p-value its digits, and take longer.
_TOSSES = 200_000
# The standard errors on either side of a 95% interval.
_Z_95 = 1.96
# Groups whose gains agree to so many places are tossed for in one draw.
_PLACES = 3


class PairedTest(NamedTuple):
    difference: float
    """The new model's mean score less the old one's."""
    margin: float
    """Half the width of the difference's 95% interval."""
    p_value: float
    """The chance of a lead so large, for the model that has it, if the two are equally good."""
    verdict: Verdict


def paired_test(gains: Sequence[float], groups: Longs) -> PairedTest:
    """`gains` has the new model's score less the old one's, by row. The rows of one group share a coin."""
    rows, by_group = len(gains), np.bincount(groups, gains)
    total = float(by_group.sum())
    spread = float(np.sqrt(np.square(by_group - np.bincount(groups) * total / rows).sum()))
    p_value = _chance_of(by_group, abs(total))
    verdict: Verdict = "no clear difference"
    if _chance_of(by_group, abs(total) - NEGLIGIBLE * rows) < CLEAR_CHANCE:
        verdict = "worse" if total < 0 else "better"
    return PairedTest(total / rows, _Z_95 * spread / rows, p_value, verdict)


def _chance_of(by_group: ArrayLike, lead: float) -> float:
    """The chance that tossing a coin for the sign of each group's gain gives at least this lead."""
    coins, leads = np.random.default_rng(0), np.zeros(_TOSSES)
    for size, count in zip(*np.unique(np.abs(by_group).round(_PLACES), return_counts=True), strict=True):
        if size:
            leads += size * (2 * coins.binomial(count, 0.5, _TOSSES) - count)
    # The allowance is for the rounding of the sizes.
    return float((np.count_nonzero(leads >= lead * (1 - 10**-_PLACES)) + 1) / (_TOSSES + 1))
