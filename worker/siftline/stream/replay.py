"""Label dead letters again and write them to the output, once each.

The output is the record of what has been replayed: an event whose source is already there is left alone.
"""

import re
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from siftline.api import Classifier
from siftline.errors import SiftlineError, UsageError
from siftline.ops.metrics import Metrics
from siftline.settings import Settings
from siftline.stream import preflight, topics
from siftline.stream.clients import Cluster, Interrupted, Writer, connect
from siftline.stream.events import REASON_HEADER, REPLAYED_HEADER, SOURCE_HEADER, TRUNCATED_HEADER
from siftline.stream.limits import Pace
from siftline.stream.live.source import ModelSource
from siftline.stream.records import UNREADABLE_HEADERS, Batch, Record
from siftline.stream.routing import Router

_SOURCE = re.compile(rb"([A-Za-z0-9._-]+)/(\d{1,9})/(\d{1,18})")


@dataclass
class Report:
    """What became of the dead letters."""

    replayed: int = 0
    already_there: int = 0
    """In the output already, or a repeat of an earlier dead letter."""
    still_failing: Counter[str] = field(default_factory=Counter)
    """By today's reason."""
    expired: int = 0
    """Stored without their value, which the input topic no longer holds."""
    other_reasons: int = 0
    unrecognised: int = 0
    """Records of the dead-letter topic that no worker wrote."""


class _Letter(NamedTuple):
    source: bytes
    topic: str
    reason: str
    truncated: bool
    record: Record
    """As it was in the input topic, but for a truncated value."""


def replay(settings: Settings, reasons: Collection[str], *, dry_run: bool) -> Report:
    """Replay the dead letters with one of `reasons`, or all if there are none."""
    if not settings.output:
        raise UsageError("replay needs --output, or SIFTLINE_OUTPUT")
    preflight.refuse_shared_topics(settings)
    with ModelSource(settings, Metrics()) as models:
        while not models.wait(1):
            pass
        model = models.current
    with closing(connect(settings)) as cluster:
        return _Replay(settings, model, cluster, reasons).run(dry_run)


class _Replay:
    def __init__(
        self, settings: Settings, model: Classifier, cluster: Cluster, reasons: Collection[str]
    ) -> None:
        self._settings, self._model, self._cluster, self._reasons = settings, model, cluster, reasons
        found = topics.require_all(cluster, [str(settings.output), settings.dead_letters])
        self._output, self._dead_letters = found[str(settings.output)], found[settings.dead_letters]
        self._router = Router(settings, found)
        self._pace = Pace(settings.max_in_flight_bytes)
        self._transactional = settings.delivery == "exactly-once"
        self._report = Report()

    def run(self, dry_run: bool) -> Report:
        with ExitStack() as stack:
            # Opened before the output is read: under exactly-once that fences any other replay of it.
            writer = None if dry_run else stack.enter_context(closing(self._open_writer()))
            spans = topics.patiently(lambda: self._cluster.bounds(self._dead_letters))
            due = self._due(spans)
            for stored in topics.read_spans(self._cluster, self._dead_letters.name, spans):
                letters = []
                for letter in filter(None, map(_letter, stored)):
                    if letter.source in due and self._wanted(letter):
                        due.remove(letter.source)
                        letters.append(letter)
                        self._report.already_there -= 1
                for topic, run in groupby(letters, lambda letter: letter.topic):
                    self._replay(Batch.of(topic, self._restored(topic, list(run))), writer)
        return self._report

    def _open_writer(self) -> Writer:
        transactional_id = f"siftline-replay-{self._output.name}" if self._transactional else None
        wire_bytes = topics.wire_bytes([self._output.max_bytes])
        return self._cluster.writer(wire_bytes, transactional_id, self._settings.transaction_timeout)

    def _wanted(self, letter: _Letter) -> bool:
        return not self._reasons or letter.reason in self._reasons

    def _due(self, spans: dict[int, range]) -> set[bytes]:
        """The sources of the wanted dead letters that the output lacks."""
        due = set()
        for stored in topics.read_spans(self._cluster, self._dead_letters.name, spans):
            for letter in map(_letter, stored):
                if letter is None:
                    self._report.unrecognised += 1
                elif not self._wanted(letter):
                    self._report.other_reasons += 1
                elif letter.topic == self._output.name:
                    raise UsageError(
                        f"--output {letter.topic!r} is the topic that these dead letters came from"
                    )
                else:
                    self._report.already_there += 1
                    due.add(letter.source)
        if due:
            # To the very end: a worker's open transaction must not hide an earlier replay.
            written = topics.patiently(lambda: self._cluster.bounds(self._output, committed=False))
            for batch in topics.read_spans(self._cluster, self._output.name, written):
                due.difference_update(
                    dict(headers).get(SOURCE_HEADER) for headers in batch.headers if headers
                )
        return due

    def _restored(self, topic: str, letters: list[_Letter]) -> Iterator[Record]:
        for letter in letters:
            record = self._fetch(topic, letter.record) if letter.truncated else letter.record
            if record is None:
                self._report.expired += 1
            elif record.headers is UNREADABLE_HEADERS:
                yield record
            else:
                yield record._replace(headers=[*(record.headers or ()), (REPLAYED_HEADER, b"true")])

    def _fetch(self, name: str, stub: Record) -> Record | None:
        topic = topics.patiently(lambda: self._cluster.describe([name])).get(name)
        bounds = topics.patiently(lambda: self._cluster.bounds(topic)) if topic else {}
        if stub.offset not in bounds.get(stub.partition, ()):
            return None
        span = {stub.partition: range(stub.offset, stub.offset + 1)}
        found = [record for batch in topics.read_spans(self._cluster, name, span) for record in batch]
        # A topic that was made anew has another record at that offset.
        return next((record for record in found if record.key == stub.key), None)

    def _replay(self, batch: Batch, writer: Writer | None) -> None:
        done = 0
        while done < len(batch):
            started = time.perf_counter()
            part = batch.take(range(done, done + self._pace.limit(self._model.options.knn == "exact")))
            labelled = self._router.label(part, self._model)
            self._pace.note(len(part), int(part.sizes().sum()), time.perf_counter() - started)
            if writer and labelled.output:
                self._write(self._router.address(labelled.output), writer)
            self._report.replayed += len(labelled.output)
            self._report.still_failing.update(failure.reason.value for failure in labelled.failures.values())
            done += len(part)

    def _write(self, batch: Batch, writer: Writer) -> None:
        try:
            writer.send(batch)
            if not writer.flush(topics.STALL_SECONDS):
                raise Interrupted(f"cannot write to topic {batch.topic!r}: the brokers do not answer")
            if self._transactional:
                writer.commit()
        except Interrupted as error:
            raise SiftlineError(f"{error}. Run replay again: it goes on where it stopped") from None


def _letter(stored: Record) -> _Letter | None:
    """Ours are the headers from the last reason on; any before them came with the record."""
    headers = stored.headers or []
    start = max((at for at, (name, _) in enumerate(headers) if name == REASON_HEADER), default=len(headers))
    ours = dict(headers[start:])
    source = _SOURCE.fullmatch(ours.get(SOURCE_HEADER) or b"")
    if source is None:
        return None
    record = stored._replace(headers=headers[:start], partition=int(source[2]), offset=int(source[3]))
    reason = (ours[REASON_HEADER] or b"").decode(errors="replace")
    return _Letter(source[0], source[1].decode(), reason, TRUNCATED_HEADER in ours, record)
