"""An input that is left alone, because nothing but dead letters is in sight there."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing, suppress
from threading import Event, Thread

from siftline.events.codec import Unavailable
from siftline.settings import Settings
from siftline.stream.inputs.lookout import Judge, Lookout
from siftline.stream.kafka.clients import Cluster, Interrupted, connect

# Seconds between searches: how soon good events are found, against requests from a paused worker.
SEARCH_SECONDS = 3.0
# Seconds that closing waits for the search, which may be stuck in a request.
_JOIN_SECONDS = 1.0


class _Closed(Exception):
    """Ends the search from wherever it waits, once the pause is closed."""


class Pause:
    """Searches the input for good events. It has a thread of its own, so that the other inputs flow on."""

    def __init__(
        self, settings: Settings, lookout: Lookout, open_judge: Callable[[], AbstractContextManager[Judge]]
    ) -> None:
        self._settings, self._lookout, self._open_judge = settings, lookout, open_judge
        self._closed = Event()
        self._found: Future[None] = Future()
        self.fruitless = False
        """All of the input has been searched at least once, in vain."""
        self._thread = Thread(target=self._run, name="lookout", daemon=True)
        self._thread.start()

    @property
    def over(self) -> bool:
        """Whether good events were found. Raises what has ended the search."""
        return self._found.done() and self._found.result() is None

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_JOIN_SECONDS)

    def _run(self) -> None:
        try:
            with self._open_judge() as judge:
                while not self._connect_and_search(judge):
                    self._wait(SEARCH_SECONDS)
        except Exception as error:
            self._found.set_exception(error)
        else:
            self._found.set_result(None)

    def _connect_and_search(self, judge: Judge) -> bool:
        with suppress(Interrupted, Unavailable), closing(connect(self._settings)) as cluster:
            while not self._search(cluster, judge):
                self._wait(SEARCH_SECONDS)
            return True
        return False

    def _search(self, cluster: Cluster, judge: Judge) -> bool:
        topic = cluster.describe([self._lookout.topic]).get(self._lookout.topic)
        found = topic is not None and self._lookout.search_on(cluster, topic, judge, lambda: self._wait(0))
        self.fruitless = not found
        return found

    def _wait(self, seconds: float) -> None:
        if self._closed.wait(seconds):
            raise _Closed
