"""Cut a long job into batches that each take a moment, at five texts a second or at 500,000."""

import time
from collections.abc import Callable, Iterator

# Seconds of labelling in one batch. Longer batches are cheaper by the event, and keep a transaction open,
# a rebalance or a pipe waiting, and SIGTERM unheard for longer.
BATCH_SECONDS = 0.25
# Events handled at once. More are cheaper each, and hold more memory.
BATCH_EVENTS = 4096
# In exact mode one event takes microseconds and the next a second, so the last batch is no guide to the next.
EXACT_BATCH_EVENTS = 8
# A batch is at most this many times the size of the one before it.
GROWTH = 4
# Seconds that the brokers may take over one batch, as under a quota. A transaction has to hold a few.
ACKNOWLEDGEMENT_SECONDS = 0.5
# A slow answer to a batch this small is not the batch's doing.
SMALL_BATCH_BYTES = 2**14
# A quota lets a burst through and then makes up for it, over about this many seconds. So batches that were
# cut down only double in this time, however quick the answers are meanwhile.
REGROWTH_SECONDS = 10.0


class BatchSizer:
    """Sizes the next batch from the last one's time and bytes, starting from one event."""

    def __init__(self, most_bytes: int = 2**23, clock: Callable[[], float] = time.monotonic) -> None:
        self._most_bytes = self._bytes = most_bytes
        self._clock, self._regrow_at = clock, 0.0
        self._events = 1

    def next_size(self, *, exact: bool = False) -> int:
        return min(self._events, EXACT_BATCH_EVENTS if exact else BATCH_EVENTS)

    def note_labelling(self, events: int, size: int, seconds: float) -> None:
        """Hear how long it took to label a batch of so many events and bytes."""
        if self._bytes < self._most_bytes and self._clock() > self._regrow_at:
            self._allow_bytes(2 * self._bytes)
        room = min(BATCH_SECONDS / max(seconds, 1e-6), self._bytes / max(size, 1))
        self._events = max(1, min(int(events * room), GROWTH * self._events, BATCH_EVENTS))

    def note_wait(self, events: int, size: int, seconds: float) -> None:
        """Hear how long the brokers were waited for, whether they took the batch in the end or not."""
        if seconds > ACKNOWLEDGEMENT_SECONDS and size > SMALL_BATCH_BYTES:
            self._allow_bytes(min(self._bytes, int(size * ACKNOWLEDGEMENT_SECONDS / seconds)))
            self._events = max(1, min(self._events, events * self._bytes // size))

    def slices(self, count: int) -> Iterator[slice]:
        """Cut up `count` events that are in memory, by the time that the caller takes over each part."""
        start = 0
        while start < count:
            stop, began = min(count, start + self.next_size()), self._clock()
            yield slice(start, stop)
            self.note_labelling(stop - start, 0, self._clock() - began)
            start = stop

    def _allow_bytes(self, batch_bytes: int) -> None:
        self._bytes = min(max(batch_bytes, SMALL_BATCH_BYTES), self._most_bytes)
        self._regrow_at = self._clock() + REGROWTH_SECONDS
