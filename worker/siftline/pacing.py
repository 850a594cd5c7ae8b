"""Cut a long job into batches that each take a moment, at five texts a second or at 500,000."""

import time
from collections.abc import Iterator

# Longer batches spread the cost of a call; shorter ones move the progress bar and feed a pipe sooner.
BATCH_SECONDS = 0.25
MAX_BATCH = 4_096


class Pace:
    """Remembers how fast the caller got through the last batch."""

    def __init__(self) -> None:
        self._size = 1

    def slices(self, count: int) -> Iterator[slice]:
        start = 0
        while start < count:
            stop = min(count, start + self._size)
            began = time.monotonic()
            yield slice(start, stop)
            fitting = (stop - start) * BATCH_SECONDS / max(time.monotonic() - began, 1e-6)
            self._size = max(1, min(int(fitting), 8 * self._size, MAX_BATCH))
            start = stop
