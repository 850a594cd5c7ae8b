from bisect import bisect_left

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from siftline.kernels.binary_search import each_first_at_least, first_at_least
from tests.model.samples import quick


@numba.njit
def search(values, start, stop, wanted):
    return first_at_least(values, start, stop, wanted)


@quick
@given(st.lists(st.integers(0, 9)).map(sorted), st.integers(-1, 10), st.data())
def test_the_search_finds_what_bisect_does(values, wanted, data):
    start, stop = sorted(data.draw(st.integers(0, len(values))) for _ in range(2))
    assert search(np.array(values, np.int32), start, stop, wanted) == bisect_left(values, wanted, start, stop)


@numba.njit
def search_each(values, start, stop, wanted):
    found = np.empty_like(wanted)
    each_first_at_least(values, start, stop, wanted, found)
    return found


@quick
@given(st.lists(st.integers(0, 9)).map(sorted), st.lists(st.integers(-1, 10)), st.data())
def test_searches_side_by_side_find_what_bisect_does(values, wanted, data):
    start, stop = sorted(data.draw(st.integers(0, len(values))) for _ in range(2))
    found = search_each(np.array(values, np.int32), start, stop, np.array(wanted, np.int32))
    assert found.tolist() == [bisect_left(values, each, start, stop) for each in wanted]
