"""Opening confluent-kafka's clients, and translating its errors."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from threading import Thread
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from siftline.errors import SiftlineError, UsageError
from siftline.settings.connection import ConnectionSettings
from siftline.stream.kafka.clients import properties
from siftline.stream.kafka.clients.interface import Denied, Interrupted, Rebalancing
from siftline.stream.kafka.clients.security import Security

log = logging.getLogger(__name__)

Client = TypeVar("Client")

# The share of a token's remaining life that the library is told of. Told all, it would keep the token so
# long that a connection logs in again with it moments before it expires, and is then dropped.
_TOKEN_LIFE_TOLD = 0.1

_UNAUTHORIZED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}
_MISCONFIGURED = {
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.POLICY_VIOLATION,
}


class _Log:
    """Takes the library's log, which repeats every retry."""

    def log(self, _level: int, message: str, *arguments: object) -> None:
        log.debug(message, *arguments)


def _token(
    security: Security, extensions: dict[str, str], _config: str
) -> tuple[str, float, str, dict[str, str]]:
    """The library's own thread asks, polled or not: as the time we name nears, or 10 s after a failure."""
    token = security.token()
    now = time.time()
    ask_again_by = now + max(_TOKEN_LIFE_TOLD * (token.expires_at - now), 1)
    return token.value, ask_again_by, "siftline", extensions


class Opener:
    """Makes clients from one set of connection settings."""

    def __init__(self, settings: ConnectionSettings) -> None:
        self.security = security = Security.of(settings)
        shared = {
            "bootstrap.servers": settings.brokers,
            "client.id": "siftline",
            "logger": _Log(),
            "allow.auto.create.topics": False,
            "enable.metrics.push": False,
            "socket.nagle.disable": True,
            "socket.keepalive.enable": True,
            "connections.max.idle.ms": properties.IDLE_CONNECTION_MS,
            "reconnect.backoff.max.ms": properties.RECONNECT_MAX_MS,
            "security.protocol": security.protocol,
            "ssl.ca.location": settings.ssl_cafile and str(settings.ssl_cafile),
            "ssl.certificate.location": settings.ssl_certfile and str(settings.ssl_certfile),
            "ssl.key.location": settings.ssl_certfile and str(settings.ssl_keyfile or settings.ssl_certfile),
            "ssl.key.password": security.key_password,
            "sasl.mechanism": security.wire_mechanism,
            "sasl.username": settings.sasl_username,
            "sasl.password": security.sasl_password,
            "oauth_cb": security.tokens and partial(_token, security, settings.oauth_extensions),
        }
        self._shared = {name: value for name, value in shared.items() if value is not None}
        self._users = properties.user_properties(settings)

    def open(self, kind: Callable[[dict[str, Any]], Client], config: Mapping[str, object]) -> Client:
        if self.security.tokens:
            # Asked by the library, the cause of a failure would be lost.
            self.security.token()
        try:
            return kind({**self._shared, **config, **self._users})
        except KafkaException as error:
            if error.args[0].code() == KafkaError.SASL_AUTHENTICATION_FAILED:
                raise Interrupted("the token expired as the connection was made") from None
            raise UsageError(f"librdkafka refuses the settings: {error.args[0].str()}") from None
        except (TypeError, ValueError) as error:
            raise UsageError(f"librdkafka refuses client_properties: {error}") from None


def translate(action: str, error: KafkaError) -> SiftlineError:
    """One of our errors for the library's. `action` completes "cannot ..."."""
    code, cause = error.code(), error.str()
    if code in _UNAUTHORIZED:
        return properties.not_authorized(action, cause)
    # A fatal error reaches the caller under one code, with the original in its text.
    if code == KafkaError.FENCED_INSTANCE_ID or "group.instance.id" in cause:
        return properties.instance_id_taken()
    if code == KafkaError._BAD_COMPRESSION:
        return Denied(
            f"cannot {action}: a record batch is damaged, or expands past librdkafka's limit of 100 MB "
            f"(receive.message.max.bytes). --client kafka-python reads one of any size ({cause})"
        )
    if code in _MISCONFIGURED:
        return Denied(f"cannot {action}: {cause}")
    if code in (KafkaError.REBALANCE_IN_PROGRESS, KafkaError.ILLEGAL_GENERATION):
        return Rebalancing(f"cannot {action}: {cause}")
    return Interrupted(f"cannot {action}: {cause}")


@contextmanager
def translated(action: str) -> Iterator[None]:
    try:
        yield
    except (KafkaException, SystemError) as error:
        raise translate(action, kafka_error(error)) from None


def raise_any_error(partitions: list[TopicPartition]) -> None:
    for each in partitions:
        if each.error:
            raise KafkaException(each.error)


def kafka_error(error: Exception) -> KafkaError:
    """The binding goes on calling back after it has raised a fatal error, which Python then wraps."""
    cause: BaseException = error
    while not isinstance(cause, KafkaException):
        if cause.__cause__ is None:
            raise error
        cause = cause.__cause__
    return cause.args[0]  # type: ignore[no-any-return]


def within(seconds: float, call: Callable[[], object]) -> None:
    """Make a call that may never return, whatever time-out it was given. A late one is left to its thread."""
    errors: list[Exception] = []

    def run() -> None:
        try:
            call()
        except Exception as error:
            errors.append(error)

    thread = Thread(target=run, name="librdkafka", daemon=True)
    thread.start()
    thread.join(seconds)
    if thread.is_alive():
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"no answer in {seconds:.0f} s"))
    if errors:
        raise errors.pop()
