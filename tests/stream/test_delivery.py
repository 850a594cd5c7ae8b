"""Records that a topic will not take, and topics that take nothing."""

import time

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from siftline.stream import delivery as delivery_module
from siftline.stream.kafka.clients import Interrupted, Rebalancing
from tests.brokers.quotas import producer_quota
from tests.brokers.relay import DESCRIBE_CONFIGS
from tests.brokers.secured import PASSWORD, USER
from tests.brokers.witness import Witness, eventually
from tests.stream.harness import Pipeline, event, events, header, ids

LIMIT = {"max_message_bytes": 3000}
# Within the limit as it comes, and over it with a label or a dead letter's headers.
SNUG = event(5, "refund " * 412)


def restrict(pipeline, topics, denied):
    """Make the workers a user who may do everything with these topics but one thing."""

    def binding(topic, operation, permission):
        pattern = ResourcePatternType.LITERAL
        return AclBinding(ResourceType.TOPIC, topic, pattern, f"User:{USER}", "*", operation, permission)

    admin = pipeline.witness.admin()
    rules = [(AclOperation.ALL, AclPermissionType.ALLOW), (denied, AclPermissionType.DENY)]
    for created in admin.create_acls([binding(topic, *rule) for topic in topics for rule in rules]).values():
        created.result()
    # The broker learns of ACLs and topics in order, so a topic made afterwards shows that they are in force.
    pipeline.witness.topic()


def as_user(apache_kafka):
    login = {"sasl_username": USER, "sasl_password": PASSWORD, "security_protocol": "SASL_PLAINTEXT"}
    return {"brokers": apache_kafka.node.address("SASL"), **login}


@pytest.mark.parametrize("room", [{}, LIMIT], ids=["roomy-dlq", "tight-dlq"])
def test_an_event_that_outgrows_the_output_is_a_dead_letter_among_arrivals(any_pipeline, delivery, room):
    pipeline = any_pipeline.topics(1, LIMIT, LIMIT, room)
    pipeline.feed([SNUG if number == 5 else event(number) for number in range(100)], batch_size=1000)
    worker = pipeline.start(delivery=delivery)
    output, (letter,) = pipeline.drain(worker)
    assert ids(output) == [number for number in range(100) if number != 5]
    assert header(letter, "reason") == "output_too_large"
    assert (letter.value(), "siftline.truncated" in dict(letter.headers())) == (
        (None, True) if room else (SNUG, False)
    )
    eventually(lambda: worker.total("events_total") == 99)


def test_a_limit_that_the_worker_may_not_see_is_found_by_trial(apache_kafka, own_pipeline, delivery):
    pipeline = own_pipeline.topics(1, LIMIT, LIMIT, LIMIT)
    restrict(pipeline, [pipeline.output, pipeline.dead_letters], AclOperation.DESCRIBE_CONFIGS)
    pipeline.feed([SNUG if number == 5 else event(number) for number in range(8)], batch_size=1000)
    worker = pipeline.start(delivery=delivery, **as_user(apache_kafka))
    output, (letter,) = pipeline.drain(worker)
    assert ids(output) == [0, 1, 2, 3, 4, 6, 7]
    assert header(letter, "truncated") == "true"
    eventually(lambda: worker.total("events_total") == 7)


def test_a_record_that_the_output_rejects_is_a_dead_letter(any_pipeline, delivery):
    pipeline = any_pipeline.topics(
        1, output={"cleanup_policy": "compact", "message_timestamp_before_max_ms": 10**7}
    )
    old = {"key": b"old", "value": event(3), "timestamp": int(time.time() * 1000) - 10**8}
    pipeline.feed([*events(range(3)), old, event(4), *events(range(5, 8))])
    output, dead_letters = pipeline.drain(pipeline.start(delivery=delivery))
    assert ids(output) == [0, 1, 2, 5, 6, 7]
    assert {(ids([letter])[0], header(letter, "reason")) for letter in dead_letters} == {
        (3, "output_refused"),
        (4, "output_refused"),
    }


def test_a_record_that_fits_neither_topic_stops_the_worker_and_is_named(any_pipeline):
    pipeline = any_pipeline.topics(1, None, LIMIT, LIMIT)
    pipeline.feed([event(0), {"key": b"k" * 4000, "value": event(1)}, event(2)])
    assert f"{pipeline.input}/0/1" in str(pipeline.start().failure())
    assert pipeline.committed() <= 1


