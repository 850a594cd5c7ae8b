"""Binary search in compiled code."""

from typing import Any

from numpy.typing import NDArray

from siftline.kernels.jit import helper, u64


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
