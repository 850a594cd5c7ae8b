"""Events that are older, or newer, than a topic keeps or takes."""

import pytest
from structlog.testing import capture_logs

from siftline.stream.kafka.records import now_ms
from tests.brokers.witness import eventually
from tests.stream.harness import event, header, ids

HOUR, DAY = 3_600_000, 86_400_000


def wait_for_retention(witness):
    """Wait until a whole pass has gone by, which deletes an old record that is written now."""
    for _ in range(2):
        witness.write(canary := witness.topic(partitions=1), [{"value": b"old", "timestamp": 1000}])
        eventually(lambda canary=canary: not witness.read(canary), "a pass of retention")


def test_a_backfill_into_created_topics_outlasts_retention_with_its_own_times(apache_kafka, own_pipeline):
    pipeline, then = own_pipeline, now_ms() - 30 * DAY
    source = pipeline.witness.topic(retention_ms=-1, message_timestamp_after_max_ms=DAY)
    pipeline.input, pipeline.output, pipeline.dead_letters = source, f"{source}-out", f"{source}-out.dlq"
    pipeline.settings |= {"input": source, "output": pipeline.output, "group": source}
    pipeline.feed({"value": value, "timestamp": then} for value in (event(0), event(1), b"junk"))
    with capture_logs() as logs:
        pipeline.drain(pipeline.start(create_topics=True).wait_until_ready())
    wait_for_retention(pipeline.witness)

    output, (letter,) = pipeline.drain()
    assert (ids(output), {each.timestamp()[1] for each in output}) == ([0, 1], {then})
    assert (header(letter, "timestamp"), letter.timestamp()[1] > now_ms() - HOUR) == (str(then), True)
    assert pipeline.witness.config(pipeline.output)["message.timestamp.after.max.ms"] == str(DAY)
    created = [entry["topic"] for entry in logs if entry["event"] == "topic created"]
    assert created == [pipeline.output, pipeline.dead_letters]


def test_a_backfill_into_topics_that_would_expire_it_is_stamped_now_and_told_of(apache_kafka, own_pipeline):
    pipeline, then = own_pipeline.topics(1, {"retention_ms": -1}), now_ms() - 30 * DAY
    review = pipeline.witness.topic(partitions=1)
    pipeline.feed({"value": value, "timestamp": then} for value in (event(0), event(1, "hello"), b"junk"))
    with capture_logs() as logs:
        pipeline.drain(worker := pipeline.start(review_topic=review))
        eventually(lambda: any("siftline.timestamp" in entry["event"] for entry in logs))
    wait_for_retention(pipeline.witness)

    output, letters = pipeline.drain()
    assert (ids(output), len(letters), ids(copies := pipeline.witness.read(review))) == ([0, 1], 1, [1])
    assert {header(each, "timestamp") for each in (*output, *letters, *copies)} == {str(then)}
    assert worker.total("restamped_total") == 2


@pytest.mark.parametrize(
    ("output", "hidden", "kept"),
    [
        ({"retention_ms": 40 * DAY}, False, True),
        ({"retention_ms": 30 * DAY + 60_000}, False, False),
        ({"cleanup_policy": "compact"}, False, True),
        ({"cleanup_policy": "compact,delete"}, False, False),
        ({"retention_ms": -1}, True, False),
    ],
)
def test_a_timestamp_is_kept_wherever_the_event_is_known_to_last(memory_pipeline, output, hidden, kept):
    pipeline, then = memory_pipeline.topics(1, output=output), now_ms() - 30 * DAY
    pipeline.witness.broker.topics[pipeline.output].config_hidden = hidden
    pipeline.feed([{"key": b"k", "value": event(0), "timestamp": then}])
    ((labelled,), _) = pipeline.drain(pipeline.start())
    assert (labelled.timestamp()[1] == then) == kept


def test_topics_created_for_a_compacted_input_keep_events_for_ever_and_a_new_input_is_told_of(
    memory_pipeline,
):
    pipeline = memory_pipeline.topics(1, {"cleanup_policy": "compact"})
    pipeline.start(output="fresh", create_topics=True).wait_until_ready()
    assert pipeline.witness.config("fresh")["retention.ms"] == "-1"
    with capture_logs() as logs:
        pipeline.start(input="mistyped", group="other", create_topics=True).wait_until_ready()
    assert [entry["topic"] for entry in logs if entry["log_level"] == "warning"] == ["mistyped"]


def test_timestamps_that_neither_topic_takes_do_not_stop_the_stream(any_pipeline, delivery):
    strict = {"message_timestamp_before_max_ms": DAY}
    pipeline = any_pipeline.topics(1, {"message_timestamp_after_max_ms": DAY}, strict, strict)
    stamps = [now_ms() + shift for shift in (0, 2 * HOUR, -2 * DAY, 0)]
    pipeline.feed({"value": event(number), "timestamp": stamp} for number, stamp in enumerate(stamps))
    output, letters = pipeline.drain(pipeline.start(delivery=delivery))
    assert (ids(output), ids(letters)) == ([0, 3], [1, 2])
    assert [int(header(letter, "timestamp")) for letter in letters] == stamps[1:3]


def test_a_hidden_limit_on_timestamps_is_found_by_one_trial(memory_pipeline):
    pipeline = memory_pipeline.topics(1, {"message_timestamp_after_max_ms": DAY})
    pipeline.witness.broker.topics[pipeline.output].config_hidden = True
    ahead = now_ms() + 2 * HOUR
    pipeline.feed([*({"value": event(n), "timestamp": ahead + 60_000 * n} for n in range(50)), event(50)])
    with capture_logs() as logs:
        output, letters = pipeline.drain(pipeline.start(delivery="exactly-once"))
    assert (ids(output), ids(letters)) == ([50], list(range(50)))
    assert sum("rejected a record" in entry["event"] for entry in logs) == 1


def test_the_timestamp_0_is_kept_on_the_record_or_with_librdkafka_in_a_header(real_pipeline, client):
    from kafka import KafkaProducer

    pipeline = real_pipeline.topics(1, {"retention_ms": -1}, {"retention_ms": -1})
    producer = KafkaProducer(bootstrap_servers=pipeline.witness.address)
    producer.send(pipeline.input, event(0), timestamp_ms=0).get(60)
    producer.close()
    ((labelled,), _) = pipeline.drain(pipeline.start())
    assert (int(header(labelled, "timestamp")) if client == "librdkafka" else labelled.timestamp()[1]) == 0
