"""A first guess at every text's label, by kernel ridge regression on the answers and the descriptions."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.extmath import safe_sparse_dot

from siftline.teaching.scoring.arrays import ROWS_AT_ONCE, Flags, Indices, Matrix, Sparse
from siftline.teaching.scoring.descriptions import Descriptions
from siftline.teaching.scoring.space import Space

_VECTORS, _REGIONS, _TERMS, _WRITTEN = 1.8, 1.5, 2.0, 1.0
"""How much each kind of likeness counts between two texts."""
_STEEPNESS = 2.0
"""How quickly likeness falls with the angle. At 0, labels that lie between others would be masked."""
_RIDGE = 2.0
"""More gives smoother scores, which follow a single answer less closely."""
_BALANCE = 0.5
"""How much more a rare label's answer counts: 0 not at all, 1 in inverse proportion."""
_DESCRIPTION = 1.5
"""A description's target, where an answer's is 1."""


class _Points(NamedTuple):
    """Texts or descriptions, a row each, in the four forms in which they are compared."""

    vectors: Matrix
    regions: Matrix
    terms: Sparse
    written: Matrix

    def take(self, rows: Indices | slice) -> "_Points":
        return _Points(*(part[rows] for part in self))


class Guess(NamedTuple):
    scores: Matrix
    """(texts, labels)."""
    held_out: Matrix
    """(answers, labels): the scores that each answered text would have had without its own answer."""


def guess(
    space: Space,
    terms: Sparse,
    written: Matrix,
    described: Descriptions,
    rows: Indices,
    has: Flags,
    usual: float,
) -> Guess:
    """`has` is (rows, labels): the answers for the texts at `rows`. Each description counts as one more.

    A score of 0 stands for the `usual` share of the texts that have a label.
    """
    count = len(described.vectors)
    pool = _Points(space.vectors, space.regions, terms, written)
    answered = pool.take(rows)
    known = _Points(
        np.vstack([answered.vectors, described.vectors]),
        np.vstack([answered.regions, space.regions_of(described.vectors)]),
        sparse.vstack([answered.terms, described.terms], format="csr"),
        np.vstack([answered.written, np.diag((written > 0).any(axis=0))]),
    )
    marks = np.vstack([has, np.eye(count, dtype=bool)])
    targets = marks - np.float32(usual)
    targets[len(rows) :] *= _DESCRIPTION
    sizes = marks.sum(axis=0)
    ridges = _RIDGE * (np.where(marks, sizes, sizes.max()).min(axis=1) / sizes.mean()) ** _BALANCE
    inverse = linalg.inv(_likeness(known, known) + np.diag(ridges).astype(np.float32))
    weights = inverse @ targets
    starts = range(0, len(written), ROWS_AT_ONCE)
    scores = [_likeness(pool.take(slice(start, start + ROWS_AT_ONCE)), known) @ weights for start in starts]
    # Ridge regression has a closed form for leaving one row out, so nothing is fitted again.
    return Guess(np.vstack(scores), (targets - weights / inverse.diagonal()[:, None])[: len(rows)])


def _likeness(these: _Points, those: _Points) -> Matrix:
    def steep(cosines: Matrix) -> Matrix:
        steeper: Matrix = (np.exp(_STEEPNESS * cosines) - 1) / np.float32(np.expm1(_STEEPNESS))
        return steeper

    likeness: Matrix = (
        _VECTORS * steep(these.vectors @ those.vectors.T)
        + _REGIONS * steep(these.regions @ those.regions.T)
        + _TERMS * safe_sparse_dot(these.terms, those.terms.T, dense_output=True)
        + _WRITTEN * (these.written @ those.written.T)
    )
    return likeness
