"""What holds for one input holds for each of several, and trouble in one does not hold up the others."""

import json
from collections import defaultdict

import pytest

from siftline import UsageError
from siftline.stream.inputs import pause
from tests.brokers.witness import eventually
from tests.commands import siftline
from tests.stream.harness import event, events, header, ids


def obstacles(worker):
    return worker.alive() and " ".join(worker.health.why_not_ready())


def test_every_input_is_labelled_in_the_order_of_its_keys(any_pipeline, delivery):
    pipeline = any_pipeline.topics(2)
    chats = pipeline.add_input(3)
    pipeline.feed([*events(range(3000)), b"junk"])
    pipeline.witness.write(chats, [*events(range(3000, 5000)), b"junk"])
    output, letters = pipeline.drain(worker := pipeline.start(delivery=delivery))
    assert ids(output) == list(range(5000))
    assert sorted(header(each, "source").split("/")[0] for each in letters) == sorted(pipeline.inputs())
    arrivals, partitions = defaultdict(list), defaultdict(set)
    for message in output:
        source, number = header(message, "source").split("/")[0], json.loads(message.value())["id"]
        assert source == (pipeline.input if number < 3000 else chats)
        arrivals[source, header(message, "topic_id"), message.key()].append(number)
        partitions[message.key()].add(message.partition())
    assert all(numbers == sorted(numbers) for numbers in arrivals.values())
    assert len({topic_id for _, topic_id, _ in arrivals}) == 2
    assert {len(each) for each in partitions.values()} == {1}

    def lags():
        return {tuple(each.labels.values()): each.value for each in worker.samples("consumer_lag")}

    held = [(pipeline.input, "0"), (pipeline.input, "1"), (chats, "0"), (chats, "1"), (chats, "2")]
    eventually(lambda: lags() == dict.fromkeys(held, 0))


def test_the_other_inputs_flow_while_one_is_gone_and_it_starts_anew_when_it_is_back(any_pipeline):
    pipeline, witness = any_pipeline.topics(1), any_pipeline.witness
    chats = pipeline.add_input(1)
    witness.write(chats, events(range(50)))
    pipeline.drain(worker := pipeline.start(delivery="exactly-once"))
    witness.delete(chats)
    eventually(lambda: f"{chats!r} was deleted" in obstacles(worker))
    pipeline.feed(events(range(50, 60)))
    witness.read(pipeline.output, 60)
    witness.topic(chats, 2)
    witness.write(chats, events(range(60, 200)))
    assert ids(pipeline.drain(worker)[0]) == list(range(200))
    worker.wait_until_ready()


def test_an_input_of_nothing_but_bad_records_is_paused_alone(any_pipeline, monkeypatch):
    monkeypatch.setattr(pause, "SEARCH_SECONDS", 0.1)
    pipeline, witness = any_pipeline.topics(2), any_pipeline.witness
    pipeline.settings["client_properties"] = {"heartbeat.interval.ms": 100}
    chats = pipeline.add_input(1)
    witness.write(chats, [b"junk"] * 14_000)
    pipeline.feed(events(range(100)))
    first = pipeline.start(delivery="exactly-once")
    eventually(lambda: f"paused {chats!r}" in obstacles(first))
    pipeline.feed(events(range(100, 200)))
    assert ids(witness.read(pipeline.output, 200)) == list(range(200))
    eventually(lambda: first.total("consumer_lag", topic=chats) == witness.lag(pipeline.input, chats) > 3000)

    # A replica that reads both gets what the first has let go.
    second = pipeline.start(delivery="exactly-once")
    pipeline.drain(first, second)
    second.stop()
    witness.write(chats, [event(200)])
    output, letters = pipeline.drain(first)
    assert (ids(output), len(letters)) == (list(range(201)), 14_000)
    first.wait_until_ready()


def test_expired_offsets_are_recovered_for_each_input(memory_pipeline):
    pipeline = memory_pipeline.topics(2)
    pipeline.settings["delivery"] = "exactly-once"
    chats = pipeline.add_input(2)
    pipeline.feed(events(range(100)))
    pipeline.witness.write(chats, events(range(100, 130)))
    pipeline.drain(first := pipeline.start())
    first.stop()
    pipeline.witness.forget(pipeline.input)
    pipeline.witness.write(chats, events(range(130, 150)))
    assert ids(pipeline.drain(pipeline.start())[0]) == list(range(150))


def test_dead_letters_from_the_same_place_in_two_inputs_are_both_replayed(memory_pipeline):
    pipeline = memory_pipeline.topics(1)
    for number, name in enumerate([pipeline.input, pipeline.add_input(1)]):
        pipeline.witness.write(name, [b'{"id": %d, "body": "refund"}' % number])
    pipeline.drain(pipeline.start())
    assert pipeline.replay("--text-fields=body") == {"replayed": 2}
    assert ids(pipeline.witness.read(pipeline.output)) == [0, 1]


def test_created_topics_suit_the_most_demanding_input(memory_pipeline):
    pipeline = memory_pipeline.topics(2, input={"retention_ms": -1, "retention_bytes": 100})
    pipeline.add_input(5, max_message_bytes=3_000_000, retention_bytes=200)
    pipeline.start(output="new", create_topics=True).wait_until_ready()
    made = pipeline.witness.broker.describe(["new"])["new"]
    assert (made.partitions, made.number("retention.ms"), made.number("retention.bytes")) == (5, -1, 300)
    assert made.max_bytes > 3_000_000


def test_any_input_is_refused_as_the_output(memory_pipeline):
    pipeline = memory_pipeline.topics()
    with pytest.raises(UsageError, match="input and output are the same topic"):
        pipeline.start(input=[pipeline.input, pipeline.output])


def test_questions_are_drawn_from_every_input(memory_pipeline):
    pipeline = memory_pipeline.topics(1)
    chats, empty = pipeline.add_input(), pipeline.add_input()
    pipeline.feed([event(0, "where is my refund")])
    pipeline.witness.write(chats, [event(1, "the courier is late")])
    source = ["--brokers=memory", "--dictionary", pipeline.settings["dictionary"]]
    result = siftline("review", *source, "--input", pipeline.input, "--input", f"{chats},{empty}")
    texts = {json.loads(line)["text"] for line in result.out.splitlines()}
    assert texts == {"where is my refund", "the courier is late"}
