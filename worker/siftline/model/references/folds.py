"""Split references into folds, so that each can be labelled by a model that was fitted without it."""

from collections.abc import Sequence

import numpy as np

from siftline.kernels.jit import Ints, Longs
from siftline.model.references.near_duplicates import templated


def fold_units(keys: Sequence[str], groups: Longs, codes: Ints | Longs) -> Longs:
    """By reference: the number of the unit that it is held out with, counted in order of first appearance.

    Near-duplicates, which have one of the `groups`, are one unit. But a template recurs in the traffic, so
    only those of its rows that have the same text key are.
    """
    numbers: dict[str | int, int] = {}
    rows = zip(keys, groups.tolist(), templated(groups, codes).tolist(), strict=True)
    return np.array([numbers.setdefault(key if apart else group, len(numbers)) for key, group, apart in rows])


def deal_folds(units: Longs, count: int) -> Longs:
    """By reference: its fold, from 0 to `count` - 1.

    The units are dealt out in turn like cards, so give the references label by label to spread each evenly.
    """
    return units % count
