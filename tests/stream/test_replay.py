import base64
import json
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition

from siftline.settings import Settings
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import connect
from siftline.stream.kafka.records import Record, now_ms
from tests.stream.harness import event, events, header, ids

LIMIT = {"max_message_bytes": 3000}


def test_dead_letters_are_replayed_once_each_by_reason_and_marked(any_pipeline, delivery):
    pipeline, an_hour_ago = any_pipeline.topics(1), now_ms() - 3_600_000
    replay = pipeline.replay
    misplaced = {
        "key": b"k",
        "value": b'{"id": 1, "body": "parcel"}',
        "headers": [("trace", b"t")],
        "timestamp": an_hour_ago,
    }
    pipeline.feed([event(0), misplaced, event(2, classification="old"), b"junk"])
    _, letters = pipeline.drain(pipeline.start())
    repeat = {"key": b"k", "value": letters[0].value(), "headers": letters[0].headers()}
    pipeline.witness.write(pipeline.dead_letters, [repeat, b"from someone else"])
    today = ["--text-fields=text,body", "--overwrite", f"--delivery={delivery}"]

    assert replay(*today, "--dry-run")["replayed"] == 2
    assert len(pipeline.witness.read(pipeline.output)) == 1
    first = replay(*today, "--reason=no_text")
    assert first == {"replayed": 1, "already_there": 1, "other_reasons": 2, "unrecognised": 1}
    assert replay(*today) == {
        "replayed": 1,
        "already_there": 2,
        "still_failing": {"not_json": 1},
        "unrecognised": 1,
    }
    assert "replayed" not in replay(*today)

    output = pipeline.witness.read(pipeline.output, 3)
    assert ids(output) == [0, 1, 2]
    assert (output[1].key(), output[1].timestamp()[1]) == (b"k", an_hour_ago)
    assert output[1].headers() == [
        ("trace", b"t"),
        ("siftline.replayed", b"true"),
        ("siftline.topic_id", header(output[0], "topic_id").encode()),
        ("siftline.source", f"{pipeline.input}/0/1".encode()),
    ]
    assert json.loads(output[1].value())["classification"]["label"] == "delivery"
    assert len(pipeline.witness.read(pipeline.input)) == 4


def test_a_truncated_dead_letter_is_fetched_by_offset_while_the_input_has_it(real_pipeline):
    pipeline = real_pipeline.topics(1, dead_letters=LIMIT)
    pipeline.feed([event(number, "refund " * 1000) for number in range(2)])
    _, letters = pipeline.drain(pipeline.start(max_event_bytes=5000))
    assert [header(letter, "truncated") for letter in letters] == ["true", "true"]
    admin = pipeline.witness.admin()
    for deleted in admin.delete_records([TopicPartition(pipeline.input, 0, 1)]).values():
        deleted.result()
    assert pipeline.replay() == {"replayed": 1, "expired": 1}
    assert ids(pipeline.witness.read(pipeline.output)) == [1]


def test_replay_refuses_to_write_to_the_input_topic(memory_pipeline):
    pipeline = memory_pipeline.topics(1)
    pipeline.feed([b'{"body": "refund"}'])
    pipeline.drain(pipeline.start())
    with pytest.raises(AssertionError, match="came from"):
        pipeline.replay(
            f"--output={pipeline.input}", f"--dead-letter-topic={pipeline.dead_letters}", "--text-fields=body"
        )
    assert len(pipeline.witness.read(pipeline.input)) == 1


@pytest.mark.parametrize("client", ["librdkafka"])
def test_a_header_name_that_librdkafka_cannot_read_is_recovered_with_the_other_client(real_pipeline):
    pipeline, latin = real_pipeline.topics(1), ("caf\udce9", b"v")
    with closing(connect(Settings(brokers=pipeline.witness.address))) as cluster:
        records = [Record(b"k", event(0)), Record(b"k", event(1), [latin]), Record(b"k", event(2))]
        topics.write(cluster, topics.require(cluster, pipeline.input), records)
        output, (letter,) = pipeline.drain(pipeline.start())
        assert (ids(output), header(letter, "reason")) == ([0, 2], "bad_header")
        assert pipeline.replay() == {"still_failing": {"bad_header": 1}}
        assert pipeline.replay("--client=kafka-python") == {"replayed": 1}
        *_, last = topics.read_to_end(cluster, topics.require(cluster, pipeline.output))
    assert last.headers[-1][0] == latin


