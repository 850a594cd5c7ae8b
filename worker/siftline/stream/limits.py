"""What holds the loop back: the size of a batch, and the share of dead letters."""

from collections import Counter, deque
from collections.abc import Mapping
from math import ceil

from siftline.settings import Settings
from siftline.stream.events import Failure
from siftline.stream.topics import BATCH_RECORDS

# Seconds of labelling in one batch. Longer batches are cheaper by the event, and keep a transaction open,
# a rebalance waiting and SIGTERM unheard for longer.
BATCH_SECONDS = 0.25
# In exact mode one event takes microseconds and the next a second, so the last batch is no guide to the next.
EXACT_BATCH_RECORDS = 8
# Records over which the dead-letter share is taken: more tolerates a longer burst of bad events.
DEAD_LETTER_WINDOW = 10_000


class Pace:
    """Sizes the next batch from the last one's time and bytes, starting from one record."""

    def __init__(self, max_in_flight_bytes: int) -> None:
        # One batch is in flight and one in the making, beside those that await their commit.
        self._batch_bytes = max_in_flight_bytes // 4
        self._records = 1

    def limit(self, exact: bool) -> int:
        return min(self._records, EXACT_BATCH_RECORDS if exact else BATCH_RECORDS)

    def note(self, records: int, size: int, seconds: float) -> None:
        room = min(BATCH_SECONDS / max(seconds, 1e-6), self._batch_bytes / max(size, 1))
        self._records = max(1, min(int(records * room), 4 * self._records, BATCH_RECORDS))


class DeadLetterLimit:
    """Notices when nearly every record fails, which points at the settings and not at the events."""

    def __init__(self, settings: Settings) -> None:
        share = settings.max_dead_letter_share
        self._tolerated = ceil(round(share * DEAD_LETTER_WINDOW, 6)) - 1 if share < 1 else None
        self._seen = 0
        self._failures: deque[tuple[int, Failure]] = deque()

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

    def diagnosis(self) -> str:
        latest = {failure.reason: failure for _, failure in self._failures}
        ((reason, _),) = Counter(failure.reason for _, failure in self._failures).most_common(1)
        return (
            f"paused: {len(self._failures):,} of the last {DEAD_LETTER_WINDOW:,} records are dead letters, "
            f"mostly {reason} ({latest[reason].detail}). Correct the settings, restart and run "
            "`siftline replay`, or set max_dead_letter_share to 1 to let them through"
        )
