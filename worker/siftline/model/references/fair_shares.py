"""How the labels share a bound on the number of references, or on their bytes: the largest gives way first.

A build applies these rules to references in memory, and a worker to those that it keeps on disk.
"""

import math
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any, TypeVar

Item = TypeVar("Item")


def share_count(labels: Iterable[str], take: Callable[[str, int], int], total: int) -> int:
    """The smallest quota per label at which the labels together give `total` references, or all they have.

    `take(label, quota)` says how many the label gives at that quota, which is the quota itself unless it has
    fewer. The quota only rises, and never past the result, so `take` can read references as it goes.
    """
    taken, quota = dict.fromkeys(labels, 0), 0
    unexhausted = list(taken)
    while unexhausted and (missing := total - sum(taken.values())) > 0:
        quota += math.ceil(missing / len(unexhausted))
        taken |= {label: take(label, quota) for label in unexhausted}
        unexhausted = [label for label in unexhausted if taken[label] == quota]
    return quota


def share_bytes(
    queues: Iterable[list[Item]], total: int, *, size: Callable[[Item], int], tie_break: Callable[[Item], Any]
) -> list[Item]:
    """The items that fit into `total` bytes, taken from the front of each label's queue.

    The next item always comes from the label that would then hold the fewest bytes.
    """
    by_depth = [pair for queue in queues for pair in zip(accumulate(map(size, queue)), queue, strict=True)]
    kept = []
    for _, item in sorted(by_depth, key=lambda pair: (pair[0], tie_break(pair[1]))):
        total -= size(item)
        if total < 0:
            break
        kept.append(item)
    return kept
