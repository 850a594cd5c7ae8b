"""Workers that come and go, and brokers that do."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from itertools import product

import pytest

from tests.brokers.witness import PATIENCE, eventually
from tests.stream.harness import Pipeline, events, ids


def test_a_partition_that_moves_away_and_back_resumes_at_the_committed_offset(real_pipeline, delivery):
    pipeline = real_pipeline.topics(2)
    pipeline.settings |= {"delivery": delivery, "client_properties": {"heartbeat.interval.ms": 100}}
    first = pipeline.start()
    pipeline.feed(events(range(100)))
    pipeline.drain(first)

    second = pipeline.start()
    eventually(lambda: len(first.partitions()) == len(second.partitions()) == 1)
    pipeline.feed(events(range(100, 200)))
    pipeline.drain(first, second)
    second.stop()
    assert (second.partitions(), second.total("events_total") > 0) == (set(), True)

    pipeline.feed(events(range(200, 300)))
    assert ids(pipeline.drain(first)[0]) == list(range(300))


def test_a_spare_worker_is_ready_and_takes_over(real_pipeline):
    pipeline = real_pipeline.topics(1)
    pipeline.settings["client_properties"] = {"heartbeat.interval.ms": 100}
    first = pipeline.start().wait_until_ready()
    spare = pipeline.start().wait_until_ready()
    assert spare.partitions() == set()
    first.stop()
    pipeline.feed(events(range(10)))
    assert ids(pipeline.drain(spare)[0]) == list(range(10))


def test_a_static_member_gets_its_partitions_back_and_a_twin_is_turned_out(real_pipeline):
    pipeline = real_pipeline.topics(1)
    # No session could run out within the test, so only static membership can hand the partition on.
    pipeline.settings |= {"instance_id": "one", "session_timeout": 250}
    first = pipeline.start().wait_until_ready()
    twin = pipeline.start().wait_until_ready()
    pipeline.feed(events(range(10)))
    assert "instance_id" in str(first.failure())
    assert set(ids(pipeline.drain(twin)[0])) == set(range(10))


def test_sigterm_commits_what_was_sent_and_exits_cleanly(pipeline):
    pipeline.topics()
    pipeline.feed(events(range(20_000)))
    given = {f"SIFTLINE_{name.upper()}": value for name, value in pipeline.settings.items()}
    variables = os.environ | {name: v if isinstance(v, str) else json.dumps(v) for name, v in given.items()}
    command = [sys.executable, "-m", "siftline", "run", "--metrics-port=0"]
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE) as worker:
        try:
            pipeline.witness.read(pipeline.output, 1)
            worker.send_signal(signal.SIGHUP)
        finally:
            worker.terminate()
        log = worker.communicate(timeout=PATIENCE)[1]
    assert worker.returncode == 0
    assert pipeline.committed() == len(pipeline.witness.read(pipeline.output))
    assert {json.loads(line)["level"] for line in log.splitlines()} == {"info"}


@pytest.fixture
def every_kind(apache_kafka, tmp_path):
    """Makes a pipeline for each client and delivery mode, so that all can share one slow outage."""
    with ExitStack() as stack:

        def make(**settings):
            kinds = product(("kafka-python", "librdkafka"), ("at-least-once", "exactly-once"))
            pipelines = [
                Pipeline(apache_kafka.witness, tmp_path, client=client, delivery=delivery, **settings)
                for client, delivery in kinds
            ]
            return [stack.enter_context(pipeline).topics() for pipeline in pipelines]

        yield make


def test_a_broker_outage_shows_in_readiness_is_waited_out_and_does_not_delay_sigterm(
    apache_kafka, every_kind
):
    brisk = {"session_timeout": 3, "transaction_timeout": 3}
    leaving = {pipeline: pipeline.spawn() for pipeline in every_kind(shutdown_timeout=2, **brisk)}
    staying = {pipeline: pipeline.start() for pipeline in every_kind(**brisk)}
    for worker in (leaving | staying).values():
        worker.wait_until_ready()
    for pipeline in leaving | staying:
        pipeline.feed(events(range(3000)))
    apache_kafka.node.kill()
    try:
        for worker in leaving.values():
            worker.signal(signal.SIGTERM)
        assert [worker.status(20) for worker in leaving.values()] == [1] * 4
        for worker in staying.values():
            eventually(lambda worker=worker: worker.alive() and worker.health.why_not_ready())
            assert not worker.health.why_not_alive()
    finally:
        apache_kafka.node.start_again_alone()
        apache_kafka.cluster.wait_until_up()
    for pipeline in staying:
        pipeline.feed(events(range(3000, 3100)))
    for pipeline, worker in staying.items():
        assert set(ids(pipeline.drain(worker)[0])) == set(range(3100))
        worker.wait_until_ready()
    for pipeline in leaving:
        pipeline.witness.read(pipeline.output, at_least=pipeline.committed())
