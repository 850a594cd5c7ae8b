"""AWS_MSK_IAM, as far as it goes without AWS: a gateway checks each signature, and lets Kafka do the rest."""

import base64
import hashlib
import hmac
import json
import os
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

from siftline.errors import UsageError
from siftline.settings.connection import ConnectionSettings
from siftline.stream.kafka.clients import Denied, Interrupted, aws, connect
from siftline.stream.kafka.clients.security import Security
from tests.brokers.gateway import Gateway
from tests.brokers.issuer import Issuer, signed_token
from tests.stream.harness import events, ids

KEY_ID, SECRET, SESSION, REGION = "MADEUPKEYID", "made/up+secret", "made/up+session==", "eu-north-1"


@pytest.fixture(autouse=True)
def made_up_account(monkeypatch, tmp_path):
    """Nothing of the machine's own is read, and no address of AWS's is asked."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("BOTO_CONFIG", str(tmp_path / "boto"))
    aws._tokens_for.cache_clear()
    write_keys(tmp_path, SECRET)


def write_keys(folder, secret):
    keys = f"aws_access_key_id={KEY_ID}\naws_secret_access_key={secret}\naws_session_token={SESSION}"
    (folder / "credentials").write_text(f"[default]\n{keys}\n")


def is_signed(token, secret=SECRET):
    """Signature Version 4, worked out here with no library of AWS's."""
    url = urlsplit(base64.urlsafe_b64decode(token + "==").decode())
    query = dict(parse_qsl(url.query))
    signature, _ = query.pop("X-Amz-Signature"), query.pop("User-Agent")
    scope = [query["X-Amz-Date"][:8], REGION, "kafka-cluster", "aws4_request"]
    expected = {
        "Action": "kafka-cluster:Connect",
        "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
        "X-Amz-Credential": "/".join([KEY_ID, *scope]),
        "X-Amz-Date": query["X-Amz-Date"],
        "X-Amz-Expires": "900",
        "X-Amz-Security-Token": SESSION,
        "X-Amz-SignedHeaders": "host",
    }
    canonical = "&".join(f"{name}={quote(value, safe='')}" for name, value in expected.items())
    request = (
        f"GET\n/\n{canonical}\nhost:kafka.{REGION}.amazonaws.com\n\nhost\n{hashlib.sha256().hexdigest()}"
    )
    lines = [
        "AWS4-HMAC-SHA256",
        query["X-Amz-Date"],
        "/".join(scope),
        hashlib.sha256(request.encode()).hexdigest(),
    ]
    digest = f"AWS4{secret}".encode()
    for part in (*scope, "\n".join(lines)):
        digest = hmac.digest(digest, part.encode(), "sha256")
    return query == expected and signature == digest.hex()


@pytest.fixture
def msk(apache_kafka):
    """The settings for a broker that takes what SECRET has signed."""

    def exchange(token):
        return signed_token(apache_kafka.cluster.token_key, 900, "kafka" if is_signed(token) else "nobody")

    with Gateway(apache_kafka.node, exchange) as gateway:
        login = {"sasl_mechanism": "AWS_MSK_IAM", "security_protocol": "SASL_PLAINTEXT", "aws_region": REGION}
        yield {"brokers": gateway.address, **login}


def security():
    return Security.of(ConnectionSettings(sasl_mechanism="aws_msk_iam", aws_region=REGION))


def test_a_worker_logs_in_with_a_request_that_its_aws_keys_have_signed(msk, own_pipeline):
    pipeline = own_pipeline.topics()
    pipeline.feed(events(range(10)))
    assert ids(pipeline.drain(pipeline.start(**msk))[0]) == list(range(10))


def test_a_wrong_key_is_refused_and_a_rewritten_file_of_keys_is_read(msk, tmp_path):
    write_keys(tmp_path, "not-the-secret")
    with pytest.raises(Denied, match="kafka-cluster:Connect") as refusal:
        connect(ConnectionSettings(**msk))
    assert "not-the-secret" not in str(refusal.value)
    write_keys(tmp_path, SECRET)
    connect(ConnectionSettings(**msk)).close()


