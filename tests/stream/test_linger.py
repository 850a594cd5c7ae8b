import time
from types import SimpleNamespace

import pytest

from siftline.stream import session
from tests.brokers.witness import eventually
from tests.stream.harness import event


@pytest.fixture
def waits(memory_pipeline, monkeypatch):
    """Each time that the worker lingers: the events written by then. Three more come during the first."""
    pipeline, written = memory_pipeline.topics(partitions=1), []

    def sleep(_seconds):
        written.append(len(pipeline.witness.read(pipeline.output)))
        for number in range(3 * (len(written) == 1)):
            pipeline.feed([event(number)])

    # The loop's clock stands still, so that a slow machine lingers as a quick one does.
    clock = SimpleNamespace(sleep=sleep, perf_counter=lambda: 1.0, monotonic=time.monotonic)
    monkeypatch.setattr(session, "time", clock)
    return written


def test_a_lone_event_is_not_held_and_those_that_follow_it_closely_share_a_batch(memory_pipeline, waits):
    worker = memory_pipeline.start().wait_until_ready()
    memory_pipeline.feed([event(0)])
    memory_pipeline.drain(worker)
    memory_pipeline.feed([event(1)])
    eventually(lambda: worker.alive() and len(waits) > 1)
    assert waits[:2] == [2, 5]
    assert worker.total("stage_seconds_count", stage="classify") == 3


def test_without_linger_the_worker_never_waits(memory_pipeline, waits):
    worker = memory_pipeline.start(linger=0)
    for number in range(3):
        memory_pipeline.feed([event(number)])
        memory_pipeline.drain(worker)
    assert waits == []
