"""Which of a model's sources failed to load, and when each is tried again."""

import math
import time
from typing import Literal

Source = Literal["files", "topic"]

# Seconds before a failed reload is tried again. They double with each failure, up to the second figure.
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 1.0, 60.0


class Retries:
    """An exponential back-off for each source. Times are those of `time.monotonic`."""

    def __init__(self) -> None:
        self._pauses: dict[Source, float] = {}
        self._due_at: dict[Source, float] = {}

    @property
    def any_failing(self) -> bool:
        return bool(self._pauses)

    def failed(self, source: Source) -> float:
        """Note a failure, and give the seconds until the next try."""
        pause = min(2 * self._pauses.get(source, 0) or FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS)
        self._pauses[source], self._due_at[source] = pause, time.monotonic() + pause
        return pause

    def mended(self, source: Source) -> None:
        self._pauses.pop(source, None)
        self._due_at.pop(source, None)

    def take_due(self, source: Source) -> bool:
        """True once for each failure, when its pause is over."""
        due = time.monotonic() >= self._due_at.get(source, math.inf)
        if due:
            del self._due_at[source]
        return due
