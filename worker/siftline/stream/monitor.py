"""Watches the brokers from a thread of its own, so that an idle or blocked loop still shows the truth."""

import time
from collections.abc import Sequence
from threading import Event, Thread

import structlog

from siftline.ops.health import Health
from siftline.stream.inputs.progress import Progress
from siftline.stream.kafka.clients import Cluster, Interrupted, Partition, Topic
from siftline.stream.kafka.topics import Replaced, of_topic, require_all

log = structlog.get_logger(__name__)

# Seconds between looks: how fresh lag and topic limits are, against requests from an idle worker.
LOOK_SECONDS = 3.0
# Seconds of failed looks before /readyz fails. A change of leader fails a look or two.
OUTAGE_SECONDS = 2.0
# Seconds between looks while they fail.
_RETRY_SECONDS = 0.5


class Monitor:
    """Keeps `topics` and the inputs' bounds current, and shows an outage in the probes."""

    def __init__(
        self,
        cluster: Cluster,
        topics: dict[str, Topic],
        inputs: Sequence[str],
        progress: Progress,
        health: Health,
    ) -> None:
        """Those of the `inputs` that are not among the `topics` were deleted, and are watched for."""
        self._cluster, self._topics, self._inputs = cluster, topics, inputs
        self._progress, self._health = progress, health
        self.input_returned = False
        self._closed = Event()
        self._failure: Exception | None = None
        Thread(target=self._watch, name="monitor", daemon=True).start()

    def check(self) -> None:
        """Raise what must end the session or the worker, such as a topic that is gone."""
        if self._failure:
            raise self._failure

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        failing_since: float | None = None
        reported = False
        while not self._closed.is_set():
            started = time.monotonic()
            try:
                self._look()
            except Replaced as error:  # It is an `Interrupted`, but one that waiting does not mend.
                self._failure = error
                return
            except Interrupted as error:
                failing_since = failing_since or started
                if time.monotonic() - failing_since > OUTAGE_SECONDS and not self._closed.is_set():
                    self._health.block("brokers", f"the brokers do not answer: {error}")
                    if not reported:
                        log.warning("the brokers do not answer; waiting for them", cause=str(error))
                    reported = True
            except Exception as error:
                self._failure = error
                return
            else:
                self._health.clear("brokers")
                if reported:
                    log.info("the brokers answer again")
                failing_since, reported = None, False
            self._closed.wait(_RETRY_SECONDS if failing_since else LOOK_SECONDS)

    def _look(self) -> None:
        jumps = self._progress.take_jumps()
        found = self._described()
        bounds: dict[Partition, range] = {}
        for name in found.keys() & self._inputs:
            bounds |= of_topic(name, self._cluster.bounds(found[name]))
        self._progress.measure(bounds, jumps)
        if absent := [name for name in self._inputs if name not in found]:
            self.input_returned = bool(self._cluster.describe(absent))

    def _described(self) -> dict[str, Topic]:
        """Bring `topics` up to date. Raises `Replaced` if one is no longer what the session began with."""
        names = list(self._topics)
        found = self._cluster.describe(names)
        for name in self._inputs:
            if name in names and name not in found:
                raise Replaced(name)
        if len(found) < len(names):
            found = require_all(self._cluster, names)
        for name, topic in found.items():
            before = self._topics[name]
            # A broker that cannot answer for the configuration just now shows none.
            found[name] = topic = topic._replace(config=topic.config or before.config)
            if (topic.id, topic.compacted) != (before.id, before.compacted):
                raise Replaced(name)
        if not self._closed.is_set():
            self._topics.update(found)
        return self._topics
