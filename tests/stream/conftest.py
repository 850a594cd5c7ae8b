import pytest

from tests.stream.harness import Pipeline


@pytest.fixture(params=["at-least-once", "exactly-once"])
def delivery(request):
    return request.param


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
