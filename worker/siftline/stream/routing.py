"""From a batch of input to the records that each topic gets: decode, classify, encode."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from siftline.api import Classifier
from siftline.errors import SiftlineError
from siftline.model.jit import Longs
from siftline.model.results import Predictions
from siftline.settings import Settings
from siftline.stream.clients import Topic
from siftline.stream.codec import Codec, Decoded, with_candidates
from siftline.stream.events import (
    DETAIL_HEADER,
    REASON_HEADER,
    SOURCE_HEADER,
    TRUNCATED_HEADER,
    Failure,
    Reason,
)
from siftline.stream.live.review import doubtful
from siftline.stream.partitioning import choose_partitions
from siftline.stream.records import UNREADABLE_HEADERS, Batch, Headers, Record

# The most that our header adds to a record: its name, the longest topic name and two numbers.
_SOURCE_BYTES = 320
_NO_VALUE = Failure(Reason.NO_VALUE, "the record has neither key nor value")
_BAD_HEADER = Failure(Reason.BAD_HEADER, "a header's name is not UTF-8: replay with --client kafka-python")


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
    size: int


class Router:
    """Labels batches, and fits their records to the topics as `topics` describes them at the time."""

    def __init__(
        self,
        settings: Settings,
        topics: Mapping[str, Topic],
        time_step: Callable[[str, float], None] = lambda step, seconds: None,
    ) -> None:
        self._settings, self._topics, self._time_step = settings, topics, time_step
        self._output = str(settings.output)
        self._codec = Codec(settings)
        self._rejected_sizes: dict[str, tuple[Topic, int]] = {}

    def limit(self, name: str) -> int | None:
        """The largest record that the topic takes, as far as is known."""
        topic = self._topics[name]
        then, size = self._rejected_sizes.get(name, (None, 0))
        return size - 1 if then == topic else topic.max_bytes

    def learn_limit(self, name: str, rejected: Record) -> None:
        """Keep records of this size from the topic, until its description changes."""
        self._rejected_sizes[name] = self._topics[name], rejected.wire_size()

    def route(self, batch: Batch, model: Classifier, refusals: Mapping[str, str] | None = None) -> Routed:
        """`refusals` gives, by topic, why the broker has turned down the batch's only record."""
        refusals = refusals or {}
        labelled = self.label(batch, model, refusals.get(self._output))
        failures = labelled.failures
        dead_letters = [self._dead_letter(batch, row, failures[row], refusals) for row in sorted(failures)]
        reviews = self._reviews(labelled, refusals)
        batches = [labelled.output, Batch.of(self._settings.dead_letters, dead_letters), reviews]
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
            size=sum(map(len, filter(None, batch.values))),
        )

    def address(self, batch: Batch) -> Batch:
        """The batch with its input partitions replaced by those that its records go to."""
        return replace(batch, partitions=choose_partitions(batch, self._topics[batch.topic].partitions))

    def label(self, batch: Batch, model: Classifier, refusal: str | None = None) -> Labelled:
        started = time.perf_counter()
        decoded, rows, failures = self._decode(batch)
        decoded_at = time.perf_counter()
        predictions = model.classify(decoded.texts)
        classified_at = time.perf_counter()
        values = cast(list[bytes | None], self._codec.encode(decoded, predictions, model.version))
        if len(rows) < len(batch):
            by_row = dict(zip(rows, values, strict=True))
            values = list(map(by_row.get, range(len(batch))))
        output = replace(batch, topic=self._output, values=values, headers=_with_sources(batch))
        sizes = replace(batch, values=values).sizes() + _SOURCE_BYTES
        failures = dict(self._unfit(output, sizes, refusal)) | failures
        if UNREADABLE_HEADERS in batch.headers:
            failures |= {
                row: _BAD_HEADER for row, each in enumerate(batch.headers) if each is UNREADABLE_HEADERS
            }
        if failures:
            output = output.take([row for row in range(len(batch)) if row not in failures])
        self._time_step("decode", decoded_at - started)
        self._time_step("classify", classified_at - decoded_at)
        self._time_step("encode", time.perf_counter() - classified_at)
        return Labelled(batch, model, output, failures, decoded, predictions, rows)

    def _decode(self, batch: Batch) -> tuple[Decoded, Sequence[int], dict[int, Failure]]:
        """Tombstones are neither decoded nor failures, which makes them pass through."""
        if None not in batch.values:
            decoded = self._codec.decode(cast(list[bytes], batch.values))
            return decoded, decoded.rows, decoded.failures
        present = [row for row, value in enumerate(batch.values) if value is not None]
        decoded = self._codec.decode([value for value in batch.values if value is not None])
        failures = {present[at]: failure for at, failure in decoded.failures.items()}
        for row, key in enumerate(batch.keys):
            if key is None and batch.values[row] is None:
                failures[row] = _NO_VALUE
        return decoded, [present[at] for at in decoded.rows], failures

    def _unfit(self, batch: Batch, sizes: Longs, refusal: str | None) -> Iterator[tuple[int, Failure]]:
        """The rows that the batch's topic would turn down. `sizes` bounds theirs from above."""
        name, limit = batch.topic, self.limit(batch.topic)
        if refusal:
            yield 0, Failure(Reason.OUTPUT_REFUSED, refusal)
        if self._topics[name].compacted:
            keyless = Failure(
                Reason.OUTPUT_REFUSED, f"topic {name!r} is compacted, and takes only keyed records"
            )
            yield from ((row, keyless) for row, key in enumerate(batch.keys) if key is None)
        if limit is not None:
            for row in np.flatnonzero(sizes > limit).tolist():
                if (size := batch[row].wire_size()) > limit:
                    detail = f"{size} bytes once labelled; max.message.bytes of topic {name!r} allows {limit}"
                    yield row, Failure(Reason.OUTPUT_TOO_LARGE, detail)

    def _dead_letter(self, batch: Batch, row: int, failure: Failure, refusals: Mapping[str, str]) -> Record:
        name = self._settings.dead_letters
        record, limit = batch[row], self.limit(name)
        source = f"{batch.topic}/{record.partition}/{record.offset}"
        ours = {REASON_HEADER: failure.reason.value, DETAIL_HEADER: failure.detail, SOURCE_HEADER: source}
        headers: Headers = [*(record.headers or ()), *((key, text.encode()) for key, text in ours.items())]
        letter = record._replace(headers=headers)
        if failure is _BAD_HEADER or (limit is not None and letter.wire_size() > limit):
            letter = record._replace(value=None, headers=[*headers, (TRUNCATED_HEADER, b"true")])
        if name in refusals or (limit is not None and letter.wire_size() > limit):
            why = refusals.get(name, f"it is too large for topic {name!r} even without its value")
            raise SiftlineError(
                f"record {source} has nowhere to go ({failure.detail}; {why}). It is not committed: "
                f"change the configuration of topic {name!r}, and start the worker again"
            )
        return letter

    def _reviews(self, labelled: Labelled, refused: Collection[str]) -> Batch:
        """A copy that its topic cannot take is left out: the event itself is safe in the output."""
        name = self._settings.review_topic
        if name is None or name in refused:
            return Batch("")
        texts, below = labelled.decoded.texts, self._settings.review_below
        doubts = doubtful(labelled.model, texts, labelled.predictions, below)
        kept = (row for row in range(len(labelled.source)) if row not in labelled.failures)
        places = {row: place for place, row in enumerate(kept)} if doubts else {}
        copies = []
        for at, candidates in doubts.items():
            if labelled.rows[at] in places:
                record = labelled.output[places[labelled.rows[at]]]
                copies.append(record._replace(value=with_candidates(record.value or b"", candidates)))
        batch = Batch.of(name, copies)
        unfit = dict(self._unfit(batch, batch.sizes(), None))
        return batch.take([row for row in range(len(batch)) if row not in unfit])


def _with_sources(batch: Batch) -> list[Headers | None]:
    form = batch.topic.encode() + b"/%d/%d"
    sources = map(form.__mod__, zip(batch.partitions, batch.offsets, strict=True))
    return [
        [*headers, (SOURCE_HEADER, source)] if headers else [(SOURCE_HEADER, source)]
        for headers, source in zip(batch.headers, sources, strict=True)
    ]
