import pytest

from siftline.stream.kafka.clients.kafka_python import cluster
from tests.brokers.memory import MemoryBroker
from tests.brokers.memory_witness import MemoryWitness
from tests.stream.harness import Pipeline


@pytest.fixture(params=["at-least-once", "exactly-once"])
def delivery(request):
    return request.param


@pytest.fixture
def memory(monkeypatch):
    """A witness of the broker in memory, which the default client now connects to."""
    broker = MemoryBroker()
    monkeypatch.setattr(cluster, "KafkaPythonCluster", lambda settings: broker)
    return MemoryWitness(broker)


@pytest.fixture(params=["memory", "kafka-python", "librdkafka"])
def backend(request):
    """A witness and a client's name: in memory, and on real Kafka with each client."""
    if request.param == "memory":
        return request.getfixturevalue("memory"), "kafka-python"
    return request.getfixturevalue("kafka"), request.param


@pytest.fixture
def any_pipeline(backend, tmp_path):
    witness, client = backend
    with Pipeline(witness, tmp_path, client=client) as pipeline:
        yield pipeline


@pytest.fixture
def memory_pipeline(memory, tmp_path):
    with Pipeline(memory, tmp_path) as pipeline:
        yield pipeline


@pytest.fixture
def pipeline(broker, client, tmp_path):
    with Pipeline(broker, tmp_path, client=client) as pipeline:
        yield pipeline


@pytest.fixture
def real_pipeline(kafka, pipeline):
    return pipeline


@pytest.fixture
def own_pipeline(apache_kafka, client, tmp_path):
    """On the broker that a test may kill, cut off or secure."""
    with Pipeline(apache_kafka.witness, tmp_path, client=client) as pipeline:
        yield pipeline
