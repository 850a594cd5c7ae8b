"""What both adapters derive from the settings: security, secrets, and the properties a user may add."""

import base64
import ssl
from dataclasses import dataclass, field

from siftline.errors import UsageError
from siftline.settings.connection import ConnectionSettings
from siftline.settings.secrets import read_secret
from siftline.stream.kafka.clients.interface import Denied, Interrupted

# The longest pause between attempts to reach a broker: how soon work resumes, against load on a sick one.
RECONNECT_MAX_MS = 2_000
# Members learn of a rebalance by heartbeat, so this is how long one takes to start.
HEARTBEAT_MS = 1_000
# Bytes that one fetch may bring. More saves round trips, and is memory held per broker.
FETCH_BYTES = 4 * 2**20
# Bytes in one write request. Azure Event Hubs hangs up on more than 1,046,528, and Kafka gains nothing by it.
REQUEST_BYTES = 1_000_000
# A connection that has been idle this long is closed, before a load balancer drops it without a word. Azure's
# do after 240 s.
IDLE_CONNECTION_MS = 180_000
# How often a group member asks for the input's partitions: how soon new ones are read, against requests.
PARTITIONS_REFRESH_MS = 10_000

_PROMISED = {
    *("acks", "request.required.acks", "enable.idempotence", "enable.gapless.guarantee", "queuing.strategy"),
    *("retries", "message.send.max.retries", "delivery.timeout.ms", "message.timeout.ms"),
    *("delivery.report.only.error", "transactional.id", "partitioner", "batch.size", "message.max.bytes"),
    *("enable.auto.commit", "auto.commit.enable", "auto.offset.reset", "isolation.level"),
    *("enable.auto.offset.store", "enable.partition.eof", "partition.assignment.strategy", "group.protocol"),
    *("key.serializer", "value.serializer", "key.deserializer", "value.deserializer"),
}
_HAS_A_SETTING = {
    "bootstrap.servers": "brokers",
    "metadata.broker.list": "brokers",
    "group.id": "group",
    "group.instance.id": "instance_id",
    "session.timeout.ms": "session_timeout",
    "transaction.timeout.ms": "transaction_timeout",
    "allow.auto.create.topics": "create_topics",
    "security.protocol": "security_protocol",
    "sasl.password": "sasl_password_file",
    "sasl.plain.password": "sasl_password_file",
    "ssl.password": "ssl_key_password_file",
    "ssl.key.password": "ssl_key_password_file",
}


def user_properties(settings: ConnectionSettings) -> dict[str, str]:
    """`client_properties` with dots between words, whichever way they were written."""
    properties = {}
    for written, value in settings.client_properties.items():
        name = written.lower().replace("_", ".").removeprefix("topic.")
        if name in _PROMISED:
            raise UsageError(f"client property {written!r} cannot be set: the delivery promise rests on it")
        if name in _HAS_A_SETTING:
            raise UsageError(f"client property {written!r} cannot be set: use {_HAS_A_SETTING[name]}")
        properties[written.lower()] = str(value).lower() if isinstance(value, bool) else str(value)
    return properties


@dataclass(frozen=True)
class Security:
    """The security settings, checked, with the secrets read from their files."""

    protocol: str
    sasl_password: str | None = field(repr=False)
    key_password: str | None = field(repr=False)

    @classmethod
    def of(cls, settings: ConnectionSettings) -> "Security":
        certificates = settings.ssl_cafile or settings.ssl_certfile or settings.ssl_keyfile
        implied = "SASL_SSL" if settings.sasl_username else "SSL" if certificates else "PLAINTEXT"
        security = cls(
            settings.security_protocol or implied,
            read_secret("sasl_password", settings.sasl_password, settings.sasl_password_file),
            read_secret("ssl_key_password", settings.ssl_key_password, settings.ssl_key_password_file),
        )
        if bool(settings.sasl_username) != bool(security.sasl_password):
            raise UsageError(
                "SASL needs both sasl_username and a password (SIFTLINE_SASL_PASSWORD or sasl_password_file)"
            )
        if settings.sasl_username and not security.protocol.startswith("SASL"):
            raise UsageError(f"sasl_username is set, but security_protocol {security.protocol} has no SASL")
        if certificates and not security.protocol.endswith("SSL"):
            raise UsageError(f"a certificate is set, but security_protocol {security.protocol} has no TLS")
        if certificates:
            _check_certificates(settings, security.key_password)
        return security


def _check_certificates(settings: ConnectionSettings, password: str | None) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if settings.ssl_keyfile and not settings.ssl_certfile:
        raise UsageError("ssl_keyfile is set without ssl_certfile")
    try:
        if settings.ssl_cafile:
            context.load_verify_locations(settings.ssl_cafile)
    except OSError as error:
        raise UsageError(f"cannot load ssl_cafile {settings.ssl_cafile}: {error.strerror}") from None
    try:
        if settings.ssl_certfile:
            # Without a password OpenSSL would prompt for one on the terminal.
            context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile, password or "")
    except OSError as error:
        raise UsageError(
            f"cannot load ssl_certfile {settings.ssl_certfile} with its key ({error.strerror}): "
            "check that both are PEM files, ssl_keyfile, and the key's password"
        ) from None


def written_topic_id(raw: bytes) -> str | None:
    """A topic's 16-byte id as Kafka's own tools print it. Brokers without ids give zeros."""
    return base64.urlsafe_b64encode(raw).decode().rstrip("=") if any(raw) else None


def login_refused(brokers: str | None, cause: object) -> Denied:
    return Denied(
        f"authentication with {brokers} failed: "
        f"check sasl_username, the password and sasl_mechanism ({cause})"
    )


def tls_refused(brokers: str | None, cause: object) -> Denied:
    return Denied(
        f"TLS with {brokers} failed: check ssl_cafile, the brokers' host names, "
        f"and the client certificate if they ask for one ({cause})"
    )


def unreachable(brokers: str | None, cause: object) -> Interrupted:
    return Interrupted(
        f"cannot reach Kafka at {brokers}: check the address and security_protocol ({cause or 'no answer'})"
    )


def not_authorized(action: str, cause: object) -> Denied:
    return Denied(f"not authorized to {action}: grant this user the ACL ({cause})")


def instance_id_taken() -> Denied:
    return Denied("another worker has joined with this instance_id: give each worker its own")
