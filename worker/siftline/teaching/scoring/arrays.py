"""Small operations on a matrix with one row for each text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
Sparse = Any
"""A sparse matrix of scipy, which has no type annotations."""

ROWS_AT_ONCE = 1_000
"""Rows that are compared with all others in one step. It bounds the memory that the comparison takes."""
_COLUMNS_IN_GROUP = 32
"""In the search for a row's largest values. More leave fewer groups to rank, and more values in the best."""
_LEAST_EXPONENT = -30
"""Smaller powers would count for nothing, and processors are slow with numbers so near to 0."""


def unit_rows(matrix: Matrix) -> Matrix:
    """Each row scaled to length 1. A row of zeros, or of rounding errors, stays next to nothing."""
    scaled: Matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), np.float32(1e-4))
    return scaled


def standardised(scores: Matrix) -> Matrix:
    """Scores by text and label, scaled so that those of different methods can be added."""
    return unit_spread(scores - scores.mean(axis=1, keepdims=True))


def unit_spread(values: Matrix) -> Matrix:
    """All values scaled alike, to a standard deviation of 1. Equal values stay finite."""
    scaled: Matrix = values / max(values.std(), np.float32(1e-6))
    return scaled


def softmax(scores: Matrix) -> Matrix:
    powers: Matrix = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), _LEAST_EXPONENT))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def nearest(queries: Matrix, vectors: Matrix, count: int) -> Indices:
    """(queries, count): the vectors with the largest product with each query, in no order."""
    count = min(count, len(vectors))
    blocks = (queries[start : start + ROWS_AT_ONCE] for start in range(0, len(queries), ROWS_AT_ONCE))
    return np.concatenate([_largest(block @ vectors.T, count) for block in blocks])


def _largest(values: Matrix, count: int) -> Indices:
    """(rows, count): the columns of each row's largest values.

    The columns are dealt into groups. The largest values lie in the groups with the largest maxima, and
    taking maxima is several times quicker than partitioning, so only those groups are partitioned.
    """
    rows, width = values.shape
    groups = width // _COLUMNS_IN_GROUP
    if groups <= count:
        return np.argpartition(values, -count)[:, -count:].copy()
    dealt = groups * _COLUMNS_IN_GROUP
    maxima = values[:, :dealt].reshape(rows, _COLUMNS_IN_GROUP, groups).max(axis=1)
    best_groups = np.argpartition(maxima, -count)[:, -count:]
    in_best_groups = (best_groups[:, :, None] + np.arange(0, dealt, groups)).reshape(rows, -1)
    columns = np.hstack([in_best_groups, np.tile(np.arange(dealt, width), (rows, 1))])
    best = np.argpartition(np.take_along_axis(values, columns, axis=1), -count)[:, -count:]
    return np.take_along_axis(columns, best, axis=1)


def rank_in_label(codes: Indices, values: Matrix | Indices) -> Indices:
    """By row: how many rows with the same code come before it, in ascending order of the values."""
    order, ranks = np.lexsort((values, codes)), np.empty(len(codes), np.intp)
    ranks[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return ranks


def margins(scores: Matrix) -> Matrix:
    """By text: the lead of its best label over the second."""
    return np.diff(np.partition(scores, -2)[:, -2:])[:, 0]
