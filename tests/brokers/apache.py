"""Apache Kafka from its Maven jars, on loopback ports."""

import base64
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.brokers.witness import eventually

POM = Path(__file__).with_name("pom.xml")
VERSION = ElementTree.parse(POM).findtext("dependencies/dependency/version")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "siftline"
JARS = CACHE / f"kafka-{VERSION}-{zlib.crc32(POM.read_bytes()):08x}"
# The first compiler tier alone and the simplest collector: a short-lived broker starts twice as fast.
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"]
START_SECONDS = 180


def why_unavailable():
    """None once the jars are in the cache, fetching them if need be."""
    if not shutil.which("java"):
        return "Java is not installed"
    if JARS.is_dir():
        return None
    if not shutil.which("mvn"):
        return "Maven is not installed"
    JARS.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=JARS.parent) as scratch:
        shutil.copy(POM, scratch)
        command = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=libs"]
        fetched = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if fetched.returncode:
            return f"Maven could not fetch Kafka: {fetched.stdout[-500:]}"
        # Another run may have got there first.
        with suppress(OSError):
            Path(scratch, "libs").rename(JARS)
    return None


# Runs that share a machine start at different ports.
_FIRST_PORT = int(os.environ.get("FIRST_TEST_PORT") or 10_000 + os.getpid() % 200 * 100)
_next_port = iter(range(_FIRST_PORT, 32_000))


def free_port():
    """A port below the ephemeral range, so that no outgoing connection takes it while its broker is down."""
    for port in _next_port:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("no free port")


class Node:
    """One broker, which is also a controller."""

    def __init__(self, number, folder, jvm):
        self.number, self.folder, self.jvm = number, folder, jvm
        self.ports = {name: free_port() for name in ("CLIENT", "PEER", "CONTROLLER")}
        self.advertised = {}
        self.process = None

    def address(self, listener="CLIENT"):
        return f"127.0.0.1:{self.advertised.get(listener, self.ports[listener])}"

    def java(self, *arguments, jvm=QUICK_JVM):
        with (self.folder / "log").open("a") as log:
            command = ["java", *jvm, "-cp", f"{JARS}/*", *arguments]
            return subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log, stdin=subprocess.DEVNULL
            )

    def start(self):
        self.process = self.java("kafka.Kafka", "server.properties", jvm=self.jvm)

    def start_again_alone(self):
        """Start a cluster's only node after a kill: as its controller, until that has fenced the broker.

        Started in both roles at once, the broker leads its partitions for a moment on its old registration.
        If it ends a transaction just then, Kafka drops the markers, and the transaction hangs for good.
        """
        log, own = self.folder / "log", f"CONTROLLER://{self.address('CONTROLLER')}"
        known = log.stat().st_size
        roles = {"process.roles": "controller", "listeners": own, "advertised.listeners": own}
        overrides = [part for name, value in roles.items() for part in ("--override", f"{name}={value}")]
        self.process = self.java("kafka.Kafka", "server.properties", *overrides, jvm=self.jvm)
        eventually(
            lambda: b"Fencing broker" in log.read_bytes()[known:], "the broker's fencing", START_SECONDS
        )
        self.process.terminate()
        self.process.wait()
        self.start()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None


class ApacheKafka:
    """A cluster that runs within a `with` block.

    `listeners` maps more listeners' names to their protocols; `front` puts a relay before each client port.
    """

    real = True

    def __init__(self, size=1, *, properties=None, listeners=None, format_with=(), front=None, jvm=QUICK_JVM):
        self._scratch = tempfile.TemporaryDirectory(prefix="kafka-")
        self._format_with = format_with
        self.nodes = [
            Node(number, Path(self._scratch.name, str(number)), jvm) for number in range(1, size + 1)
        ]
        for node in self.nodes:
            node.ports |= {name: free_port() for name in listeners or {}}
            if front:
                node.advertised["CLIENT"] = front(node.ports["CLIENT"])
            node.folder.mkdir()
            written = self._properties(node, listeners or {}) | (properties or {})
            (node.folder / "server.properties").write_text("".join(f"{k}={v}\n" for k, v in written.items()))
        self.address = ",".join(node.address() for node in self.nodes)

    def _properties(self, node, listeners):
        replicas = len(self.nodes)
        voters = (f"{each.number}@{each.address('CONTROLLER')}" for each in self.nodes)
        return {
            "process.roles": "broker,controller",
            "node.id": node.number,
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PEER",
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in node.ports.items()),
            "advertised.listeners": ",".join(f"{name}://{node.address(name)}" for name in node.ports),
            "listener.security.protocol.map": ",".join(
                f"{name}:{listeners.get(name, 'PLAINTEXT')}" for name in node.ports
            ),
            "log.dirs": "data",
            "num.partitions": 2,
            "default.replication.factor": replicas,
            "min.insync.replicas": min(replicas, 2),
            "offsets.topic.replication.factor": replicas,
            "offsets.topic.num.partitions": replicas,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.num.partitions": replicas,
            "transaction.state.log.min.isr": min(replicas, 2),
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 3000,
            "log.cleaner.dedupe.buffer.size": 2**22,
            # Retention and compaction act within a second, and not after minutes.
            "log.initial.task.delay.ms": 0,
            "log.retention.check.interval.ms": 500,
            "log.cleaner.backoff.ms": 200,
            "log.index.size.max.bytes": 2**20,
            "num.network.threads": 2,
            "num.io.threads": 4,
        }

    def __enter__(self):
        cluster_id = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")

        def boot(node):
            arguments = ["format", "-t", cluster_id, "-c", "server.properties", *self._format_with]
            if node.java("kafka.tools.StorageTool", *arguments).wait():
                raise RuntimeError((node.folder / "log").read_text()[-2000:])
            node.start()

        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(boot, self.nodes))
            self.wait_until_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()
        self._scratch.cleanup()

    def wait_until_up(self):
        """Wait until every node is a broker in good standing, and every replica is in sync."""
        admin = AdminClient(
            {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 200}
        )
        deadline = time.monotonic() + START_SECONDS
        while True:
            with suppress(KafkaException, ConnectionError):
                # For a few seconds the others still count a node that was killed.
                for node in self.nodes:
                    socket.create_connection(("127.0.0.1", node.ports["PEER"])).close()
                found = admin.list_topics(timeout=2)
                partitions = [each for topic in found.topics.values() for each in topic.partitions.values()]
                if len(found.brokers) == len(self.nodes) and all(
                    each.leader >= 0 and len(each.isrs) == len(each.replicas) for each in partitions
                ):
                    return
            for node in self.nodes:
                if node.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"Kafka did not start:\n{(node.folder / 'log').read_text()[-3000:]}")
            time.sleep(0.2)
