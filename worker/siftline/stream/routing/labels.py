"""What an event's labels do to its record: the routes that copy it, and the headers that name them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from siftline.events.contract import LABEL_HEADER
from siftline.model.results import Predictions
from siftline.model.text.normalising import label_key
from siftline.settings import Settings
from siftline.stream.kafka.records import Headers


class Routes:
    """The routes of all of a worker's classifiers."""

    def __init__(self, classifiers: Sequence[Settings]) -> None:
        self._routes = [
            (route.topic, classifier, frozenset(map(label_key, route.labels)))
            for classifier, settings in enumerate(classifiers)
            for route in settings.routes
        ]

    def choose(self, predictions: Sequence[Predictions]) -> dict[str, list[int]]:
        """By topic: the indices of the events that its routes take, given each classifier's labels."""
        taken: dict[str, NDArray[np.bool_]] = {}
        for topic, classifier, keys in self._routes:
            taken[topic] = _having(keys, predictions[classifier]) | taken.get(topic, False)
        return {topic: np.flatnonzero(chosen).tolist() for topic, chosen in taken.items()}


def _having(keys: frozenset[str], predictions: Predictions) -> NDArray[np.bool_]:
    """For each event: whether it has a label with one of these keys."""
    names, by_code = _matching(keys, predictions.names)
    if predictions.multi_labels is None:
        return by_code[predictions.codes]
    return ~np.fromiter(map(names.isdisjoint, predictions.multi_labels), np.bool_, len(predictions))


@lru_cache(maxsize=256)
def _matching(keys: frozenset[str], names: tuple[str, ...]) -> tuple[frozenset[str], NDArray[np.bool_]]:
    """A model's labels that have one of these keys; and the same by code, with a last entry for null."""
    matching = frozenset(name for name in names if label_key(name) in keys)
    return matching, np.array([*(name in matching for name in names), False])


class LabelHeaders:
    """Writes the headers that name an event's labels. Those of other workers' classifiers stay."""

    def __init__(self, classifiers: Sequence[Settings]) -> None:
        self._names = [LABEL_HEADER + each.name for each in classifiers if each.label_header]
        # Without label_header, a header is still stale if the field that it stood for is replaced.
        self._stale = {
            LABEL_HEADER + each.name for each in classifiers if each.label_header or each.overwrite
        }

    def without_stale(self, headers: list[Headers | None]) -> list[Headers | None]:
        if not self._stale:
            return headers
        return [own and [header for header in own if header[0] not in self._stale] for own in headers]

    def renewed(
        self, headers: list[Headers | None], rows: Sequence[int], predictions: Sequence[Predictions]
    ) -> list[Headers | None]:
        """A batch's headers, with today's labels for these rows in place of any that came with them."""
        renewed = self.without_stale(headers)
        if self._names:
            by_classifier = map(_headers, self._names, predictions)
            for row, added in zip(rows, zip(*by_classifier, strict=True), strict=True):
                renewed[row] = [*(renewed[row] or ()), *chain.from_iterable(added)]
        return renewed


def _headers(name: str, predictions: Predictions) -> Iterator[Headers]:
    """For each event: a header of this name for each of its labels."""
    if predictions.multi_labels is not None:
        return ([(name, label.encode()) for label in labels] for labels in predictions.multi_labels)
    return map(_by_code(name, predictions.names).__getitem__, predictions.codes.tolist())


@lru_cache(maxsize=64)
def _by_code(name: str, labels: tuple[str, ...]) -> list[Headers]:
    """The headers of an event with each code. The last entry is for the label null."""
    return [[] if label is None else [(name, label.encode())] for label in (*labels, None)]
