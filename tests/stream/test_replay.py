import json
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from siftline.cli import main
from siftline.settings import Settings
from siftline.stream import topics
from siftline.stream.clients import connect
from siftline.stream.records import Record
from tests.stream.harness import event, header, ids

LIMIT = {"max_message_bytes": 3000}


@pytest.fixture
def replay(real_pipeline, capsys):
    def run(*arguments):
        flags = [
            f"--{name}={real_pipeline.settings[name]}"
            for name in ("brokers", "client", "output", "dictionary")
        ]
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main(["replay", *flags, "--json", *arguments])
        assert exit.value.code == 0
        report = json.loads(capsys.readouterr().out.splitlines()[-1])
        return {name: count for name, count in report.items() if count}

    return run


@pytest.mark.parametrize(
    ("client", "delivery"), [("kafka-python", "at-least-once"), ("librdkafka", "exactly-once")]
)
def test_dead_letters_are_replayed_once_each_by_reason_and_marked(real_pipeline, replay, delivery):
    pipeline = real_pipeline.topics(1)
    misplaced = {
        "key": b"k",
        "value": b'{"id": 1, "body": "parcel"}',
        "headers": [("trace", b"t")],
        "timestamp": 77,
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
    assert (output[1].key(), output[1].timestamp()[1]) == (b"k", 77)
    assert output[1].headers() == [
        ("trace", b"t"),
        ("siftline.replayed", b"true"),
        ("siftline.source", f"{pipeline.input}/0/1".encode()),
    ]
    assert json.loads(output[1].value())["classification"]["label"] == "delivery"
    assert len(pipeline.witness.read(pipeline.input)) == 4


def test_a_truncated_dead_letter_is_fetched_by_offset_while_the_input_has_it(real_pipeline, replay):
    pipeline = real_pipeline.topics(1, dead_letters=LIMIT)
    pipeline.feed([event(number, "refund " * 1000) for number in range(2)])
    _, letters = pipeline.drain(pipeline.start(max_event_bytes=5000))
    assert [header(letter, "truncated") for letter in letters] == ["true", "true"]
    admin = pipeline.witness.admin()
    for deleted in admin.delete_records([TopicPartition(pipeline.input, 0, 1)]).values():
        deleted.result()
    assert replay() == {"replayed": 1, "expired": 1}
    assert ids(pipeline.witness.read(pipeline.output)) == [1]


@pytest.mark.parametrize("client", ["kafka-python"])
def test_replay_refuses_to_write_to_the_input_topic(real_pipeline, replay, capsys):
    pipeline = real_pipeline.topics(1)
    pipeline.feed([b'{"body": "refund"}'])
    pipeline.drain(pipeline.start())
    with pytest.raises(AssertionError):
        replay(
            f"--output={pipeline.input}", f"--dead-letter-topic={pipeline.dead_letters}", "--text-fields=body"
        )
    assert "came from" in capsys.readouterr().err
    assert len(pipeline.witness.read(pipeline.input)) == 1


@pytest.mark.parametrize("client", ["librdkafka"])
def test_a_header_name_that_librdkafka_cannot_read_is_recovered_with_the_other_client(real_pipeline, replay):
    pipeline, latin = real_pipeline.topics(1), ("caf\udce9", b"v")
    with closing(connect(Settings(brokers=pipeline.witness.address))) as cluster:
        records = [Record(b"k", event(0)), Record(b"k", event(1), [latin]), Record(b"k", event(2))]
        topics.write(cluster, topics.require(cluster, pipeline.input), records)
        output, (letter,) = pipeline.drain(pipeline.start())
        assert (ids(output), header(letter, "reason")) == ([0, 2], "bad_header")
        assert replay() == {"still_failing": {"bad_header": 1}}
        assert replay("--client=kafka-python") == {"replayed": 1}
        *_, last = topics.read_to_end(cluster, topics.require(cluster, pipeline.output))
    assert last.headers[-1][0] == latin
