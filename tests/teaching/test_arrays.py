import numpy as np
import pytest

from siftline.teaching.scoring.arrays import nearest


@pytest.mark.parametrize("size", [1, 7, 383, 384, 1000, 2051])
@pytest.mark.parametrize("count", [1, 11, 30])
def test_the_nearest_vectors_are_those_that_a_full_sort_finds(size, count):
    # Small whole numbers give exact products, and many ties.
    vectors = np.random.default_rng(size).integers(-9, 10, (size, 4)).astype(np.float32)
    queries = vectors[-50:]
    products, found = queries @ vectors.T, nearest(queries, vectors, count)
    assert (np.sort(np.take_along_axis(products, found, axis=1)) == np.sort(products)[:, -count:]).all()
    assert all(len(set(row)) == min(count, size) for row in found.tolist())
