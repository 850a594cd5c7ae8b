"""Long runs of bad records, and settings under which every record is bad."""

import pytest
from structlog.testing import capture_logs

from siftline.events.contract import Reason
from siftline.stream import worker as worker_module
from siftline.stream.inputs import pause
from siftline.stream.routing.dead_letters import CURES
from tests.brokers.witness import eventually
from tests.stream.harness import event, events, ids


@pytest.fixture(autouse=True)
def frequent_looks(monkeypatch):
    monkeypatch.setattr(worker_module, "WAITING_SECONDS", 0.1)
    monkeypatch.setattr(pause, "SEARCH_SECONDS", 0.1)


def on(partition, values):
    return [{"value": value, "partition": partition} for value in values]


def paused(worker):
    return worker.alive() and "dead letters" in " ".join(worker.health.why_not_ready())


def test_a_bad_run_on_one_partition_holds_up_no_good_event(any_pipeline):
    pipeline = any_pipeline.topics(6)
    pipeline.feed(on(0, [b"junk"] * 40_000))
    pipeline.feed({"value": event(number), "partition": number % 6} for number in range(30))
    workers = [pipeline.start(delivery="exactly-once") for _ in range(3)]
    output, letters = pipeline.drain(*workers)
    assert (ids(output), len(letters)) == (list(range(30)), 40_000)
    eventually(lambda: set().union(*(worker.partitions() for worker in workers)) == set(range(6)))


def test_wrong_text_fields_pause_the_worker_before_the_topic_is_drained(any_pipeline):
    pipeline = any_pipeline.topics()
    pipeline.feed(events(range(10_500)))
    worker = pipeline.start(text_fields=["body"])
    eventually(lambda: paused(worker) and worker.total("consumer_lag") == 500)
    assert "text_fields" in " ".join(worker.health.why_not_ready())
    assert not worker.health.why_not_alive()
    assert pipeline.committed() == len(pipeline.witness.read(pipeline.dead_letters)) == 10_000
    assert len(pipeline.drain(pipeline.start(), worker)[0]) == 500, "a sound replica takes over"
    eventually(lambda: paused(worker) and worker.total("consumer_lag") == 0)
    worker.stop()


def test_a_paused_worker_goes_on_by_itself_when_one_good_event_arrives(any_pipeline):
    pipeline = any_pipeline.topics(1)
    pipeline.feed([b"junk"] * 25_000)
    worker = pipeline.start()
    eventually(lambda: paused(worker) and worker.total("consumer_lag") == 15_000)
    pipeline.feed([event(0)])
    output, letters = pipeline.drain(worker)
    assert (ids(output), len(letters)) == ([0], 25_000)
    worker.wait_until_ready()


def test_good_events_in_the_middle_of_a_bad_run_are_reached_and_the_rest_is_not_drained(memory_pipeline):
    pipeline = memory_pipeline.topics(1)
    pipeline.feed([*[b"junk"] * 25_000, *map(event, range(20)), *[b"junk"] * 25_000])
    worker = pipeline.start()
    assert ids(pipeline.witness.read(pipeline.output, 20)) == list(range(20))
    eventually(lambda: paused(worker) and worker.total("consumer_lag") == pipeline.lag())
    assert pipeline.lag() > 15_000


def test_a_stray_good_event_among_the_bad_is_no_reason_to_go_on(memory_pipeline):
    pipeline = memory_pipeline.topics(1)
    pipeline.feed(b"junk" if number % 50 else event(number) for number in range(15_001))
    worker = pipeline.start()
    eventually(lambda: paused(worker) and worker.total("consumer_lag") == 5001)
    assert pipeline.committed() == 10_000


def test_dead_letters_are_logged_at_once_with_the_cure_and_then_only_counted(memory_pipeline):
    pipeline = memory_pipeline.topics()
    pipeline.feed(events(range(3000)))
    with capture_logs() as logs:
        pipeline.drain(worker := pipeline.start(text_fields=["body"], commit_interval=0))
        eventually(lambda: any("cure" in entry for entry in logs))
        worker.stop()
    first, last = (entry for entry in logs if "cure" in entry)
    assert (first["reason"], first["count"] + last["count"]) == ("no_text", 3000)
    assert "text_fields" in first["cure"]
    assert set(CURES) == set(Reason)
