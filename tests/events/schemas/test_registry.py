"""Reaching the registry: logins, TLS, several addresses, and answers that are no registry's."""

import base64
from contextlib import closing

import pytest

from siftline.errors import UsageError
from siftline.events.codec import Unavailable
from siftline.events.formats import open_codec
from siftline.events.schemas.registry import Misconfigured, Registry
from siftline.settings import Settings
from siftline.settings.load import load_settings
from tests.brokers.apache import free_port
from tests.brokers.issuer import CLIENT_ID, CLIENT_SECRET, Issuer, new_key
from tests.brokers.registry import Front
from tests.brokers.secured import KEY_PASSWORD

SECRET = "correct-horse"


@pytest.fixture
def front(apicurio):
    with Front(apicurio) as front:
        yield front


def ask(url, **settings):
    own = {f"schema_registry_{name}": value for name, value in settings.pop("own", {}).items()}
    with closing(Registry(Settings(schema_registry=url, **own, **settings))) as registry:
        return registry.version_numbers("no such/subject")


def test_a_password_or_a_token_logs_in_and_a_wrong_one_stops_the_start_unquoted(front, tmp_path):
    (tmp_path / "token").write_text(f"{SECRET}\n")
    accepted = (f"Bearer {SECRET}", "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode())
    front.allows = lambda headers: headers["Authorization"] in accepted
    for login in (
        {"username": "me", "password": SECRET},
        {"token": SECRET},
        {"token_file": tmp_path / "token"},
    ):
        assert ask(front.url, own=login) == []
    for wrong in (f"{SECRET}!", f"{SECRET}\nline", f"{SECRET}é"):
        settings = Settings(schema_registry=front.url, schema_registry_token=wrong)
        with closing(open_codec(settings)) as codec, pytest.raises(UsageError) as raised:
            codec.prepare(["tickets"])
        assert SECRET not in str(raised.value)


def test_the_oauth_client_logs_in_with_further_headers(front):
    with Issuer(new_key()) as issuer:
        front.allows = lambda headers: (
            headers["Authorization"][7:] in issuer.issued and headers["pool"] == "p"
        )
        client = {
            "oauth_token_url": issuer.url,
            "oauth_client_id": CLIENT_ID,
            "oauth_client_secret": CLIENT_SECRET,
        }
        assert ask(front.url, own={"oauth": True, "headers": {"pool": "p"}}, **client) == []


def test_mutual_tls_works_and_an_unknown_authority_is_named(apicurio, apache_kafka):
    folder = apache_kafka.certificates
    own = {"cafile": folder / "ca.pem", "certfile": folder / "client.pem", "keyfile": folder / "client.key"}
    with Front(apicurio, tls=folder) as front:
        assert ask(front.url, own=own, ssl_key_password=KEY_PASSWORD) == []
        with pytest.raises(Misconfigured, match="schema_registry_cafile"):
            ask(front.url, own=own | {"cafile": folder / "other-ca.pem"}, ssl_key_password=KEY_PASSWORD)
        with pytest.raises(UsageError, match="ssl_key_password"):
            ask(front.url, own=own)


def test_the_next_address_is_tried_and_a_wrong_path_is_no_empty_registry(apicurio):
    nobody = f"http://127.0.0.1:{free_port()}"
    assert ask(f"{nobody}, {apicurio}/") == []
    with pytest.raises(Unavailable, match="cannot reach"):
        ask(nobody)
    for wrong in (apicurio.partition("/apis")[0], f"{apicurio}/typo"):
        with pytest.raises(Misconfigured, match="does not answer as a Schema Registry"):
            ask(wrong)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ({"schema_registry": "registry:8081"}, "http://host:port"),
        ({"schema_registry": f"https://me:{SECRET}@registry"}, "would be logged"),
        ({"register_schemas": True}, "needs schema_registry"),
        ({"schema_registry_username": "me"}, "go together"),
        ({"schema_registry_token": SECRET, "schema_registry_oauth": True}, "keep one"),
    ],
)
def test_settings_that_cannot_work_are_refused_on_loading(flags, said):
    with pytest.raises(UsageError, match=said) as raised:
        load_settings(None, flags)
    assert SECRET not in str(raised.value)
