"""Where a new group begins, if not at the earliest records.

The place is stored as the group's offsets before any worker joins, and is never worked out again. So a
restart skips nothing, and a partition without an offset is a later one, which is read from its beginning.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import structlog

from siftline.settings import Settings
from siftline.stream.kafka.clients import Cluster, Denied, GroupOffsets, Topic
from siftline.stream.kafka.topics import of_topic, patiently, read_spans
from siftline.stream.routing.origins import read_origin

log = structlog.get_logger(__name__)

# The newest records of each partition of the output, which tell what topic was last labelled into it.
NEWEST_RECORDS = 100


class Start:
    """The place that the setting `start` names. It is found at once, since a model may take long to load."""

    def __init__(self, cluster: Cluster, settings: Settings, found: Mapping[str, Topic]) -> None:
        self._settings, self._inputs = settings, [found[name] for name in settings.input]
        self._offsets: GroupOffsets = {}
        for topic in self._inputs:
            # The ends come first: a record that arrives between the two requests then lies after them.
            offsets = {each: span.stop for each, span in patiently(partial(cluster.bounds, topic)).items()}
            if isinstance(settings.start, datetime):
                milliseconds = max(round(settings.start.timestamp() * 1000), 0)
                offsets |= patiently(partial(cluster.offsets_at, topic, milliseconds))
            self._offsets |= of_topic(topic.name, offsets)

    def store_if_new(self, cluster: Cluster, found: Mapping[str, Topic]) -> None:
        """Give the group these offsets, unless it has begun already. Call it before joining."""
        group, start = self._settings.group_id, self._settings.start
        inputs = [each for each in self._inputs if each.name in found and found[each.name].id == each.id]
        names = {topic.name for topic in inputs}
        offsets = {partition: at for partition, at in self._offsets.items() if partition[0] in names}
        stored = (
            offsets
            and not self._follows_earlier_inputs(cluster, found[str(self._settings.output)])
            and not any(patiently(partial(cluster.group_offsets, group, topic)) for topic in inputs)
            # The brokers refuse this once a worker has joined, and that worker has been here before us.
            and cluster.set_group_offsets(group, offsets)
        )
        shown = start.isoformat() if isinstance(start, datetime) else start
        if not stored:
            log.info("the group is not new, so it goes on where it was", group=group, unused_start=shown)
        elif isinstance(start, datetime) and start > datetime.now(UTC):
            log.warning("start lies in the future, so the new group begins now", group=group, start=shown)
        else:
            log.info("the new group has its place", group=group, start=shown)

    def _follows_earlier_inputs(self, cluster: Cluster, output: Topic) -> bool:
        """A group's offsets are deleted with its inputs. Only the output shows that those were made again."""
        present, seen = {(topic.name, topic.id) for topic in self._inputs}, set()
        with suppress(Denied):
            bounds = patiently(lambda: cluster.bounds(output))
            newest = {partition: span[-NEWEST_RECORDS:] for partition, span in bounds.items()}
            for batch in read_spans(cluster, output.name, newest):
                origins = filter(None, (read_origin(record, output) for record in batch))
                seen |= {(each.topic, each.topic_id) for each in origins if each.topic_id}
        return seen.isdisjoint(present) and any(name in self._settings.input for name, _ in seen)
