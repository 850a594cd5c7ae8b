"""The part of `siftline check` that looks at the schemas of the inputs."""

from collections.abc import Iterator
from contextlib import closing
from typing import cast

from siftline.errors import UsageError
from siftline.events.codec import Arrival
from siftline.events.formats import open_codec
from siftline.settings import Settings
from siftline.settings.classifiers import classifiers_of
from siftline.stream.kafka.clients import connect
from siftline.stream.kafka.topics import patiently, read_latest
from siftline.stream.preflight import destinations

# Of each input. Enough to meet the schemas in use, and read in a moment.
LATEST_RECORDS = 1000


def check_schemas(settings: Settings) -> Iterator[str]:
    """A line for each finding; then `UsageError`, if one is a fault. No group is joined."""
    if not (settings.input and settings.output):
        raise UsageError("To check schemas, give --input and --output.")
    faults = 0
    with (
        closing(open_codec(settings, classifiers_of(settings))) as codec,
        closing(connect(settings)) as cluster,
    ):
        # Only now is the extra `registry` known to be there.
        from siftline.events.schemas.registry_codec import RegistryCodec
        from siftline.events.schemas.survey import Survey

        assert isinstance(codec, RegistryCodec)
        codec.prepare(settings.input)
        survey = Survey(codec, destinations(settings), will_register=settings.register_schemas)
        present = patiently(lambda: cluster.describe(settings.input))
        for name in settings.input:
            batches = read_latest(cluster, [present[name]], LATEST_RECORDS) if name in present else ()
            latest = ((cast(list[bytes], batch.values), Arrival(name, batch.headers)) for batch in batches)
            for line, fault in survey.of_topic(name, latest):
                faults += fault
                yield line
    if faults:
        raise UsageError(
            "A worker could not label these events. Register the schemas above in their order, or set "
            "--register-schemas; a line that names another cause has its cure."
        )
