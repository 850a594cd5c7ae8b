"""Turn an analyst's corrections into records of the references topic."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from pydantic import ValidationError

from siftline.errors import InputError
from siftline.files.labelled.exports import AT_RANDOM
from siftline.live.references.records import ReferenceRecord, fault
from siftline.live.references.slips import slips
from siftline.model.inputs import Reference
from siftline.model.text.normalising import label_key, text_key
from siftline.model.written.dictionary import Dictionary
from siftline.stream.kafka.clients import Topic
from siftline.stream.kafka.records import Record

# What Kafka adds around one record, at most.
FRAMING_BYTES = 128
# What fits a screen. The next try names the rest.
SHOWN_SLIPS = 20


class Edit(NamedTuple):
    """A record to write, and the row it came from."""

    place: str
    record: ReferenceRecord


def edit(place: str, text: str, label: str | None, machine: bool = False, random: bool = False) -> Edit:
    source, picked = "machine" if machine else None, AT_RANDOM if random else None
    try:
        return Edit(place, ReferenceRecord(text=text, label=label, source=source, picked=picked))
    except ValidationError as error:
        raise InputError(f"{place}: {fault(error)}. Nothing was written.") from None


def additions(rows: Iterable[tuple[str, Reference]]) -> tuple[list[Edit], int]:
    """One edit for each text, and the count of rows that lack a text or a label."""
    edits: dict[str, Edit] = {}
    skipped = 0
    for place, row in rows:
        if not (row.text.strip() and row.label.strip()):
            skipped += 1
            continue
        key, new = text_key(row.text), edit(place, row.text, row.label.strip(), row.machine, row.random)
        earlier = edits.setdefault(key, new).record
        if earlier.source != new.record.source:
            # A person's word counts over a machine's, in whichever order they stand.
            edits[key] = edits[key] if row.machine else new
        elif label_key(str(earlier.label)) != label_key(row.label):
            raise InputError(
                f"{place}: this text is {row.label!r} here and {earlier.label!r} in {edits[key].place}. "
                "Keep one of the two rows. Nothing was written."
            )
    return list(edits.values()), skipped


def refuse_slips(edits: Sequence[Edit], known: Iterable[str], max_labels: int) -> None:
    """Raise if a new label looks like a slip for a `known` one, or for another of the edits' labels."""
    labels = [str(each.record.label) for each in edits]
    if (count := len(set(map(label_key, labels)))) > max_labels:
        raise InputError(
            f"There are {count:,} labels, and max_labels is {max_labels:,}. Check that the label column "
            "holds labels, or insist with --force. Nothing was written."
        )
    found = [
        f"{edits[labels.index(label)].place}: the label {label!r} is new and looks like a slip for {meant!r}."
        for label, meant in islice(slips(labels, known), SHOWN_SLIPS)
    ]
    if found:
        raise InputError("\n".join([*found, "Mend the label, or insist with --force. Nothing was written."]))


def overridden(edits: Iterable[Edit], dictionary: Dictionary, *, clean: bool) -> Iterator[str]:
    """A line for each reference whose text a pinned term will give another label."""
    for place, record in edits:
        pins = {label: term.term for label, term in dictionary.terms_in(record.text, clean=clean) if term.pin}
        if len(pins) == 1:
            ((label, term),) = pins.items()
            if label_key(label) != label_key(str(record.label)):
                yield (
                    f"{place}: the pinned term {term!r} overrides this reference, "
                    f"so the text stays {label!r}. Unpin the term to let it count."
                )


def records_for(topic: Topic, edits: Iterable[Edit]) -> list[Record]:
    """All the records or an error, so that a file is never half added."""
    records = []
    for place, reference in edits:
        record = reference.to_record()
        size = len(record.key or b"") + len(record.value or b"") + FRAMING_BYTES
        if topic.max_bytes and size > topic.max_bytes:
            raise InputError(
                f"{place}: the text is too long for topic {topic.name!r}, "
                f"which takes {topic.max_bytes:,} bytes. Nothing was written."
            )
        records.append(record)
    return records
