"""The topics that a worker's settings name: whether they exist and suit their roles."""

from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial

import structlog

from siftline.errors import UsageError
from siftline.events.codec import Destinations
from siftline.live.references.topic import check_references_topic, open_references_topic
from siftline.settings import Settings
from siftline.settings.classifiers import classifiers_of, other_references_topics
from siftline.stream.kafka.clients import Cluster, Denied, Topic, connect
from siftline.stream.kafka.clients.interface import RETENTION, TIMESTAMP_LIMITS
from siftline.stream.kafka.topics import ensure, patiently, require_all
from siftline.wording import listed

log = structlog.get_logger(__name__)

# What --create-topics allows an event to grow by: the label and our headers, or the review's candidates.
HEADROOM_BYTES = 2**16


def route_topics(settings: Settings) -> list[str]:
    return list(dict.fromkeys(route.topic for route in settings.routes))


def labelled_topics(settings: Settings) -> list[str]:
    """The output, and the topics that get copies of its records."""
    return [*filter(None, [settings.output]), *route_topics(settings)]


def written_topics(settings: Settings) -> list[str]:
    """The topics that labelled events, dead letters and copies for review go to."""
    others = [
        settings.output and settings.dead_letters,
        *(each.review_topic for each in classifiers_of(settings)),
    ]
    return [*labelled_topics(settings), *dict.fromkeys(filter(None, others))]


def references_topics(settings: Settings) -> list[str]:
    return [each.references_topic for each in classifiers_of(settings) if each.references_topic]


def destinations(settings: Settings) -> Destinations:
    """The same topics, as a codec tells them apart."""
    labelled = labelled_topics(settings)
    return Destinations(labelled, [name for name in written_topics(settings) if name not in labelled])


def delivery_in_effect(settings: Settings, found: Mapping[str, Topic]) -> str:
    """The setting `delivery`, or its default.

    That is exactly-once for a compacted topic, where a repeat can put a key's old value over its new one.
    """
    if settings.delivery:
        return settings.delivery
    labelled = (found[name] for name in labelled_topics(settings))
    return "exactly-once" if any(topic.compacted for topic in labelled) else "at-least-once"


def refuse_shared_topics(settings: Settings) -> None:
    """Two roles for one topic would feed the worker its own output, or mix what readers must tell apart."""
    roles = [
        *(("input", name) for name in settings.input),
        ("output", settings.output),
        ("dead_letter_topic", settings.output and settings.dead_letters),
        *(("review_topic", each.review_topic) for each in classifiers_of(settings)),
        *(("references_topic", name) for name in references_topics(settings)),
        *(("a route's topic", name) for name in route_topics(settings)),
    ]
    seen: dict[str, str] = {}
    for role, name in roles:
        if name and seen.setdefault(name, role) != role:
            raise UsageError(f"{seen[name]} and {role} are the same topic, {name!r}: give each its own")


def refuse_unread_corrections(cluster: Cluster, settings: Settings) -> None:
    """A classifier more or less can rename an inherited references topic, and leave its records behind."""
    in_use = {*settings.input, *written_topics(settings), *references_topics(settings)}
    for name in set(other_references_topics(settings)) - in_use:
        with suppress(Denied):
            topic = patiently(partial(cluster.describe, [name])).get(name)
            if topic and any(patiently(partial(cluster.bounds, topic)).values()):
                raise UsageError(
                    f"topic {name!r} holds corrections, but the classifiers would read "
                    f"{listed(references_topics(settings))}: set references_topic = {name!r} in the table "
                    "of the classifier that they are for"
                )


def create_missing(cluster: Cluster, settings: Settings) -> None:
    """Give new topics the most partitions of any input, and let them take and keep what each does."""
    refuse_unread_corrections(cluster, settings)
    existing = patiently(lambda: cluster.describe(settings.input))
    for name in settings.input:
        if name not in existing:
            log.warning("the input does not exist, and is created empty: check its name", topic=name)
    sources = [ensure(cluster, name, None, {}) for name in settings.input]
    limits = list(map(_limits_for_copies, sources))
    config = {
        # -1 is no limit.
        key: str(max((each[key] for each in limits if key in each), key=lambda limit: (limit < 0, limit)))
        for key in sorted(set().union(*limits))
    }
    if all(each.get("retention.bytes", -1) >= 0 for each in limits):
        config["retention.bytes"] = str(min(sum(each["retention.bytes"] for each in limits), 2**63 - 1))
    for name in written_topics(settings):
        ensure(cluster, name, max(source.partitions for source in sources), config)
    for name in references_topics(settings):
        open_references_topic(cluster, name, create=True)


def _limits_for_copies(source: Topic) -> dict[str, int]:
    """The settings of a topic that takes and keeps all of this one's records, once they are labelled."""
    limits = {key: int(source.config[key]) for key in (*RETENTION, *TIMESTAMP_LIMITS) if key in source.config}
    if source.config.get("cleanup.policy") == "compact":
        # Such a topic ignores its retention, and keeps each key's last record for ever.
        limits |= dict.fromkeys(RETENTION, -1)
    if source.max_bytes:
        limits["max.message.bytes"] = min(source.max_bytes + HEADROOM_BYTES, 2**31 - 1)
    return limits


def check_topics(settings: Settings) -> list[str]:
    """Describe the topics that the settings name, a line each. Nothing is created or consumed."""
    refuse_shared_topics(settings)
    names = [*settings.input, *written_topics(settings), *references_topics(settings)]
    with closing(connect(settings)) as cluster:
        refuse_unread_corrections(cluster, settings)
        if settings.create_topics:
            found = patiently(lambda: cluster.describe(names))
        else:
            found = require_all(cluster, names)
    lines = [f"brokers {settings.brokers}: reached with {settings.client}"]
    for name in names:
        if name not in found:
            lines.append(f"topic {name}: will be created")
            continue
        topic = found[name]
        size = f"records up to {topic.max_bytes:,} bytes" if topic.max_bytes else "size limit not visible"
        lines.append(
            f"topic {name}: {topic.partitions} partition(s), {size}{', compacted' * topic.compacted}"
        )
        if topic.compacted and name in labelled_topics(settings):
            if settings.delivery == "at-least-once":
                lines.append(f"topic {name}: a repeated event can replace a newer one; use exactly-once")
            elif settings.delivery is None:
                lines.append(f"topic {name}: will be written exactly-once, as it is compacted")
    refuse_unfit_topics(settings, found)
    for name in references_topics(settings):
        if name in found:
            check_references_topic(found[name])
    return lines


def refuse_unfit_topics(settings: Settings, found: Mapping[str, Topic]) -> None:
    name = settings.dead_letters
    if name in found and found[name].compacted:
        raise UsageError(
            f"the dead-letter topic {name!r} is compacted, which would drop dead letters that share a key: "
            "set its cleanup.policy to delete"
        )
