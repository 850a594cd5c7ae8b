"""Opening kafka-python's clients, and translating its errors."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from functools import partial
from typing import Any

import kafka
from kafka import KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.sasl.oauth import AbstractTokenProvider

from siftline.errors import SiftlineError, UsageError
from siftline.settings.connection import ConnectionSettings
from siftline.stream.kafka.clients import properties
from siftline.stream.kafka.clients.interface import REQUEST_TIMEOUT, Denied, Interrupted
from siftline.stream.kafka.clients.kafka_python.sockets import Selector, quicken
from siftline.stream.kafka.clients.security import Security

log = logging.getLogger(__name__)

# The adapter uses private parts of the library, which any release may change.
TESTED_VERSION = "3.0.13"

_DEFAULTS = KafkaConsumer.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
_REFUSED_LOGIN = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)
_MISCONFIGURED = (
    errors.KafkaConfigurationError,
    errors.InvalidSessionTimeoutError,
    errors.InconsistentGroupProtocolError,
    errors.InvalidReplicationFactorError,
    errors.PolicyViolationError,
)


class _Demoted(logging.Handler):
    """Takes the library's warnings, which repeat every retry. What matters of them is raised as well."""

    def emit(self, record: logging.LogRecord) -> None:
        log.debug("%s", record.getMessage())


logging.getLogger("kafka").addHandler(_Demoted(logging.WARNING))
logging.getLogger("kafka").propagate = False


class _Network(KafkaNetClient):  # type: ignore[misc]
    """Notes why connections fail until it has bootstrapped: the library only says that time ran out."""

    def __init__(self, **config: object) -> None:
        super().__init__(**config)
        # The library takes this setting and forgets to pass it on.
        self.cluster.config["allow_auto_create_topics"] = False
        self.causes: list[Exception] = []
        connection_to = self._manager.get_connection

        def watched(node_id: object, **options: object) -> Any:
            is_new = node_id not in self._manager._conns
            try:
                connection = connection_to(node_id, **options)
            except errors.UnknownBrokerIdError:
                # It was away when the brokers were last listed. Unasked, that is done every five minutes.
                self.cluster.request_update()
                raise
            if is_new:
                connection.connection_made = partial(_quickened, connection.connection_made)
            if not self._manager.bootstrapped:
                connection.close_future.add_errback(self.causes.append)
            return connection

        self._manager.get_connection = watched
        if config.get("sasl_oauth_token_provider"):
            _back_off_failed_logins(self._manager)


def _back_off_failed_logins(manager: Any) -> None:
    """The library tries again at once, which floods the brokers while no token is to be had."""
    connect = manager._connect

    async def patiently(
        node: Any, connection: Any, reset_backoff_on_connect: bool, timeout_at: float
    ) -> None:
        await connect(node, connection, False, timeout_at)
        if connection.closed and not manager.connection_delay(node.node_id):
            manager.update_backoff(node.node_id)
        elif not connection.closed and reset_backoff_on_connect:
            manager.reset_backoff(node.node_id)

    manager._connect = patiently


def _quickened(connection_made: Callable[[Any], None], transport: Any) -> None:
    quicken(transport)
    connection_made(transport)


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """Asked on the library's I/O thread, at each login and each time that a connection logs in again."""

    def __init__(self, security: Security, extensions: dict[str, str]) -> None:
        self._security, self._extensions = security, extensions

    def token(self) -> str:
        try:
            return self._security.token().value
        except SiftlineError as error:
            raise errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._extensions


