"""From a batch of input to the records that each topic gets: decode, classify, encode."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from siftline.api import Classifier
from siftline.errors import SiftlineError
from siftline.events.codec import Answers, Arrival, Codec, Decoded, Doubts, Headers
from siftline.events.contract import DOUBT_HEADER, Failure, Reason
from siftline.model.results import Predictions
from siftline.model.text.chunks import shared
from siftline.settings import Settings
from siftline.settings.classifiers import classifiers_of
from siftline.stream.kafka.partitioning import choose_partitions
from siftline.stream.kafka.records import (
    MAX_EXPANDED_BYTES,
    NO_TIMESTAMP,
    UNREAD_VALUE,
    UNREADABLE_HEADERS,
    Batch,
    now_ms,
)
from siftline.stream.routing.acceptance import Acceptance
from siftline.stream.routing.dead_letters import truncated, write_letters
from siftline.stream.routing.labels import LabelHeaders, Routes
from siftline.stream.routing.origins import origin_headers, restamp

# Enough for a person to pick from, few enough to fit beside the text in a spreadsheet.
REVIEW_CANDIDATES = 3

_NO_VALUE = Failure(Reason.NO_VALUE, "the record has neither key nor value")
_BAD_HEADER = Failure(Reason.BAD_HEADER, "a header's name is not UTF-8: replay with --client kafka-python")
_UNREAD = Failure(Reason.TOO_LARGE, f"over {MAX_EXPANDED_BYTES} bytes once decompressed, and not read")


@dataclass(slots=True)
class Labelled:
    """What became of a batch. Each of its rows is either in `output` or in `failures`."""

    source: Batch
    output: Batch
    output_rows: Sequence[int]
    failures: dict[int, Failure]
    copies: list[tuple[Batch, Sequence[int]]]
    """For each topic that routes send any of the output's records to: those, and their rows."""
    refused_copies: dict[int, Failure]
    """The rows that are in `output`, though a route's topic will not take their copy."""
    decoded: Decoded
    rows: Sequence[int]
    """The row of `source` that each prediction belongs to."""
    answers: list[Answers]
    """By classifier, as are the doubts."""
    doubts: list[Doubts]
    restamped: int


@dataclass(slots=True)
class Routed:
    """A batch's records, ready to send, and what to count once they are committed."""

    source: Batch
    models: Sequence[Classifier]
    batches: list[Batch]
    """One for each topic."""
    predictions: list[Predictions]
    """By classifier, as are the reviews."""
    reviews: list[int]
    withheld: list[int]
    """Predictions whose events became dead letters after all."""
    failures: dict[int, Failure]
    refused_copies: dict[int, Failure]
    copies: dict[str, int]
    tombstones: int
    restamped: int
    size: int


