"""Label dead letters again and write them to the output, once each.

The output is the record of what has been replayed: an event whose origin is already there is left alone.
"""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby

from siftline.errors import SiftlineError, UsageError
from siftline.events.codec import Codec, Destinations
from siftline.events.contract import REPLAYED_HEADER, Reason
from siftline.events.formats import open_codec
from siftline.live.labeller import Labeller
from siftline.ops.metrics import Metrics
from siftline.pacing import BatchSizer
from siftline.settings import Settings
from siftline.stream import preflight
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import Cluster, Interrupted, Rejected, Writer, connect
from siftline.stream.kafka.records import UNREADABLE_HEADERS, Batch, Record
from siftline.stream.routing.acceptance import Acceptance
from siftline.stream.routing.dead_letters import Letter, Notices, read_letter
from siftline.stream.routing.origins import Origin, input_origin, read_origin
from siftline.stream.routing.router import Router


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
    superseded: int = 0
    """The output is compacted and holds a later event of their key, which they would replace."""
    other_reasons: int = 0
    unrecognised: int = 0
    """Records of the dead-letter topic that no worker wrote."""


def replay(settings: Settings, reasons: Collection[str], *, dry_run: bool) -> Report:
    """Replay the dead letters with one of `reasons`, or all if there are none."""
    if not settings.output:
        raise UsageError("replay needs --output, or SIFTLINE_OUTPUT")
    preflight.refuse_shared_topics(settings)
    labeller = Labeller.of(settings, Metrics())
    with labeller.model:
        while not labeller.model.wait(1):
            pass
    # A dry run registers nothing, and takes it that the real one will manage to.
    destinations = (
        Destinations() if dry_run and settings.register_schemas else preflight.destinations(settings)
    )
    with (
        closing(open_codec(settings, [settings], destinations)) as codec,
        closing(connect(settings)) as cluster,
        closing(_Replay(settings, labeller, codec, cluster, reasons)) as job,
    ):
        return job.run(dry_run)


class _Origins:
    """A set of input records."""

    def __init__(self) -> None:
        self._by_place: dict[tuple[str, int, int], list[Origin]] = {}

    def __iter__(self) -> Iterator[Origin]:
        return (origin for origins in self._by_place.values() for origin in origins)

    def add(self, origin: Origin) -> None:
        self.take(origin)
        self._by_place.setdefault(origin.place, []).append(origin)

    def take(self, origin: Origin) -> bool:
        """Remove a record, and say whether it was there."""
        for each in self._by_place.get(origin.place, ()):
            if each.same_record(origin):
                self._by_place[origin.place].remove(each)
                return True
        return False