class Opener:
    """Makes clients from one set of connection settings."""

    def __init__(self, settings: ConnectionSettings) -> None:
        if kafka.__version__ != TESTED_VERSION:
            raise UsageError(
                f"siftline needs kafka-python {TESTED_VERSION}, and {kafka.__version__} is installed: "
                f"run `pip install kafka-python=={TESTED_VERSION}`, or use --client librdkafka"
            )
        self._security = security = Security.of(settings)
        self._brokers = settings.brokers
        self._shared = {
            "bootstrap_servers": [address.strip() for address in str(settings.brokers).split(",")],
            "client_id": "siftline",
            "metrics_enabled": False,
            "selector": Selector,
            "request_timeout_ms": int(REQUEST_TIMEOUT * 1000),
            "reconnect_backoff_max_ms": properties.RECONNECT_MAX_MS,
            "connections_max_idle_ms": properties.IDLE_CONNECTION_MS,
            "security_protocol": security.protocol,
            "ssl_cafile": settings.ssl_cafile,
            "ssl_certfile": settings.ssl_certfile,
            "ssl_keyfile": settings.ssl_keyfile,
            "ssl_password": security.key_password,
            "sasl_mechanism": security.wire_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": security.sasl_password,
            "sasl_oauth_token_provider": security.tokens
            and _TokenProvider(security, settings.oauth_extensions),
        }
        self._users = dict(map(_typed, properties.user_properties(settings).items()))

    def open(self, kind: Any, config: Mapping[str, object], timeout: float = REQUEST_TIMEOUT) -> Any:
        """A connected `KafkaConsumer`, `KafkaProducer` or `KafkaAdminClient`."""
        if self._security.tokens:
            # Asked by the library, the cause of a failure would be lost in its retries.
            self._security.token()
        networks = []

        def network(**config: object) -> Any:
            networks.append(_Network(**config))
            return networks[0]

        config = {**self._shared, "bootstrap_timeout_ms": timeout * 1000, **config, **self._users}
        known = {name: value for name, value in config.items() if name in kind.DEFAULT_CONFIG}
        try:
            return kind(**known, kafka_client=network)
        except Exception as error:
            # A constructor that fails leaves its I/O thread running.
            for abandoned in networks:
                with suppress(Exception):
                    abandoned.close()
            raise self._why_not_open(error, networks[0].causes if networks else []) from None

    def _why_not_open(self, error: Exception, causes: list[Exception]) -> SiftlineError:
        if isinstance(error, ValueError | TypeError | errors.KafkaConfigurationError):
            return UsageError(f"kafka-python refuses brokers or client_properties: {error}")
        for cause in causes:
            if isinstance(cause, _REFUSED_LOGIN):
                return self._security.refused(self._brokers, cause)
            if any(sign in str(cause) for sign in ("CERTIFICATE", "UNKNOWN_CA")):
                return properties.tls_refused(self._brokers, cause)
        return properties.unreachable(self._brokers, next(iter(causes), None))


def _typed(item: tuple[str, str]) -> tuple[str, object]:
    name, value = item[0].replace(".", "_"), item[1]
    if name not in _DEFAULTS:
        near = "".join(f"; did you mean {match!r}?" for match in get_close_matches(name, _DEFAULTS, 1))
        raise UsageError(f"kafka-python has no client property {item[0]!r}{near}")
    try:
        if name == "api_version":
            return name, tuple(map(int, value.split(".")))
        if isinstance(_DEFAULTS[name], bool):
            return name, {"true": True, "false": False}[value.lower()]
        if isinstance(_DEFAULTS[name], int) or name.endswith("_bytes"):
            return name, int(value)
    except (KeyError, ValueError):
        raise UsageError(f"client property {item[0]!r} has a value of the wrong type") from None
    return name, None if value == "none" else value


@contextmanager
def translated(action: str) -> Iterator[None]:
    """Turn the library's errors into ours. `action` completes "cannot ...".

    A refused login only interrupts here: connecting again, with secrets read anew, shows whether it lasts.
    """
    try:
        yield
    except errors.AuthorizationError as error:
        raise properties.not_authorized(action, error) from None
    except errors.FencedInstanceIdError:
        raise properties.instance_id_taken() from None
    except _MISCONFIGURED as error:
        raise Denied(f"cannot {action}: {error}") from None
    except (errors.KafkaError, OSError) as error:
        if "InvalidTransactionTimeoutError" in str(error):
            raise Denied(f"cannot {action}: transaction_timeout is over the brokers' limit") from None
        raise Interrupted(f"cannot {action}: {error}") from None
