"""A route that names a label which its model lacks would copy nothing, and nobody would notice."""

from collections.abc import Iterator, Sequence

from siftline.errors import UsageError
from siftline.live.references.slips import slips
from siftline.model.text.normalising import label_key
from siftline.settings import Settings
from siftline.wording import listed, nearest


def check_routed_labels(classifier: Settings, labels: Sequence[str], *, starting: bool) -> Iterator[str]:
    """Refuse a label that cannot come, and warn of each that the references topic may yet bring."""
    by_key = {label_key(label): label for label in labels}
    for route in classifier.routes:
        for name in route.labels:
            if label_key(name) in by_key:
                continue
            near = nearest(label_key(name), by_key)
            cure = (
                f"Did you mean {by_key[near]!r}?"
                if near
                else f"The labels are {listed(labels) or 'to come'}."
            )
            message = f"The route to {route.topic!r} names {name!r}, which is no label. {cure}"
            if not classifier.references_topic or (starting and any(slips([name], labels))):
                raise UsageError(message)
            yield f"{message} It counts once a live reference has that label."
