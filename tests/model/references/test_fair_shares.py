from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from siftline.model.references.fair_shares import share_bytes, share_count
from siftline.model.references.folds import deal_folds, fold_units
from tests.model.samples import quick


@quick
@given(st.dictionaries(st.sampled_from("abcde"), st.integers(0, 30)), st.integers(1, 80))
def test_the_quota_is_the_smallest_that_fills_the_bound(sizes, total):
    def taken(quota):
        return sum(min(size, quota) for size in sizes.values())

    quota = share_count(sizes, lambda label, most: min(sizes[label], most), total)
    assert taken(quota) >= min(total, sum(sizes.values()))
    assert taken(quota - 1) < total


def test_a_label_of_long_texts_does_not_take_the_bytes_of_the_others():
    queues = [["long one", "long two"], ["a", "b", "c"], []]
    assert share_bytes(queues, 12, size=len, tie_break=str) == ["a", "b", "c", "long one"]


def test_folds_are_even_and_keep_duplicates_together():
    units = fold_units("aabcadefb", np.array([0, 0, 2, 3, 0, 5, 6, 7, 2]), np.zeros(9, int))
    fold_of = dict(zip("aabcadefb", deal_folds(units, 3).tolist(), strict=True))
    assert Counter(fold_of.values()) == {0: 2, 1: 2, 2: 2}
    assert [fold_of[key] for key in "abc"] == [0, 1, 2]
