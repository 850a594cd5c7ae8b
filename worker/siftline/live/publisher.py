"""Hand the loop its model: the last build, with the corrections that have arrived since."""

import time
from threading import Lock

import structlog

from siftline.api import Classifier
from siftline.live.layers import Build
from siftline.ops.metrics import ModelMetrics

log = structlog.get_logger(__name__)

# The least seconds between two updates with the latest corrections. More delays each one, and saves CPU.
REFRESH_SECONDS = 1.0


class Publisher:
    """The builder's thread and the follower's both publish. The loop only reads `model`."""

    def __init__(self, metrics: ModelMetrics) -> None:
        self._metrics = metrics
        self.build: Build | None = None
        self.model: Classifier | None = None
        self._lock = Lock()
        self._published_arrival, self._refresh_at = 0, 0.0

    def publish(self, build: Build) -> None:
        model = self._replace_model(build)
        log.info(
            "model loaded", version=model.version, labels=len(model.labels), references=len(model.references)
        )

    def add_latest_corrections(self) -> None:
        """Let new corrections decide their own texts at once, long before a rebuild has learned from them."""
        store = self.build.store if self.build else None
        if store and store.arrival > self._published_arrival and time.monotonic() >= self._refresh_at:
            self._refresh_at = time.monotonic() + REFRESH_SECONDS
            self._replace_model(None)

    def _replace_model(self, new: Build | None) -> Classifier:
        with self._lock:
            build = self.build = new or self.build
            assert build is not None
            self._published_arrival = build.store.arrival if build.store else 0
            model = build.with_latest()
            self._metrics.set_model(model)
            self.model = model
        return model
