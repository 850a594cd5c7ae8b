"""Apicurio Registry from its Maven archive, and a front for it that can fail, count and ask for a login."""

import json
import re
import ssl
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from uuid import UUID

import httpx2

from tests.brokers.apache import CACHE, QUICK_JVM, START_SECONDS, free_port
from tests.brokers.witness import eventually

VERSION = "2.3.1.Final"
FOLDER = CACHE / f"apicurio-{VERSION}"
API = "/apis/ccompat/v6"
JSON = {"Content-Type": "application/vnd.schemaregistry.v1+json"}


def fetch():
    """None once the registry is in the cache; else why it is not."""
    if FOLDER.is_dir():
        return None
    artifact = f"io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
    with tempfile.TemporaryDirectory(dir=FOLDER.parent) as scratch:
        command = ["mvn", "-q", "-B", "dependency:copy", f"-Dartifact={artifact}", "-DoutputDirectory=."]
        fetched = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if fetched.returncode:
            return f"Maven could not fetch Apicurio Registry: {fetched.stdout[-500:]}"
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
            archive.extractall(Path(scratch, "app"), filter="data")
        # Another run may have got there first.
        with suppress(OSError):
            Path(scratch, "app").rename(FOLDER)
    return None


@contextmanager
def apicurio():
    """Gives the URL of Confluent's API. Versions must be backward compatible, as by Confluent's default."""
    port = free_port()
    options = {"quarkus.http.host": "127.0.0.1", "quarkus.http.port": port, "registry.enable.sentry": "false"}
    flags = [f"-D{name}={value}" for name, value in options.items()]
    command = ["java", *QUICK_JVM, *flags, "-jar", FOLDER / f"apicurio-registry-app-{VERSION}-runner.jar"]
    url = f"http://127.0.0.1:{port}{API}"
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            command, cwd=scratch, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process,
    ):

        def configured():
            assert process.poll() is None, "Apicurio Registry did not start"
            with suppress(httpx2.TransportError):
                return httpx2.put(
                    f"{url}/config", json={"compatibility": "BACKWARD"}, headers=JSON
                ).is_success
            return False

        try:
            eventually(configured, "Apicurio Registry", START_SECONDS)
            yield url
        finally:
            process.kill()


class Front(ThreadingHTTPServer):
    """Passes requests on to a registry. It adds GUIDs, as Confluent's newer releases have them."""

    def __init__(self, registry, tls=None):
        super().__init__(("127.0.0.1", 0), _Passing)
        self.registry = httpx2.Client(base_url=registry, headers=JSON, timeout=60)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.requests = []
        self.status = None
        """While set, every request gets this status; 0 hangs up."""
        self.allows = lambda headers: True
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tls / "ca.pem")
            context.load_cert_chain(tls / "broker.both")
            context.verify_mode = ssl.CERT_REQUIRED
            self.socket = context.wrap_socket(self.socket, server_side=True)
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.registry.close()

    def answer(self, method, path, headers, body):
        self.requests.append((method, path))
        if self.status is not None:
            return self.status, b"<h1>Away</h1>"
        if not self.allows(headers):
            return 401, b'{"error_code": 401, "message": "Unauthorized"}'
        path = re.sub(
            r"/schemas/guids/([-0-9a-f]{36})", lambda guid: f"/schemas/ids/{UUID(guid[1]).int}", path
        )
        answer = self.registry.request(method, path, content=body)
        content = answer.json()
        if isinstance(content, dict) and "id" in content:
            content["guid"] = str(UUID(int=content["id"]))
        return answer.status_code, json.dumps(content).encode()


class _Passing(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content = self.server.answer(self.command, self.path, self.headers, body)
        if status:
            with suppress(OSError):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
