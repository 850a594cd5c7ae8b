"""Every metric of a worker. The table in docs/metrics.md is made from these declarations."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from prometheus_client import Counter, Gauge, ProcessCollector, disable_created_metrics

from siftline.model.results import Predictions
from siftline.ops.collectors import BatchHistogram, EventCounter, Registry, SnapshotGauge

if TYPE_CHECKING:
    from siftline.api import Classifier

# More buckets give finer quantiles and cost a series each, so they are dense only where values fall.
# A quiet worker takes a few milliseconds a batch, a backlog tens of them, and a broker fail-over seconds.
LATENCY_BUCKETS = (
    *(0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.075),
    *(0.1, 0.15, 0.25, 0.5, 1, 2.5, 10, 30, 120),
)
# Age runs from the latency itself to a topic read from its start.
AGE_BUCKETS = (0.002, 0.005, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5, 15, 60, 300, 1800, 21600, 86400)
STEP_BUCKETS = (0.00005, 0.0002, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 10)
CONFIDENCE_BUCKETS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1)


class Metrics:
    """One worker's metrics, in a registry of their own. Any thread may use them."""

    def __init__(self) -> None:
        # Prometheus ignores the `_created` twin of each counter, yet would store it.
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = Registry()
        ProcessCollector(registry=registry)

        def counter(name: str, documentation: str, *labels: str) -> Counter:
            return Counter(f"siftline_{name}", documentation, labels, registry=registry)

        def gauge(name: str, documentation: str, *labels: str) -> Gauge:
            return Gauge(f"siftline_{name}", documentation, labels, registry=registry)

        def histogram(
            name: str, documentation: str, buckets: Sequence[float], *labels: str
        ) -> BatchHistogram:
            return BatchHistogram(
                f"siftline_{name}", documentation, labels, buckets=buckets, registry=registry
            )

        self._events = EventCounter(
            "siftline_events", "Events labelled and committed. The label null is empty.", registry=registry
        )
        self._dead_letters = counter("dead_letters", "Records committed as dead letters.", "reason")
        self.tombstones = counter("tombstones", "Keyed tombstones passed through and committed.")
        self._reviews = counter("reviews", "Events copied to the review topic and committed.", "classifier")
        self.routed = counter("routed", "Copies that routes made, once committed.", "topic")
        self.restamped = counter(
            "restamped", "Events committed under the time of writing, since their own would expire at once."
        )
        self._latency = histogram(
            "event_latency_seconds", "From the poll to the broker's acknowledgement.", LATENCY_BUCKETS
        )
        self._age = histogram(
            "event_age_seconds", "From the record's timestamp to the broker's acknowledgement.", AGE_BUCKETS
        )
        self._steps = histogram(
            "stage_seconds", "Time a batch spends in each step of the loop.", STEP_BUCKETS, "stage"
        )
        self._confidence = histogram(
            "confidence", "Confidence of the committed events.", CONFIDENCE_BUCKETS, "classifier"
        )
        self._lag = SnapshotGauge(
            "siftline_consumer_lag",
            "Records not yet committed, in each partition that this worker holds.",
            ("topic", "partition"),
            registry=registry,
        )
        self.rebalances = counter("rebalances", "Changes to this worker's partitions.")
        self.commit_failures = counter("commit_failures", "Commits that failed; their events are read again.")
        self.offset_gaps = counter("offset_gaps", "Times that retention deleted input before it was read.")
        self.ready = gauge("ready", "1 while /readyz passes.")

        self._model = SnapshotGauge(
            "siftline_model_info", "1, for the model in use.", ("classifier", "version"), registry=registry
        )
        self._references = gauge("references", "References in the model.", "classifier")
        self._reference_bytes = gauge(
            "reference_bytes", "Bytes of reference text in the model.", "classifier"
        )
        self._references_limit = gauge("references_limit", "The setting max_references.", "classifier")
        self._reference_bytes_limit = gauge(
            "reference_bytes_limit", "The setting max_reference_bytes.", "classifier"
        )
        self._reloads = counter(
            "reloads", "Attempts to rebuild the model after its sources changed.", "classifier", "result"
        )
        self._model_stale = gauge(
            "model_stale",
            "1 while a broken source, or a held or refused reload, keeps an older model in use.",
            "classifier",
        )
        self._reference_records = counter(
            "reference_records", "Records read from the references topic.", "classifier", "result"
        )

    def of_classifier(self, name: str = "") -> "ModelMetrics":
        """The name is empty for a worker without classifier tables."""
        return ModelMetrics(self, name)

    def count_dead_letters(self, reasons: Iterable[str]) -> None:
        for reason in reasons:
            self._dead_letters.labels(reason).inc()

    def expect_dead_letters(self, reasons: Iterable[str]) -> None:
        """Start each reason at 0: Prometheus cannot see the step from no series to a first dead letter."""
        for reason in reasons:
            self._dead_letters.labels(reason)

    def time_events(
        self, latency: float, timestamps_ms: Sequence[int] | NDArray[np.int64], acknowledged_at: float
    ) -> None:
        """Time a batch: seconds from its poll to its acknowledgement, which came at a `time.time()`."""
        self._latency.observe(latency, len(timestamps_ms))
        stamps = np.asarray(timestamps_ms, np.float64)
        # Kafka gives -1 for no timestamp, and a producer's clock may run ahead of ours.
        self._age.observe_all(np.maximum(acknowledged_at - stamps[stamps >= 0] / 1000, 0))

    def time_step(self, step: str, seconds: float) -> None:
        self._steps.observe(seconds, labels=(step,))

    def set_lag(self, topics: Collection[str], lags: Mapping[tuple[str, int], int]) -> None:
        """Report the lag by (topic, partition). Any other partition of these topics loses its series."""
        self._lag.replace(topics, lags.items())


class ModelMetrics:
    """One classifier's series. Each starts at 0, so that Prometheus sees its first step."""

    def __init__(self, metrics: Metrics, name: str) -> None:
        self._name, self._model, self._confidence = name, metrics._model, metrics._confidence
        self._confidence.observe(0, times=0, labels=(name,))
        self._events = metrics._events.labels(name)
        self._references = metrics._references.labels(name)
        self._reference_bytes = metrics._reference_bytes.labels(name)
        self._references_limit = metrics._references_limit.labels(name)
        self._reference_bytes_limit = metrics._reference_bytes_limit.labels(name)
        self.reviews = metrics._reviews.labels(name)
        self.model_stale = metrics._model_stale.labels(name)
        self.reloads = {
            result: metrics._reloads.labels(name, result) for result in ("ok", "failed", "held", "refused")
        }
        self.reference_records = {
            result: metrics._reference_records.labels(name, result) for result in ("ok", "bad")
        }

    def count_events(self, predictions: Predictions, without: Sequence[int] = ()) -> None:
        """Count a committed batch, but for the rows `without`, which became dead letters after all."""
        codes, stages, confidences = predictions.codes, predictions.stages, predictions.confidences
        if without:
            codes, stages = np.delete(codes, without), np.delete(stages, without)
            confidences = np.delete(confidences, without)
        self._events.add(predictions.names, codes, stages)
        self._confidence.observe_all(confidences, (self._name,))

    def set_model(self, model: "Classifier") -> None:
        self._model.replace([self._name], [((self._name, model.version), 1)])
        self._events.keep_only(model.labels)
        self._references.set(len(model.references))
        self._reference_bytes.set(model.reference_bytes)
        self._references_limit.set(model.options.max_references)
        self._reference_bytes_limit.set(model.options.max_reference_bytes)
