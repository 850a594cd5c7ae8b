"""The model that labels the next batch."""

from typing import Self

from siftline.api import Classifier
from siftline.ops.metrics import Metrics
from siftline.settings import Settings


class ModelSource:
    """Holds the current model."""

    current: Classifier

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self.ready = False

    def __enter__(self) -> Self:
        self.reload()
        self.ready = True
        return self

    def __exit__(self, *_: object) -> None:
        self.ready = False

    def reload(self) -> None:
        self.current = Classifier.from_settings(self._settings)
        self._metrics.set_model(self.current)

    def wait(self, timeout: float) -> bool:
        return self.ready
