"""Turn an analyst's corrections into records of the references topic."""

import getpass
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pydantic import ValidationError

from siftline.errors import InputError
from siftline.files.labelled.exports import AT_RANDOM
from siftline.files.labelled.label_cells import distinct_labels
from siftline.live.references.records import ReferenceRecord, fault
from siftline.live.references.slips import slips
from siftline.model.inputs import Label, Reference, labels_of
from siftline.model.text.normalising import label_key, text_key
from siftline.model.written.dictionary import Dictionary
from siftline.settings.live import MAX_AUTHOR_CHARACTERS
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


def default_author() -> str | None:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return getpass.getuser()
    return None


def edit(
    place: str,
    text: str,
    label: Label,
    machine: bool = False,
    random: bool = False,
    author: str | None = None,
) -> Edit:
    """One checked record. `place` names its row or flag in a message."""
    source, picked = "machine" if machine else None, AT_RANDOM if random else None
    if author and len(author) > MAX_AUTHOR_CHARACTERS:
        raise InputError(
            f"{place}: the author has over {MAX_AUTHOR_CHARACTERS} characters. Nothing was written."
        )
    try:
        return Edit(
            place, ReferenceRecord(text=text, label=label, source=source, picked=picked, author=author)
        )
    except ValidationError as error:
        raise InputError(f"{place}: {fault(error)}. Nothing was written.") from None


def additions(rows: Iterable[tuple[str, Reference, str | None]]) -> tuple[list[Edit], int]:
    """One edit for each text, and the number of rows that lack a text or a label.

    Each row comes with its place and its author. In multi_label mode, a text gets the labels of all its rows.
    """
    edits: dict[str, Edit] = {}
    skipped = 0
    for place, row, author in rows:
        if not (row.text.strip() and row.label != ""):
            skipped += 1
            continue
        key, new = text_key(row.text), edit(place, row.text, row.label, row.machine, row.random, author)
        earlier = edits.setdefault(key, new).record
        if earlier.source != new.record.source:
            # A person's word counts over a machine's, in whichever order they stand.
            edits[key] = edits[key] if row.machine else new
        elif not isinstance(row.label, str):
            united = distinct_labels([*_labels(earlier), *row.label])
            edits[key] = edit(
                place, earlier.text, united, row.machine, row.random or bool(earlier.picked), author
            )
        elif label_key(str(earlier.label)) != label_key(row.label):
            raise InputError(
                f"{place}: this text is {row.label!r} here and {earlier.label!r} in {edits[key].place}. "
                "Keep one of the two rows. Nothing was written."
            )
    return list(edits.values()), skipped


def refuse_slips(edits: Sequence[Edit], known: Iterable[str], max_labels: int) -> None:
    """Raise if a new label looks like a slip for a `known` one, or for another of the edits' labels."""
    places = {label: each.place for each in reversed(edits) for label in _labels(each.record)}
    labels = [label for each in edits for label in _labels(each.record)]
    if (count := len(set(map(label_key, labels)))) > max_labels:
        raise InputError(
            f"There are {count:,} labels, and max_labels is {max_labels:,}. Check that the label column "
            "holds labels, or insist with --force. Nothing was written."
        )
    found = [
        f"{places[label]}: the label {label!r} is new and looks like a slip for {meant!r}."
        for label, meant in islice(slips(labels, known), SHOWN_SLIPS)
    ]
    if found:
        raise InputError("\n".join([*found, "Mend the label, or insist with --force. Nothing was written."]))


def refuse_unsaid_mode(
    edits: Sequence[Edit], known: Iterable[str], separator: str, *, has_lists: bool
) -> None:
    """Raise if the edits, which have one label each, seem to be meant for workers in multi_label mode."""
    cure = "Give --mode multi_label, or insist with --mode multi_class. Nothing was written."
    if has_lists:
        raise InputError(f"The topic holds lists of labels. {cure}")
    present = set(map(label_key, known))
    new = {label_key(label): each.place for each in edits for label in _labels(each.record)}
    for key, place in new.items():
        parts = map(label_key, key.split(separator)) if separator in key and key not in present else ()
        if any(part in present or part in new for part in parts):
            raise InputError(f"{place}: the label {key!r} looks like several. {cure}")


def overridden(edits: Iterable[Edit], dictionary: Dictionary, *, clean: bool) -> Iterator[str]:
    """A line for each reference whose text a pinned term will give another label."""
    for place, record in edits:
        pins = {label: term.term for label, term in dictionary.terms_in(record.text, clean=clean) if term.pin}
        if isinstance(record.label, tuple):
            for label in sorted(pins.keys()):
                if label_key(label) not in map(label_key, record.label):
                    yield f"{place}: the pinned term {pins[label]!r} adds {label!r} all the same."
        elif len(pins) == 1:
            ((label, term),) = pins.items()
            if label_key(label) != label_key(str(record.label)):
                yield (
                    f"{place}: the pinned term {term!r} overrides this reference, "
                    f"so the text stays {label!r}. Unpin the term to let it count."
                )


def _labels(record: ReferenceRecord) -> tuple[str, ...]:
    return labels_of(record.label or ())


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
