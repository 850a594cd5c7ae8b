"""Find a group's place again from what it wrote, once the brokers have forgotten its offsets.

They do that when a group has had no members for `offsets.retention.minutes`, a week by default. Under
exactly-once the output and the dead letters hold each partition's records up to the lost offset, and no more.
"""

from collections.abc import Callable, Mapping

import structlog

from siftline.events.contract import REPLAYED_HEADER
from siftline.settings import Settings
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import Cluster, Topic
from siftline.stream.routing.origins import Origin, input_origin, last_run, read_origin

log = structlog.get_logger(__name__)


def recover_offsets(
    cluster: Cluster, settings: Settings, found: Mapping[str, Topic], on_progress: Callable[[], None]
) -> None:
    """Give a group that has no offsets those after the last records written. Call it before joining."""
    source, group = found[str(settings.input)], settings.group_id

    def has_offsets() -> bool:
        return bool(topics.patiently(lambda: cluster.group_offsets(group, source)))

    if has_offsets() or not any(topics.patiently(lambda: cluster.bounds(source)).values()):
        return
    written = [found[str(settings.output)], found[settings.dead_letters]]
    offsets = {
        origin.partition: origin.offset + 1
        for origin in _last_written(cluster, source, written, on_progress)
        if origin.topic_id or _is_in(cluster, source, origin)
    }
    # The brokers refuse this once a worker has joined, and that worker has been here before us.
    if offsets and not has_offsets() and cluster.set_group_offsets(group, source.name, offsets):
        log.warning(
            "the group has no offsets, yet the output holds labelled events of this input: going on after "
            "them. To label them again, stop the workers and reset the group's offsets to the earliest",
            group=group,
            offsets=offsets,
        )


def _last_written(
    cluster: Cluster, source: Topic, written: list[Topic], on_progress: Callable[[], None]
) -> list[Origin]:
    """For each partition of the input, the last of its records that a worker wrote to one of these topics."""
    last: dict[int, Origin] = {}
    for topic in written:
        for batch in topics.read_to_end(cluster, topic):
            on_progress()
            for record in batch:
                origin = read_origin(record, topic)
                if (
                    origin
                    and (origin.topic, origin.topic_id or source.id) == (source.name, source.id)
                    and origin.partition < source.partitions
                    and origin.offset >= last.get(origin.partition, origin).offset
                    and REPLAYED_HEADER not in last_run(record.headers or [])
                ):
                    last[origin.partition] = origin
    return list(last.values())


def _is_in(cluster: Cluster, source: Topic, origin: Origin) -> bool:
    """Without an id, the record may have come from an earlier topic of the same name."""
    record = topics.read_one(cluster, source, origin.partition, origin.offset)
    return record is not None and origin.same_record(input_origin(record, source))
