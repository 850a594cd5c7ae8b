"""Brokers for the tests, best first: a container, Apache Kafka from its jars, the embedded broker.

TEST_BROKER=docker|jars|embedded allows only that kind. With REQUIRE_KAFKA=1, what would be skipped for want
of a real broker fails instead.
"""

import logging
import os
import signal
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from siftline.demo.broker import embedded_broker
from tests.brokers import apache, registry
from tests.brokers.relay import Network
from tests.brokers.secured import secured_kafka
from tests.brokers.witness import Witness

pytest.register_assert_rewrite("tests.stream.harness")
pytest_plugins = ["tests.stream.fixtures"]

# A shell's background job ignores SIGINT, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Whichever test came first to a kernel that is not compiled yet would find the notice among its messages.
logging.getLogger("siftline.kernels.cache").addFilter(lambda record: record.levelno > logging.INFO)


def _allowed(kind):
    return os.environ.get("TEST_BROKER", kind) == kind


def _why_no_jars():
    return apache.why_unavailable() if _allowed("jars") else "TEST_BROKER rules out the jars"


def _go_without(reason):
    if os.environ.get("REQUIRE_KAFKA") == "1":
        pytest.fail(f"REQUIRE_KAFKA is set, and {reason}", pytrace=False)
    pytest.skip(reason)


def _docker_answers():
    sockets = [Path("/var/run/docker.sock"), Path.home() / ".docker/run/docker.sock"]
    if not _allowed("docker") or not ("DOCKER_HOST" in os.environ or any(map(Path.exists, sockets))):
        return False
    from testcontainers.core.docker_client import DockerClient

    try:
        return DockerClient().client.ping()
    except Exception:
        return False


def _container():
    from testcontainers.community.kafka import KafkaContainer

    return (
        KafkaContainer()
        .with_kraft()
        .with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        .with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        .with_env("KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS", "1000")
    )


@pytest.fixture(scope="session")
def kafka_jars():
    if reason := _why_no_jars():
        _go_without(f"this needs Apache Kafka from its jars, to stop or secure it: {reason}")


@pytest.fixture(scope="session")
def apache_kafka(kafka_jars, tmp_path_factory):
    """A broker of our own making: it can be killed or cut off, and has TLS, SASL and ACLs."""
    certificates, network = tmp_path_factory.mktemp("certificates"), Network()
    with secured_kafka(certificates, front=network.front) as cluster:
        yield SimpleNamespace(
            cluster=cluster,
            node=cluster.nodes[0],
            network=network,
            certificates=certificates,
            witness=Witness(cluster.address),
        )
    network.close()


@pytest.fixture(scope="session")
def apicurio(kafka_jars):
    """The URL of a real Schema Registry."""
    if reason := registry.fetch():
        _go_without(reason)
    with registry.apicurio() as url:
        yield url


@pytest.fixture(scope="session")
def broker(request):
    """A `Witness` of the best broker to be had; it has `.address`, and `.real` if it is Kafka."""
    with ExitStack() as stack:
        if _docker_answers():
            yield Witness(stack.enter_context(_container()).get_bootstrap_server())
        elif not _why_no_jars() or os.environ.get("REQUIRE_KAFKA") == "1":
            yield request.getfixturevalue("apache_kafka").witness
        else:
            yield Witness(stack.enter_context(embedded_broker()), real=False)


@pytest.fixture(scope="session")
def kafka(broker):
    """The same, if it is real Kafka."""
    if not broker.real:
        _go_without("the embedded broker has no real transactions, topic settings or rebalancing")
    return broker


@pytest.fixture(params=["kafka-python", "librdkafka"])
def client(request):
    return request.param
