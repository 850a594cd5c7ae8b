"""Where a new group begins, and a backfill that ends by itself."""

from datetime import UTC, datetime, timedelta, timezone
from itertools import count
from threading import Event, Thread

import pytest

from siftline import UsageError
from siftline.settings import Settings
from siftline.settings.load import load_settings
from siftline.stream.kafka.clients import Interrupted
from siftline.stream.kafka.records import now_ms
from tests.brokers.witness import PATIENCE, eventually
from tests.stream.harness import event, events, ids
from tests.stream.kafka.clients.helpers import Heard

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    "written",
    [
        "'2026-03-01T12:00'",
        "'2026-03-01 13:00:00+01:00'",
        "'2026-03-01t12:00z'",
        "2026-03-01T12:00:00",
        "2026-03-01T07:00:00-05:00",
        "1772366400",
        "'1772366400000'",
    ],
)
def test_a_time_means_the_same_in_every_zone(tmp_path, written):
    (tmp_path / "siftline.toml").write_text(f"start = {written}")
    assert load_settings(str(tmp_path / "siftline.toml")).start == NOON


@pytest.mark.parametrize("written", ["yesterday", "12", "2026-13-01", ""])
def test_a_start_that_is_no_time_is_refused_with_examples(written):
    with pytest.raises(UsageError, match="--start: give earliest, latest, or a time such as"):
        load_settings(None, {"start": written})


def test_latest_is_fixed_once_so_that_a_restart_before_any_event_skips_nothing(any_pipeline, delivery):
    pipeline = any_pipeline.topics(2)
    chats = pipeline.add_input(1)
    pipeline.settings |= {"start": "latest", "delivery": delivery}
    pipeline.feed(events(range(-50, 0)))
    pipeline.start().wait_until_ready().stop()
    pipeline.feed(events(range(10)))
    pipeline.witness.write(chats, events(range(10, 20)))
    assert ids(pipeline.drain(pipeline.start())[0]) == list(range(20))


def test_a_time_starts_each_partition_at_its_first_later_record(any_pipeline):
    pipeline, hour = any_pipeline.topics(2), 3_600_000
    now = now_ms()
    records = [(0, 3), (0, 2), (0, 1), (1, 3)]
    pipeline.feed(
        {"value": event(number), "partition": partition, "timestamp": now - hours * hour}
        for number, (partition, hours) in enumerate(records)
    )
    start = datetime.fromtimestamp((now - 2 * hour) / 1000, timezone(timedelta(hours=-7)))
    pipeline.start(start=start.isoformat(), stop_at_end=True).finish()
    assert ids(pipeline.witness.read(pipeline.output)) == [1, 2]


def test_under_latest_later_partitions_and_inputs_start_from_their_beginning(memory_pipeline):
    pipeline = memory_pipeline.topics(1)
    pipeline.feed([event(-1)])
    pipeline.start(start="latest").wait_until_ready().stop()
    pipeline.witness.broker.topics[pipeline.input].logs.append([])
    pipeline.feed([{"value": event(0), "partition": 1}])
    pipeline.witness.write(pipeline.add_input(), [event(1)])
    assert ids(pipeline.drain(pipeline.start(start="latest"))[0]) == [0, 1]


@pytest.mark.parametrize("stopped_meanwhile", [False, True])
def test_under_latest_an_input_made_again_starts_from_its_beginning(memory_pipeline, stopped_meanwhile):
    pipeline = memory_pipeline.topics(1)
    worker = pipeline.start(start="latest").wait_until_ready()
    pipeline.feed([event(0)])
    pipeline.drain(worker)
    if stopped_meanwhile:
        worker.stop()
    pipeline.witness.delete(pipeline.input)
    pipeline.witness.topic(pipeline.input, 1)
    pipeline.feed(map(event, range(1, 5)))
    worker = pipeline.start(start="latest") if stopped_meanwhile else worker
    eventually(lambda: worker.alive() and set(ids(pipeline.witness.read(pipeline.output))) == set(range(5)))


