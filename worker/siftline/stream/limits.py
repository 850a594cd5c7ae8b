"""What holds the loop back: the size of a batch, and the share of dead letters."""

import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from math import ceil

from siftline.events.contract import Failure
from siftline.settings import Settings
from siftline.stream.kafka.topics import BATCH_RECORDS
from siftline.stream.routing.dead_letters import CURES

# Seconds of labelling in one batch. Longer batches are cheaper by the event, and keep a transaction open,
# a rebalance waiting and SIGTERM unheard for longer.
BATCH_SECONDS = 0.25
# In exact mode one event takes microseconds and the next a second, so the last batch is no guide to the next.
EXACT_BATCH_RECORDS = 8
# Seconds that the brokers may take over one batch, as under a quota. A transaction has to hold a few.
ACKNOWLEDGEMENT_SECONDS = 0.5
# A slow answer to a batch this small is not the batch's doing.
SMALL_BATCH_BYTES = 2**14
# A quota lets a burst through and then makes up for it, over about this many seconds. So batches that were
# cut down only double in this time, however quick the answers are meanwhile.
REGROWTH_SECONDS = 10.0
# Records over which the dead-letter share is taken: more tolerates a longer burst of bad events.
DEAD_LETTER_WINDOW = 10_000


class Pace:
    """Sizes the next batch from the last one's time and bytes, starting from one record."""

    def __init__(self, max_in_flight_bytes: int, clock: Callable[[], float] = time.monotonic) -> None:
        # One batch is in flight and one in the making, beside those that await their commit.
        self._most_bytes = self._batch_bytes = max_in_flight_bytes // 4
        self._clock, self._regrow_at = clock, 0.0
        self._records = 1

    def limit(self, exact: bool) -> int:
        return min(self._records, EXACT_BATCH_RECORDS if exact else BATCH_RECORDS)

    def note(self, records: int, size: int, seconds: float) -> None:
        """Hear how long a batch took to label."""
        if self._batch_bytes < self._most_bytes and self._clock() > self._regrow_at:
            self._resize(2 * self._batch_bytes)
        room = min(BATCH_SECONDS / max(seconds, 1e-6), self._batch_bytes / max(size, 1))
        self._records = max(1, min(int(records * room), 4 * self._records, BATCH_RECORDS))

    def note_wait(self, records: int, size: int, seconds: float) -> None:
        """Hear how long the brokers were waited for, whether they took the batch in the end or not."""
        if seconds > ACKNOWLEDGEMENT_SECONDS and size > SMALL_BATCH_BYTES:
            self._resize(min(self._batch_bytes, int(size * ACKNOWLEDGEMENT_SECONDS / seconds)))
            self._records = max(1, min(self._records, records * self._batch_bytes // size))

    def _resize(self, batch_bytes: int) -> None:
        self._batch_bytes = min(max(batch_bytes, SMALL_BATCH_BYTES), self._most_bytes)
        self._regrow_at = self._clock() + REGROWTH_SECONDS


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

    def forget(self) -> None:
        """Start counting anew."""
        self._seen = 0
        self._failures.clear()

    def diagnosis(self) -> str:
        latest = {failure.reason: failure for _, failure in self._failures}
        ((reason, _),) = Counter(failure.reason for _, failure in self._failures).most_common(1)
        return (
            f"paused: {len(self._failures):,} of the last {DEAD_LETTER_WINDOW:,} records are dead letters, "
            f"mostly {reason} ({latest[reason].detail}). The worker goes on by itself once it finds good "
            f"events in the input. Otherwise {CURES[reason]}, restart and run `siftline replay`, or set "
            "max_dead_letter_share to 1 to let them through"
        )