class _Replay:
    def __init__(
        self, settings: Settings, labeller: Labeller, codec: Codec, cluster: Cluster, reasons: Collection[str]
    ) -> None:
        self._settings, self._cluster, self._reasons = settings, cluster, reasons
        self._codec, self._model = codec, labeller.model.current
        found = topics.require_all(cluster, [str(settings.output), settings.dead_letters])
        self._output, self._dead_letters = found[str(settings.output)], found[settings.dead_letters]
        self._acceptance = Acceptance(found)
        self._sizer = BatchSizer(settings.max_in_flight_bytes // 4)
        self._notices = Notices(self._output.name, self._dead_letters.name)
        self._transactional = preflight.delivery_in_effect(settings, self._output) == "exactly-once"
        self._writer: Writer | None = None
        self._latest: dict[bytes | None, Origin | None] = {}
        """In a compacted output, by the key of a dead letter: the origin of its present value."""
        self._report = Report()

    def run(self, dry_run: bool) -> Report:
        # Opened before the output is read: under exactly-once that fences any other replay of it.
        self._writer = None if dry_run else self._open_writer()
        spans = topics.patiently(lambda: self._cluster.bounds(self._dead_letters))
        due = self._due(spans)
        for stored in topics.read_spans(self._cluster, self._dead_letters.name, spans):
            read = (read_letter(record, self._dead_letters) for record in stored)
            letters = [each for each in read if each and self._wanted(each) and due.take(each.origin)]
            self._report.already_there -= len(letters)
            for (topic, topic_id), run in groupby(
                letters, lambda each: (each.origin.topic, each.origin.topic_id)
            ):
                router = Router(self._settings, self._codec, self._acceptance, {topic: topic_id})
                self._replay(Batch.of(topic, self._restored(run)), router)
        return self._report

    def close(self) -> None:
        self._notices.tell(last=True)
        if self._writer:
            self._writer.close()

    def _open_writer(self) -> Writer:
        transactional_id = f"siftline-replay-{self._output.name}" if self._transactional else None
        wire_bytes = topics.wire_bytes([self._acceptance.size_limit(self._output.name)])
        return self._cluster.writer(wire_bytes, transactional_id, self._settings.transaction_timeout)

    def _wanted(self, letter: Letter) -> bool:
        return not self._reasons or letter.reason in self._reasons

    def _due(self, spans: dict[int, range]) -> _Origins:
        """The origins of the wanted dead letters that the output lacks."""
        due = _Origins()
        for stored in topics.read_spans(self._cluster, self._dead_letters.name, spans):
            for record in stored:
                letter = read_letter(record, self._dead_letters)
                if letter is None:
                    self._report.unrecognised += 1
                elif not self._wanted(letter):
                    self._report.other_reasons += 1
                elif letter.origin.topic == self._output.name:
                    raise UsageError(
                        f"--output {self._output.name!r} is the topic that these dead letters came from"
                    )
                else:
                    self._report.already_there += 1
                    due.add(letter.origin)
        if self._output.compacted:
            self._latest = dict.fromkeys(origin.key for origin in due)
        if any(due):
            for origin in self._written_since({}):
                due.take(origin)
                if origin.key in self._latest:
                    self._latest[origin.key] = origin
        return due

    def _output_ends(self) -> dict[int, range]:
        # To the very end: a worker's open transaction must not hide an earlier replay.
        return topics.patiently(lambda: self._cluster.bounds(self._output, committed=False))

    def _written_since(self, before: Mapping[int, range]) -> Iterator[Origin]:
        """The origins of the output's records past these offsets."""
        spans = {
            partition: range(before[partition].stop, span.stop) if partition in before else span
            for partition, span in self._output_ends().items()
        }
        for batch in topics.read_spans(self._cluster, self._output.name, spans):
            yield from filter(None, (read_origin(record, self._output) for record in batch))

    def _restored(self, letters: Iterable[Letter]) -> Iterator[Record]:
        for letter in letters:
            if (latest := self._latest.get(letter.origin.key)) and _comes_after(latest, letter.origin):
                self._report.superseded += 1
            elif (record := self._fetch(letter.origin) if letter.truncated else letter.record) is None:
                self._report.expired += 1
            elif record.headers is UNREADABLE_HEADERS:
                yield record
            else:
                yield record._replace(headers=[*(record.headers or ()), (REPLAYED_HEADER, b"true")])

    def _fetch(self, origin: Origin) -> Record | None:
        topic = topics.patiently(lambda: self._cluster.describe([origin.topic])).get(origin.topic)
        if topic is None:
            return None
        record = topics.read_one(self._cluster, topic, origin.partition, origin.offset)
        # A topic that was made anew has another record at that offset.
        return record if record and origin.same_record(input_origin(record, topic)) else None

    def _replay(self, batch: Batch, router: Router) -> None:
        done = 0
        while done < len(batch):
            part = batch.take(
                range(done, done + self._sizer.next_size(exact=self._model.options.knn == "exact"))
            )
            try:
                self._deliver(part, router)
            except Interrupted as error:
                raise SiftlineError(f"{error}. Run replay again: it goes on where it stopped") from None
            done += len(part)

    def _deliver(self, batch: Batch, router: Router) -> None:
        started, size = time.perf_counter(), int(batch.sizes().sum())
        labelled = router.label(batch, self._model)
        labelled_at = time.perf_counter()
        self._sizer.note_labelling(len(batch), size, labelled_at - started)
        self._report.still_failing.update(failure.reason.value for failure in labelled.failures.values())
        if self._writer is None or not labelled.output:
            self._report.replayed += len(labelled.output)
            return
        before = self._output_ends()
        try:
            self._write(router.address(labelled.output), self._writer)
        except Rejected as rejection:
            sent = batch.take([row for row in range(len(batch)) if row not in labelled.failures])
            self._isolate(sent, labelled.output, rejection, before, router)
        else:
            self._report.replayed += len(labelled.output)
            self._notices.count((), labelled.restamped)
            self._sizer.note_wait(len(batch), size, time.perf_counter() - labelled_at)

    def _write(self, batch: Batch, writer: Writer) -> None:
        writer.send(batch)
        if not writer.flush(topics.STALL_SECONDS):
            raise Interrupted(f"cannot write to topic {batch.topic!r}: the brokers do not answer")
        if self._transactional:
            writer.commit()

    def _isolate(
        self, sent: Batch, output: Batch, rejection: Rejected, before: Mapping[int, range], router: Router
    ) -> None:
        """Find the rejected record by halving. Those that were stored beside it are not written again."""
        assert self._writer
        self._writer.close()
        self._writer = self._open_writer()
        if len(sent) == 1:
            self._acceptance.learn(rejection, output[0])
            reason = Reason.OUTPUT_TOO_LARGE if rejection.fault == "size" else Reason.OUTPUT_REFUSED
            self._report.still_failing[reason.value] += 1
            return
        unwritten = _Origins()
        origins = [read_origin(record, self._output) for record in output]
        for origin in filter(None, origins):
            unwritten.add(origin)
        for origin in self._written_since(before):
            self._report.replayed += unwritten.take(origin)
        rows = [row for row, origin in enumerate(origins) if origin and unwritten.take(origin)]
        for half in filter(None, (rows[: len(rows) // 2], rows[len(rows) // 2 :])):
            self._deliver(sent.take(half), router)


def _comes_after(one: Origin, other: Origin) -> bool:
    """Of two records with one key. Offsets tell within one partition of one topic, and otherwise times."""
    if one[:2] == other[:2] and one.topic_id == other.topic_id:
        return one.offset > other.offset
    return one.timestamp is None or other.timestamp is None or one.timestamp > other.timestamp
