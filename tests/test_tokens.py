"""The client-credentials grant, against a token endpoint on loopback."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from siftline import tokens
from siftline.errors import UsageError
from siftline.tokens import ClientCredentials, TokenRefused, TokenUnavailable
from tests.brokers.issuer import CLIENT_ID, CLIENT_SECRET, Issuer, new_key

KEY = new_key()


@pytest.fixture
def issuer():
    with Issuer(KEY, life=1000) as serving:
        yield serving


@pytest.fixture
def clock(monkeypatch):
    """Runs `ahead` of the real one. Callers wait for a renewal, however busy the machine is."""
    clock = SimpleNamespace(ahead=0, monotonic=time.monotonic, time=lambda: time.time() + clock.ahead)
    monkeypatch.setattr(tokens, "time", clock)
    monkeypatch.setattr(tokens, "RENEWAL_WAIT_SECONDS", 30)
    return clock


def test_many_threads_share_one_request_and_its_token(issuer):
    client = ClientCredentials(issuer.url, CLIENT_ID, CLIENT_SECRET, "read write")
    with ThreadPoolExecutor(8) as pool:
        (token,) = set(pool.map(lambda _: client.current(), range(50)))
    assert issuer.requests == [{"grant_type": "client_credentials", "scope": "read write"}]
    assert [token.value] == issuer.issued
    assert token.expires_at == pytest.approx(time.time() + 1000, abs=60)
    assert token.value not in repr(token) + repr(client)


def test_a_token_is_renewed_halfway_with_the_secret_of_that_moment(issuer, clock):
    client = ClientCredentials(issuer.url, CLIENT_ID, lambda: issuer.secret)
    first = client.current()
    issuer.secret, clock.ahead = "rotated", 400
    assert client.current() == first
    clock.ahead = 600
    assert client.current().value == issuer.issued[1]


@pytest.mark.parametrize("answer", [(503, b""), (429, {"error": "slow_down"}), (404, b"<h1>No route</h1>")])
def test_an_outage_shows_only_once_the_token_has_expired_and_ends_by_itself(issuer, clock, answer, caplog):
    client = ClientCredentials(issuer.url, CLIENT_ID, CLIENT_SECRET)
    first = client.current()
    issuer.answer, clock.ahead = answer, 600
    assert {client.current() for _ in range(100)} == {first}
    assert len(issuer.requests) < 10
    assert caplog.text.count("cannot be renewed") == 1
    clock.ahead = 1001
    with pytest.raises(TokenUnavailable, match=f"HTTP {answer[0]}"):
        client.current()
    issuer.answer, clock.ahead = None, 1003
    assert client.current().value == issuer.issued[1]


def test_an_endpoint_that_hangs_holds_up_nobody_for_long(issuer, clock, monkeypatch):
    client = ClientCredentials(issuer.url, CLIENT_ID, CLIENT_SECRET)
    first = client.current()
    monkeypatch.setattr(tokens, "RENEWAL_WAIT_SECONDS", 0.01)
    issuer.answering.clear()
    clock.ahead = 600
    assert client.current() == first
    monkeypatch.setattr(tokens, "FETCH_SECONDS", 0.1)
    clock.ahead = 1001
    with pytest.raises(TokenUnavailable, match="cannot get a token"):
        client.current()


def test_a_wrong_secret_is_refused_and_not_shown_even_if_the_endpoint_repeats_it(issuer):
    with pytest.raises(TokenRefused, match=r"refused client 'labeller'.*invalid_client") as refusal:
        ClientCredentials(f"{issuer.url}?key=hidden", CLIENT_ID, "not this one").current()
    assert "not this one" not in str(refusal.value)
    assert "hidden" not in str(refusal.value)


def test_nobody_at_the_address_is_an_outage():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        client = ClientCredentials(f"http://127.0.0.1:{silent.getsockname()[1]}/", CLIENT_ID, CLIENT_SECRET)
        with pytest.raises(TokenUnavailable, match="refused"):
            client.current()


def test_the_secret_does_not_follow_a_redirect(issuer):
    with Issuer(KEY) as elsewhere:
        issuer.answer = 302, b"", ("Location", elsewhere.url)
        with pytest.raises(TokenRefused, match="redirect"):
            ClientCredentials(issuer.url, CLIENT_ID, CLIENT_SECRET).current()
    assert not elsewhere.requests


@pytest.mark.parametrize("body", [b"<html>", b"[]", {"access_token": 1}, {"access_token": "two\r\nlines"}])
def test_an_answer_without_a_usable_token_points_at_the_url(issuer, body):
    issuer.answer = 200, body
    with pytest.raises(TokenRefused, match="oauth_token_url"):
        ClientCredentials(issuer.url, CLIENT_ID, CLIENT_SECRET).current()


@pytest.mark.parametrize(
    ("is_jwt", "expires_in", "life"),
    [(True, None, 1000), (True, 5000, 1000), (True, 200, 200), (False, "900", 900), (False, None, 300)],
)
def test_a_token_lives_as_long_as_both_it_and_the_answer_say(issuer, is_jwt, expires_in, life):
    jwt = ClientCredentials(issuer.url, CLIENT_ID, CLIENT_SECRET).current().value
    issuer.answer = 200, {"access_token": jwt if is_jwt else "opaque", "expires_in": expires_in}
    token = ClientCredentials(issuer.url, CLIENT_ID, CLIENT_SECRET).current()
    assert token.expires_at == pytest.approx(time.time() + life, abs=60)


@pytest.mark.parametrize(
    "url",
    ["127.0.0.1/token", "file:///token", "http://me:hidden@127.0.0.1/", "http://127.0.0.1:x/", "http://["],
)
def test_what_is_no_plain_web_address_is_refused(url):
    with pytest.raises(UsageError, match="oauth_token_url") as refusal:
        ClientCredentials(url, CLIENT_ID, CLIENT_SECRET)
    assert "hidden" not in str(refusal.value)
