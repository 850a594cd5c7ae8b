"""The worker: checks its topics, then runs one session after another until it is stopped."""

import random
import time
from collections.abc import Callable
from contextlib import closing, suppress

import structlog

from siftline.errors import SiftlineError, UsageError
from siftline.events.codec import Unavailable
from siftline.events.contract import Reason
from siftline.ops.health import Health
from siftline.ops.metrics import Metrics
from siftline.settings import Settings
from siftline.stream import preflight
from siftline.stream.context import Context, Stopped
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import Cluster, Interrupted, connect
from siftline.stream.monitor import LOOK_SECONDS
from siftline.stream.recovery import recover_offsets
from siftline.stream.routing.router import Router
from siftline.stream.session import IDLE_SECONDS, Session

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
        self._context = Context(settings, metrics, health)
        metrics.expect_dead_letters(Reason)

    def stop(self) -> None:
        """Make `run` commit what it has sent, leave the group and return."""
        self._context.stopping.set()

    def reload(self) -> None:
        self._context.labeller.model.reload()

    def run(self, on_start: Callable[[], None] = lambda: None) -> None:
        """Work until stopped. An outage at the start is an error; a later one is waited out."""
        if self._settings.create_topics:
            with closing(connect(self._settings)) as cluster:
                preflight.create_missing(cluster, self._settings)
        with closing(self._context.codec), self._context.labeller.model as model:
            try:
                with closing(connect(self._settings)) as cluster:
                    self._describe(cluster)
            except SiftlineError:
                # A broken model is the nearer fault, if both are.
                model.wait(0)
                raise
            while not model.wait(IDLE_SECONDS):
                if self._context.stopping.is_set():
                    return
            self._health.clear("model")
            on_start()
            try:
                self._work()
            except UsageError as error:
                raise SiftlineError(f"stopped: {error}") from None
            finally:
                self._context.notices.tell(last=True)

    def _describe(self, cluster: Cluster) -> None:
        settings = self._settings
        found = topics.require_all(cluster, [str(settings.input), *preflight.written_topics(settings)])
        preflight.refuse_unfit_topics(settings, found)
        self._context.acceptance.topics = found

    def _work(self) -> None:
        settings, stopping = self._settings, self._context.stopping
        log.info(
            "worker started",
            **settings.model_dump(include={"input", "output", "client"}),
            delivery=self._context.delivery,
            labeller=self._context.labeller.name,
            group=settings.group_id,
            model=self._context.labeller.model.current.version,
        )
        backoff = FIRST_BACKOFF
        while not stopping.is_set():
            started = time.monotonic()
            try:
                with suppress(Stopped):
                    self._connect_and_work()
            except (Interrupted, Unavailable) as error:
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
        log.info("worker stopped")

    def _connect_and_work(self) -> None:
        context, source = self._context, str(self._settings.input)
        with closing(connect(self._settings)) as cluster:
            self._describe_again(cluster)
            if not context.dead_letter_limit.room():
                self._pause(cluster)
            if context.transactional_id:
                recover_offsets(cluster, self._settings, context.acceptance.topics, context.look_up)
            Session(context, cluster).run()
            # Even with nothing to commit, a stop is not clean if the brokers never heard us leave.
            topics.patiently(lambda: cluster.describe([source]))

    def _describe_again(self, cluster: Cluster) -> None:
        """An input that has gone is waited for: nothing can be lost meanwhile, and it may be made again."""
        try:
            self._describe(cluster)
        except topics.MissingTopic as error:
            if error.name != self._settings.input:
                raise
            raise Interrupted(
                f"the input {error.name!r} was deleted; waiting for it to be made again"
            ) from None

    def _pause(self, cluster: Cluster) -> None:
        """Stay outside the group, so that sound replicas get the partitions, until good events turn up."""
        context, health = self._context, self._health
        log.error(why := context.dead_letter_limit.diagnosis())
        health.block("dead letters", why)
        health.clear("group")
        router = Router(self._settings, context.codec, context.acceptance, None)
        while not context.lookout.search_on(
            cluster, context.acceptance.topics[str(self._settings.input)], router.judge
        ):
            context.notices.tell()
            context.stopping.wait(LOOK_SECONDS)
            context.look_up()
            self._describe_again(cluster)
        log.info("good events wait in the input; going on, and dead-lettering the records before them")
        context.dead_letter_limit.forget()
        context.metrics.set_lag({})
        health.block("group", "the consumer group is not joined")
        health.clear("dead letters")
