"""What both adapters share: their limits, the properties a user may add, and the wording of errors."""

import base64

from siftline.errors import UsageError
from siftline.settings.connection import ConnectionSettings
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


def written_topic_id(raw: bytes) -> str | None:
    """A topic's 16-byte id as Kafka's own tools print it. Brokers without ids give zeros."""
    return base64.urlsafe_b64encode(raw).decode().rstrip("=") if any(raw) else None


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
