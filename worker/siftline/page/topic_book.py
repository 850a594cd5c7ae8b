"""Answers in the references topic, where running workers pick them up."""

from collections.abc import Mapping

from siftline.errors import InputError
from siftline.files.labelled.exports import AT_RANDOM
from siftline.live.references.edits import default_author, edit, records_for
from siftline.live.references.records import ReferenceRecord, Removal, parsed_or_none
from siftline.model.text.normalising import text_key
from siftline.pacing import BATCH_EVENTS
from siftline.page.books import Answers, Change, apply
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import Cluster, Interrupted, Offsets, Topic, Writer
from siftline.stream.kafka.records import Batch, Record
from siftline.teaching.answers import checked_label


class TopicBook:
    """A `Book` that follows the topic, so it also has the answers that others give."""

    def __init__(
        self, cluster: Cluster, topic: Topic, *, multi_label: bool = False, author: str | None = None
    ) -> None:
        self._author = author or default_author()
        self._cluster, self._topic, self._multi_label = cluster, topic, multi_label
        self.name = f"topic {topic.name}"
        self.answers: Answers = {}
        self.restored = 0
        self._texts: dict[bytes, str] = {}
        """By a record's key, which another producer may choose in its own way: the text that it holds."""
        self._erased: set[str] = set()
        self._read_to: Offsets = dict.fromkeys(range(topic.partitions), 0)
        # Kept open, since connecting takes longer than an answer may.
        self._writer: Writer | None = self._open_writer()
        for batch in topics.read_to_end(cluster, topic):
            self._take(batch)
        self._reader = cluster.reader(topic.name, self._read_to)

    def refresh(self) -> bool:
        before = dict(self.answers)
        try:
            while batch := self._reader.poll(BATCH_EVENTS, 0):
                self._take(batch)
        except Interrupted:
            self._reader.close()
            self._reader = self._cluster.reader(self._topic.name, self._read_to)
        return self.answers != before

    def write(self, changes: Mapping[str, Change]) -> None:
        records = [self._record(key, change) for key, change in changes.items()]
        writer, self._writer = self._writer or self._open_writer(), None
        try:
            topics.write_with(writer, self._topic, records)
        except BaseException:
            writer.close()
            raise
        self._writer = writer
        apply(changes, self.answers)

    def close(self) -> None:
        self._reader.close()
        if self._writer:
            self._writer.close()

    def _open_writer(self) -> Writer:
        return self._cluster.writer(topics.wire_bytes([self._topic.max_bytes]))

    def _record(self, key: str, change: Change) -> Record:
        if key in self._erased:
            raise InputError("This text was erased from the references, so it takes no answer. Skip it.")
        if change.label is None:
            # A tombstone leaves no text behind, and lets a file's row count again.
            return Record(key.encode(), None)
        new = edit("This answer", change.text, change.label, random=change.random, author=self._author)
        return records_for(self._topic, [new])[0]

    def _take(self, batch: Batch) -> None:
        self._read_to |= batch.next_offsets()
        for key, value in zip(batch.keys, batch.values, strict=True):
            if (earlier := self._texts.pop(key or b"", None)) is not None:
                self.answers.pop(text_key(earlier), None)
            record = parsed_or_none(value)
            self._erased.discard(record.identity if record else (key or b"").decode(errors="replace"))
            if isinstance(record, Removal):
                self.answers.pop(record.identity, None)
                if record.erased:
                    self._erased.add(record.identity)
            elif isinstance(record, ReferenceRecord):
                label = None if record.source == "machine" else record.label
                if self._multi_label and label is not None:
                    label = checked_label(label, "A record", several=True)
                elif isinstance(label, tuple):
                    label = None
                apply(
                    {text_key(record.text): Change(record.text, label, record.picked == AT_RANDOM)},
                    self.answers,
                )
                if key is not None:
                    self._texts[key] = record.text
