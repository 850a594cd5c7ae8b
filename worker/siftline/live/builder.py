"""Build a new model when the files or the references topic change, and keep the old one if in doubt."""

import ctypes
import gc
import math
import platform
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import Event

import structlog

from siftline.errors import SiftlineError
from siftline.guards.holdout import Holdout, UnderFloor
from siftline.guards.known_rows import all_references, refitted_to
from siftline.live.guard import Guard, OnLoss, Stopped
from siftline.live.layers import Build, Files, Sources, check_thresholds
from siftline.live.publisher import Publisher
from siftline.live.references.store import ReferenceStore
from siftline.live.references.topic import Follower
from siftline.live.retries import Retries, Source
from siftline.live.routed_labels import check_routed_labels
from siftline.live.schedule import RebuildSchedule, Work
from siftline.live.watch import FileWatcher
from siftline.loading import load_classifier
from siftline.model.assembly import is_multi_label
from siftline.model.text.normalising import text_key
from siftline.ops.metrics import ModelMetrics
from siftline.settings import Settings
from siftline.threads import cpu_seconds

log = structlog.get_logger(__name__)

# Seconds between the builder's looks for work: added to each reload, against wake-ups while idle.
TICK_SECONDS = 0.2
# Seconds after a swap by which the batches of the old model are committed, so that its memory can go.
TIDY_SECONDS = 1.0


