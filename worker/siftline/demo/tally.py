"""The figures that the demo shows, taken from what came out of the worker."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping

import numpy as np

from siftline.demo.rig import Result
from siftline.wording import printable, shorten

# Results that the rate and the quantiles look back on: steadier against more current.
WINDOW = 10_000


def label_name(label: str | None) -> str:
    return "null" if label is None else printable(shorten(label, 24))


def mix(labels: Counter[str | None]) -> str:
    return ", ".join(f"{label_name(label)} {count:,}" for label, count in labels.most_common())


class Tally:
    """Labels and stages are the first classifier's."""

    def __init__(self, copies: Mapping[str, int] | None = None) -> None:
        """`copies` is kept current by whoever reads the routes' topics."""
        self._copies = copies or {}
        self._other_labels: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
        self.labels: Counter[str | None] = Counter()
        self.stages: Counter[str] = Counter()
        self.dead_letters = 0
        self.model = ""
        self._latencies: deque[float] = deque(maxlen=WINDOW)
        self._arrivals: deque[float] = deque([time.monotonic()], maxlen=WINDOW + 1)

    def add(self, results: list[Result]) -> None:
        self._latencies += [result.seconds for result in results]
        self._arrivals += [time.monotonic()] * len(results)
        for result in results:
            if result.verdict is None:
                self.dead_letters += 1
            else:
                self.labels[result.verdict.label] += 1
                self.stages[result.verdict.stage] += 1
                self.model = result.verdict.model
                for name, label in result.other_labels:
                    self._other_labels[name][label] += 1

    def beside(self) -> list[str]:
        """A line for each further classifier, and for each route's topic."""
        return [
            *(f"{name}: {mix(labels)}" for name, labels in self._other_labels.items()),
            *(f"routed to {topic}: {count:,}" for topic, count in self._copies.items()),
        ]

    def figures(self) -> str:
        """The count, the throughput, and the time from producing an event to reading its label."""
        line = f"{self.labels.total():,} labelled"
        if self.dead_letters:
            line += f"   {self.dead_letters:,} dead-lettered"
        if not self._latencies:
            return line
        rate = len(self._latencies) / max(self._arrivals[-1] - self._arrivals[0], 1e-3)
        median, tail = np.percentile(self._latencies, [50, 99]) * 1000
        return f"{line}   {rate:,.0f} events/s   latency p50 {median:.1f} ms, p99 {tail:.1f} ms"
