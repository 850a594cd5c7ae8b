"""From a batch of input to the records that each topic gets: decode, classify, encode."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from siftline.api import Classifier
from siftline.errors import SiftlineError
from siftline.events.codec import Answers, Arrival, Codec, Decoded, Headers
from siftline.events.contract import Failure, Reason
from siftline.model.results import Candidate, Predictions
from siftline.settings import Settings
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
from siftline.stream.routing.origins import ORIGIN_BYTES, restamp, with_origins

# Enough for a person to pick from, few enough to fit beside the text in a spreadsheet.
REVIEW_CANDIDATES = 3

_NO_VALUE = Failure(Reason.NO_VALUE, "the record has neither key nor value")
_BAD_HEADER = Failure(Reason.BAD_HEADER, "a header's name is not UTF-8: replay with --client kafka-python")
_UNREAD = Failure(Reason.TOO_LARGE, f"over {MAX_EXPANDED_BYTES} bytes once decompressed, and not read")


@dataclass(slots=True)
class Labelled:
    """What became of a batch. Each of its rows is either in `output` or in `failures`."""

    source: Batch
    model: Classifier
    output: Batch
    failures: dict[int, Failure]
    decoded: Decoded
    predictions: Predictions
    rows: Sequence[int]
    """The row of `source` that each prediction belongs to."""
    doubts: dict[int, list[Candidate]]
    """By the index of each prediction that goes to review: the labels that were in the running."""
    restamped: int


@dataclass(slots=True)
class Routed:
    """A batch's records, ready to send, and what to count once they are committed."""

    source: Batch
    model: Classifier
    batches: list[Batch]
    predictions: Predictions
    withheld: list[int]
    """Predictions whose events became dead letters after all."""
    failures: dict[int, Failure]
    tombstones: int
    reviews: int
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
        self._codec = codec
        # To librdkafka, a timestamp of 0 means the present.
        self._least_timestamp = int(settings.client == "librdkafka")

    def route(self, batch: Batch, model: Classifier, refusals: Mapping[str, str] | None = None) -> Routed:
        """`refusals` gives, by topic, why the broker has turned down the batch's only record."""
        refusals = refusals or {}
        labelled = self.label(batch, model, refusals.get(self._output))
        failures = labelled.failures
        reviews = self._reviews(labelled, refusals)
        batches = [labelled.output, self._dead_letters(batch, failures, refusals), reviews]
        withheld = [at for at, row in enumerate(labelled.rows) if row in failures] if failures else []
        return Routed(
            source=batch,
            model=model,
            batches=[self.address(each) for each in batches if each],
            predictions=labelled.predictions,
            withheld=withheld,
            failures=failures,
            tombstones=len(labelled.output) - len(labelled.rows) + len(withheld),
            reviews=len(reviews),
            restamped=labelled.restamped,
            size=sum(map(len, filter(None, batch.values))),
        )

    def address(self, batch: Batch) -> Batch:
        """The batch with its input partitions replaced by those that its records go to."""
        count = self._acceptance.topics[batch.topic].partitions
        return replace(batch, partitions=choose_partitions(batch, count))

    def label(self, batch: Batch, model: Classifier, refusal: str | None = None) -> Labelled:
        started = time.perf_counter()
        self._codec.note_keys(batch.keys, Arrival(batch.topic, batch.headers))
        decoded, rows, failures = self._decode(batch)
        decoded_at = time.perf_counter()
        predictions, doubts = self._classify(model, decoded.texts[0])
        classified_at = time.perf_counter()
        values = cast(list[bytes | None], decoded.labelled([Answers(predictions, model.version)]))
        if len(rows) < len(batch):
            by_row = dict(zip(rows, values, strict=True))
            values = list(map(by_row.get, range(len(batch))))
        headers = _replaced(batch.headers, rows, decoded.new_headers())
        output, restamped, unfit = self._fitted(replace(batch, values=values, headers=headers), self._output)
        failures = unfit | ({0: Failure(Reason.OUTPUT_REFUSED, refusal)} if refusal else {}) | failures
        if failures:
            output = output.take([row for row in range(len(batch)) if row not in failures])
            restamped = [row for row in restamped if row not in failures]
        self._time_step("decode", decoded_at - started)
        self._time_step("classify", classified_at - decoded_at)
        self._time_step("encode", time.perf_counter() - classified_at)
        return Labelled(batch, model, output, failures, decoded, predictions, rows, doubts, len(restamped))

    def judge(self, batch: Batch) -> list[bool | None]:
        """Whether each record could be labelled, without labelling it; None for a tombstone."""
        failures = self._decode(batch)[2] | self._fitted(batch, self._output)[2]
        return [
            False if row in failures else None if value is None else True
            for row, value in enumerate(batch.values)
        ]

    def _classify(
        self, model: Classifier, texts: list[str]
    ) -> tuple[Predictions, dict[int, list[Candidate]]]:
        if self._settings.review_topic is None:
            return model.classify(texts), {}
        return model.classify_with_doubts(texts, self._settings.review_below, REVIEW_CANDIDATES)

    def _fitted(self, batch: Batch, topic: str) -> tuple[Batch, list[int], dict[int, Failure]]:
        """Input records as a topic gets them, the rows that were stamped anew, and those it would refuse."""
        sizes, fitted = batch.sizes() + ORIGIN_BYTES, replace(batch)
        untimely = dict(self._acceptance.untimely(topic, batch.timestamps))
        oldest, expiring = max(self._acceptance.oldest_kept(topic), self._least_timestamp), []
        if min(batch.timestamps, default=oldest) < oldest:
            expiring = [row for row, stamp in enumerate(batch.timestamps) if NO_TIMESTAMP != stamp < oldest]
            restamp(fitted, expiring, now_ms())
        fitted = replace(fitted, topic=topic, headers=with_origins(fitted, self._input_ids.get(batch.topic)))
        return fitted, expiring, untimely | dict(self._acceptance.unfit(fitted, sizes))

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
        if not rows:
            return Batch(name)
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

    def _reviews(self, labelled: Labelled, refused: Collection[str]) -> Batch:
        """A copy that its topic cannot take is left out: the event itself is safe in the output."""
        name = self._settings.review_topic
        if name is None or name in refused:
            return Batch("")
        doubts = {
            at: candidates
            for at, candidates in labelled.doubts.items()
            if labelled.rows[at] not in labelled.failures and labelled.decoded.texts[0][at]
        }
        if not doubts:
            return Batch("")
        source = labelled.source
        headers = _replaced(source.headers, labelled.rows, labelled.decoded.new_headers(for_review=True))
        copies = replace(source, headers=headers).take([labelled.rows[at] for at in doubts])
        answers = Answers(labelled.predictions, labelled.model.version)
        copies.values = list(labelled.decoded.for_review([answers], 0, doubts))
        copies, _, unfit = self._fitted(copies, name)
        return copies.take([row for row in range(len(copies)) if row not in unfit])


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
