"""An input that is made again or grows, and a group whose offsets are gone."""

import json

import pytest
from confluent_kafka.admin import NewPartitions

from siftline.stream.kafka.clients import Commit, properties
from tests.brokers.witness import eventually
from tests.stream.harness import event, events, header, ids


def make_input_again(pipeline, partitions=1):
    pipeline.witness.delete(pipeline.input)
    pipeline.witness.topic(pipeline.input, partitions)


def test_an_input_made_again_under_a_running_worker_is_labelled_from_its_start(any_pipeline, delivery):
    pipeline = any_pipeline.topics(1)
    pipeline.feed(events(range(1000)))
    pipeline.drain(worker := pipeline.start(delivery=delivery))
    make_input_again(pipeline)
    pipeline.feed(events(range(1000, 2500)))
    earlier = header(pipeline.witness.read(pipeline.output)[0], "topic_id")

    def of_the_new_input():
        return {
            ids([each])[0]
            for each in pipeline.witness.read(pipeline.output)
            if header(each, "topic_id") != earlier
        }

    eventually(lambda: worker.alive() and of_the_new_input() == set(range(1000, 2500)))
    output, _ = pipeline.drain(worker)
    first_arrivals = {(header(each, "topic_id"), header(each, "source")): each for each in reversed(output)}
    assert set(ids(first_arrivals.values())) == set(range(2500))
    assert delivery == "at-least-once" or len(output) == 2500


def test_an_input_that_stays_away_is_waited_for(memory_pipeline):
    pipeline = memory_pipeline.topics(1)
    worker = pipeline.start().wait_until_ready()
    pipeline.witness.delete(pipeline.input)
    eventually(lambda: worker.alive() and "made again" in " ".join(worker.health.why_not_ready()))
    pipeline.witness.topic(pipeline.input, 3)
    pipeline.feed(events(range(10)))
    assert ids(pipeline.drain(worker)[0]) == list(range(10))


@pytest.mark.parametrize(
    ("note", "first"), [("memory/an-earlier-topic", 0), ("another-cluster/its-topic", 6), ("", 6)]
)
def test_an_offset_is_used_unless_it_belongs_to_an_earlier_topic(memory_pipeline, delivery, note, first):
    pipeline = memory_pipeline.topics(1)
    pipeline.feed(events(range(10)))
    pipeline.witness.broker.offsets[pipeline.input, pipeline.input][0] = Commit(6, note)
    assert ids(pipeline.drain(pipeline.start(delivery=delivery))[0]) == list(range(first, 10))


def test_dead_letters_of_an_input_made_again_are_not_taken_for_the_earlier_ones(any_pipeline):
    pipeline = any_pipeline.topics(1)
    pipeline.feed([*map(event, range(200)), b'{"id": 200, "body": "refund"}'])
    pipeline.drain(worker := pipeline.start())
    worker.stop()
    make_input_again(pipeline)
    pipeline.feed(json.dumps({"id": number, "body": "refund"}).encode() for number in range(201, 402))
    eventually(lambda: not pipeline.committed())
    pipeline.drain(pipeline.start())
    assert pipeline.replay("--text-fields=body") == {"replayed": 202}
    assert pipeline.replay("--text-fields=body") == {"already_there": 202}
    assert ids(pipeline.witness.read(pipeline.output)) == list(range(402))


def test_partitions_added_to_the_input_are_read_without_a_restart(real_pipeline):
    pipeline = real_pipeline.topics(1)
    worker, admin = pipeline.start().wait_until_ready(), pipeline.witness.admin()
    admin.create_partitions([NewPartitions(pipeline.input, 3)])[pipeline.input].result()
    eventually(lambda: len(pipeline.witness.committed(pipeline.input, pipeline.input)) == 3)
    pipeline.feed({"value": event(number), "partition": number} for number in range(3))
    assert ids(pipeline.drain(worker)[0]) == [0, 1, 2]
    assert properties.PARTITIONS_REFRESH_MS <= 15_000


def test_exactly_once_repeats_nothing_when_the_groups_offsets_have_expired(any_pipeline):
    pipeline = any_pipeline.topics(3)
    pipeline.settings["delivery"] = "exactly-once"
    pipeline.feed([*events(range(100)), b"junk"])
    pipeline.drain(first := pipeline.start())
    first.stop()
    pipeline.witness.forget(pipeline.input)
    pipeline.feed(events(range(100, 150)))
    output, letters = pipeline.drain(pipeline.start(), pipeline.start())
    assert (ids(output), len(letters)) == (list(range(150)), 1)


@pytest.mark.parametrize("same_input", [True, False])
def test_output_without_topic_ids_gives_the_place_only_if_it_came_from_this_input(
    memory_pipeline, same_input
):
    pipeline = memory_pipeline.topics(1)
    pipeline.feed(events(range(10)))
    fifth = pipeline.witness.read(pipeline.input)[5]
    written = {
        "key": fifth.key(),
        "value": event(-1),
        "timestamp": fifth.timestamp()[1] - (not same_input),
        "headers": [("siftline.source", f"{pipeline.input}/0/5".encode())],
    }
    pipeline.witness.write(pipeline.output, [written])
    output, _ = pipeline.drain(pipeline.start(delivery="exactly-once"))
    assert ids(output) == [-1, *range(6 if same_input else 0, 10)]
