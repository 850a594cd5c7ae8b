"""What a worker keeps of one input from one session to the next."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import structlog

from siftline.errors import SiftlineError
from siftline.ops.health import Health
from siftline.ops.metrics import Metrics
from siftline.settings import Settings
from siftline.stream.inputs.dead_letter_limit import DeadLetterLimit
from siftline.stream.inputs.lookout import Judge, Lookout
from siftline.stream.inputs.pause import Pause

log = structlog.get_logger(__name__)


class Input:
    """Bad runs are judged input by input: good events in one say nothing of the settings for another."""

    def __init__(self, name: str, settings: Settings, metrics: Metrics, health: Health) -> None:
        self.name, self._settings, self._metrics, self._health = name, settings, metrics, health
        self.dead_letter_limit = DeadLetterLimit(settings)
        self.lookout = Lookout(name, settings, metrics)
        self._pause: Pause | None = None

    def is_readable(self, *, exists: bool) -> bool:
        """Whether a session should read it. If not, /readyz says why."""
        why = f"the input {self.name!r} was deleted; waiting for it to be made again"
        if exists:
            self._health.clear(f"input {self.name}")
        elif self._health.block(f"input {self.name}", why):
            log.warning(why)
        return not self.is_paused() and exists

    def pause_if_failing(self, open_judge: Callable[[], AbstractContextManager[Judge]]) -> None:
        """Leave its partitions to sound replicas, until good events turn up."""
        if self._pause is None and not self.dead_letter_limit.room():
            limit = self.dead_letter_limit
            why = (
                f"paused {self.name!r}: {limit.diagnosis()}. The worker goes on by itself once it finds "
                f"good events in the input. Otherwise {limit.cure()}"
            )
            log.error(why)
            self._health.block(f"dead letters of {self.name}", why)
            self._pause = Pause(self._settings, self.lookout, open_judge)

    def is_paused(self) -> bool:
        """A pause that is over ends here."""
        if self._pause and self._pause.over:
            log.info(
                "good events wait in the input; going on, and dead-lettering the records before them",
                topic=self.name,
            )
            self._pause = None
            self.dead_letter_limit.forget()
            self._metrics.set_lag([self.name], {})
            self._health.clear(f"dead letters of {self.name}")
        elif self._pause and self._pause.fruitless and self._settings.stop_at_end:
            limit = self.dead_letter_limit
            raise SiftlineError(
                f"stopped before the end of {self.name!r}: {limit.diagnosis()}, and no good events follow. "
                f"To go on, {limit.cure()}"
            )
        return self._pause is not None

    def close(self) -> None:
        if self._pause:
            self._pause.close()
