"""A first reference set, from unlabelled text and a dictionary."""

import heapq
import statistics
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from siftline.api import Classifier
from siftline.model.text.normalising import text_key

_BATCH = 2_000
_SHORT_LABEL = 4
"""A label with under a quarter of the median label's texts does not cut the others down to its size."""


class Annotation(NamedTuple):
    text: str
    label: str
    confidence: float


def bootstrap(model: Classifier, texts: Iterable[str], per_label: int) -> dict[str, list[Annotation]]:
    """By label: the distinct texts that the dictionary is surest of, surest first, equally many if it can."""
    heaps: dict[str, list[tuple[float, str, str]]] = {label: [] for label in model.labels}
    held: set[str] = set()
    remaining = iter(texts)
    while batch := list(islice(remaining, _BATCH)):
        for text, (label, confidence, *_) in zip(batch, model.classify(batch), strict=True):
            # The key settles ties, so that the choice does not follow the file's order.
            if label is not None and (key := text_key(text)) not in held:
                held.add(key)
                heapq.heappush(heaps[label], (confidence, key, text))
                if len(heaps[label]) > per_label:
                    held.remove(heapq.heappop(heaps[label])[1])
    sizes = [len(heap) for heap in heaps.values() if heap] or [0]
    size = min(size for size in sizes if size * _SHORT_LABEL >= statistics.median(sizes))
    return {
        label: [Annotation(text, label, confidence) for confidence, _, text in heapq.nlargest(size, heap)]
        for label, heap in heaps.items()
    }
