from contextlib import ExitStack, closing

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient

from tests.brokers.registry import Front
from tests.stream.harness import Pipeline
from tests.stream.schemas.shop import Shop


@pytest.fixture
def open_shop(kafka, apicurio, tmp_path):
    with ExitStack() as stack:

        def opened(**settings):
            front = stack.enter_context(Front(apicurio))
            own_front = stack.enter_context(Front(apicurio))
            client = stack.enter_context(closing(SchemaRegistryClient({"url": own_front.url})))
            return Shop(stack.enter_context(Pipeline(kafka, tmp_path, **settings)).topics(1), front, client)

        yield opened


@pytest.fixture
def shop(open_shop):
    return open_shop()
