"""A broker, a data set, and the contestants as processes whose CPU time can be read."""

import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from tests.brokers.apache import free_port
from tests.brokers.witness import PATIENCE, eventually

REFERENCES = 10_000
PARTITIONS, KEYS = 4, 1000
WARM_UP = 10_000
# A broker with all its compilers, since its speed shows in the latency.
BROKER_JVM = ["-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=5"]
PEERS = Path(__file__).with_name("peers.py")


class DataSet:
    """A folder with train.jsonl and test.jsonl, and the models made from the first 10,000 train rows."""

    def __init__(self, folder, scratch, peer_python=None):
        self.name, self._folder, self._peer_python = folder.name, folder, peer_python
        self._scratch = scratch / folder.name
        self._scratch.mkdir(exist_ok=True)
        self.rows = [json.loads(line) for line in (folder / "test.jsonl").read_bytes().splitlines()]
        self._starts = [b'{"text":' + json.dumps(row["text"]).encode()[:-1] for row in self.rows]

    def value(self, number):
        """An event whose text no other has, so that nothing could be served from a cache."""
        return b'%b %d","id":%d}' % (self._starts[number % len(self._starts)], number, number)

    @cached_property
    def references(self):
        path = self._scratch / "references.jsonl"
        with (self._folder / "train.jsonl").open("rb") as train:
            path.write_bytes(b"".join(islice(train, REFERENCES)))
        return path

    @cached_property
    def sources(self):
        dictionary = self._folder / "dictionary.json"
        return ["--references", self.references, *["--dictionary", dictionary] * dictionary.exists()]

    @cached_property
    def model(self):
        path = self._scratch / "model"
        if not path.exists():
            command = [sys.executable, "-m", "siftline", "build", path, *self.sources]
            subprocess.run(command, check=True, capture_output=True)
        return path

    @cached_property
    def fasttext(self):
        path = self._scratch / "fasttext.bin"
        if not path.exists():
            subprocess.run([self._peer_python, PEERS, "train", self.references, path], check=True)
        return path

    def command(self, contestant, brokers, source, target):
        """One of "loop", "quix [LINGER_MS]", "floor CLIENT", or "CLIENT [DELIVERY|FLAG]" for siftline."""
        first, *rest = contestant.split()
        if first == "floor":
            return [sys.executable, "-m", "benchmarks.stream.floor", *rest, brokers, source, target]
        if first not in ("kafka-python", "librdkafka"):
            return [self._peer_python, PEERS, first, self.fasttext, brokers, source, target, *rest]
        flags = {"brokers": brokers, "input": source, "output": target, "group": target, "client": first}
        flags |= {"model": self.model}
        return [
            sys.executable,
            "-m",
            "siftline",
            "run",
            *(f"--{name}={value}" for name, value in flags.items()),
            *(word if word.startswith("--") else f"--delivery={word}" for word in rest),
        ]


class Race(ExitStack):
    """A contestant's processes between two new topics."""

    def __init__(self, witness, data, **topic_config):
        super().__init__()
        self.witness, self.data, self._admin = witness, data, witness.admin()
        self.source = witness.topic(partitions=PARTITIONS, **topic_config)
        self.target = witness.topic(partitions=PARTITIONS, **topic_config)
        names = [self.source, self.target, witness.topic(f"{self.target}.dlq", 1)]
        self.callback(lambda: [done.result() for done in self._admin.delete_topics(names).values()])
        self.processes, self.ports, self.fed = [], [], 0

    def start(self, contestant, count=1, brokers=None):
        for _ in range(count):
            self.launch(
                self.data.command(contestant, brokers or self.witness.address, self.source, self.target)
            )

        def joined():
            self._alive()
            with suppress(KafkaException):
                group = self._admin.describe_consumer_groups([self.target])[self.target].result()
                shares = [len(member.assignment.topic_partitions) for member in group.members]
                return shares == [PARTITIONS // count] * count

        eventually(joined, "the group to form", 3 * PATIENCE)

    def launch(self, command, env=None):
        if "siftline" in command:
            self.ports.append(free_port())
            command = [*command, f"--metrics-port={self.ports[-1]}", "--log-level=warning"]
        self.processes.append(process := psutil.Popen(command, env=env))
        self.callback(process.wait)
        self.callback(process.kill)

    def _alive(self):
        assert all(process.poll() is None for process in self.processes), "a contestant has exited"
        return True

    @contextmanager
    def backlog(self, count, value=None):
        """Write events in one transaction, so that all appear at once when the block is entered."""
        producer = self.witness.producer(
            transactional_id=self.source, transaction_timeout_ms=900_000, linger_ms=20, batch_size=2**18
        )
        producer.init_transactions(PATIENCE)
        producer.begin_transaction()
        value = value or self.data.value
        for number in range(self.fed, self.fed + count):
            producer.produce(self.source, value(number), b"user-%d" % (number % KEYS))
            if number % 500 == 0 and len(producer) > 2000:
                producer.flush(PATIENCE)
        producer.flush(PATIENCE)
        self.fed += count
        producer.commit_transaction(PATIENCE)
        yield
        self.wait()

    def written(self):
        """Output offsets. Under exactly-once they include a marker for every transaction."""
        wanted = {TopicPartition(self.target, each): OffsetSpec.latest() for each in range(PARTITIONS)}
        answers = self._admin.list_offsets(wanted, isolation_level=IsolationLevel.READ_COMMITTED)
        return sum(answer.result().offset for answer in answers.values())

    def wait(self):
        """Until all that was fed has come out."""
        eventually(lambda: self._alive() and self.written() >= self.fed, "the output", 20 * PATIENCE)
        if self.ports:
            eventually(lambda: self.metrics("events_total")[""] >= self.fed, "the last commit")

    def warm_up(self):
        with self.backlog(WARM_UP):
            pass

    def cpu_seconds(self):
        return sum(sum(process.cpu_times()[:2]) for process in self.processes)

    def megabytes(self):
        return sum(process.memory_info().rss for process in self.processes) / 2**20

    def metrics(self, name):
        """Over all workers: the sum under "", and by `name="value"` of each label."""
        sums = {"": 0.0}
        for port in self.ports:
            page = build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics").read().decode()
            for labels, value in re.findall(rf"^siftline_{name}(?:{{(.*)}})? (\S+)$", page, re.MULTILINE):
                for key in {"", labels, *labels.split(",")}:
                    sums[key] = sums.get(key, 0) + float(value)
        return sums

    def measure(self, count):
        """CPU and wall seconds for a backlog of so many events."""
        with self.backlog(count):
            cpu, wall = self.cpu_seconds(), time.perf_counter()
        return self.cpu_seconds() - cpu, time.perf_counter() - wall