class Router:
    """Labels batches of the topics with these ids, and fits their records to the topics that they go to."""

    def __init__(
        self,
        settings: Settings,
        codec: Codec,
        acceptance: Acceptance,
        input_ids: Mapping[str, str | None],
        time_step: Callable[[str, float], None] = lambda step, seconds: None,
    ) -> None:
        self._settings, self._acceptance, self._input_ids = settings, acceptance, input_ids
        self._output, self._time_step = str(settings.output), time_step
        self._codec, self._classifiers = codec, classifiers_of(settings)
        self._routes, self._label_headers = Routes(self._classifiers), LabelHeaders(self._classifiers)
        # To librdkafka, a timestamp of 0 means the present.
        self._least_timestamp = int(settings.client == "librdkafka")

    def route(
        self, batch: Batch, models: Sequence[Classifier], refusals: Mapping[str, str] | None = None
    ) -> Routed:
        """`refusals` gives, by topic, why the broker has turned down the batch's only record."""
        refusals = refusals or {}
        labelled = self.label(batch, models, refusals)
        failures = labelled.failures
        reviews = {
            classifier: self._reviews(labelled, classifier, refusals)
            for classifier, doubts in enumerate(labelled.doubts)
            if doubts
        }
        batches = [labelled.output, *(copies for copies, _ in labelled.copies)]
        if causes := failures | labelled.refused_copies:
            batches.append(self._dead_letters(batch, causes, refusals))
        if reviews:
            batches += _joined(reviews.values())
        withheld = [at for at, row in enumerate(labelled.rows) if row in failures] if failures else []
        return Routed(
            source=batch,
            models=models,
            batches=[self.address(each) for each in batches if each],
            predictions=[each.predictions for each in labelled.answers],
            reviews=[len(reviews.get(classifier, ())) for classifier in range(len(models))],
            withheld=withheld,
            failures=failures,
            refused_copies=labelled.refused_copies,
            copies={each.topic: len(each) for each, _ in labelled.copies},
            tombstones=len(labelled.output) - len(labelled.rows) + len(withheld),
            restamped=labelled.restamped,
            size=sum(map(len, filter(None, batch.values))),
        )

    def address(self, batch: Batch) -> Batch:
        """The batch with its input partitions replaced by those that its records go to."""
        addressed = batch.copy()
        addressed.partitions = choose_partitions(batch, self._acceptance.topics[batch.topic].partitions)
        return addressed

    def label(self, batch: Batch, models: Sequence[Classifier], refusals: Mapping[str, str]) -> Labelled:
        started = time.perf_counter()
        self._codec.note_keys(batch.keys, Arrival(batch.topic, batch.headers))
        decoded, rows, failures = self._decode(batch)
        decoded_at = time.perf_counter()
        answers, doubts = self._classify(models, decoded.texts)
        classified_at = time.perf_counter()
        values = cast(list[bytes | None], decoded.labelled(answers))
        if len(rows) < len(batch):
            by_row = dict(zip(rows, values, strict=True))
            values = list(map(by_row.get, range(len(batch))))
        predictions = [each.predictions for each in answers]
        headers = _replaced(batch.headers, rows, decoded.new_headers())
        events = batch.copy()
        events.values, events.headers = values, self._label_headers.renewed(headers, rows, predictions)
        output, restamped, unfit = self._fitted(events, self._output)
        if self._output in refusals:
            unfit[0] = Failure(Reason.OUTPUT_REFUSED, refusals[self._output])
        kept: Sequence[int] = range(len(batch))
        if failures := unfit | failures:
            kept = [row for row in kept if row not in failures]
            output = output.take(kept)
            restamped = [row for row in restamped if row not in failures]
        chosen = {topic: [rows[at] for at in ats] for topic, ats in self._routes.choose(predictions).items()}
        copies, refused = self._copies(events, chosen, failures, refusals)
        self._time_step("decode", decoded_at - started)
        self._time_step("classify", classified_at - decoded_at)
        self._time_step("encode", time.perf_counter() - classified_at)
        return Labelled(
            batch, output, kept, failures, copies, refused, decoded, rows, answers, doubts, len(restamped)
        )

    def judge(self, batch: Batch) -> list[bool | None]:
        """Whether each record could be labelled, without labelling it; None for a tombstone."""
        failures = self._decode(batch)[2] | self._fitted(batch, self._output)[2]
        return [
            False if row in failures else None if value is None else True
            for row, value in enumerate(batch.values)
        ]

    def _classify(
        self, models: Sequence[Classifier], texts: Sequence[list[str]]
    ) -> tuple[list[Answers], list[Doubts]]:
        answers: list[Answers] = []
        doubts: list[Doubts] = []
        for settings, model, own in zip(self._classifiers, models, shared(texts), strict=True):
            if settings.review_topic:
                predictions, doubtful = model.classify_with_doubts(
                    own, settings.review_below, REVIEW_CANDIDATES
                )
            else:
                predictions, doubtful = model.classify(own), {}
            answers.append(Answers(predictions, model.version))
            doubts.append(doubtful)
        return answers, doubts

    def _copies(
        self,
        events: Batch,
        chosen: Mapping[str, list[int]],
        failures: Collection[int],
        refusals: Mapping[str, str],
    ) -> tuple[list[tuple[Batch, Sequence[int]]], dict[int, Failure]]:
        """The `chosen` rows as each route's topic gets them, and the rows that one of those would refuse."""
        batches: list[tuple[Batch, Sequence[int]]] = []
        refused: dict[int, Failure] = {}
        for topic, rows in chosen.items():
            if self._acceptance.topics[topic].compacted:
                # Such a topic would keep the copy of a deleted key for ever.
                rows = sorted([*rows, *(row for row, value in enumerate(events.values) if value is None)])
            if not (rows := [row for row in rows if row not in failures]):
                continue
            copies, _, unfit = self._fitted(events.take(rows), topic)
            causes = {at: failure.detail for at, failure in unfit.items()}
            if topic in refusals:
                causes[0] = refusals[topic]
            refused |= {rows[at]: Failure(Reason.ROUTE_REFUSED, cause) for at, cause in causes.items()}
            if not causes:
                batches.append((copies, rows))
            elif taken := [at for at in range(len(rows)) if at not in causes]:
                batches.append((copies.take(taken), [rows[at] for at in taken]))
        return batches, refused

    def _fitted(self, batch: Batch, topic: str) -> tuple[Batch, list[int], dict[int, Failure]]:
        """Input records as a topic gets them, the rows that were stamped anew, and those it would refuse."""
        fitted = batch.copy()
        untimely = dict(self._acceptance.untimely(topic, batch.timestamps))
        oldest, expiring = max(self._acceptance.oldest_kept(topic), self._least_timestamp), []
        if min(batch.timestamps, default=oldest) < oldest:
            expiring = [row for row, stamp in enumerate(batch.timestamps) if NO_TIMESTAMP != stamp < oldest]
            restamp(fitted, expiring, now_ms())
        fitted.topic, fitted.last_headers = topic, origin_headers(batch, self._input_ids.get(batch.topic))
        return fitted, expiring, untimely | dict(self._acceptance.unfit(fitted))

    def _decode(self, batch: Batch) -> tuple[Decoded, Sequence[int], dict[int, Failure]]:
        """Tombstones are neither decoded nor failures, which makes them pass through."""
        unread = _unread(batch)
        if None not in batch.values and not unread:
            decoded = self._codec.decode(cast(list[bytes], batch.values), Arrival(batch.topic, batch.headers))
            return decoded, decoded.rows, decoded.failures
        present = [row for row, value in enumerate(batch.values) if value is not None and row not in unread]
        events = batch.take(present)
        decoded = self._codec.decode(cast(list[bytes], events.values), Arrival(batch.topic, events.headers))
        failures = {present[at]: failure for at, failure in decoded.failures.items()}
        for row, key in enumerate(batch.keys):
            if key is None and batch.values[row] is None:
                failures[row] = _NO_VALUE
        return decoded, [present[at] for at in decoded.rows], failures | unread

    def _dead_letters(self, batch: Batch, failures: dict[int, Failure], refusals: Mapping[str, str]) -> Batch:
        name, rows = self._settings.dead_letters, sorted(failures)
        limit, letters = self._acceptance.size_limit(name) or math.inf, []
        causes = [failures[row] for row in rows]
        for letter, failure in zip(
            write_letters(batch.take(rows), causes, self._input_ids.get(batch.topic)), causes, strict=True
        ):
            if failure in (_BAD_HEADER, _UNREAD) or letter.wire_size() > limit:
                letter = truncated(letter)
            if name in refusals or letter.wire_size() > limit:
                why = refusals.get(name, f"it is too large for topic {name!r} even without its value")
                raise SiftlineError(
                    f"record {batch.topic}/{letter.partition}/{letter.offset} has nowhere to go "
                    f"({failure.detail}; {why}). It is not committed: "
                    f"change the configuration of topic {name!r}, and start the worker again"
                )
            letters.append(letter)
        return Batch.of(name, letters)

    def _reviews(self, labelled: Labelled, classifier: int, refused: Collection[str]) -> Batch:
        """A copy that its topic cannot take is left out: the event itself is safe in the output."""
        settings, decoded, source = self._classifiers[classifier], labelled.decoded, labelled.source
        name = settings.review_topic
        if name is None or name in refused:
            return Batch("")
        doubts = {
            at: candidates
            for at, candidates in labelled.doubts[classifier].items()
            if labelled.rows[at] not in labelled.failures and decoded.texts[classifier][at]
        }
        if not doubts:
            return Batch("")
        headers = _replaced(source.headers, labelled.rows, decoded.new_headers(for_review=True))
        copies = replace(source, headers=headers).take([labelled.rows[at] for at in doubts])
        copies.headers = self._label_headers.without_stale(copies.headers)
        copies.values = list(decoded.for_review(labelled.answers, classifier, doubts))
        if settings.table_name:
            doubt = DOUBT_HEADER, settings.output_field.encode()
            copies.headers = [[*(own or ()), doubt] for own in copies.headers]
        copies, _, unfit = self._fitted(copies, name)
        return copies.take([row for row in range(len(copies)) if row not in unfit])


def _joined(batches: Iterable[Batch]) -> Iterable[Batch]:
    """One batch for each topic."""
    by_topic: dict[str, Batch] = {}
    for batch in filter(None, batches):
        by_topic.setdefault(batch.topic, Batch(batch.topic)).extend(batch)
    return by_topic.values()


def _replaced(
    headers: list[Headers | None], rows: Sequence[int], new: Mapping[int, Headers]
) -> list[Headers | None]:
    """A batch's headers, with those that the codec has changed. `rows` gives each read event's place."""
    if not new:
        return headers
    by_row = {rows[at]: changed for at, changed in new.items()}
    return [by_row.get(row, own) for row, own in enumerate(headers)]


def _unread(batch: Batch) -> dict[int, Failure]:
    """The rows of which the client could not read a part."""
    unread: dict[int, Failure] = {}
    if UNREADABLE_HEADERS in batch.headers:
        unread |= {row: _BAD_HEADER for row, each in enumerate(batch.headers) if each is UNREADABLE_HEADERS}
    if UNREAD_VALUE in batch.values:
        unread |= {row: _UNREAD for row, each in enumerate(batch.values) if each is UNREAD_VALUE}
    return unread
