"""The worker: checks its topics, then runs one session after another until it is stopped."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

import structlog

from siftline.errors import SiftlineError, UsageError
from siftline.events.codec import Unavailable
from siftline.events.contract import Reason
from siftline.events.formats import open_codec
from siftline.ops.health import Health
from siftline.ops.metrics import Metrics
from siftline.settings import Settings
from siftline.stream import preflight
from siftline.stream.context import Context, Stopped
from siftline.stream.inputs.backfill import Backfill
from siftline.stream.inputs.lookout import Judge
from siftline.stream.inputs.recovery import recover_offsets
from siftline.stream.inputs.start import Start
from siftline.stream.inputs.state import Input
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import Cluster, Interrupted, connect
from siftline.stream.routing.router import Router
from siftline.stream.session import IDLE_SECONDS, Session

log = structlog.get_logger(__name__)

# Seconds between sessions, doubling from the first to the last while each one fails soon.
FIRST_BACKOFF, LAST_BACKOFF = 0.1, 5.0
# Seconds between looks while no input can be read: how soon work resumes, against requests.
WAITING_SECONDS = 1.0


class Worker:
    """Labels the input topics into the output topic. `stop` and `reload` may come from any thread."""

    def __init__(self, settings: Settings, metrics: Metrics, health: Health) -> None:
        for name in ("brokers", "input", "output"):
            if not getattr(settings, name):
                raise UsageError(f"the worker needs --{name}, or SIFTLINE_{name.upper()}")
        preflight.refuse_shared_topics(settings)
        self._settings, self._health = settings, health
        self._context = Context(settings, metrics, health)
        self._start: Start | None = None
        metrics.expect_dead_letters(Reason)
        for name in preflight.route_topics(settings):
            metrics.routed.labels(name)

    def stop(self) -> None:
        """Make `run` commit what it has sent, leave the group and return."""
        self._context.stopping.set()

    def reload(self) -> None:
        self._context.classifiers.reload()

    def run(self, on_start: Callable[[], None] = lambda: None) -> None:
        """Work until stopped or done. An outage at the start is an error; a later one is waited out."""
        if self._settings.create_topics:
            with closing(connect(self._settings)) as cluster:
                preflight.create_missing(cluster, self._settings)
        with closing(self._context.codec), self._context.classifiers as classifiers:
            try:
                with closing(connect(self._settings)) as cluster:
                    self._survey(cluster)
            except SiftlineError:
                # A broken model is the nearer fault, if both are.
                classifiers.wait(0)
                raise
            while not classifiers.wait(IDLE_SECONDS):
                if self._context.stopping.is_set():
                    self._refuse_early_end()
                    return
            self._health.clear("model")
            on_start()
            try:
                self._work()
            except UsageError as error:
                raise SiftlineError(f"stopped: {error}") from None
            finally:
                for each in self._context.inputs:
                    each.close()
                self._context.notices.tell(last=True)

    def _survey(self, cluster: Cluster) -> None:
        """Check the topics, and note where the inputs start and end just now."""
        settings, context = self._settings, self._context
        preflight.refuse_unread_corrections(cluster, settings)
        self._describe(cluster, settings.input)
        context.codec.prepare(settings.input)
        found = context.acceptance.topics
        if settings.start != "earliest":
            self._start = Start(cluster, settings, found)
        if settings.stop_at_end:
            context.backfill = Backfill(cluster, [found[name] for name in settings.input])

    def _describe(self, cluster: Cluster, required_inputs: list[str]) -> None:
        settings = self._settings
        found = topics.require_all(cluster, [*required_inputs, *preflight.written_topics(settings)])
        if others := [name for name in settings.input if name not in found]:
            found |= topics.patiently(lambda: cluster.describe(others))
        preflight.refuse_unfit_topics(settings, found)
        self._context.acceptance.topics = found

    def _work(self) -> None:
        settings, stopping, classifiers = self._settings, self._context.stopping, self._context.classifiers
        log.info(
            "worker started",
            input=",".join(settings.input),
            **settings.model_dump(include={"output", "client"}),
            delivery=self._context.delivery,
            labeller=",".join(each.name for each in classifiers.settings),
            group=settings.group_id,
            model=",".join(model.version for model in classifiers.current),
        )
        backoff = FIRST_BACKOFF
        # A group is given its start even if that leaves nothing to do.
        while not stopping.is_set() and (self._start or not self._context.at_end):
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
        self._refuse_early_end()
        log.info("all that the input held is committed" if self._context.at_end else "worker stopped")

    def _refuse_early_end(self) -> None:
        """Under `stop_at_end`, the status 0 says that the job is whole."""
        if self._settings.stop_at_end and not self._context.at_end:
            raise SiftlineError("stopped before the end of the input. Run it again: it goes on from here")

    def _connect_and_work(self) -> None:
        context = self._context
        with closing(connect(self._settings)) as cluster:
            inputs = self._await_inputs(cluster)
            if context.transactional_id:
                recover_offsets(cluster, self._settings, context.acceptance.topics, context.look_up)
            if self._start:
                self._start.store_if_new(cluster, context.acceptance.topics)
                self._start = None
            Session(context, cluster, inputs).run()
            if not context.at_end:
                # Even with nothing to commit, a stop is not clean if the brokers never heard us leave.
                topics.patiently(lambda: cluster.describe(self._settings.input))

    def _await_inputs(self, cluster: Cluster) -> list[Input]:
        """The inputs that can be read, once there is one. Meanwhile the worker stays outside the group.

        An input that has gone is waited for: nothing can be lost meanwhile, and it may be made again.
        """
        context = self._context
        while True:
            self._describe(cluster, [])
            found = context.acceptance.topics
            if context.backfill:
                context.backfill.confirm_inputs(found)
            for each in context.inputs:
                each.pause_if_failing(self._open_judge)
            if readable := [each for each in context.inputs if each.is_readable(exists=each.name in found)]:
                self._health.block("group", "the consumer group is not joined")
                return readable
            self._health.clear("group")
            context.notices.tell()
            context.stopping.wait(WAITING_SECONDS)
            context.look_up()

    @contextmanager
    def _open_judge(self) -> Iterator[Judge]:
        """With a codec of its own, for another thread."""
        settings, classifiers = self._settings, self._context.classifiers
        with closing(open_codec(settings, classifiers.settings, preflight.destinations(settings))) as codec:
            yield Router(settings, codec, self._context.acceptance, {}).judge
