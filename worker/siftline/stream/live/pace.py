"""When to rebuild the model while corrections keep arriving."""

import math

# Share of a core that rebuilds may take. More teaches paraphrases sooner, and labels fewer events.
CPU_SHARE = 0.12
# Seconds from a correction to the model that has learned it. This outranks the share.
DEADLINE = 12.0
# Seconds for the rest of a file of corrections to arrive, so that one rebuild takes them all.
GATHER = 0.3


class Pace:
    """Rebuilds at once after a quiet spell, and spaces rebuilds out under a steady feed."""

    def __init__(self) -> None:
        self._affordable_at = self._rested_at = -math.inf
        self._duration = 0.0

    def built(self, started: float, ended: float, cpu_seconds: float) -> None:
        self._duration = ended - started
        self._affordable_at = started + cpu_seconds / CPU_SHARE
        # A model too large for the deadline must still leave the loop a core to itself part of the time.
        self._rested_at = ended + self._duration / 2

    def due(self, waiting_since: float) -> float:
        """When to start, given the arrival of the oldest change that the model lacks."""
        latest = waiting_since + DEADLINE - self._duration
        return max(waiting_since + GATHER, self._rested_at, min(self._affordable_at, latest))
