"""OAUTHBEARER against Apache Kafka's own validator of JWTs, with a token endpoint on loopback."""

import ssl
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count

import pytest

from siftline.errors import UsageError
from siftline.settings import secrets
from siftline.settings.connection import ConnectionSettings
from siftline.settings.load import load_settings
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import Denied, Interrupted, connect
from siftline.stream.kafka.clients.security import Security
from siftline.stream.kafka.records import Batch, Record
from tests.brokers.gateway import Gateway
from tests.brokers.issuer import CLIENT_ID, CLIENT_SECRET, Issuer, new_key
from tests.brokers.witness import PATIENCE, eventually
from tests.commands import siftline
from tests.stream.harness import Pipeline, events, ids

CLIENTS = ("kafka-python", "librdkafka")
LOGIN = {"oauth_client_id": CLIENT_ID, "oauth_client_secret": CLIENT_SECRET}
UNASKED = LOGIN | {"oauth_token_url": "http://127.0.0.1:9/token"}


@pytest.fixture(autouse=True)
def no_kept_tokens():
    """An issuer may get the port of an earlier test's."""
    secrets._oauth_client.cache_clear()


@pytest.fixture
def issuer(apache_kafka):
    with Issuer(apache_kafka.cluster.token_key) as serving:
        yield serving


def over_tls(apache_kafka, issuer, **more):
    cafile = apache_kafka.certificates / "ca.pem"
    broker = {"brokers": apache_kafka.node.address("OAUTH"), "ssl_cafile": cafile}
    return broker | LOGIN | {"oauth_token_url": issuer.url} | more


def through(gateway, issuer):
    return {"brokers": gateway.address, "security_protocol": "SASL_PLAINTEXT", "oauth_token_url": issuer.url}


def test_one_token_serves_every_connection_and_goes_with_the_extensions(apache_kafka, issuer, client):
    extensions = {"logicalCluster": "lkc-1", "identityPoolId": "pool-1,pool-2"}
    name = apache_kafka.witness.topic()
    with Gateway(apache_kafka.node) as gateway:
        given = LOGIN | through(gateway, issuer) | {"oauth_extensions": extensions, "oauth_scope": "kafka"}
        with closing(connect(ConnectionSettings(client=client, **given))) as cluster:
            topic = topics.require(cluster, name)
            topics.write(cluster, topic, [Record(b"key", b"value")])
            assert [batch.values for batch in topics.read_to_end(cluster, topic)] == [[b"value"]]
    assert issuer.requests == [{"grant_type": "client_credentials", "scope": "kafka"}]
    assert len(gateway.logins) >= 3
    assert all(login[1:] == (issuer.issued[0], extensions) for login in gateway.logins)


def test_workers_outlive_their_tokens_a_new_secret_and_an_outage_of_the_endpoint(
    apache_kafka, issuer, tmp_path
):
    """One worker for each client and promise, side by side, since this takes as long as the tokens live."""
    issuer.life, secret_file, numbers = 8, tmp_path / "secret", count()
    secret_file.write_text(f"{CLIENT_SECRET}\n", encoding="utf-8")
    with ExitStack() as stack:
        gateway = stack.enter_context(Gateway(apache_kafka.node))
        login = through(gateway, issuer) | {
            "oauth_client_id": CLIENT_ID,
            "oauth_client_secret_file": secret_file,
        }
        pipelines = [
            stack.enter_context(
                Pipeline(apache_kafka.witness, tmp_path, client=client, delivery=delivery)
            ).topics()
            for client in CLIENTS
            for delivery in ("at-least-once", "exactly-once")
        ]
        workers = [
            pipeline.spawn(**login, oauth_extensions={"worker": str(place)}, log_level="debug")
            for place, pipeline in enumerate(pipelines)
        ]

        def feed_until(condition, what):
            def step():
                number = next(numbers)
                for pipeline, worker in zip(pipelines, workers, strict=True):
                    assert worker.alive()
                    pipeline.feed(events([number]))
                return condition()

            eventually(step, what)

        def renewed_twice_on_one_connection():
            tokens = {(each["worker"], connection, token) for connection, token, each in gateway.logins[:]}
            by_connection = Counter(login[:2] for login in tokens)
            return len({worker for (worker, _), times in by_connection.items() if times >= 3}) == len(workers)

        for worker in workers:
            worker.wait_until_ready()
        issuer.secret = "the second secret"
        secret_file.write_text(issuer.secret)
        feed_until(renewed_twice_on_one_connection, "logins on open connections")

        issuer.answer = 503, b""
        feed_until(lambda: all(worker.get("/readyz")[0] == 503 for worker in workers), "the tokens' end")
        issuer.answer, issuer.life = None, 3600
        fed = list(range(next(numbers)))
        for pipeline, worker in zip(pipelines, workers, strict=True):
            labelled, dead_letters = pipeline.drain(worker)
            repeats_allowed = pipeline.settings["delivery"] == "at-least-once"
            assert (sorted(set(ids(labelled))) if repeats_allowed else ids(labelled)) == fed
            assert not dead_letters
            assert "HTTP 503" in worker.log()
            shown = worker.log() + worker.get("/metrics")[1]
            assert not any(secret in shown for secret in ("sesame", issuer.secret, *issuer.issued))


