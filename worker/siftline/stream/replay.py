"""Label dead letters again and write them to the output and the routes' topics, once each.

Those topics are the record of what has been replayed: none gets an event whose origin it holds already.
"""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby

from siftline.api import Classifier
from siftline.errors import SiftlineError, UsageError
from siftline.events.codec import Codec, Destinations
from siftline.events.contract import REPLAYED_HEADER, Reason
from siftline.events.formats import open_codec
from siftline.live.classifiers import LiveClassifiers
from siftline.ops.metrics import Metrics
from siftline.pacing import BatchSizer
from siftline.settings import Settings
from siftline.stream import preflight
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import Cluster, Interrupted, Rejected, Writer, connect
from siftline.stream.kafka.records import UNREADABLE_HEADERS, Batch, Record
from siftline.stream.routing.acceptance import Acceptance
from siftline.stream.routing.dead_letters import Letter, Notices, read_letter
from siftline.stream.routing.holdings import Holdings, Origins
from siftline.stream.routing.origins import Origin, input_origin, read_origin
from siftline.stream.routing.router import Labelled, Router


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
    unrouted: int = 0
    """Copies that a route's topic refused, and that no route takes under today's settings and models."""
    other_reasons: int = 0
    unrecognised: int = 0
    """Records of the dead-letter topic that no worker wrote."""


def replay(settings: Settings, reasons: Collection[str], *, dry_run: bool) -> Report:
    """Replay the dead letters with one of `reasons`, or all if there are none."""
    if not settings.output:
        raise UsageError("replay needs --output, or SIFTLINE_OUTPUT")
    preflight.refuse_shared_topics(settings)
    with LiveClassifiers(settings, Metrics()) as classifiers:
        while not classifiers.wait(1):
            pass
    # A dry run registers nothing, and takes it that the real one will manage to.
    destinations = (
        Destinations() if dry_run and settings.register_schemas else preflight.destinations(settings)
    )
    with (
        closing(open_codec(settings, classifiers.settings, destinations)) as codec,
        closing(connect(settings)) as cluster,
        closing(_Replay(settings, classifiers.current, codec, cluster, reasons)) as job,
    ):
        return job.run(dry_run)


