from siftline.pacing import BATCH_SECONDS, EXACT_BATCH_EVENTS, BatchSizer


def settled(event_bytes, event_seconds, exact=False):
    sizer = BatchSizer(10**6)
    for _ in range(10):
        count = sizer.next_size(exact=exact)
        sizer.note_labelling(count, count * event_bytes, count * event_seconds)
    return sizer.next_size(exact=exact)


def test_batches_grow_until_time_or_bytes_bound_them():
    assert settled(10, 1e-6) == 4096
    assert settled(10, BATCH_SECONDS / 10.5) == 10
    assert settled(99_000, 1e-6) == 10
    assert settled(10**8, 60) == 1
    assert settled(10, 1e-6, exact=True) == EXACT_BATCH_EVENTS


def test_batches_that_the_brokers_are_slow_to_take_shrink_and_grow_back_slowly():
    now = [0.0]
    sizer = BatchSizer(2**23, clock=lambda: now[0])

    def after_quick_batches(seconds_apart):
        for _ in range(10):
            now[0] += seconds_apart
            sizer.note_labelling(sizer.next_size(), sizer.next_size() * 2000, 1e-3)
        return sizer.next_size()

    assert after_quick_batches(0) == 4096
    sizer.note_wait(1, 2000, seconds=20)
    assert after_quick_batches(0) == 4096, "a small batch is not to blame"
    sizer.note_wait(4096, 4096 * 2000, seconds=8)
    assert sizer.next_size() == after_quick_batches(0.1) == 256
    assert after_quick_batches(11) == 4096


def test_slices_cover_the_job_once_in_order():
    parts = list(BatchSizer(clock=lambda: 0).slices(10_000))
    assert [number for part in parts for number in range(10_000)[part]] == list(range(10_000))
    assert [part.stop - part.start for part in parts[:3]] == [1, 4, 16]
