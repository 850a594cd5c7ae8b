"""Kafka in this process's memory, behind the clients' interface, for quick tests of what goes wrong.

It passes the same contract suite as the two real adapters. `MemoryBroker.fail` makes any call fail.
"""

import threading
import uuid
from collections import defaultdict, deque
from dataclasses import dataclass, field

from siftline.stream.kafka.clients import Commit, Interrupted, Rejected, Topic
from siftline.stream.kafka.records import Batch, now_ms

DEFAULT_CONFIG = {
    "max.message.bytes": "1048588",
    "cleanup.policy": "delete",
    "retention.ms": "604800000",
    "retention.bytes": "-1",
    "message.timestamp.type": "CreateTime",
    "message.timestamp.before.max.ms": str(2**63 - 1),
    "message.timestamp.after.max.ms": "3600000",
}


@dataclass
class Transaction:
    state: str = "open"
    logs: list = field(default_factory=list)


COMMITTED = Transaction("committed")


@dataclass
class StoredTopic:
    config: dict
    logs: list
    """By partition: (record, transaction) at each offset. A transaction's marker has the record None."""
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:22])
    config_hidden: bool = False


class MemoryBroker:
    """The `Cluster` of every connection."""

    def __init__(self):
        self.topics = {}
        self.offsets = defaultdict(dict)
        """By (group, topic), then by partition."""
        self.members = defaultdict(list)
        self.changed = threading.Condition()
        self._failures = defaultdict(deque)
        self._transactional_writers = {}

    def fail(self, call, *errors):
        """Raise these in the next calls of "flush", "commit" or "poll". None lets one call through."""
        self._failures[call].extend(errors)

    def raise_planned(self, call):
        if self._failures[call] and (error := self._failures[call].popleft()):
            raise error

    def stored(self, name):
        if name not in self.topics:
            raise Interrupted(f"topic {name!r} does not exist")
        return self.topics[name]

    def describe(self, names):
        return {
            name: Topic(
                name, len(each.logs), {} if each.config_hidden else dict(each.config), each.id, "memory"
            )
            for name in names
            if (each := self.topics.get(name))
        }

    def topic_id(self, name):
        return self.topics[name].id if name in self.topics else None

    def create(self, name, partitions, config):
        self.topics.setdefault(
            name, StoredTopic(DEFAULT_CONFIG | config, [[] for _ in range(partitions or 2)])
        )

    def bounds(self, topic, *, committed=True):
        logs = enumerate(self.stored(topic.name).logs)
        return {partition: range(_stable_end(log) if committed else len(log)) for partition, log in logs}

    def offsets_at(self, topic, timestamp):
        later = {
            partition: [record.offset for record, _ in log if record and record.timestamp >= timestamp]
            for partition, log in enumerate(self.stored(topic.name).logs)
        }
        return {partition: offsets[0] for partition, offsets in later.items() if offsets}

    def group_offsets(self, group, topic):
        return {partition: commit.offset for partition, commit in self.offsets[group, topic.name].items()}

    def set_group_offsets(self, group, offsets):
        if not self.members[group]:
            for (topic, partition), offset in offsets.items():
                self.offsets[group, topic][partition] = Commit(offset, "")
        return not self.members[group]

    def reader(self, topic, start):
        return MemoryReader(self, topic, start)

    def member(self, notes, settings, listener):
        return MemoryMember(self, notes, settings.group_id, listener)

    def writer(self, batch_bytes=2**16, transactional_id=None, transaction_timeout=60):
        writer = MemoryWriter(self, bool(transactional_id))
        if transactional_id:
            if fenced := self._transactional_writers.get(transactional_id):
                fenced.close()
            self._transactional_writers[transactional_id] = writer
        return writer

    def append(self, name, record, transaction=COMMITTED):
        topic = self.stored(name)
        config, age = topic.config, now_ms() - record.timestamp
        if record.wire_size() > int(config["max.message.bytes"]):
            raise Rejected(name, "too large", "size")
        if "compact" in config["cleanup.policy"] and record.key is None:
            raise Rejected(name, "no key", "other")
        if config["message.timestamp.type"] == "LogAppendTime":
            record = record._replace(timestamp=now_ms())
        elif (
            not -int(config["message.timestamp.after.max.ms"])
            <= age
            <= int(config["message.timestamp.before.max.ms"])
        ):
            raise Rejected(name, "invalid timestamp", "timestamp")
        with self.changed:
            log = topic.logs[record.partition]
            log.append((record._replace(offset=len(log)), transaction))
            if transaction is not COMMITTED and not any(log is each for each in transaction.logs):
                transaction.logs.append(log)
            self.changed.notify_all()

    def close(self):
        """It outlasts its connections."""


