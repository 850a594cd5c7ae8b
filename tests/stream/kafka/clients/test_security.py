"""TLS and SASL against a broker that has a listener for each."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from siftline.errors import SiftlineError, UsageError
from siftline.settings.connection import ConnectionSettings
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import connect
from siftline.stream.kafka.records import Record
from tests.brokers.secured import KEY_PASSWORD, PASSWORD, USER
from tests.brokers.witness import PATIENCE
from tests.stream.harness import events, ids

TRUST = {"ssl_cafile": "ca.pem"}
IDENTITY = {"ssl_certfile": "client.pem", "ssl_keyfile": "client.key", "ssl_key_password": KEY_PASSWORD}
LOGIN = {"sasl_username": USER, "sasl_password": PASSWORD}
WRONG = {"sasl_username": USER, "sasl_password": "not-the-password"}


def settings_for(apache_kafka, client, listener, given):
    files = {
        name: apache_kafka.certificates / value for name, value in given.items() if name.endswith("file")
    }
    return ConnectionSettings(brokers=apache_kafka.node.address(listener), client=client, **given | files)


@pytest.mark.parametrize(
    ("listener", "given"),
    [
        pytest.param("TLS", TRUST, id="tls"),
        pytest.param("MTLS", TRUST | IDENTITY, id="mutual-tls"),
        pytest.param("SASLTLS", TRUST | LOGIN, id="plain"),
        pytest.param("SASLTLS", TRUST | LOGIN | {"sasl_mechanism": "SCRAM-SHA-256"}, id="scram-256"),
        pytest.param(
            "SASL",
            LOGIN | {"sasl_mechanism": "scram-sha-512", "security_protocol": "sasl_plaintext"},
            id="scram-512",
        ),
    ],
)
def test_records_go_both_ways_over_a_secured_listener(apache_kafka, client, listener, given):
    name = apache_kafka.witness.topic()
    with closing(connect(settings_for(apache_kafka, client, listener, given))) as cluster:
        topic = topics.require(cluster, name)
        topics.write(cluster, topic, [Record(b"key", b"value")])
        assert [batch.values for batch in topics.read_to_end(cluster, topic)] == [[b"value"]]


def test_each_way_of_failing_to_connect_gets_its_own_message(apache_kafka):
    cases = [
        ("SASLTLS", TRUST | WRONG, "authentication"),
        ("SASLTLS", TRUST | WRONG | {"sasl_mechanism": "SCRAM-SHA-256"}, "authentication"),
        ("TLS", {"security_protocol": "SSL"}, "ssl_cafile"),
        ("TLS", {"ssl_cafile": "other-ca.pem"}, "ssl_cafile"),
        ("MISNAMED", TRUST, "host names"),
        ("MTLS", TRUST, "client certificate"),
        ("TLS", {}, "security_protocol"),
        ("MTLS", TRUST | IDENTITY | {"ssl_key_password": "not-the-password"}, "key's password"),
    ]
    attempts = [
        (settings_for(apache_kafka, client, listener, given), cure)
        for client in ("kafka-python", "librdkafka")
        for listener, given, cure in cases
    ]
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        nobody = f"127.0.0.1:{silent.getsockname()[1]}"
        attempts += [
            (ConnectionSettings(brokers=nobody, client=client), f"cannot reach Kafka at {nobody}")
            for client in ("kafka-python", "librdkafka")
        ]
        # All at once, since some take the full time-out.
        with ThreadPoolExecutor(len(attempts)) as pool:
            errors = [future.exception() for future in [pool.submit(connect, each) for each, _ in attempts]]
    for (settings, cure), error in zip(attempts, errors, strict=True):
        assert isinstance(error, SiftlineError), settings
        assert cure in str(error), settings
        assert "not-the-password" not in str(error)


def test_a_worker_logs_in_with_a_password_file_and_never_shows_it(apache_kafka, own_pipeline, tmp_path):
    pipeline = own_pipeline.topics()
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    pipeline.settings |= {
        "brokers": apache_kafka.node.address("SASLTLS"),
        "ssl_cafile": apache_kafka.certificates / "ca.pem",
        "sasl_username": USER,
        "log_level": "debug",
    }
    pipeline.feed(events(range(10)))
    worker = pipeline.spawn(sasl_password_file=tmp_path / "password")
    refused = pipeline.spawn(sasl_password="not-the-password")
    assert ids(pipeline.drain(worker)[0]) == list(range(10))
    assert refused.status(PATIENCE) == 2
    assert refused.log().splitlines()[-1].startswith("siftline: authentication with")
    shown = worker.log() + worker.get("/metrics")[1] + refused.log()
    assert not any(secret in shown for secret in (PASSWORD, "not-the-password", "where is my refund"))


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"sasl_username": USER}, "needs both"),
        (LOGIN | {"security_protocol": "SSL"}, "has no SASL"),
        ({"ssl_cafile": "ca.pem", "security_protocol": "PLAINTEXT"}, "has no TLS"),
        ({"ssl_cafile": "no-such.pem"}, "no-such.pem"),
        ({"sasl_username": USER, "sasl_password_file": "no-such-file"}, "no-such-file"),
    ],
)
def test_security_settings_that_cannot_work_are_refused_before_connecting(client, given, complaint):
    with pytest.raises(UsageError, match=complaint):
        connect(ConnectionSettings(brokers="127.0.0.1:9092", client=client, **given))
