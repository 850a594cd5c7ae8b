"""Choose the few labels that are in the running for a text."""

import numpy as np

from siftline.kernels.jit import Floats, Ints, f32, helper, i64, u64
from siftline.model.evidence import NO_LABEL

_LOW_BITS, _NO_RANK = 2**31 - 1, -(2**63) + 1
_MANY_LABELS = 24
"""From so many labels on, it is quicker to rule most of them out first than to sort them all."""


@helper
def take_best(scores: Floats, contenders: Ints, candidates: Ints) -> None:
    """Fill `candidates` with the four codes that score highest, in order, or NO_LABEL if too few.

    `contenders` is a workspace of the size of `scores`. No branch depends on a score, since a processor would
    often mispredict it.
    """
    least, count = _fourth_best_at_least(scores) if len(scores) >= _MANY_LABELS else f32(-np.inf), 0
    for code in range(len(scores)):
        contenders[u64(count)] = code
        count += not scores[u64(code)] < least
    first = second = third = fourth = _NO_RANK
    for place in range(count):
        rank = _rank(scores[u64(contenders[u64(place)])], i64(contenders[u64(place)]))
        first, rank = max(first, rank), min(first, rank)  # Each rank sinks past those above it.
        second, rank = max(second, rank), min(second, rank)
        third, fourth = max(third, rank), max(fourth, min(third, rank))
    for place, rank in enumerate((first, second, third, fourth)):
        candidates[place] = NO_LABEL if rank == _NO_RANK else _LOW_BITS - (rank & _LOW_BITS)


@helper
def _fourth_best_at_least(scores: Floats) -> float:
    """A score that four labels reach: the lowest of the best scores in four groups of them."""
    one = two = three = four = f32(-np.inf)
    for group in range(len(scores) // 4):
        at = u64(4 * group)
        one, two = max(one, scores[at]), max(two, scores[at + u64(1)])
        three, four = max(three, scores[at + u64(2)]), max(four, scores[at + u64(3)])
    least: float = min(one, two, three, four)
    return least


@helper
def _rank(score: float, code: int) -> int:
    """One integer that grows with the score, and among equal scores falls with the code."""
    bits = i64(f32(score).view(np.int32))
    return (-(bits & _LOW_BITS) if bits < 0 else bits) << 32 | _LOW_BITS - code


@helper
def narrow(candidates: Ints, wanted: int, corrected: int) -> None:
    """Keep `wanted` candidates. `corrected`, the label of a correction if there is one, is put first."""
    if corrected != NO_LABEL:
        carried = corrected
        for place in range(wanted):
            carried, candidates[place] = candidates[place], carried
            if carried == corrected:
                break
    candidates[wanted:] = NO_LABEL
