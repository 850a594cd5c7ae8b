"""Build a new model when the files or the references topic change, and keep the old one if that fails."""

import ctypes
import gc
import math
import platform
import time
from collections.abc import Callable
from functools import partial
from threading import Event

import structlog

from siftline.errors import SiftlineError
from siftline.live.layers import Build, Files, check_thresholds
from siftline.live.publisher import Publisher
from siftline.live.references.topic import Follower
from siftline.live.retries import Retries, Source
from siftline.live.routed_labels import check_routed_labels
from siftline.live.schedule import RebuildSchedule, Work
from siftline.live.watch import FileWatcher
from siftline.loading import load_classifier
from siftline.ops.metrics import ModelMetrics
from siftline.settings import Settings

log = structlog.get_logger(__name__)

# Seconds between the builder's looks for work: added to each reload, against wake-ups while idle.
TICK_SECONDS = 0.2
# Seconds after a swap by which the batches of the old model are committed, so that its memory can go.
TIDY_SECONDS = 1.0


class Builder:
    """Runs on a thread of its own."""

    def __init__(
        self,
        settings: Settings,
        metrics: ModelMetrics,
        follower: Follower | None,
        publisher: Publisher,
        stopping: Event,
    ) -> None:
        self._settings, self._metrics, self._stopping = settings, metrics, stopping
        self._follower, self._publisher = follower, publisher
        self._watcher = FileWatcher(
            [settings.dictionary, *settings.references, settings.model], settings.reload_interval
        )
        self._schedule, self._retries = RebuildSchedule(), Retries()
        self._files: Files | None = None
        self._tidy_at = math.inf
        self.reload_asked = False

    @property
    def failing(self) -> bool:
        """The published model is older than its sources, because one of them cannot be used."""
        return self._retries.any_failing

    def run(self, on_first_model: Callable[[], None]) -> None:
        """Build until stopped. Only a failure of the first build is raised."""
        while not self._load_files():
            if self._stopping.wait(TICK_SECONDS):
                return
        on_first_model()
        waiting_since, tried = None, None
        while not self._stopping.wait(TICK_SECONDS):
            if time.monotonic() > self._tidy_at:
                self._tidy_at = math.inf
                _return_freed_memory()
            if self._retries.take_due("files"):
                self._read_again()
            if self._retries.take_due("topic"):
                self._attempt("topic", partial(self._load_topic, self._files, "whole"))
            if self.reload_asked or self._watcher.settled():
                self.reload_asked = False
                self._attempt("files", self._load_files)
            state, now = self._topic_state(), time.monotonic()
            waiting_since = None if state in (None, tried) else waiting_since or now
            if work := self._schedule.due(now, waiting_since):
                # What arrives during this build has been waiting, at worst, since its start.
                waiting_since, tried = now, state
                self._attempt("topic", partial(self._load_topic, self._files, work))

    def _topic_state(self) -> tuple[object, int] | None:
        """What the follower has read so far; None while the last build has all of that."""
        store, build = self._follower.store if self._follower else None, self._publisher.build
        if store is None or build is None or (store is build.store and not build.behind):
            return None
        return store, store.arrival

    def _attempt(self, source: Source, load: Callable[[], bool]) -> None:
        try:
            loaded = load()
        except Exception as error:  # Whatever a file or a record holds, the old model is better than none.
            self._metrics.reloads["failed"].inc()
            log.error(
                "reload failed; keeping the model",
                source=source,
                error=str(error),
                retry_seconds=self._retries.failed(source),
                exc_info=not isinstance(error, SiftlineError),
            )
            return
        if loaded:
            # A build from new files takes in the topic too.
            self._retries.mended(source)
            self._retries.mended("topic")
            self._metrics.reloads["ok"].inc()

    def _read_again(self) -> None:
        self._watcher.forget_reading()
        # With reload_interval 0 the watcher never looks, so it is this flag that brings us back.
        self.reload_asked |= not self._settings.reload_interval

    def _load_files(self) -> bool:
        """False if the files changed while they were read: half of one may look like a whole."""
        self._watcher.begin_reading()
        if self._follower is None:
            model = load_classifier(self._settings)
            if self._changed_while_read():
                return False
            self._publish(Build(model))
            return True
        files = Files.read(self._settings)
        return not self._changed_while_read() and self._load_topic(files, "whole")

    def _changed_while_read(self) -> bool:
        # A look that fails counts as a change too, and the next look may find none.
        if changed := self._watcher.changed():
            self._read_again()
        return changed

    def _load_topic(self, files: Files | None, work: Work) -> bool:
        """Build from these files and the topic. False if the worker stops before the topic is read."""
        assert files is not None
        assert self._follower is not None
        while (store := self._follower.store) is None:
            if self._stopping.wait(TICK_SECONDS / 4):
                return False
        # Under a flood, builds follow each other too closely for the tidying after a swap.
        _return_freed_memory()
        last, started, cpu_before = self._publisher.build, time.monotonic(), time.thread_time()
        try:
            build = files.build(store, draft_of=last.model if last and work == "draft" else None)
        finally:
            ended, spent = time.monotonic(), time.thread_time() - cpu_before
            log.debug(
                "model built", work=work, seconds=round(ended - started, 2), cpu_seconds=round(spent, 2)
            )
            # The first build also loads or compiles the kernels, so it says nothing of the next.
            if last:
                self._schedule.built(work, started, ended, spent)
        check_thresholds(build.model, starting=last is None)
        self._publish(build)
        self._files = files
        return True

    def _publish(self, build: Build) -> None:
        starting = self._publisher.build is None
        for warning in check_routed_labels(self._settings, build.model.labels, starting=starting):
            log.warning("a route waits for its label", detail=warning)
        self._publisher.publish(build)
        self._tidy_at = time.monotonic() + TIDY_SECONDS


def _return_freed_memory() -> None:
    """Cycles in kafka-python would hold the replaced model, and glibc the build's scratch space."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
