"""The worker's one HTTP port."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import structlog
from prometheus_client import MetricsHandler

from siftline.errors import UsageError
from siftline.ops.health import Health
from siftline.ops.metrics import Metrics

log = structlog.get_logger(__name__)

# A client that sends nothing holds a thread for this many seconds.
CLIENT_TIMEOUT = 10
# How soon the port closes once the worker stops, against wake-ups while it is idle.
STOP_CHECK_SECONDS = 0.25


@contextmanager
def serve(metrics: Metrics, health: Health, host: str, port: int) -> Iterator[int]:
    """Serve /metrics, /healthz and /readyz in the background, and give the port."""
    metrics.ready.set_function(lambda: not health.why_not_ready())
    probes = {"/healthz": health.why_not_alive, "/readyz": health.why_not_ready}

    class Handler(MetricsHandler):
        registry = metrics.registry
        timeout = CLIENT_TIMEOUT

        def do_GET(self) -> None:
            path = urlsplit(self.path).path
            if path == "/metrics":
                super().do_GET()
            elif path in probes:
                problems = probes[path]()
                self.answer(HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK, problems or ["ok"])
            else:
                self.answer(HTTPStatus.NOT_FOUND, ["this port serves /metrics, /healthz and /readyz"])

        def answer(self, status: HTTPStatus, lines: list[str]) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            self.wfile.write("".join(f"{line}\n" for line in lines).encode(errors="backslashreplace"))

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, request: object, client_address: object) -> None:
            # A scraper that hangs up is routine, and the default would print a traceback into the JSON log.
            log.debug("a request to the metrics port failed", exc_info=True)

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise UsageError(
            f"Cannot serve metrics on {host}:{port}: {error.strerror}. "
            "Give each worker on a machine its own --metrics-port, or 0 for any free one."
        ) from error
    with server:
        Thread(target=server.serve_forever, args=[STOP_CHECK_SECONDS], name="http", daemon=True).start()
        log.info("serving metrics and probes", host=host, port=server.server_port)
        try:
            yield server.server_port
        finally:
            server.shutdown()
