"""When to rebuild the model while corrections keep arriving, and whether a draft will do.

A draft learns from all the references but keeps the last model's gate and calibration, which are over half of
a build's work. Only a whole build is the same on every worker, so one follows the last draft.
"""

import math
from typing import Literal

Work = Literal["whole", "draft"]

# Share of a core that rebuilds may take. More teaches paraphrases sooner, and labels fewer events.
CPU_SHARE = 0.12
# Seconds from a correction to the model that has learned it. This outranks the share.
DEADLINE = 12.0
# Seconds for the rest of a file of corrections to arrive, so that one rebuild takes them all.
GATHER = 0.3
# Seconds without a correction after which a draft is replaced: how soon workers agree, against builds.
SETTLE = 3.0
# Seconds that drafts may go on with one calibration, when the feed never pauses.
RECALIBRATE = 300.0


class RebuildSchedule:
    """Builds at once after a quiet spell, and spaces drafts out under a steady feed."""

    def __init__(self) -> None:
        self._affordable_at = -math.inf
        """From this time on, the builds so far have taken no more than `CPU_SHARE`."""
        self._rested_at = -math.inf
        """No build starts before this time."""
        self._last_ended = self._last_whole_ended = -math.inf
        self._durations: dict[Work, float] = {"whole": 0.0}
        self._last_was_draft = False

    def built(self, work: Work, started: float, ended: float, cpu_seconds: float) -> None:
        """Hear of a build that is over."""
        self._durations[work], self._last_ended, self._last_was_draft = (
            ended - started,
            ended,
            work == "draft",
        )
        if work == "whole":
            self._last_whole_ended = ended
        # CPU time that earlier builds overspent counts for at most one deadline.
        debt_from = min(max(self._affordable_at, started), started + DEADLINE)
        self._affordable_at = debt_from + cpu_seconds / CPU_SHARE
        # A model that misses the deadline anyway should leave the loop its core part of the time.
        self._rested_at = ended + (ended - started) / 2 if ended - started > DEADLINE else ended

    def due(self, now: float, waiting_since: float | None) -> Work | None:
        """What to start now, given the arrival of the oldest change that the model lacks."""
        if now < self._rested_at:
            return None
        if waiting_since is None:
            return "whole" if self._last_was_draft and now >= self._last_ended + SETTLE else None
        after_quiet_spell = waiting_since >= max(self._affordable_at, self._last_ended + SETTLE)
        calibration_is_old = waiting_since >= self._last_whole_ended + RECALIBRATE
        work: Work = "whole" if after_quiet_spell or calibration_is_old else "draft"
        start_by = waiting_since + DEADLINE - self._durations.get(work, self._durations["whole"])
        return work if now >= max(waiting_since + GATHER, min(self._affordable_at, start_by)) else None
