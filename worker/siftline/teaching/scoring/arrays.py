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


def unit_rows(matrix: Matrix) -> Matrix:
    """Each row scaled to length 1. A row of zeros, or of rounding errors, stays next to nothing."""
    scaled: Matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), np.float32(1e-4))
    return scaled


def standardised(scores: Matrix) -> Matrix:
    """Scores by text and label, scaled so that those of different methods can be added."""
    centred: Matrix = scores - scores.mean(axis=1, keepdims=True)
    return centred / max(centred.std(), np.float32(1e-6))


def softmax(scores: Matrix) -> Matrix:
    powers: Matrix = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def nearest(queries: Matrix, vectors: Matrix, count: int) -> Indices:
    """(queries, count): the vectors with the largest product with each query, in no order."""
    count = min(count, len(vectors))
    blocks = (queries[start : start + ROWS_AT_ONCE] for start in range(0, len(queries), ROWS_AT_ONCE))
    return np.concatenate([np.argpartition(block @ vectors.T, -count)[:, -count:].copy() for block in blocks])


def rank_in_label(codes: Indices, values: Matrix | Indices) -> Indices:
    """By row: how many rows with the same code come before it, in ascending order of the values."""
    order, ranks = np.lexsort((values, codes)), np.empty(len(codes), np.intp)
    ranks[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return ranks


def margins(scores: Matrix) -> Matrix:
    """By text: the lead of its best label over the second."""
    return np.diff(np.partition(scores, -2)[:, -2:])[:, 0]
