"""What siftline needs of a Kafka client. Adapters translate every client error into one of those here."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple, Protocol

from siftline.errors import SiftlineError, UsageError
from siftline.settings.stream import StreamSettings
from siftline.stream.kafka.records import Batch

# Seconds that one call may wait for the brokers. Longer rides out more; shorter reports an outage sooner.
REQUEST_TIMEOUT = 10.0

Offsets = dict[int, int]
"""By partition, the offset of the next record to read."""

Partition = tuple[str, int]
"""A topic's name, and the number of one of its partitions."""
GroupOffsets = dict[Partition, int]
"""`Offsets`, over any number of topics."""

Fault = Literal["size", "timestamp", "other"]
"""What the broker holds against a record."""


class Commit(NamedTuple):
    """A group's stored offset for one partition."""

    offset: int
    note: str
    """Kafka calls it the offset's metadata. Empty where a tool or another program set the offset."""


class Interrupted(SiftlineError):
    """The call failed in a way that time may mend. Its reader, member or writer must not be used again."""


class Rebalancing(Interrupted):
    """A commit fell between two generations of the group. The member is still good; a transaction is not."""


class Denied(UsageError):
    """The brokers turned down our credentials or rights, or we theirs. Retrying will not help."""


class Rejected(SiftlineError):
    """The broker will not store some record that was sent. The writer must not be used again."""

    def __init__(self, topic: str, cause: str, fault: Fault) -> None:
        super().__init__(f"topic {topic!r} rejected a record: {cause}")
        self.topic = topic
        self.fault = fault


class Topic(NamedTuple):
    """A topic as the brokers describe it."""

    name: str
    partitions: int
    config: Mapping[str, str]
    """Those of `TOPIC_CONFIG` that the brokers let us see."""
    id: str | None = None
    """A topic that is deleted and made again gets another. None where the brokers keep no ids."""
    cluster_id: str | None = None

    @property
    def max_bytes(self) -> int | None:
        return self.number("max.message.bytes")

    @property
    def compacted(self) -> bool:
        return "compact" in self.config.get("cleanup.policy", "")

    @property
    def stamps_itself(self) -> bool:
        """The brokers replace each record's timestamp with the time of its arrival."""
        return self.config.get("message.timestamp.type") == "LogAppendTime"

    def number(self, setting: str) -> int | None:
        """The value of a numeric setting, if the brokers show it."""
        value = self.config.get(setting)
        return None if value is None else int(value)


# Kafka 3.6 split the last of these, the one older brokers have, into the other two.
TIMESTAMP_LIMITS = (
    "message.timestamp.before.max.ms",
    "message.timestamp.after.max.ms",
    "message.timestamp.difference.max.ms",
)
RETENTION = ("retention.ms", "retention.bytes")
TOPIC_CONFIG = (
    "max.message.bytes",
    "cleanup.policy",
    "segment.ms",
    "max.compaction.lag.ms",
    "message.timestamp.type",
    *RETENTION,
    *TIMESTAMP_LIMITS,
)


class Reader(Protocol):
    """Reads committed records of one topic. An offset that is out of range means the earliest."""

    def poll(self, limit: int, timeout: float) -> Batch:
        """Up to `limit` records and a few megabytes, as soon as there is one record."""

    def positions(self) -> Offsets:
        """How far `poll` has come, counting transaction markers. Partitions not yet read may be absent."""

    def close(self) -> None:
        """Never commits, and never raises."""


class Listener(Protocol):
    """Hears of rebalances, from within `Member.poll` and on its thread."""

    def releasing(self) -> None:
        """Partitions may be about to move: the last chance to commit."""

    def assigned(self, partitions: frozenset[Partition]) -> None:
        """These are all of the member's partitions from now on."""


class Member(Protocol):
    """Reads as a `Reader` does, but any number of topics, and in a consumer group."""

    def poll(self, limit: int, timeout: float) -> list[Batch]:
        """A batch for each topic that has records; `limit` is for them all. No topic waits on another.

        Raises `Interrupted` once the group has dropped the member.
        """

    def positions(self) -> GroupOffsets: ...

    def close(self) -> None: ...

    def committed(self, partitions: Collection[Partition], timeout: float) -> dict[Partition, Commit] | None:
        """The group's offsets, for the partitions that have one; None if they are not to be had yet."""

    def commit(self, offsets: GroupOffsets) -> None:
        """Returns once the broker has stored them."""


class Writer(Protocol):
    """Writes in order, idempotently, to all replicas. Nothing is written past a record that failed."""

    def send(self, batch: Batch) -> None:
        """Start writing each record to its partition, within a transaction if the writer has an id."""

    def flush(self, timeout: float) -> bool:
        """Whether everything sent has been acknowledged. Raises if something never will be."""

    def commit(self, member: Member | None = None, offsets: GroupOffsets | None = None) -> None:
        """Commit the transaction, and with it these offsets of the member's group."""

    def close(self) -> None:
        """Drops what is not acknowledged, aborts an open transaction if it can, and never raises."""


class Cluster(Protocol):
    """A connection to the brokers. It outlives an `Interrupted`."""

    def describe(self, names: Collection[str]) -> dict[str, Topic]:
        """Those of the topics that exist."""

    def topic_id(self, name: str) -> str | None:
        """The id that `describe` would give, for one request; None if the topic is missing."""

    def create(self, name: str, partitions: int | None, config: Mapping[str, str]) -> None:
        """Create a topic unless it exists. Replicas, and partitions if None, are the brokers' default."""

    def bounds(self, topic: Topic, *, committed: bool = True) -> dict[int, range]:
        """By partition, the offsets up to the first open transaction, or else up to the very end."""

    def offsets_at(self, topic: Topic, timestamp: int) -> Offsets:
        """The first offset stamped with this time or a later one, for the partitions that have one."""

    def group_offsets(self, group: str, topic: Topic) -> Offsets:
        """A group's offsets, for the partitions that have one, read without joining it."""

    def set_group_offsets(self, group: str, offsets: GroupOffsets) -> bool:
        """Store offsets for a group. False, and nothing is stored, if it has members."""

    def reader(self, topic: str, start: Offsets) -> Reader:
        """Read the given partitions, outside any group."""

    def member(self, notes: Mapping[str, str], settings: StreamSettings, listener: Listener) -> Member:
        """Join the settings' group, to read the topics in `notes`. A note is stored with its offsets."""

    def writer(
        self, batch_bytes: int = 2**16, transactional_id: str | None = None, transaction_timeout: float = 60
    ) -> Writer:
        """A writer that packs records into batches of up to `batch_bytes`; a larger record goes alone."""

    def close(self) -> None:
        """Readers, members and writers are closed by their owners."""