def test_the_login_goes_over_tls_as_a_token_that_is_renewed_within_its_15_minutes():
    login = security()
    assert (login.protocol, login.wire_mechanism) == ("SASL_SSL", "OAUTHBEARER")
    assert is_signed(login.token().value)
    assert login.token().expires_at == pytest.approx(datetime.now(UTC).timestamp() + 900, abs=60)


def role_credentials(minutes):
    expiry = (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat()
    return {"AccessKeyId": KEY_ID, "SecretAccessKey": SECRET, "SessionToken": SESSION, "Expiration": expiry}


def test_a_pods_role_is_renewed_under_one_session_name(monkeypatch, tmp_path):
    (tmp_path / "identity").write_text("the pod's token")
    fields = "".join(f"<{name}>{value}</{name}>" for name, value in role_credentials(5).items())
    tag = "AssumeRoleWithWebIdentityResult"
    with Issuer(None) as sts:
        sts.answer = 200, f"<Response><{tag}><Credentials>{fields}</Credentials></{tag}></Response>".encode()
        monkeypatch.setenv("AWS_ENDPOINT_URL", sts.url)
        monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::000000000000:role/labeller")
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "identity"))
        login = security()
        for second in range(2):
            # Unless it is given one, botocore names a session after the present second.
            monkeypatch.setattr("botocore.credentials.time", SimpleNamespace(time=lambda at=second: at))
            login.tokens.discard()
            assert is_signed(login.token().value)
    assert len(sts.requests) >= 2
    assert len({request["RoleSessionName"] for request in sts.requests}) == 1


def test_a_source_of_credentials_that_fails_is_waited_for(tmp_path):
    (tmp_path / "credentials").unlink()
    (tmp_path / "config").write_text(f"[default]\ncredential_process = cat '{tmp_path / 'role.json'}'\n")
    login = security()
    with pytest.raises(Interrupted, match="cannot get AWS credentials"):
        login.token()
    (tmp_path / "role.json").write_text(json.dumps({"Version": 1} | role_credentials(60)))
    login.tokens.discard()
    assert is_signed(login.token().value)


def test_no_credentials_at_all_is_an_error_that_says_where_they_go(tmp_path):
    (tmp_path / "credentials").unlink()
    with pytest.raises(UsageError, match=r"no AWS credentials.*AWS_PROFILE"):
        security().token()


@pytest.mark.parametrize(
    ("brokers", "region"),
    [
        ("b-1.demo.abc123.c2.kafka.us-east-2.amazonaws.com:9098,b-2.demo:9098", "us-east-2"),
        ("b-1-public.kafka.abc123.c2.kafka.us-gov-west-1.amazonaws.com:9198", "us-gov-west-1"),
        ("boot-abc123.c1.kafka-serverless.ap-south-1.amazonaws.com:9098", "ap-south-1"),
        ("b-1.demo.abc123.c2.kafka.cn-north-1.amazonaws.com.cn:9098", "cn-north-1"),
        ("kafka.example.com:9098", "sa-east-1"),
    ],
)
def test_the_region_in_the_brokers_names_comes_before_the_workers_own(brokers, region, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "sa-east-1")
    assert aws.cluster_region(ConnectionSettings(brokers=brokers)) == region


def test_the_region_comes_last_from_the_profile_and_is_asked_for_if_that_has_none(tmp_path):
    settings = ConnectionSettings(brokers="kafka.example.com:9098")
    with pytest.raises(UsageError, match="set aws_region"):
        aws.cluster_region(settings)
    (tmp_path / "config").write_text("[default]\nregion = ca-west-1\n")
    assert aws.cluster_region(settings) == "ca-west-1"


def test_a_limit_on_new_connections_is_no_refusal():
    assert isinstance(security().refused("brokers", "[id]: Too many connects"), Interrupted)


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.delitem(sys.modules, aws.__name__)
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer.MSKAuthTokenProvider", None)
    with pytest.raises(UsageError, match=r"siftline\[msk\]"):
        security()
