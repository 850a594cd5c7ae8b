"""Which texts are most worth an answer: those that speak for many others that no answer speaks for yet."""

import numpy as np
from scipy import linalg
from scipy.stats import rankdata

from siftline.teaching.scoring.arrays import Flags, Indices, Matrix
from siftline.teaching.scoring.space import Space

_CANDIDATES = 2_000
"""Texts that are weighed against each other. Time and memory grow with the square of it."""
_MOST_ANSWERS = 3_000
"""Answers that count as covering their surroundings. Time grows with the cube of it."""
_DOUBT = 1.5
"""The most doubtful text counts e to this power as much as the clearest. More asks only about oddities."""
_BLURRED = 0.6
"""The share of two texts' likeness that comes from their regions. The rest comes from their own vectors."""
_FALL_OFF = 2.0
"""How quickly likeness falls with the angle. More lets an answer speak for fewer texts."""
_NOISE = 0.6
"""How much about its own text an answer leaves unknown."""
RANDOM_ONE_IN = 5
"""One question in so many is drawn at random. More narrow the estimate's interval, and teach less."""
_RESERVED = 300
"""The most texts that are kept for the random questions, and never chosen."""
_PICKS_AT_ONCE = _CANDIDATES // 4
"""Picks from one set of candidates. For more, a new set is drawn."""


def draw(is_open: Flags, count: int, answered: int, random: bool) -> tuple[Flags, Indices, Indices]:
    """Which places among `count` questions are random; the rows for those; and the rows left to choose from.

    The pool is in the order of its texts' hashes, so its first rows are a fair sample. They are kept from
    being chosen, or the later draws would lack the hard texts.
    """
    open_rows = np.flatnonzero(is_open)
    count = min(max(count, 0), len(open_rows))
    if not random:
        return np.zeros(count, bool), open_rows[:0], open_rows
    is_random = (answered + np.arange(1, count + 1)) % RANDOM_ONE_IN == 0
    drawn = int(is_random.sum())
    reserved = int((open_rows < min(len(is_open) // RANDOM_ONE_IN, _RESERVED)).sum())
    # The reserve gives way where too few other texts are left to choose from.
    first_to_choose = max(drawn, min(reserved, len(open_rows) - count + drawn))
    return is_random, open_rows[:drawn], open_rows[first_to_choose:]


def choose(space: Space, margins: Matrix, open_rows: Indices, answered: Indices, count: int) -> Indices:
    """Up to `count` of `open_rows`, best first. `margins` holds each text's lead over its second label.

    A Gaussian process says how much is still unknown about each text. Each pick is the text whose answer
    would take most off the sum of that, where a doubtful text counts more.
    """
    picks = []
    ranks = rankdata(margins) / len(margins)
    weights = np.exp(-_DOUBT * ranks).astype(np.float32)
    random = np.random.RandomState(len(answered))
    while count > 0 and len(open_rows):
        # With Gumbel noise on the logarithms, the largest are a draw by weight, without replacement.
        lots = np.log(weights[open_rows]) + random.gumbel(size=len(open_rows))
        candidates = open_rows[np.argsort(-lots)[:_CANDIDATES]]
        unknown = _covariance(space, candidates, answered[-_MOST_ANSWERS:])
        picked = candidates[
            _greedy(unknown, weights[candidates], min(count, len(candidates), _PICKS_AT_ONCE))
        ]
        picks.append(picked)
        count -= len(picked)
        open_rows, answered = np.setdiff1d(open_rows, picked), np.r_[answered, picked]
    return np.concatenate([np.zeros(0, np.intp), *picks])


def _covariance(space: Space, rows: Indices, answered: Indices) -> Matrix:
    """Between the texts at `rows`, once the answered ones are known."""

    def likeness(these: Indices, those: Indices) -> Matrix:
        cosines = (1 - _BLURRED) * (space.vectors[these] @ space.vectors[those].T)
        cosines += _BLURRED * (space.regions[these] @ space.regions[those].T)
        steep: Matrix = np.exp(_FALL_OFF * (cosines - 1))
        return steep

    covariance = likeness(rows, rows)
    if len(answered):
        noisy = likeness(answered, answered) + _NOISE * np.eye(len(answered), dtype=np.float32)
        explained = linalg.solve_triangular(
            linalg.cholesky(noisy, lower=True), likeness(answered, rows), lower=True
        )
        covariance -= explained.T @ explained
    return covariance


def _greedy(covariance: Matrix, weights: Matrix, count: int) -> list[int]:
    """The places of `count` candidates, each the one that most lowers the weighted variance of all.

    Each pick takes the outer product of its row of `gains` off the covariance. That matrix is never formed:
    only `variances`, its diagonal, and `reach`, the weighted sum of each row's squares, are kept current.
    """
    reach, variances = covariance**2 @ weights, covariance.diagonal() + np.float32(_NOISE)
    gains = np.zeros((count, len(weights)), np.float32)
    picks: list[int] = []
    for step in range(count):
        worth = reach / variances * np.sqrt(weights)
        worth[picks] = -np.inf
        picks.append(pick := int(worth.argmax()))
        earlier = gains[:step]
        gain = gains[step] = (covariance[pick] - earlier[:, pick] @ earlier) / np.sqrt(variances[pick])
        weighed = weights * gain
        reach += gain * (gain * (weighed @ gain) - 2 * (covariance @ weighed - earlier @ weighed @ earlier))
        variances -= gain**2
    return picks
