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

from tests.brokers.secured import PASSWORD, USER
from tests.brokers.witness import eventually
from tests.stream.harness import event, events, header, ids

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
def test_an_event_that_outgrows_the_output_is_a_dead_letter_among_arrivals(real_pipeline, delivery, room):
    pipeline = real_pipeline.topics(1, LIMIT, LIMIT, room)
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


def test_a_record_that_the_output_rejects_is_a_dead_letter(real_pipeline, delivery):
    pipeline = real_pipeline.topics(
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


def test_a_record_that_fits_neither_topic_stops_the_worker_and_is_named(real_pipeline):
    pipeline = real_pipeline.topics(1, None, LIMIT, LIMIT)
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