class _Replay:
    """Reads the dead letters twice: first to find which are due, and then to label and write those."""

    def __init__(
        self,
        settings: Settings,
        models: Sequence[Classifier],
        codec: Codec,
        cluster: Cluster,
        reasons: Collection[str],
    ) -> None:
        self._settings, self._cluster, self._reasons = settings, cluster, reasons
        self._codec, self._models = codec, models
        names = preflight.labelled_topics(settings)
        found = topics.require_all(cluster, [*names, settings.dead_letters])
        self._destinations = {name: Holdings(cluster, found[name]) for name in names}
        self._output, self._dead_letters = self._destinations[names[0]], found[settings.dead_letters]
        self._acceptance = Acceptance(found)
        self._sizer = BatchSizer(settings.max_in_flight_bytes // 4)
        self._notices = Notices(names[0], self._dead_letters.name)
        self._transactional = preflight.delivery_in_effect(settings, found) == "exactly-once"
        self._writer: Writer | None = None
        self._report = Report()

    def run(self, dry_run: bool) -> Report:
        # Opened before the output is read: under exactly-once that fences any other replay of it.
        self._writer = None if dry_run else self._open_writer()
        spans = topics.patiently(lambda: self._cluster.bounds(self._dead_letters))
        due = self._due(spans)
        for stored in topics.read_spans(self._cluster, self._dead_letters.name, spans):
            read = (read_letter(record, self._dead_letters) for record in stored)
            letters = [each for each in read if each and self._wanted(each) and due.take(each.origin)]
            # `_due` has counted every wanted letter as there already.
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
        transactional_id = f"siftline-replay-{self._settings.output}" if self._transactional else None
        wire_bytes = topics.wire_bytes(map(self._acceptance.size_limit, self._destinations))
        return self._cluster.writer(wire_bytes, transactional_id, self._settings.transaction_timeout)

    def _wanted(self, letter: Letter) -> bool:
        return not self._reasons or letter.reason in self._reasons

    def _due(self, spans: dict[int, range]) -> Origins:
        """The origins of the wanted dead letters that the output lacks, or whose copies were refused."""
        due, refused_copies = Origins(), Origins()
        for stored in topics.read_spans(self._cluster, self._dead_letters.name, spans):
            for record in stored:
                letter = read_letter(record, self._dead_letters)
                if letter is None:
                    self._report.unrecognised += 1
                elif not self._wanted(letter):
                    self._report.other_reasons += 1
                elif (source := letter.origin.topic) in self._destinations:
                    role = "--output" if source == self._settings.output else "the route's topic"
                    raise UsageError(f"{role} {source!r} is the topic that these dead letters came from")
                else:
                    self._report.already_there += 1
                    due.add(letter.origin)
                    if letter.reason == Reason.ROUTE_REFUSED:
                        refused_copies.add(letter.origin)
        for destination in self._destinations.values():
            if any(due):
                destination.search(due)
            # The output is written last, so an event that is there has had its copies written too.
            for origin in self._output.held:
                if origin not in refused_copies:
                    due.take(origin)
        return due

    def _restored(self, letters: Iterable[Letter]) -> Iterator[Record]:
        """The input records that these letters stand for, marked as replayed."""
        for letter in letters:
            if letter.reason != Reason.ROUTE_REFUSED and self._output.has_later_value(letter.origin):
                self._report.superseded += 1
            elif (record := self._fetch(letter.origin) if letter.truncated else letter.record) is None:
                self._report.expired += 1
            elif record.headers is UNREADABLE_HEADERS:
                yield record
            else:
                yield record._replace(headers=[*(record.headers or ()), (REPLAYED_HEADER, b"true")])

    def _fetch(self, origin: Origin) -> Record | None:
        """The input record itself, for a letter that was stored without its value."""
        topic = topics.patiently(lambda: self._cluster.describe([origin.topic])).get(origin.topic)
        if topic is None:
            return None
        record = topics.read_one(self._cluster, topic, origin.partition, origin.offset)
        # A topic that was made anew has another record at that offset.
        return record if record and origin.same_record(input_origin(record, topic)) else None

    def _replay(self, batch: Batch, router: Router) -> None:
        done, exact = 0, any(model.options.knn == "exact" for model in self._models)
        while done < len(batch):
            part = batch.take(range(done, done + self._sizer.next_size(exact=exact)))
            try:
                self._deliver(part, router)
            except Interrupted as error:
                raise SiftlineError(f"{error}. Run replay again: it goes on where it stopped") from None
            done += len(part)

    def _deliver(self, batch: Batch, router: Router) -> None:
        started, size = time.perf_counter(), int(batch.sizes().sum())
        labelled = router.label(batch, self._models, {})
        labelled_at = time.perf_counter()
        self._sizer.note_labelling(len(batch), size, labelled_at - started)
        unwritten, outcomes = self._unwritten_and_outcomes(labelled)
        if self._writer and unwritten:
            before = {each.topic: self._destinations[each.topic].ends() for each in unwritten}
            try:
                self._write(list(map(router.address, unwritten)), self._writer)
            except Rejected as rejection:
                self._isolate(batch, unwritten, rejection, before, router)
                return
            self._notices.count((), labelled.restamped)
            self._sizer.note_wait(len(batch), size, time.perf_counter() - labelled_at)
        failures = labelled.failures | labelled.refused_copies
        self._report.still_failing.update(failure.reason.value for failure in failures.values())
        self._report.replayed += outcomes["replayed"]
        self._report.already_there += outcomes["already there"]
        self._report.superseded += outcomes["superseded"]
        self._report.unrouted += outcomes["unrouted"]

    def _unwritten_and_outcomes(self, labelled: Labelled) -> tuple[list[Batch], Counter[str]]:
        """The records that each topic lacks, the output's last; and the outcomes that are no failure.

        An event stays out of the output while a copy of it is refused, so that the next replay tries again.
        """
        outcomes, unwritten = dict.fromkeys(labelled.output_rows, "unrouted"), []
        for batch, rows in [*labelled.copies, (labelled.output, labelled.output_rows)]:
            destination, lacking = self._destinations[batch.topic], []
            is_copy = destination is not self._output
            for at, (row, record) in enumerate(zip(rows, batch, strict=True)):
                origin = read_origin(record, destination.topic)
                assert origin is not None
                if origin in destination.held or destination.has_later_value(origin):
                    if is_copy and outcomes[row] != "replayed":
                        outcomes[row] = "already there" if origin in destination.held else "superseded"
                else:
                    outcomes[row] = "replayed"
                    if origin not in destination.stored and (is_copy or row not in labelled.refused_copies):
                        lacking.append(at)
            unwritten += [batch.take(lacking)] if lacking else []
        return unwritten, Counter(
            what for row, what in outcomes.items() if row not in labelled.refused_copies
        )

    def _write(self, batches: Sequence[Batch], writer: Writer) -> None:
        for batch in batches:
            writer.send(batch)
            if not writer.flush(topics.STALL_SECONDS):
                raise Interrupted(f"cannot write to topic {batch.topic!r}: the brokers do not answer")
        if self._transactional:
            writer.commit()

    def _isolate(
        self,
        source: Batch,
        sent: Sequence[Batch],
        rejection: Rejected,
        before: Mapping[str, Mapping[int, range]],
        router: Router,
    ) -> None:
        """Find the rejected record by halving. Those that were stored beside it are not written again."""
        assert self._writer
        self._writer.close()
        self._writer = self._open_writer()
        if len(source) == 1:
            (rejected,) = (batch[0] for batch in sent if batch.topic == rejection.topic)
            self._acceptance.learn(rejection, rejected)
            reason = Reason.OUTPUT_TOO_LARGE if rejection.fault == "size" else Reason.OUTPUT_REFUSED
            reason = reason if rejection.topic == self._settings.output else Reason.ROUTE_REFUSED
            self._report.still_failing[reason.value] += 1
            return
        places = {(source.topic, *place) for place in zip(source.partitions, source.offsets, strict=True)}
        for name, ends in before.items():
            for origin in self._destinations[name].written_since(ends):
                if origin.place in places:
                    self._destinations[name].stored.add(origin)
        half = len(source) // 2
        for rows in (range(half), range(half, len(source))):
            self._deliver(source.take(rows), router)