def _stable_end(log):
    return next((at for at, (_, transaction) in enumerate(log) if transaction.state == "open"), len(log))


class MemoryReader:
    def __init__(self, broker, topic, start):
        self._broker, self._topic, self._positions = broker, topic, dict(start)

    def poll(self, limit, timeout):
        self._broker.raise_planned("poll")
        with self._broker.changed:
            if not (records := self._read(limit)) and timeout:
                self._broker.changed.wait(min(timeout, 0.05))
                records = self._read(limit)
        return Batch.of(self._topic, records)

    def _read(self, limit):
        """Like a real client, it goes by the topic's name, and does not notice that it was made again."""
        records, logs = [], self._broker.stored(self._topic).logs
        for partition, at in self._positions.items():
            log = logs[partition]
            at = 0 if at > len(log) else at
            while at < len(log) and len(records) < limit and log[at][1].state != "open":
                record, transaction = log[at]
                at += 1
                if record and transaction.state == "committed":
                    records.append(record)
            self._positions[partition] = at
        return records

    def positions(self):
        return dict(self._positions)

    def close(self):
        """It holds nothing."""


class MemoryMember:
    """Partitions are dealt out in turn, and one moves only once its holder has polled and let it go."""

    def __init__(self, broker, notes, group, listener):
        self._broker, self._notes, self._listener = broker, notes, listener
        self._offsets = {topic: broker.offsets[group, topic] for topic in notes}
        self._readers = deque(MemoryReader(broker, topic, {}) for topic in notes)
        self._group, self._told = broker.members[group], False
        self._group.append(self)

    def poll(self, limit, timeout):
        with self._broker.changed:
            self._check_membership()
            self._rebalance()
            self._broker.raise_planned("poll")
            if not (batches := self._read(limit)) and timeout:
                self._broker.changed.wait(min(timeout, 0.05))
                batches = self._read(limit)
        return batches

    def _rebalance(self):
        due = set()
        for topic in self._notes:
            sharing = [member for member in self._group if topic in member._notes]
            count = len(self._broker.stored(topic).logs)
            due |= {(topic, each) for each in range(sharing.index(self), count, len(sharing))}
        due -= {each for other in self._group if other is not self for each in other.positions()}
        if due != self.positions().keys() or not self._told:
            self._listener.releasing()
            stored = {each: commit.offset for each, commit in self.committed(due, 0).items()}
            known, self._told = stored | self.positions(), True
            for reader in self._readers:
                reader._positions = {each[1]: known.get(each, 0) for each in due if each[0] == reader._topic}
            self._listener.assigned(frozenset(due))

    def _read(self, limit):
        batches = []
        self._readers.rotate()
        for reader in self._readers:
            if records := reader._read(limit - sum(map(len, batches))):
                batches.append(Batch.of(reader._topic, records))
        return batches

    def positions(self):
        return {
            (reader._topic, each): at for reader in self._readers for each, at in reader.positions().items()
        }

    def committed(self, partitions, timeout):
        stored = {(topic, each): self._offsets[topic].get(each) for topic, each in partitions}
        return {partition: commit for partition, commit in stored.items() if commit}

    def commit(self, offsets):
        self._broker.raise_planned("commit")
        self._check_membership()
        for (topic, partition), offset in offsets.items():
            self._offsets[topic][partition] = Commit(offset, self._notes[topic])

    def _check_membership(self):
        if self not in self._group:
            raise Interrupted("the group has dropped this worker")

    def close(self):
        if self in self._group:
            self._group.remove(self)


class MemoryWriter:
    """What is sent reaches the topics only when it is flushed, so that a missing flush loses it."""

    def __init__(self, broker, transactional):
        self._broker, self._unsent, self._closed = broker, deque(), False
        self._transaction = Transaction() if transactional else COMMITTED

    def send(self, batch):
        self._unsent.extend((batch.topic, record) for record in batch)

    def flush(self, timeout):
        if self._closed:
            raise Interrupted("the writer is closed or fenced")
        if self._unsent:
            self._broker.raise_planned("flush")
        while self._unsent:
            self._broker.append(*self._unsent[0], self._transaction)
            self._unsent.popleft()
        return True

    def commit(self, member=None, offsets=None):
        self.flush(0)
        with self._broker.changed:
            if offsets:
                member.commit(offsets)
            self._end("committed")

    def close(self):
        self._closed = True
        if self._transaction is not COMMITTED:
            self._end("aborted")

    def _end(self, state):
        with self._broker.changed:
            self._transaction.state = state
            for log in self._transaction.logs:
                log.append((None, COMMITTED))
            self._transaction = Transaction()
            self._broker.changed.notify_all()