def test_workers_share_a_backfill_that_ends_in_transaction_markers(real_pipeline, delivery):
    pipeline = real_pipeline.topics(3)
    pipeline.settings |= {"delivery": delivery, "client_properties": {"heartbeat.interval.ms": 100}}
    chats = pipeline.add_input(2)
    pipeline.feed(events(range(5000)))
    producer = pipeline.witness.producer(transactional_id=pipeline.input)
    producer.init_transactions(PATIENCE)
    producer.list_topics(chats, timeout=PATIENCE)
    for number, end in [(5000, producer.commit_transaction), (-1, producer.abort_transaction)]:
        producer.begin_transaction()
        producer.produce(chats, event(number), partition=0)
        producer.flush(PATIENCE)
        end(PATIENCE)
    eventually(lambda: not pipeline.witness.has_open_transaction(chats))
    for worker in [pipeline.start(stop_at_end=True) for _ in range(2)]:
        worker.finish()
    assert not pipeline.lag()
    assert ids(pipeline.drain()[0]) == list(range(5001))


def test_a_backfill_ends_though_events_keep_coming(memory_pipeline):
    pipeline, done = memory_pipeline.topics(2), Event()
    pipeline.feed(events(range(500)))

    def keep_feeding():
        for number in count(500):
            pipeline.feed([event(number)])
            if done.wait(0.005):
                return

    Thread(target=keep_feeding, daemon=True).start()
    pipeline.callback(done.set)
    pipeline.start(stop_at_end=True).finish()
    output = ids(pipeline.witness.read(pipeline.output))
    assert (output[:500], len(output)) == (list(range(500)), pipeline.committed())


def hold_a_partition(pipeline):
    """Join the group as a worker that never gets to work."""
    return pipeline.witness.broker.member({pipeline.input: ""}, Settings(group=pipeline.input), Heard())


def test_a_backfill_waits_for_a_partition_that_another_worker_holds_and_drops(memory_pipeline):
    pipeline = memory_pipeline.topics(2)
    pipeline.feed(map(event, range(10)))
    other = hold_a_partition(pipeline)
    worker = pipeline.start(stop_at_end=True)
    eventually(lambda: worker.alive() and pipeline.committed() == 5)
    other.close()
    worker.finish()
    assert ids(pipeline.witness.read(pipeline.output)) == list(range(10))


def test_a_backfill_outlasts_a_failed_commit_and_a_second_run_does_nothing(memory_pipeline):
    pipeline = memory_pipeline.topics(1)
    pipeline.settings |= {"stop_at_end": True, "delivery": "exactly-once"}
    pipeline.start().finish()
    pipeline.feed(events(range(10)))
    pipeline.witness.broker.fail("commit", Interrupted("cut"))
    for _ in range(2):
        pipeline.start().finish()
        assert ids(pipeline.witness.read(pipeline.output)) == list(range(10))


def test_a_backfill_under_wrong_settings_fails_instead_of_waiting_for_ever(memory_pipeline):
    pipeline = memory_pipeline.topics(1)
    pipeline.feed(events(range(10_500)))
    error = pipeline.start(stop_at_end=True, text_fields=["body"]).failure()
    assert (error.exit_status, pipeline.committed()) == (1, 10_000)
    assert "correct text_fields" in str(error)


def test_a_backfill_that_is_stopped_early_does_not_pass_for_a_whole_one(memory_pipeline):
    pipeline = memory_pipeline.topics(2)
    pipeline.feed(map(event, range(10)))
    hold_a_partition(pipeline)
    worker = pipeline.start(stop_at_end=True).wait_until_ready()
    worker.worker.stop()
    assert "before the end" in str(worker.failure())


def test_the_command_exits_with_0_at_the_end(pipeline):
    pipeline.topics().feed(events(range(10)))
    assert pipeline.spawn("run", "--stop-at-end").status(2 * PATIENCE) == 0
    assert pipeline.committed() == 10
