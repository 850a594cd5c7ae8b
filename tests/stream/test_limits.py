from siftline.events.contract import Failure, Reason
from siftline.settings import Settings
from siftline.stream.limits import BATCH_SECONDS, EXACT_BATCH_RECORDS, DeadLetterLimit, Pace

NO_TEXT = Failure(Reason.NO_TEXT, "check text_fields")


def taken(limit, fails, total=40_000):
    """How many records a loop gets through, where `fails` tells of each by its number."""
    seen = 0
    while seen < total and (count := min(limit.room(), 4096, total - seen)):
        limit.note(count, {row: NO_TEXT for row in range(count) if fails(seen + row)})
        seen += count
    return seen


def test_the_limit_is_reached_at_its_share_of_the_last_ten_thousand():
    limit = DeadLetterLimit(Settings())
    assert taken(limit, lambda number: number >= 20_000) == 29_500
    assert "no_text (check text_fields)" in limit.diagnosis()
    assert taken(DeadLetterLimit(Settings()), lambda number: number % 100 < 95) == 10_000


def test_a_lesser_share_a_short_burst_or_a_share_of_one_goes_through():
    assert taken(DeadLetterLimit(Settings()), lambda number: number % 100 < 94) == 40_000
    assert taken(DeadLetterLimit(Settings()), lambda number: number < 9000) == 40_000
    assert taken(DeadLetterLimit(Settings(max_dead_letter_share=1)), lambda number: True) == 40_000


def settled(event_bytes, event_seconds, exact=False):
    pace = Pace(max_in_flight_bytes=4000 * 1000)
    for _ in range(10):
        count = pace.limit(exact)
        pace.note(count, count * event_bytes, count * event_seconds)
    return pace.limit(exact)


def test_batches_grow_until_time_or_bytes_bound_them():
    assert settled(10, 1e-6) == 4096
    assert settled(10, BATCH_SECONDS / 10.5) == 10
    assert settled(99_000, 1e-6) == 10
    assert settled(10**8, 60) == 1
    assert settled(10, 1e-6, exact=True) == EXACT_BATCH_RECORDS


def test_batches_that_the_brokers_are_slow_to_take_shrink_and_grow_back_slowly():
    now = [0.0]
    pace = Pace(max_in_flight_bytes=32 * 2**20, clock=lambda: now[0])

    def after_quick_batches(seconds_apart):
        for _ in range(10):
            now[0] += seconds_apart
            pace.note(pace.limit(False), pace.limit(False) * 2000, 1e-3)
        return pace.limit(False)

    assert after_quick_batches(0) == 4096
    pace.note_wait(1, 2000, seconds=20)
    assert after_quick_batches(0) == 4096, "a small batch is not to blame"
    pace.note_wait(4096, 4096 * 2000, seconds=8)
    assert pace.limit(False) == after_quick_batches(0.1) == 256
    assert after_quick_batches(11) == 4096
