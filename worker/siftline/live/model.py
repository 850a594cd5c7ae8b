"""The model that labels the next batch, kept current by threads that the loop never waits for."""

import ctypes
import gc
import math
import platform
import time
from collections.abc import Callable
from functools import partial
from threading import Event, Lock, Thread
from typing import Self

import structlog

from siftline.api import Classifier
from siftline.errors import SiftlineError
from siftline.live.layers import Build, Files
from siftline.live.references.topic import Follower
from siftline.live.schedule import RebuildSchedule, Work
from siftline.live.watch import FileWatcher
from siftline.ops.metrics import Metrics
from siftline.settings import Settings

log = structlog.get_logger(__name__)

# Seconds between the builder's looks for work: added to each reload, against wake-ups while idle.
TICK_SECONDS = 0.2
# Seconds between two stop-gap models under a steady feed: added to a correction's delay, against CPU.
REFRESH_SECONDS = 1.0
# Seconds after a swap by which the batches of the old model are committed, so that its memory can go.
TIDY_SECONDS = 1.0
# Seconds that leaving waits for each thread. A build cannot be interrupted, and its result is not needed.
JOIN_SECONDS = 1.0
# Seconds before a failed reload is tried again. They double with each failure, up to the second figure.
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 1.0, 60.0


class LiveModel:
    """Loads the model in the background, and replaces it when its files or the references topic change."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._stopping, self._started = Event(), Event()
        self._watcher = FileWatcher(
            [settings.dictionary, settings.references, settings.model], settings.reload_interval
        )
        self._follower = Follower(settings, metrics, self._stopping) if settings.references_topic else None
        self._pace = RebuildSchedule()
        self._threads: list[Thread] = []
        self._files: Files | None = None
        self._build: Build | None = None
        self._model: Classifier | None = None
        self._failure: Exception | None = None
        self._broken: dict[str, float] = {}
        """By source whose last reload failed: the seconds that its retry waits."""
        self._retry_at: dict[str, float] = {}
        self._reload_asked = False
        self._tidy_at = math.inf
        self._publishing = Lock()
        self._published_arrival, self._refresh_at = 0, 0.0

    def __enter__(self) -> Self:
        follower = self._follower
        self._metrics.model_stale.set_function(lambda: bool(self._broken or (follower and follower.failing)))
        self._spawn("builder", self._keep_building)
        if follower:
            self._spawn("follower", lambda: follower.run(self._refresh))
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(JOIN_SECONDS)

    def wait(self, timeout: float) -> bool:
        """Whether the first model is there, with all of the topic in it. Raises what keeps it from coming."""
        return self._started.wait(timeout) and self.current is not None

    @property
    def current(self) -> Classifier:
        """The model for the next batch."""
        if self._failure:
            raise self._failure
        if self._model is None:
            raise SiftlineError("the model is not loaded yet")
        return self._model

    def reload(self) -> None:
        """Read the files again, changed or not. Takes no lock, so a signal handler may call it."""
        self._reload_asked = True

    def _spawn(self, name: str, job: Callable[[], None]) -> None:
        def run() -> None:
            try:
                job()
            except Exception as error:  # A worker that no longer hears of corrections must not carry on.
                self._failure = error
                self._started.set()

        self._threads.append(Thread(target=run, name=name, daemon=True))
        self._threads[-1].start()

    def _keep_building(self) -> None:
        while not self._load_files():
            if self._stopping.wait(TICK_SECONDS):
                return
        self._started.set()
        waiting_since, tried = None, None
        while not self._stopping.wait(TICK_SECONDS):
            if time.monotonic() > self._tidy_at:
                self._tidy_at = math.inf
                _return_freed_memory()
            if self._retry_due("files"):
                self._read_again()
            if self._retry_due("topic"):
                self._attempt("topic", partial(self._load_topic, self._files, "whole"))
            if self._reload_asked or self._watcher.settled():
                self._reload_asked = False
                self._attempt("files", self._load_files)
            state, now = self._topic_state(), time.monotonic()
            waiting_since = None if state in (None, tried) else waiting_since or now
            if work := self._pace.due(now, waiting_since):
                # What arrives during this build has been waiting, at worst, since its start.
                waiting_since, tried = now, state
                self._attempt("topic", partial(self._load_topic, self._files, work))

    def _topic_state(self) -> tuple[object, int] | None:
        """None while the model has everything that the follower has."""
        store, build = self._follower.store if self._follower else None, self._build
        if store is None or build is None or (store is build.store and not build.behind):
            return None
        return store, store.arrival

    def _attempt(self, source: str, load: Callable[[], bool]) -> None:
        try:
            loaded = load()
        except Exception as error:  # Whatever a file or a record holds, the old model is better than none.
            pause = min(2 * self._broken.get(source, 0) or FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS)
            self._broken[source], self._retry_at[source] = pause, time.monotonic() + pause
            self._metrics.reloads.labels("failed").inc()
            unexpected = not isinstance(error, SiftlineError)
            log.error(
                "reload failed; keeping the model",
                source=source,
                error=str(error),
                retry_seconds=pause,
                exc_info=unexpected,
            )
            return
        if loaded:
            for mended in (source, "topic"):
                self._broken.pop(mended, None)
                self._retry_at.pop(mended, None)
            self._metrics.reloads.labels("ok").inc()

    def _retry_due(self, source: str) -> bool:
        """True once for each failure, when its pause is over."""
        due = time.monotonic() >= self._retry_at.get(source, math.inf)
        if due:
            del self._retry_at[source]
        return due

    def _read_again(self) -> None:
        self._watcher.forget_reading()
        # With no watcher to bring us back, the signal has to stand.
        self._reload_asked |= not self._settings.reload_interval

    def _load_files(self) -> bool:
        """False if the files changed while they were read: half of one may look like a whole."""
        self._watcher.begin_reading()
        if self._follower is None:
            model = Classifier.from_settings(self._settings)
            if self._torn():
                return False
            self._publish(Build(model))
            return True
        files = Files.read(self._settings)
        return not self._torn() and self._load_topic(files, "whole")

    def _torn(self) -> bool:
        # A look that fails counts as a change too, and the next look may find none.
        if torn := self._watcher.changed():
            self._read_again()
        return torn

    def _load_topic(self, files: Files | None, work: Work) -> bool:
        assert files is not None
        assert self._follower is not None
        while (store := self._follower.store) is None:
            if self._stopping.wait(TICK_SECONDS / 4):
                return False
        # Under a flood, builds follow each other too closely for the tidying after a swap.
        _return_freed_memory()
        last, started, cpu_before = self._build, time.monotonic(), time.thread_time()
        try:
            build = files.build(store, draft_of=last.model if last and work == "draft" else None)
        finally:
            ended, spent = time.monotonic(), time.thread_time() - cpu_before
            log.debug(
                "model built", work=work, seconds=round(ended - started, 2), cpu_seconds=round(spent, 2)
            )
            # The first build also loads or compiles the kernels, so it says nothing of the next.
            if last:
                self._pace.built(work, started, ended, spent)
        self._files = files
        self._publish(build)
        return True

    def _refresh(self) -> None:
        """Let new corrections decide their own texts at once, long before a rebuild has learned from them."""
        build = self._build
        store = build.store if build else None
        if store and store.arrival > self._published_arrival and time.monotonic() >= self._refresh_at:
            self._refresh_at = time.monotonic() + REFRESH_SECONDS
            self._publish()

    def _publish(self, new: Build | None = None) -> None:
        with self._publishing:
            build = self._build = new or self._build
            assert build is not None
            self._published_arrival = build.store.arrival if build.store else 0
            model = build.with_latest()
            self._metrics.set_model(model)
            self._model = model
        if new:
            self._tidy_at = time.monotonic() + TIDY_SECONDS
            log.info(
                "model loaded",
                version=model.version,
                labels=len(model.labels),
                references=len(model.references),
            )


def _return_freed_memory() -> None:
    """Cycles in kafka-python would hold the replaced model, and glibc the build's scratch space."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
