"""Prometheus collectors that take a whole batch at once, where the library's own take one value a call."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from operator import add
from threading import Lock

import numpy as np
from numpy.typing import NDArray
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector, CollectorRegistry
from prometheus_client.utils import floatToGoString

from siftline.model.results import STAGES


class Registry(CollectorRegistry):
    """Leaves the label `classifier` out where it is empty: in a worker without classifier tables."""

    def collect(self) -> Iterator[Metric]:
        for family in super().collect():
            for sample in family.samples:
                if sample.labels.get("classifier") == "":
                    del sample.labels["classifier"]
            yield family


class _Family(Collector):
    def __init__(
        self, name: str, documentation: str, labelnames: Sequence[str] = (), *, registry: CollectorRegistry
    ) -> None:
        self._name, self._documentation, self._labelnames = name, documentation, labelnames
        self._lock = Lock()
        registry.register(self)


class BatchHistogram(_Family):
    """A histogram that counts an array of values, or one value many times, in one call."""

    def __init__(
        self,
        name: str,
        documentation: str,
        labelnames: Sequence[str] = (),
        *,
        buckets: Sequence[float],
        registry: CollectorRegistry,
    ) -> None:
        super().__init__(name, documentation, labelnames, registry=registry)
        self._buckets = buckets
        self._bounds = np.array(buckets, np.float64)
        self._counts: dict[tuple[str, ...], list[int]] = {}
        self._sums: dict[tuple[str, ...], float] = {}
        if not labelnames:
            self._series(())

    def _series(self, labels: tuple[str, ...]) -> list[int]:
        if labels not in self._counts:
            self._counts[labels] = [0] * (len(self._buckets) + 1)
            self._sums[labels] = 0.0
        return self._counts[labels]

    def observe(self, value: float, times: int = 1, labels: tuple[str, ...] = ()) -> None:
        with self._lock:
            self._series(labels)[bisect_left(self._buckets, value)] += times
            self._sums[labels] += value * times

    def observe_all(self, values: NDArray[np.float64], labels: tuple[str, ...] = ()) -> None:
        added = np.bincount(self._bounds.searchsorted(values), minlength=len(self._buckets) + 1)
        with self._lock:
            self._counts[labels] = list(map(add, self._series(labels), added.tolist()))
            self._sums[labels] += float(values.sum())

    def collect(self) -> Iterator[HistogramMetricFamily]:
        family = HistogramMetricFamily(self._name, self._documentation, labels=self._labelnames)
        bounds = [*map(floatToGoString, self._buckets), "+Inf"]
        with self._lock:
            for labels, counts in self._counts.items():
                buckets = list(zip(bounds, accumulate(counts), strict=True))
                family.add_metric(labels, buckets, self._sums[labels])
        yield family


class SnapshotGauge(_Family):
    """A gauge whose series are replaced all at once, so that none outlives the thing it describes."""

    _values: Mapping[tuple[str | int, ...], float] = {}

    def replace(self, owners: Collection[str], values: Iterable[tuple[tuple[str | int, ...], float]]) -> None:
        """Replace the series whose first label is one of the `owners`."""
        with self._lock:
            kept = {labels: value for labels, value in self._values.items() if labels[0] not in owners}
            self._values = kept | dict(values)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(self._name, self._documentation, labels=self._labelnames)
        for labels, value in self._values.items():
            family.add_metric([str(label) for label in labels], value)
        yield family


class EventTally:
    """One classifier's events by label and stage. Null is the empty string, which no label can be."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._totals: Counter[tuple[str, str]] = Counter({("", "none"): 0})
        self._current_labels: frozenset[str] | None = None
        # Batches are counted in this table, by code and stage. A scrape or a new model moves it to `_totals`.
        self._names: tuple[str, ...] = ()
        self._table = np.zeros(len(STAGES), np.int64)

    def add(self, names: tuple[str, ...], codes: NDArray[np.int32], stages: NDArray[np.uint8]) -> None:
        """Count a batch. `codes` index `names`, with -1 for null; `stages` index `STAGES`."""
        cells = (len(names) + 1) * len(STAGES)
        added = np.bincount((codes + 1) * len(STAGES) + stages, minlength=cells)
        with self._lock:
            if names is self._names:
                self._table += added
            else:
                self._move_to_totals()
                self._names, self._table = names, added

    def keep_only(self, labels: Iterable[str]) -> None:
        """Drop the series of every other label, also when a late batch still carries one."""
        with self._lock:
            self._current_labels = frozenset(("", *labels))
            self._move_to_totals()

    def _move_to_totals(self) -> None:
        names = ("", *self._names)
        for cell in np.flatnonzero(self._table).tolist():
            code, stage = divmod(cell, len(STAGES))
            self._totals[names[code], STAGES[stage]] += self._table.item(cell)
        self._table[:] = 0
        if self._current_labels is not None:
            for series in [series for series in self._totals if series[0] not in self._current_labels]:
                del self._totals[series]

    def totals(self) -> list[tuple[tuple[str, str], int]]:
        with self._lock:
            self._move_to_totals()
            return sorted(self._totals.items())


class EventCounter(_Family):
    """Every classifier's `EventTally`."""

    def __init__(self, name: str, documentation: str, *, registry: CollectorRegistry) -> None:
        super().__init__(name, documentation, ("classifier", "label", "stage"), registry=registry)
        self._tallies: dict[str, EventTally] = {}

    def labels(self, classifier: str) -> EventTally:
        return self._tallies.setdefault(classifier, EventTally())

    def collect(self) -> Iterator[CounterMetricFamily]:
        family = CounterMetricFamily(self._name, self._documentation, labels=self._labelnames)
        for classifier, tally in self._tallies.copy().items():
            for (label, stage), count in tally.totals():
                # One lone surrogate in a label would otherwise fail every scrape.
                family.add_metric(
                    [classifier, label.encode(errors="backslashreplace").decode(), stage], count
                )
        yield family
