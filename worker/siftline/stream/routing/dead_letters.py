"""Dead letters: how they are written, read back, and told of in the log."""

import time
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import structlog

from siftline.events.contract import DETAIL_HEADER, REASON_HEADER, TRUNCATED_HEADER, Failure, Reason
from siftline.stream.kafka.clients import Topic
from siftline.stream.kafka.records import Batch, Record, now_ms
from siftline.stream.routing.origins import Origin, origin_headers, read_origin, restamp

log = structlog.get_logger(__name__)

# Seconds between two log lines of one kind, however many records cause them.
LOG_SECONDS = 60.0

CURES = {
    Reason.NO_VALUE: "mend the producer",
    Reason.BAD_HEADER: "use --client kafka-python",
    Reason.TOO_LARGE: "raise max_event_bytes",
    Reason.SCHEMA_REGISTRY: "set --schema-registry",
    Reason.NOT_UTF8: "have the producer write UTF-8",
    Reason.TOO_DEEP: "have the producer nest less deeply",
    Reason.NOT_JSON: "mend the producer, or set --format text for plain text",
    Reason.NOT_OBJECT: "have the producer write objects, or set --format text",
    Reason.NO_TEXT: "correct text_fields",
    Reason.TEXT_NOT_STRING: "correct text_fields",
    Reason.OUTPUT_FIELD_TAKEN: "choose another output_field, or set overwrite",
    Reason.OUTPUT_TOO_LARGE: "raise the output's max.message.bytes",
    Reason.OUTPUT_REFUSED: "change the output's configuration",
    Reason.ROUTE_REFUSED: "change the configuration of the route's topic",
    Reason.NOT_ENVELOPE: "set --format json, or schemas.enable in the producer's converter",
    Reason.UNKNOWN_SCHEMA: "check that schema_registry is the producer's registry",
    Reason.BAD_SCHEMA: "change the schema or output_field, as the detail says",
    Reason.BAD_BODY: "mend the producer",
    Reason.SCHEMA_NOT_REGISTERED: "register the labelled schema, or loosen its subject's compatibility",
}


class Letter(NamedTuple):
    """A dead letter, read back."""

    origin: Origin
    reason: str
    truncated: bool
    record: Record
    """As it was in the input topic, but for a truncated value."""


def write_letters(records: Batch, failures: list[Failure], topic_id: str | None) -> Batch:
    """The dead letters of input records. They are stamped now, so that no topic refuses or expires them."""
    letters = records.take(range(len(records)))
    letters.headers = [
        [*(headers or ()), (REASON_HEADER, reason.value.encode()), (DETAIL_HEADER, detail.encode())]
        for headers, (reason, detail) in zip(records.headers, failures, strict=True)
    ]
    restamp(letters, list(range(len(letters))), now_ms())
    letters.last_headers = origin_headers(letters, topic_id)
    return letters


def truncated(letter: Record) -> Record:
    return letter._replace(value=None, headers=[*(letter.headers or ()), (TRUNCATED_HEADER, b"true")])


def read_letter(stored: Record, topic: Topic) -> Letter | None:
    """Ours are the headers from the last reason on; any before them came with the record."""
    headers = stored.headers or []
    start = max((at for at, (name, _) in enumerate(headers) if name == REASON_HEADER), default=len(headers))
    origin = read_origin(stored._replace(headers=headers[start:]), topic)
    if origin is None:
        return None
    ours = dict(headers[start:])
    timestamp = stored.timestamp if origin.timestamp is None else origin.timestamp
    record = Record(stored.key, stored.value, headers[:start], timestamp, origin.partition, origin.offset)
    return Letter(
        origin, (ours[REASON_HEADER] or b"").decode(errors="replace"), TRUNCATED_HEADER in ours, record
    )


class Notices:
    """Logs dead letters and replaced timestamps: the first of a kind at once, then a count each minute."""

    def __init__(self, output: str, dead_letters: str) -> None:
        self._output, self._dead_letters = output, dead_letters
        self._untold: Counter[Reason | None] = Counter()
        """By reason; under None, the events whose timestamps were replaced."""
        self._details: dict[Reason, str] = {}
        self._quiet_until: dict[Reason | None, float] = {}

    def count(self, failures: Collection[Failure], restamped: int) -> None:
        self._untold.update(failure.reason for failure in failures)
        self._details.update(failures)
        if restamped:
            self._untold[None] += restamped

    def tell(self, *, last: bool = False) -> None:
        """Write the lines that are due, or with `last` all that are left."""
        for reason in list(self._untold):
            now = time.monotonic()
            if last or now >= self._quiet_until.get(reason, now):
                self._quiet_until[reason] = now + LOG_SECONDS
                self._write(reason, self._untold.pop(reason))

    def _write(self, reason: Reason | None, count: int) -> None:
        if reason is None:
            log.warning(
                "old events were stamped with the time of writing, or the output would have deleted them at "
                "once; the header siftline.timestamp has their own time",
                count=count,
                topic=self._output,
                cure="give the output a retention.ms that covers them, and let the worker DescribeConfigs",
            )
        else:
            log.warning(
                "records became dead letters",
                count=count,
                topic=self._dead_letters,
                reason=reason.value,
                detail=self._details[reason],
                cure=f"{CURES[reason]}, then run `siftline replay`",
            )
