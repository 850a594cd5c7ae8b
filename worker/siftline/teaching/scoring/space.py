"""Where each text lies among the others: by its words alone, or by a teacher's vector too."""

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from siftline.teaching.scoring.arrays import Matrix, nearest, unit_rows

_NEIGHBOURS = 10
"""More join labels that lie close together; fewer leave a label in pieces."""
_BLUR, _BLUR_STEPS = 0.9, 4
"""The share of a text's region that comes from its neighbours, and from how many links away."""
_SHRINKAGE = 0.005
"""Added to the variance along every axis before whitening, so that noise is not blown up."""


class Space:
    """Each matrix has a row for each text."""

    def __init__(self, vectors: Matrix) -> None:
        self.vectors = vectors
        """Centred, and of length 1."""
        size, width = vectors.shape
        near = nearest(vectors, vectors, _NEIGHBOURS + 1)
        rows = np.repeat(np.arange(size), near.shape[1])
        links = sparse.csr_matrix(
            ((rows != near.ravel()).astype(np.float32), (rows, near.ravel())), (size, size)
        )
        self._graph = normalize(links + links.T, "l1")
        self.regions = unit_rows(self.spread(vectors, _BLUR, _BLUR_STEPS))
        """The vectors blurred over their neighbours, so that texts of one dense group come close."""
        covariance = vectors.T @ vectors / size + _SHRINKAGE * np.eye(width, dtype=np.float32)
        self.whitened: Matrix = vectors @ np.linalg.inv(covariance)
        """The vectors times the inverse of their covariance, for linear discriminant analysis."""

    def spread(self, values: Matrix, share: float, steps: int) -> Matrix:
        """Values by text, of which `share` comes from the neighbours, up to `steps` links away."""
        spread = values
        for _ in range(steps):
            spread = (1 - share) * values + share * (self._graph @ spread)
        return spread

    def regions_of(self, vectors: Matrix) -> Matrix:
        """The `regions` of vectors that are not among the texts'. A vector of zeros has none."""
        around = self.regions[nearest(vectors, self.vectors, _NEIGHBOURS)].mean(axis=1)
        return unit_rows(around * vectors.any(axis=1, keepdims=True))
