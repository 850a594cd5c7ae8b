"""When a worker under `stop_at_end` is done."""

from collections.abc import Mapping, Sequence
from functools import partial

import structlog

from siftline.errors import SiftlineError
from siftline.stream.kafka.clients import Cluster, GroupOffsets, Topic
from siftline.stream.kafka.topics import of_topic, patiently

log = structlog.get_logger(__name__)


class Backfill:
    """Done once the group has committed all that the inputs held at the start, whichever worker did it."""

    def __init__(self, cluster: Cluster, inputs: Sequence[Topic]) -> None:
        self._ids = {topic.name: topic.id for topic in inputs}
        self.unreached: GroupOffsets = {}
        """The end of each partition that the group is not known to have reached."""
        for topic in inputs:
            written = patiently(partial(cluster.bounds, topic, committed=False))
            readable = patiently(partial(cluster.bounds, topic))
            self.unreached |= of_topic(topic.name, {each: at.stop for each, at in readable.items() if at})
            if any(readable[each].stop < span.stop for each, span in written.items()):
                log.warning(
                    "a transaction is open in the input; the end is where it begins", topic=topic.name
                )

    def note(self, committed: GroupOffsets) -> None:
        self.unreached = {each: end for each, end in self.unreached.items() if committed.get(each, 0) < end}

    def confirm_inputs(self, found: Mapping[str, Topic]) -> None:
        """Raise if an input whose end is still to be reached is not among the topics that were `found`."""
        for name, _ in self.unreached:
            if name not in found or found[name].id != self._ids[name]:
                raise SiftlineError(f"the input {name!r} was deleted before its end was reached")