def misplaced(number, **more):
    return {"value": json.dumps({"id": number, "body": "parcel"}).encode(), **more}


def test_one_dead_letter_that_the_output_refuses_is_left_and_its_neighbours_written_once(
    any_pipeline, delivery
):
    pipeline = any_pipeline.topics(1, output={"message_timestamp_before_max_ms": 10**7})
    pipeline.feed(misplaced(n, timestamp=now_ms() - 10**8 * (n == 12)) for n in range(20))
    pipeline.drain(pipeline.start())
    report = pipeline.replay("--text-fields=body", f"--delivery={delivery}")
    assert report == {"replayed": 19, "still_failing": {"output_refused": 1}}
    assert ids(pipeline.witness.read(pipeline.output, 19)) == [n for n in range(20) if n != 12]


def test_so_is_one_that_it_refuses_for_a_reason_that_cannot_be_seen(memory_pipeline, delivery):
    pipeline = memory_pipeline.topics(1, output={"cleanup_policy": "compact", "max_message_bytes": 3000})
    pipeline.witness.broker.topics[pipeline.output].config_hidden = True
    keys = {9: None, 15: b"k" * 4000}
    pipeline.feed(misplaced(n, key=keys.get(n, b"%d" % n)) for n in range(20))
    pipeline.drain(pipeline.start())
    report = pipeline.replay("--text-fields=body", f"--delivery={delivery}")
    assert report == {"replayed": 18, "still_failing": {"output_refused": 1, "output_too_large": 1}}
    assert ids(pipeline.witness.read(pipeline.output)) == [n for n in range(20) if n not in keys]


def test_replay_does_not_put_a_keys_old_value_over_its_new_one_in_a_compacted_output(memory_pipeline):
    pipeline = memory_pipeline.topics(1, output={"cleanup_policy": "compact"})
    pipeline.feed([misplaced(0, key=b"k1"), *events([1, 2]), misplaced(3, key=b"k2")])
    pipeline.drain(pipeline.start())
    assert pipeline.replay("--text-fields=body") == {"replayed": 1, "superseded": 1}
    assert ids(pipeline.witness.read(pipeline.output)) == [1, 2, 3]


def test_dead_letters_of_format_1_replay_whole(any_pipeline):
    """The fixture holds what commit 59e91ec wrote for one input, and for the same input made again."""

    def raw(text):
        return text and base64.b64decode(text)

    stored = json.loads((Path(__file__).parents[1] / "files/fixtures/dead-letters-format-1.json").read_text())
    forever = {"retention_ms": -1}
    pipeline = any_pipeline.topics(1, output=forever, dead_letters=forever)
    for topic, records in (
        (pipeline.output, stored["output"]),
        (pipeline.dead_letters, stored["dead_letters"]),
    ):
        decoded = [
            {
                "key": raw(each["key"]),
                "value": raw(each["value"]),
                "headers": [(name, raw(value)) for name, value in each["headers"]],
                "timestamp": each["timestamp"],
            }
            for each in records
        ]
        pipeline.witness.write(topic, decoded)

    today = ["--text-fields=text,body", "--overwrite"]
    left = {"still_failing": {"not_json": 1}, "expired": 1}
    assert pipeline.replay(*today) == {"replayed": 3, **left}
    assert pipeline.replay(*today) == {"already_there": 3, **left}
    replayed = pipeline.witness.read(pipeline.output)[len(stored["output"]) :]
    assert [header(each, "source") for each in replayed] == [f"fixture-input/0/{at}" for at in (1, 2, 0)]
    assert (replayed[0].key(), replayed[0].timestamp()[1]) == (b"ticket", 1_790_000_000_001)
    assert replayed[0].headers()[:2] == [("trace", b"\xff"), ("empty", None)]
    assert replayed[0].value().startswith('{"id": 1, "body": "colis égaré, parcel"'.encode())
