"""The live models of a worker: one for each of its classifiers."""

from contextlib import ExitStack
from typing import Self

from siftline.api import Classifier
from siftline.live.model import LiveModel
from siftline.ops.metrics import Metrics
from siftline.settings import Settings
from siftline.settings.classifiers import classifiers_of


class LiveClassifiers(ExitStack):
    """Each classifier's settings, metrics and live model. The models load once it is entered."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        super().__init__()
        self.settings = classifiers_of(settings)
        self.metrics = [metrics.of_classifier(each.table_name) for each in self.settings]
        self._models = list(map(LiveModel, self.settings, self.metrics))

    def __enter__(self) -> Self:
        for model in self._models:
            self.enter_context(model)
        # Callbacks run last to first, so every model is told to stop before any is waited for.
        for model in self._models:
            self.callback(model.stop)
        return self

    def wait(self, timeout: float) -> bool:
        """Whether every first model is there. Raises what keeps one from coming."""
        loading = [model for model in self._models if not model.wait(0)]
        return not loading or (loading[0].wait(timeout) and self.wait(0))

    @property
    def current(self) -> list[Classifier]:
        """The models for the next batch."""
        return [model.current for model in self._models]

    def reload(self) -> None:
        """Read the files again, changed or not. Takes no lock, so a signal handler may call it."""
        for model in self._models:
            model.reload()
