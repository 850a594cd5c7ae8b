"""The model that a worker with these settings would settle on, for a command that runs once."""

from contextlib import closing

from siftline.api import Classifier
from siftline.errors import UsageError
from siftline.live.layers import Files, check_thresholds
from siftline.live.references.topic import open_references_topic, read_store
from siftline.settings import Settings
from siftline.stream.kafka.clients import connect


def load_with_topic(settings: Settings) -> Classifier:
    if not settings.brokers:
        raise UsageError(
            f"The references topic {settings.references_topic!r} is part of the model: give --brokers, "
            'or leave the topic out with --references-topic "".'
        )
    files = Files.read(settings)
    with closing(connect(settings)) as cluster:
        store = read_store(cluster, open_references_topic(cluster, settings.references_topic))
    model = files.build(store).model
    check_thresholds(model, starting=True)
    return model