class Builder:
    """Watches the files and the topic's store, builds models from them, and publishes those that pass.

    It runs on a thread of its own.
    """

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
            [settings.dictionary, *settings.references, settings.model, settings.holdout],
            settings.reload_interval,
        )
        self._schedule, self._retries = RebuildSchedule(), Retries()
        self._guard = Guard()
        self._sources: Sources | None = None
        """Those of the last model that passed the guard."""
        self._stopped: set[Source] = set()
        """The sources whose latest change the guard has held or refused."""
        self._stand_in: Files | None = None
        """While a replaced topic is stopped: the last model's own references, for corrections to lie over."""
        self._tidy_at = math.inf
        self._read_asked = False
        self.signalled = False
        """A SIGHUP has come. The signal's handler sets it."""
        self._files_at_signal: object = None
        """How the files looked at a SIGHUP that no reload has answered yet."""

    @property
    def failing(self) -> bool:
        """The published model is older than its sources: one cannot be used, or the guard stopped it."""
        return self._retries.any_failing or bool(self._stopped)

    def run(self, on_first_model: Callable[[], None]) -> None:
        """Build until stopped. Only a failure of the first build is raised."""
        while not self._load_files():
            if self._stopping.wait(TICK_SECONDS):
                return
        on_first_model()
        waiting_since, last_tried = None, None
        while not self._stopping.wait(TICK_SECONDS):
            if time.monotonic() > self._tidy_at:
                self._tidy_at = math.inf
                _return_freed_memory()
            if self._retries.take_due("files"):
                self._read_again()
            if self._retries.take_due("topic"):
                self._attempt("topic", partial(self._load_topic, "whole"))
            if self.signalled or self._read_asked or self._watcher.settled():
                self._attempt("files", self._load_files)
            state, now = self._topic_state(), time.monotonic()
            # A state that was built from already, and failed, waits for its retry and not for the schedule.
            waiting_since = None if state in (None, last_tried) else waiting_since or now
            if work := self._schedule.due(now, waiting_since):
                # What arrives during this build has been waiting, at worst, since its start.
                waiting_since, last_tried = now, state
                self._attempt("topic", partial(self._load_topic, work))

    def _topic_state(self) -> tuple[object, int] | None:
        """What the follower has read so far; None while the last build has all of that."""
        store, build = self._follower.store if self._follower else None, self._publisher.build
        if store is None or build is None or (store is build.store and not build.behind):
            return None
        return store, store.arrival

    def _attempt(self, source: Source, load: Callable[[], bool]) -> None:
        """Run `load`, which says whether it published a model, and log and count how it went."""
        try:
            loaded = load()
        except Stopped as stop:
            self._retries.mended(source)
            self._stopped.add(source)
            self._metrics.reloads[stop.result].inc()
            log.error(
                f"reload {stop.result}; keeping the model", source=source, reason=str(stop), **stop.changes
            )
            return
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
            if source == "topic" and self._stopped == {"files", "topic"}:
                # The files' model may have been stopped for what the topic held then.
                self._read_again()
            self._stopped -= {source, "topic"}

    def _read_again(self) -> None:
        self._watcher.forget_reading()
        # With reload_interval 0 the watcher never looks, so it is this flag that brings us back.
        self._read_asked |= not self._settings.reload_interval

    def _load_files(self) -> bool:
        """False if the files changed while they were read: half of one may look like a whole."""
        signalled, self.signalled, self._read_asked = self.signalled, False, False
        files_now = self._watcher.begin_reading()
        if signalled:
            self._files_at_signal = files_now
        on_loss: OnLoss = "accept" if files_now == self._files_at_signal else "hold"
        if self._follower is None:
            model = load_classifier(self._settings)
            holdout = Holdout.read(self._settings, multi_label=model.multi_label)
            if self._changed_while_read():
                return False
            self._offer(Build(model), Sources(None, holdout), on_loss)
        else:
            files = Files.read(self._settings)
            holdout = Holdout.read(
                self._settings, multi_label=is_multi_label(files.dictionary, files.options)
            )
            if self._changed_while_read() or not (store := self._wait_for_store()):
                return False
            sources = Sources(files, holdout, store).without_erased()
            self._offer(self._build(sources, "whole"), sources, on_loss)
        self._files_at_signal = None
        return True

    def _changed_while_read(self) -> bool:
        # A look that fails counts as a change too. The next may find the files as they were, so ask for them.
        if changed := self._watcher.changed():
            self._read_again()
        return changed

    def _wait_for_store(self) -> ReferenceStore | None:
        """None if the worker stops before the topic is read."""
        assert self._follower is not None
        while (store := self._follower.store) is None:
            if self._stopping.wait(TICK_SECONDS / 4):
                return None
        return store

    def _load_topic(self, work: Work) -> bool:
        """Build from the last good files, and the topic as it is now."""
        last, store = self._sources, self._wait_for_store()
        assert last is not None
        assert last.files is not None
        assert store is not None
        if not last.files.erased <= store.erased():
            # An erasure is gone from the topic, so a new worker would have the file's row.
            self._read_again()
        sources = last._replace(store=store).without_erased()
        self._sources = sources._replace(store=last.store)
        # Records are written on purpose, however many they remove. A topic is cut or replaced by accident.
        replaced = store is not last.store
        try:
            self._offer(self._build(sources, work), sources, "hold" if replaced else "allow")
        except Exception:
            self._correct_last_model(store, sources.holdout, replaced=replaced)
            raise
        return True

    def _build(self, sources: Sources, work: Work) -> Build:
        assert sources.files is not None
        assert sources.store is not None
        # Under a flood of corrections, builds follow each other before `run` has freed the last one's memory.
        _return_freed_memory()
        last, started, cpu_before = self._publisher.build, time.monotonic(), cpu_seconds()
        try:
            build = sources.files.build(sources.store, last.model if last and work == "draft" else None)
        finally:
            ended, spent = time.monotonic(), cpu_seconds() - cpu_before
            log.debug(
                "model built", work=work, seconds=round(ended - started, 2), cpu_seconds=round(spent, 2)
            )
            # The first build also loads or compiles the kernels, so it says nothing of the next.
            if last:
                self._schedule.built(work, started, ended, spent)
        check_thresholds(build.model, starting=last is None)
        return build

    def _offer(self, build: Build, sources: Sources, on_loss: OnLoss) -> None:
        """Publish the build, or raise `Stopped`."""
        serving = self._publisher.model
        for warning in check_routed_labels(self._settings, build.model.labels, starting=serving is None):
            log.warning("a route waits for its label", detail=warning)
        if score := self._guard.admit(build.model, serving, sources.holdout, on_loss):
            log.info(
                "holdout scored",
                version=build.model.version,
                accuracy=round(score.accuracy, 4),
                rows=score.rows,
            )
        self._sources, self._stand_in = sources, None
        self._publish(build)

    def _correct_last_model(self, store: ReferenceStore, holdout: Holdout | None, *, replaced: bool) -> None:
        """The topic's own model is stopped, or cannot be built. Its corrections and erasures still count."""
        last, serving, erased = self._publisher.build, self._publisher.model, store.erased()
        assert last is not None
        assert serving is not None
        if replaced:
            self._stand_in = (self._stand_in or Files.of_model(serving)).without(erased)
            build = self._stand_in.build(store)
            with suppress(UnderFloor):
                if holdout:
                    holdout.check(build.model)
                self._publish(build)
                return
        # A build that is behind its store has each later correction decide its own text.
        stays = [text_key(row.text) not in erased for row in all_references(last.model)]
        if not all(stays) or store is not last.store:
            model = last.model if all(stays) else refitted_to(last.model, stays)
            self._publish(Build(model, store, last.arrival if store is last.store else 0))

    def _publish(self, build: Build) -> None:
        self._publisher.publish(build)
        self._tidy_at = time.monotonic() + TIDY_SECONDS


def _return_freed_memory() -> None:
    """Cycles in kafka-python would hold the replaced model, and glibc the build's scratch space."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
