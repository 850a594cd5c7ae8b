"""The model that labels the next batch, kept current by threads that the loop never waits for."""

from collections.abc import Callable
from threading import Event, Thread
from typing import Self

from structlog.contextvars import bind_contextvars

from siftline.api import Classifier
from siftline.errors import SiftlineError
from siftline.live.builder import Builder
from siftline.live.publisher import Publisher
from siftline.live.references.topic import Follower
from siftline.ops.metrics import ModelMetrics
from siftline.settings import Settings
from siftline.settings.classifiers import naming

# Seconds that leaving waits for each thread. A build cannot be interrupted, and its result is not needed.
JOIN_SECONDS = 1.0


class LiveModel:
    """Runs a `Follower` of the references topic and a `Builder`, and gives what they last published."""

    def __init__(self, settings: Settings, metrics: ModelMetrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._stopping, self._started = Event(), Event()
        self._follower = Follower(settings, metrics, self._stopping) if settings.references_topic else None
        self._publisher = Publisher(metrics)
        self._builder = Builder(settings, metrics, self._follower, self._publisher, self._stopping)
        self._threads: list[Thread] = []
        self._failure: Exception | None = None

    def __enter__(self) -> Self:
        builder, follower = self._builder, self._follower
        self._metrics.model_stale.set_function(lambda: builder.failing or bool(follower and follower.failing))
        self._spawn("builder", lambda: builder.run(on_first_model=self._started.set))
        if follower:
            self._spawn("follower", lambda: follower.run(after_poll=self._publisher.add_latest_corrections))
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        for thread in self._threads:
            thread.join(JOIN_SECONDS)

    def stop(self) -> None:
        """Ask the threads to end."""
        self._stopping.set()

    def wait(self, timeout: float) -> bool:
        """Whether the first model is there, with all of the topic in it. Raises what keeps it from coming."""
        return self._started.wait(timeout) and self.current is not None

    @property
    def current(self) -> Classifier:
        """The model for the next batch."""
        if self._failure:
            raise self._failure
        if self._publisher.model is None:
            raise SiftlineError("the model is not loaded yet")
        return self._publisher.model

    def reload(self) -> None:
        """Read the files again, and accept any loss. Takes no lock, so a signal handler may call it."""
        self._builder.signalled = True

    def _spawn(self, name: str, job: Callable[[], None]) -> None:
        def run() -> None:
            if self._settings.table_name:
                bind_contextvars(classifier=self._settings.name)
            try:
                with naming(self._settings):
                    job()
            except Exception as error:  # A worker that no longer hears of corrections must not carry on.
                self._failure = error
                self._started.set()

        self._threads.append(Thread(target=run, name=name, daemon=True))
        self._threads[-1].start()
