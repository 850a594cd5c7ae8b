"""Binary search in compiled code."""

from typing import Any

from numpy.typing import NDArray

from siftline.kernels.jit import Ints, helper, u64


@helper
def first_at_least(values: NDArray[Any], start: int, stop: int, wanted: int) -> int:
    """The first index from `start` on whose value is `wanted` or more, or `stop`. The values are sorted.

    Unlike `np.searchsorted`, it has no branch that depends on the values, which a processor would mispredict.
    """
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (values[u64(start + half - 1)] < wanted)
        size -= half
    return start + (size == 1 and values[u64(start)] < wanted)


@helper
def each_first_at_least(values: Ints, start: int, stop: int, wanted: Ints, found: Ints) -> None:
    """Fill `found` with `first_at_least` for each of `wanted`.

    The searches take their steps side by side, so that they wait for memory at the same time.
    """
    size = stop - start
    for search in range(len(wanted)):
        found[u64(search)] = start
    while size > 0:
        half = max(size >> 1, 1)
        for search in range(len(wanted)):
            found[u64(search)] += half * (values[u64(found[u64(search)] + half - 1)] < wanted[u64(search)])
        size -= half
