"""The worker: checks its topics, then runs one session after another until it is stopped."""

import random
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from threading import Event

import structlog

from siftline.errors import SiftlineError, UsageError
from siftline.ops.health import Health
from siftline.ops.metrics import Metrics
from siftline.settings import Settings
from siftline.stream import preflight, topics
from siftline.stream.clients import Cluster, Interrupted, Topic, connect
from siftline.stream.events import Reason
from siftline.stream.limits import DeadLetterLimit
from siftline.stream.live.source import ModelSource
from siftline.stream.session import IDLE_SECONDS, Context, Session

log = structlog.get_logger(__name__)

# Seconds between sessions, doubling from the first to the last while each one fails soon.
FIRST_BACKOFF, LAST_BACKOFF = 0.1, 5.0


class Worker:
    """Labels the input topic into the output topic. `stop` and `reload` may come from any thread."""

    def __init__(self, settings: Settings, metrics: Metrics, health: Health) -> None:
        for name in ("brokers", "input", "output"):
            if not getattr(settings, name):
                raise UsageError(f"the worker needs --{name}, or SIFTLINE_{name.upper()}")
        preflight.refuse_shared_topics(settings)
        self._settings, self._health = settings, health
        # Unique to the process: the group's generation fences a replaced worker, so the id need not.
        transactional_id = (
            f"{settings.group_id}-{uuid.uuid4()}" if settings.delivery == "exactly-once" else None
        )
        self._context = Context(
            settings,
            metrics,
            health,
            ModelSource(settings, metrics),
            DeadLetterLimit(settings),
            Event(),
            transactional_id,
        )
        metrics.expect_dead_letters(Reason)

    def stop(self) -> None:
        """Make `run` commit what it has sent, leave the group and return."""
        self._context.stopping.set()

    def reload(self) -> None:
        self._context.models.reload()

    def run(self, on_start: Callable[[], None] = lambda: None) -> None:
        """Work until stopped. An outage at the start is an error; a later one is waited out."""
        if self._settings.create_topics:
            with closing(connect(self._settings)) as cluster:
                preflight.create_missing(cluster, self._settings)
        with self._context.models as models:
            try:
                with closing(connect(self._settings)) as cluster:
                    self._describe(cluster)
            except SiftlineError:
                # A broken model is the nearer fault, if both are.
                models.wait(0)
                raise
            while not models.wait(IDLE_SECONDS):
                if self._context.stopping.is_set():
                    return
            self._health.clear("model")
            on_start()
            try:
                self._work()
            except UsageError as error:
                raise SiftlineError(f"stopped: {error}") from None

    def _describe(self, cluster: Cluster) -> dict[str, Topic]:
        settings = self._settings
        found = topics.require_all(cluster, [str(settings.input), *preflight.written_topics(settings)])
        preflight.refuse_unfit_topics(settings, found)
        return found

    def _work(self) -> None:
        settings, stopping, limit = self._settings, self._context.stopping, self._context.dead_letter_limit
        log.info(
            "worker started",
            **settings.model_dump(include={"input", "output", "client", "delivery"}),
            group=settings.group_id,
            model=self._context.models.current.version,
        )
        backoff = FIRST_BACKOFF
        while limit.room():
            started = time.monotonic()
            try:
                self._run_session()
            except Interrupted as error:
                if not stopping.is_set():
                    backoff = FIRST_BACKOFF if time.monotonic() - started > 4 * LAST_BACKOFF else backoff
                    log.warning("reconnecting; uncommitted events will be read again", cause=str(error))
                    self._health.block("group", f"reconnecting: {error}")
                    self._health.beat()
                    stopping.wait(backoff * random.uniform(0.5, 1))
                    backoff = min(2 * backoff, LAST_BACKOFF)
                if stopping.is_set():
                    raise SiftlineError(
                        f"stopped without a last commit, so some events may be read again: {error}"
                    ) from None
            if stopping.is_set():
                log.info("worker stopped")
                return
        self._pause(limit.diagnosis())

    def _run_session(self) -> None:
        with closing(connect(self._settings)) as cluster:
            Session(self._context, cluster, self._describe(cluster)).run()
            # Even with nothing to commit, a stop is not clean if the brokers never heard us leave.
            topics.require(cluster, str(self._settings.input))

    def _pause(self, why: str) -> None:
        """Stay alive but outside the group, so that replicas with sound settings get the partitions."""
        log.error(why)
        self._health.block("dead letters", why)
        self._health.clear("group")
        while not self._context.stopping.wait(IDLE_SECONDS):
            self._health.beat()
