"""Find a group's place again from what it wrote, once the brokers have forgotten its offsets.

They do that when a group has had no members for `offsets.retention.minutes`, a week by default. Under
exactly-once the output and the dead letters hold each partition's records up to the lost offset, and no more.
"""

from collections.abc import Callable, Mapping

import structlog

from siftline.events.contract import REPLAYED_HEADER
from siftline.settings import Settings
from siftline.stream.kafka import topics
from siftline.stream.kafka.clients import Cluster, Partition, Topic
from siftline.stream.routing.origins import Origin, input_origin, last_run, read_origin

log = structlog.get_logger(__name__)


def recover_offsets(
    cluster: Cluster, settings: Settings, found: Mapping[str, Topic], on_progress: Callable[[], None]
) -> None:
    """Where the group has no offsets for an input, give it those after the last records written.

    Call it before joining.
    """
    group = settings.group_id

    def lacks_offsets(source: Topic) -> bool:
        return not topics.patiently(lambda: cluster.group_offsets(group, source))

    def has_records(source: Topic) -> bool:
        return any(topics.patiently(lambda: cluster.bounds(source)).values())

    inputs = [found[name] for name in settings.input if name in found]
    sources = {each.name: each for each in inputs if lacks_offsets(each) and has_records(each)}
    if not sources:
        return
    written = [found[str(settings.output)], found[settings.dead_letters]]
    last = _last_written(cluster, sources, written, on_progress)
    still_lacking = {name for name, source in sources.items() if lacks_offsets(source)}
    offsets = {
        (origin.topic, origin.partition): origin.offset + 1
        for origin in last
        if origin.topic in still_lacking
        and (origin.topic_id or _is_in(cluster, sources[origin.topic], origin))
    }
    # The brokers refuse this once a worker has joined, and that worker has been here before us.
    if offsets and cluster.set_group_offsets(group, offsets):
        log.warning(
            "the group has no offsets, yet the output holds labelled events of this input: going on after "
            "them. To label them again, stop the workers and reset the group's offsets to the earliest",
            group=group,
            offsets={f"{topic}/{partition}": offset for (topic, partition), offset in offsets.items()},
        )


def _last_written(
    cluster: Cluster, sources: Mapping[str, Topic], written: list[Topic], on_progress: Callable[[], None]
) -> list[Origin]:
    """For each partition of the sources, the last of its records that a worker wrote to these topics."""
    last: dict[Partition, Origin] = {}
    for topic in written:
        for batch in topics.read_to_end(cluster, topic):
            on_progress()
            for record in batch:
                origin = read_origin(record, topic)
                if (
                    origin
                    and (source := sources.get(origin.topic))
                    and origin.topic_id in (None, source.id)
                    and origin.partition < source.partitions
                    and origin.offset >= last.get((origin.topic, origin.partition), origin).offset
                    and REPLAYED_HEADER not in last_run(record.headers or [])
                ):
                    last[origin.topic, origin.partition] = origin
    return list(last.values())


def _is_in(cluster: Cluster, source: Topic, origin: Origin) -> bool:
    """Without an id, the record may have come from an earlier topic of the same name."""
    record = topics.read_one(cluster, source, origin.partition, origin.offset)
    return record is not None and origin.same_record(input_origin(record, source))
