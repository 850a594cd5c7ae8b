"""What the probes answer."""

import time
from collections.abc import Callable


class Health:
    """Whether the loop is turning, and what keeps the worker from being ready. Any thread may use it."""

    def __init__(self, stuck_after: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._stuck_after = stuck_after
        self._clock = clock
        self._last_beat: float | None = None
        self._obstacles = {"model": "the model is loading", "group": "the consumer group is not joined"}

    def beat(self) -> None:
        """Note a turn of the loop. Before the first, the worker is starting, and that may take long."""
        self._last_beat = self._clock()

    def block(self, condition: str, reason: str) -> bool:
        """Fail /readyz with this reason until `clear(condition)`, and say whether the condition is new.

        "model" and "group" start out blocked.
        """
        new = condition not in self._obstacles
        self._obstacles[condition] = reason
        return new

    def clear(self, condition: str) -> None:
        self._obstacles.pop(condition, None)

    def why_not_alive(self) -> list[str]:
        silence = 0.0 if self._last_beat is None else self._clock() - self._last_beat
        return [f"the loop has not turned for {silence:.0f} s"] if silence > self._stuck_after else []

    def why_not_ready(self) -> list[str]:
        return [*self.why_not_alive(), *self._obstacles.copy().values()]