@pytest.mark.parametrize(
    ("delivery", "failure"),
    [("at-least-once", "deleted"), ("at-least-once", "denied"), ("exactly-once", "denied")],
)
def test_a_lost_output_stops_the_worker_with_nothing_more_committed(
    apache_kafka, own_pipeline, delivery, failure
):
    pipeline = own_pipeline.topics()
    pipeline.feed(events(range(10)))
    worker = pipeline.start(delivery=delivery, **as_user(apache_kafka))
    pipeline.drain(worker)
    if failure == "denied":
        restrict(pipeline, [pipeline.output], AclOperation.WRITE)
    else:
        admin = pipeline.witness.admin()
        admin.delete_topics([pipeline.output])[pipeline.output].result()
        pipeline.witness.topic()
    pipeline.feed(events(range(10, 20)))
    error = worker.failure()
    assert pipeline.output in str(error)
    assert (error.exit_status, pipeline.committed(), worker.total("events_total")) == (1, 10, 10)


@pytest.mark.parametrize("calls_before", [0, 2])
@pytest.mark.parametrize(
    ("call", "error"),
    [("poll", Interrupted), ("flush", Interrupted), ("commit", Interrupted), ("commit", Rebalancing)],
)
def test_a_failure_at_any_step_loses_nothing_and_repeats_only_at_least_once(
    memory_pipeline, delivery, call, error, calls_before
):
    pipeline = memory_pipeline.topics()
    pipeline.witness.broker.fail(call, *[None] * calls_before, error("planned"), None, error("planned"))
    pipeline.feed([*events(range(200)), b"junk"])
    output, letters = pipeline.drain(pipeline.start(delivery=delivery, commit_interval=0))
    assert (set(ids(output)), {letter.value() for letter in letters}) == (set(range(200)), {b"junk"})
    assert delivery == "at-least-once" or (len(output), len(letters)) == (200, 1)


def test_a_compacted_output_is_written_in_transactions_unless_told_otherwise(any_pipeline):
    def markers(**settings):
        pipeline = any_pipeline.topics(1, output={"cleanup_policy": "compact"})
        pipeline.feed(events(range(5)))
        output, _ = pipeline.drain(pipeline.start(**settings))
        return pipeline.witness.lag("nobody", pipeline.output) - len(output)

    assert markers() > 0
    assert markers(delivery="at-least-once") == 0


@pytest.fixture
def event_hubs(apache_kafka, client, tmp_path):
    """A pipeline whose workers reach a broker that behaves as Azure Event Hubs does, only sooner."""
    network = apache_kafka.network
    usual = network.most_request_bytes, network.idle_seconds, network.unknown_requests
    network.most_request_bytes, network.idle_seconds = 1_046_528, 1.5
    network.unknown_requests = {DESCRIBE_CONFIGS}
    witness = Witness(apache_kafka.node.address("PEER"))
    with Pipeline(witness, tmp_path, client=client, brokers=apache_kafka.witness.address) as pipeline:
        yield pipeline
    network.most_request_bytes, network.idle_seconds, network.unknown_requests = usual


def test_a_broker_that_hangs_up_on_large_requests_and_idle_connections_gets_each_event_once(event_hubs):
    pipeline = event_hubs.topics(32)
    pipeline.feed(event(number, "refund " * 500) for number in range(5000))
    worker = pipeline.start()
    pipeline.drain(worker)
    time.sleep(2)
    pipeline.feed(event(number) for number in range(5000, 5100))
    assert ids(pipeline.drain(worker)[0]) == list(range(5100))


def test_a_record_that_such_a_broker_hangs_up_on_becomes_a_dead_letter(event_hubs, monkeypatch):
    monkeypatch.setattr(delivery_module, "STALL_SECONDS", 2)
    pipeline = event_hubs.topics(1)
    pipeline.feed([event(0), event(1, "x" * 1_046_400), event(2)])
    output, letters = pipeline.drain(pipeline.start())
    assert (set(ids(output)), {header(letter, "reason") for letter in letters}) == (
        {0, 2},
        {"output_too_large"},
    )


def test_transactions_under_a_quota_are_made_small_enough_to_commit(apache_kafka, own_pipeline):
    pipeline = own_pipeline.topics(1)
    pipeline.feed(event(number, "refund " * 300) for number in range(8000))
    with producer_quota(apache_kafka.node.address("PEER"), pipeline.input, 10**6):
        properties = {"client.id": pipeline.input}
        worker = pipeline.start(delivery="exactly-once", transaction_timeout=3, client_properties=properties)
        assert ids(pipeline.drain(worker)[0]) == list(range(8000))
