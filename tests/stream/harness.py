"""Topics, workers and readings for the tests of the stream."""

import json
import multiprocessing
import os
import runpy
import sys
from concurrent.futures import Future
from contextlib import ExitStack
from threading import Thread
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, build_opener

from siftline.ops.health import Health
from siftline.ops.metrics import Metrics
from siftline.settings import Settings
from siftline.stream.worker import Worker
from tests.brokers.apache import free_port
from tests.brokers.witness import PATIENCE, eventually
from tests.commands import siftline

# Forked from a process that has done the imports, a worker starts in a fifth of the time.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["siftline.stream.process", "siftline.stream.kafka.clients.kafka_python.cluster"]
)

TERMS = {"refunds": ["refund", "money back"], "delivery": ["parcel", "courier"]}


def event(number, text="where is my refund", **more):
    return json.dumps({"id": number, "text": text, **more}).encode()


def events(numbers):
    """Keyed events, for `Witness.write`."""
    return [{"key": b"k%d" % (number % 17), "value": event(number)} for number in numbers]


def ids(messages):
    return sorted(json.loads(message.value())["id"] for message in messages)


def own_headers(message):
    return [pair for pair in message.headers() if not pair[0].startswith("siftline.")]


def header(message, name):
    return dict(message.headers())[f"siftline.{name}"].decode()


class Pipeline(ExitStack):
    """An input, an output and a dead-letter topic, and the workers between them."""

    def __init__(self, witness, folder, **settings):
        super().__init__()
        self.witness, self.folder = witness, folder
        (folder / "terms.json").write_text(json.dumps(TERMS))
        self.settings = {"brokers": witness.address, "dictionary": str(folder / "terms.json"), **settings}
        if not witness.real and settings.get("client") == "kafka-python":
            self.settings["client_properties"] = {"api_version": "2.3", "fetch_max_wait_ms": 10}

    def topics(self, partitions=2, input=None, output=None, dead_letters=None):
        """Create the three, each with the configuration given for it."""
        self.input = self.witness.topic(partitions=partitions, **input or {})
        self.output = self.witness.topic(**{"partitions": partitions} | (output or {}))
        self.dead_letters = self.witness.topic(f"{self.output}.dlq", 1, **dead_letters or {})
        self.settings |= {"input": self.input, "output": self.output, "group": self.input}
        return self

    def add_input(self, partitions=2, **config):
        """Create one more input, and give its name."""
        name = self.witness.topic(partitions=partitions, **config)
        self.settings["input"] = [*self.inputs(), name]
        return name

    def inputs(self):
        given = self.settings.get("input")
        return given if isinstance(given, list) else [self.input]

    def feed(self, records, **config):
        self.witness.write(self.input, records, **config)

    def lag(self):
        return sum(self.witness.lag(self.input, name) for name in self.inputs())

    def committed(self):
        return sum(sum(self.witness.committed(self.input, name).values()) for name in self.inputs())

    def drain(self, *workers):
        """Wait until the group has committed all of the input, and give the output and the dead letters."""
        eventually(lambda: all(worker.alive() for worker in workers) and not self.lag(), "lag 0")
        for topic in (self.output, self.dead_letters):
            # A commit's markers reach the partitions one by one.
            eventually(lambda topic=topic: not self.witness.has_open_transaction(topic))
        return self.witness.read(self.output), self.witness.read(self.dead_letters)

    def replay(self, *arguments):
        """Run `siftline replay`, and give the counts that are not 0."""
        given = [name for name in ("brokers", "client", "output", "dictionary") if name in self.settings]
        flags = {f"--{name}": self.settings[name] for name in given} | dict(
            argument.split("=", 1) for argument in arguments if "=" in argument
        )
        switches = [argument for argument in arguments if "=" not in argument]
        result = siftline(
            "replay", "--json", *switches, *(f"{flag}={value}" for flag, value in flags.items())
        )
        assert result.status == 0, result.err
        return {name: count for name, count in json.loads(result.out.splitlines()[-1]).items() if count}

    def start(self, **settings):
        worker = Running(Settings(**self.settings | settings))
        self.callback(worker.abandon)
        return worker

    def spawn(self, command="run", *arguments, module="siftline", **settings):
        process = Spawned([module, command, *arguments], self.settings | settings, self.folder)
        self.callback(process.kill)
        return process


class Running:
    """A worker on a thread of this process."""

    def __init__(self, settings):
        self.metrics, self.health, self.outcome = Metrics(), Health(settings.stuck_after), Future()
        self.worker = Worker(settings, self.metrics, self.health)
        Thread(target=self._run, daemon=True).start()

    def _run(self):
        try:
            self.outcome.set_result(self.worker.run())
        except BaseException as error:
            self.outcome.set_exception(error)

    def alive(self):
        if self.outcome.done():
            raise self.outcome.exception() or AssertionError("the worker has returned")
        return True

    def wait_until_ready(self):
        eventually(lambda: self.alive() and not self.health.why_not_ready(), "readiness")
        return self

    def stop(self):
        self.worker.stop()
        self.outcome.result(PATIENCE)

    def abandon(self):
        self.worker.stop()
        self.outcome.exception(PATIENCE)

    def finish(self):
        """Wait for it to end by itself, and well."""
        self.outcome.result(PATIENCE)

    def failure(self):
        return self.outcome.exception(PATIENCE)

    def samples(self, name):
        families = self.metrics.registry.collect()
        return [
            sample for family in families for sample in family.samples if sample.name == f"siftline_{name}"
        ]

    def total(self, name, **labels):
        return sum(each.value for each in self.samples(name) if labels.items() <= each.labels.items())

    def partitions(self):
        return {int(sample.labels["partition"]) for sample in self.samples("consumer_lag")}


def _run_module(command, variables, log):
    os.environ.update(variables)
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.argv[:] = command
    runpy.run_module(command[0], run_name="__main__")


class Spawned:
    """A siftline command as a process of its own, with its settings in the environment."""

    def __init__(self, command, settings, folder):
        self.port = free_port()
        self._log = folder / f"{self.port}.log"
        self._log.write_text("")
        variables = {
            f"SIFTLINE_{name.upper()}": json.dumps(value) if isinstance(value, dict | list) else str(value)
            for name, value in (settings | {"metrics_port": self.port}).items()
        }
        self._process = _FORKS.Process(target=_run_module, args=(command, variables, self._log), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def signal(self, number):
        if self.status() is None:
            os.kill(self.pid, number)

    def status(self, timeout=0):
        """The exit status; None if the process still runs after so many seconds."""
        self._process.join(timeout)
        return self._process.exitcode

    def log(self):
        return self._log.read_text()

    def alive(self):
        assert self.status() is None, self.log()
        return True

    def get(self, path):
        """The status and the body; status 0 while the port is closed."""
        try:
            with build_opener(ProxyHandler({})).open(
                f"http://127.0.0.1:{self.port}{path}", timeout=10
            ) as answer:
                return answer.status, answer.read().decode()
        except HTTPError as error:
            return error.code, error.read().decode()
        except (URLError, OSError):
            return 0, ""

    def wait_until_ready(self):
        eventually(lambda: self.alive() and self.get("/readyz")[0] == 200, "readiness", 2 * PATIENCE)
        return self

    def kill(self):
        self._process.kill()
        self._process.join()
