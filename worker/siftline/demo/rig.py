"""The real worker on the embedded broker, with a producer before it and a reader behind it."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from threading import Thread
from typing import NamedTuple

from siftline.demo.broker import embedded_broker
from siftline.errors import SiftlineError
from siftline.events.contract import DETAIL_HEADER, Classification, classification_reader
from siftline.live.references.records import ReferenceRecord
from siftline.ops.health import Health
from siftline.ops.metrics import Metrics
from siftline.settings import LiveSettings, Settings, StreamSettings
from siftline.settings.classifiers import classifiers_of
from siftline.settings.several import PER_CLASSIFIER
from siftline.stream.kafka.clients import Cluster, Reader, connect
from siftline.stream.kafka.records import Batch, Record, now_ms
from siftline.stream.kafka.topics import require_all, write
from siftline.stream.preflight import route_topics
from siftline.stream.worker import Worker

INPUT, OUTPUT, DEAD_LETTERS, REFERENCES = "tickets", "labelled", "labelled.dlq", "references"
# The embedded broker silently drops what is beyond about 5 MiB a partition, so no more may be on its way.
MOST_EVENTS_ON_THE_WAY, MOST_BYTES_ON_THE_WAY = 2000, 2**20
# Seconds without a result, while events are on their way, after which the demo gives up.
STALL_SECONDS = 120.0
# Seconds that one look at the output waits, which is also how often events are sent.
TICK_SECONDS = 0.005
# The embedded broker holds an empty fetch for its whole wait, even if a record comes meanwhile.
_CLIENT_PROPERTIES: dict[str, str | int | float | bool] = {"fetch.wait.max.ms": 2}


class Result(NamedTuple):
    """What became of an event."""

    number: int
    event: bytes
    seconds: float
    verdict: Classification | None
    """The first classifier's."""
    fault: str = ""
    other_labels: tuple[tuple[str, str | None], ...] = ()
    """Each further classifier's name and label."""


class Rig:
    """Sends events and hands back their results."""

    def __init__(self, cluster: Cluster, stack: ExitStack, outcome: Future[None], settings: Settings) -> None:
        self._cluster, self._outcome = cluster, outcome
        self._topics = require_all(
            cluster, [INPUT, OUTPUT, DEAD_LETTERS, REFERENCES, *route_topics(settings)]
        )
        self._writer = stack.enter_context(closing(cluster.writer()))

        def reader(name: str) -> Reader:
            start = dict.fromkeys(range(self._topics[name].partitions), 0)
            return stack.enter_context(closing(cluster.reader(name, start)))

        self._output, self._dead_letters = reader(OUTPUT), reader(DEAD_LETTERS)
        self._routes = {name: reader(name) for name in route_topics(settings)}
        self.copies = Counter(dict.fromkeys(self._routes, 0))
        """By a route's topic: the records that have been read from it."""
        self._classification_readers = {
            each.name: classification_reader(each.output_steps) for each in classifiers_of(settings)
        }
        self._numbers = count()
        self._asked: set[int] = set()
        self._on_the_way: dict[int, tuple[bytes, float]] = {}
        """By number: an event that has no result yet, and when it was sent."""
        self._bytes_on_the_way = 0
        self._heard_at = time.monotonic()

    @property
    def busy(self) -> bool:
        return bool(self._on_the_way)

    def send(self, events: Iterator[bytes], most: int) -> list[int]:
        """Send up to `most` events, as far as there is room, and give their numbers."""
        records: list[Record] = []
        numbers, stamp = [], now_ms()
        most = min(most, MOST_EVENTS_ON_THE_WAY - len(self._on_the_way))
        while len(records) < most and self._bytes_on_the_way < MOST_BYTES_ON_THE_WAY:
            if (event := next(events, None)) is None:
                break
            numbers.append(number := next(self._numbers))
            records.append(
                Record(b"%d" % number, event, None, stamp, number % self._topics[INPUT].partitions)
            )
            self._on_the_way[number] = event, time.monotonic()
            self._bytes_on_the_way += len(event)
        if records:
            self._writer.send(Batch.of(INPUT, records))
            self._writer.flush(STALL_SECONDS)
        return numbers

    def ask(self, texts: Sequence[str]) -> list[int]:
        """Send texts that are no part of the traffic, so their copies are not counted."""
        numbers = self.send((json.dumps({"text": text}).encode() for text in texts), len(texts))
        self._asked.update(numbers)
        return numbers

    def correct(self, text: str, label: str) -> None:
        """Do what `siftline references add` does."""
        write(self._cluster, self._topics[REFERENCES], [ReferenceRecord(text=text, label=label).to_record()])

    def receive(self) -> list[Result]:
        if self._outcome.done():
            self._outcome.result()
        results = []
        records = [
            *self._output.poll(MOST_EVENTS_ON_THE_WAY, TICK_SECONDS),
            *self._dead_letters.poll(MOST_EVENTS_ON_THE_WAY, 0),
        ]
        now = time.monotonic()
        for record in records:
            number = int(record.key or b"")
            # At least once: after a rebalance an event may come again.
            if number in self._on_the_way:
                event, sent_at = self._on_the_way.pop(number)
                self._bytes_on_the_way -= len(event)
                results.append(self._result(record, number, event, now - sent_at))
        self.count_copies(0)
        if results or not self.busy:
            self._heard_at = now
        elif now > self._heard_at + STALL_SECONDS:
            raise SiftlineError(f"the worker has answered nothing for {STALL_SECONDS:.0f} s")
        return results

    def count_copies(self, timeout: float) -> None:
        """Read the routes' topics until each has been silent for so many seconds."""
        for name, reader in self._routes.items():
            while batch := reader.poll(MOST_EVENTS_ON_THE_WAY, timeout):
                self.copies[name] += sum(int(key or b"") not in self._asked for key in batch.keys)

    def _result(self, record: Record, number: int, event: bytes, seconds: float) -> Result:
        if detail := dict(record.headers or ()).get(DETAIL_HEADER):
            return Result(number, event, seconds, None, detail.decode())
        (_, verdict), *others = (
            (name, read(record.value or b"")) for name, read in self._classification_readers.items()
        )
        return Result(number, event, seconds, verdict, "", tuple((name, each.label) for name, each in others))


