"""A coordinator that moves between two requests. No real broker does that on cue, so a mock stands in."""

import ctypes
from contextlib import closing

import pytest
from confluent_kafka import KafkaError, cimpl

from siftline.settings.connection import ConnectionSettings
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients.librdkafka.cluster import LibrdkafkaCluster

OFFSET_FETCH = 9


@pytest.fixture
def mock_broker():
    """Gives the address, and a function that fails the next request of a kind. The binding has neither."""
    library = ctypes.CDLL(cimpl.__file__)
    library.rd_kafka_new.restype = library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
    library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
    host = ctypes.c_void_p(library.rd_kafka_new(0, None, None, ctypes.c_size_t(0)))
    mock = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(host, 1))
    library.rd_kafka_mock_topic_create(mock, b"events", 2, 1)

    def fail_next(request, error):
        errors = (ctypes.c_int * 1)(error)
        library.rd_kafka_mock_push_request_errors_array(mock, request, ctypes.c_size_t(1), errors)

    yield library.rd_kafka_mock_cluster_bootstraps(mock).decode(), fail_next
    library.rd_kafka_mock_cluster_destroy(mock)
    library.rd_kafka_destroy(host)


def test_librdkafka_reads_a_groups_offsets_after_its_coordinator_has_moved(mock_broker):
    address, fail_next = mock_broker
    with closing(LibrdkafkaCluster(ConnectionSettings(brokers=address))) as cluster:
        topic = cluster.describe(["events"])["events"]
        assert cluster.set_group_offsets("group", {("events", 1): 7})
        fail_next(OFFSET_FETCH, KafkaError.NOT_COORDINATOR)
        assert topics.patiently(lambda: cluster.group_offsets("group", topic)) == {1: 7}
