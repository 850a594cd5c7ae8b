"""Notice when nearly every record is a dead letter."""

from collections import Counter, deque
from collections.abc import Mapping
from math import ceil

from siftline.events.contract import Failure
from siftline.settings import Settings
from siftline.stream.routing.dead_letters import CURES

# Records over which the dead-letter share is taken: more tolerates a longer burst of bad events.
DEAD_LETTER_WINDOW = 10_000


class DeadLetterLimit:
    """Notices when nearly every record fails, which points at the settings and not at the events."""

    def __init__(self, settings: Settings) -> None:
        share = settings.max_dead_letter_share
        # Rounded first, since a float's product may lie just over the whole number that it stands for.
        self._tolerated = ceil(round(share * DEAD_LETTER_WINDOW, 6)) - 1 if share < 1 else None
        """The most failures in a window that stay under the limit. None where there is no limit."""
        self._seen = 0
        self._failures: deque[tuple[int, Failure]] = deque()
        """Those within the window, each with the number of records that were seen before it."""

    def room(self) -> int:
        """How many more records may be taken without running past the limit; 0 once it is reached."""
        if self._tolerated is None:
            return DEAD_LETTER_WINDOW
        return max(0, DEAD_LETTER_WINDOW - self._seen, self._tolerated + 1 - len(self._failures))

    def note(self, records: int, failures: Mapping[int, Failure]) -> None:
        self._failures.extend((self._seen + row, failures[row]) for row in sorted(failures))
        self._seen += records
        while self._failures and self._failures[0][0] < self._seen - DEAD_LETTER_WINDOW:
            self._failures.popleft()

    def forget(self) -> None:
        """Start counting anew."""
        self._seen = 0
        self._failures.clear()

    def diagnosis(self) -> str:
        reason, detail = self._commonest()
        return (
            f"{len(self._failures):,} of the last {DEAD_LETTER_WINDOW:,} records are dead letters, "
            f"mostly {reason} ({detail})"
        )

    def cure(self) -> str:
        return (
            f"{CURES[self._commonest().reason]}, restart and run `siftline replay`, or set "
            "max_dead_letter_share to 1 to let them through"
        )

    def _commonest(self) -> Failure:
        """The latest failure of the commonest reason."""
        ((reason, _),) = Counter(failure.reason for _, failure in self._failures).most_common(1)
        return next(failure for _, failure in reversed(self._failures) if failure.reason == reason)