def test_a_kept_token_that_the_brokers_no_longer_take_is_replaced(apache_kafka, issuer, client):
    settings = ConnectionSettings(client=client, **over_tls(apache_kafka, issuer))
    issuer.key = new_key()
    secrets.oauth_client(settings).current()
    issuer.key = apache_kafka.cluster.token_key
    connect(settings).close()
    assert len(issuer.issued) == 2


def test_each_way_of_failing_to_log_in_gets_its_own_message(apache_kafka, issuer):
    key, folder = apache_kafka.cluster.token_key, apache_kafka.certificates
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "broker.both")
    with (
        Issuer(key) as down,
        Issuer(key) as for_others,
        Issuer(new_key()) as unknown,
        Issuer(key, tls=tls) as private,
    ):
        down.answer, for_others.audience = (502, b""), "another-service"
        cases = [
            (issuer, {"oauth_client_secret": "not-the-secret"}, UsageError, "refused client 'labeller'"),
            (
                issuer,
                {"brokers": apache_kafka.node.address("SASLTLS")},
                Denied,
                "this port takes OAUTHBEARER",
            ),
            (down, {}, Interrupted, f"cannot get a token from {down.url}: HTTP 502"),
            (for_others, {}, Denied, "issuer and audience"),
            (unknown, {}, Denied, "issuer and audience"),
            (private, {}, UsageError, "oauth_cafile"),
        ]
        attempts = [
            (ConnectionSettings(client=client, **over_tls(apache_kafka, at, **given)), kind, cure)
            for client in CLIENTS
            for at, given, kind, cure in cases
        ]
        with ThreadPoolExecutor(len(attempts)) as pool:
            errors = [each.exception() for each in [pool.submit(connect, given) for given, *_ in attempts]]
        connect(ConnectionSettings(**over_tls(apache_kafka, private, oauth_cafile=folder / "ca.pem"))).close()
    for (settings, kind, cure), error in zip(attempts, errors, strict=True):
        assert isinstance(error, kind), (settings, error)
        assert cure in str(error), settings
        assert not any(
            secret in str(error) for secret in ("not-the-secret", *for_others.issued, *unknown.issued)
        )


def test_check_logs_in_from_flags_and_a_variable(apache_kafka, issuer, own_pipeline, monkeypatch):
    given = own_pipeline.topics().settings | over_tls(apache_kafka, issuer, sasl_mechanism="oauthbearer")
    monkeypatch.setenv("SIFTLINE_OAUTH_CLIENT_SECRET", given.pop("oauth_client_secret"))
    result = siftline("check", *(f"--{name.replace('_', '-')}={value}" for name, value in given.items()))
    assert result.status == 0, result.err
    assert f"reached with {given['client']}" in result.out


@pytest.mark.parametrize(
    ("given", "protocol", "mechanism"),
    [
        ({}, "SASL_SSL", "OAUTHBEARER"),
        ({"sasl_mechanism": "OAUTHBEARER"}, "SASL_SSL", "OAUTHBEARER"),
        ({"sasl_username": "key", "sasl_password": "secret"}, "SASL_SSL", "PLAIN"),
        ({"security_protocol": "SSL"}, "SSL", "PLAIN"),
    ],
)
def test_an_oauth_client_means_a_login_over_tls_unless_the_settings_name_another(given, protocol, mechanism):
    security = Security.of(ConnectionSettings(**UNASKED | given))
    assert (security.protocol, security.wire_mechanism) == (protocol, mechanism)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"oauth_token_url": None}, "needs oauth_token_url$"),
        ({"oauth_client_secret": None}, "SIFTLINE_OAUTH_CLIENT_SECRET"),
        ({"oauth_client_secret": None, "oauth_client_secret_file": "no-such-file"}, "no-such-file"),
        ({"oauth_client_secret_file": "secret"}, "keep one"),
        ({"oauth_cafile": "no-such.pem"}, "no-such.pem"),
        ({"sasl_mechanism": "OAUTHBEARER", "security_protocol": "SSL"}, "has no SASL"),
        ({"sasl_mechanism": "OAUTHBEARER", "sasl_username": "me"}, "it uses oauth_client_id"),
    ],
)
def test_oauth_settings_that_cannot_work_are_refused_before_connecting(client, given, complaint):
    with pytest.raises(UsageError, match=complaint):
        connect(ConnectionSettings(brokers="127.0.0.1:9092", client=client, **UNASKED | given))


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        ("extension_logicalCluster=lkc-1", "without 'extension_'"),
        ("logicalCluster=lkc-1,identityPoolId=pool-1", "an entry of its own"),
        ("auth=other", "a name of letters"),
        ("pool=a\x01b", "plain ASCII"),
    ],
)
def test_extensions_as_other_clients_write_them_get_the_cure(written, complaint):
    with pytest.raises(UsageError, match=complaint):
        load_settings(None, {"oauth_extensions": [written]})


def test_without_a_token_the_brokers_are_not_flooded_with_connections(apache_kafka, issuer):
    """librdkafka backs off by itself. kafka-python takes a failed login for a connection that worked."""
    name = apache_kafka.witness.topic()
    with Gateway(apache_kafka.node) as gateway:
        settings = ConnectionSettings(**LOGIN | through(gateway, issuer))
        with closing(connect(settings)) as cluster, closing(cluster.writer()) as writer:
            issuer.answer = 503, b""
            secrets.oauth_client(settings).discard()
            writer.send(Batch(name, [None], [b"value"], [None], [1], [0], [0]))
            assert not writer.flush(2)
            assert gateway.connections < 30
            issuer.answer = None
            assert writer.flush(PATIENCE)