@contextmanager
def running(classifiers: Sequence[Settings], corrections: bool) -> Iterator[Rig]:
    """Start everything, and wait until it is ready. `corrections` are for the first classifier."""
    # Only models, routes and the format are taken over: the environment may hold a real cluster's settings.
    kept = set(Settings.model_fields) - {*StreamSettings.model_fields, *LiveSettings.model_fields}
    own = kept.intersection(PER_CLASSIFIER)
    tables = [each.model_dump(include=own, exclude_unset=True) for each in classifiers]
    if corrections:
        tables[0]["references_topic"] = REFERENCES
    shared = classifiers[0].model_dump(include=kept - own - {"classifiers", "routes"}, exclude_unset=True)
    named = {each.table_name: table for each, table in zip(classifiers, tables, strict=True)}
    routes = [route for each in classifiers for route in each.routes]
    names = (INPUT, OUTPUT, DEAD_LETTERS, REFERENCES, *(route.topic for route in routes))
    with ExitStack() as stack:
        settings = Settings(
            **shared | named.get("", {"classifiers": named}),
            routes=routes,
            brokers=stack.enter_context(embedded_broker(*names)),
            client="librdkafka",
            client_properties=_CLIENT_PROPERTIES,
            input=[INPUT],
            output=OUTPUT,
            max_dead_letter_share=1,
        )
        health = Health(settings.stuck_after)
        worker = Worker(settings, Metrics(), health)
        outcome: Future[None] = Future()

        def work() -> None:
            try:
                worker.run()
                outcome.set_result(None)
            except Exception as error:
                outcome.set_exception(error)

        thread = Thread(target=work, name="loop", daemon=True)
        thread.start()
        stack.callback(thread.join, settings.shutdown_timeout)
        stack.callback(worker.stop)
        while health.why_not_ready():
            if wait([outcome], 0.1).done:
                outcome.result()
        cluster = stack.enter_context(closing(connect(settings)))
        yield Rig(cluster, stack, outcome, settings)
