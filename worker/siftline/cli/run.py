"""`siftline run`"""

from siftline.cli.options import with_settings
from siftline.settings import (
    EventSettings,
    LiveSettings,
    ModelOptions,
    RegistrySettings,
    Settings,
    SourceSettings,
    StreamSettings,
)


@with_settings(StreamSettings, SourceSettings, ModelOptions, EventSettings, RegistrySettings, LiveSettings)
def command(settings: Settings) -> None:
    """Label a Kafka topic's events into another topic.

    Runs until SIGTERM or Ctrl-C. Start more workers with the same --group to share the partitions.
    """
    from siftline.ops.logs import configure_logs
    from siftline.stream.process import run_until_signalled

    configure_logs(settings.log_level, settings.log_format)
    run_until_signalled(settings)
