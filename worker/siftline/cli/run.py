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
from siftline.settings.several import SeveralSettings


@with_settings(
    StreamSettings,
    SourceSettings,
    ModelOptions,
    EventSettings,
    RegistrySettings,
    LiveSettings,
    SeveralSettings,
    classifiers="all",
)
def command(settings: Settings) -> None:
    """Label the events of Kafka topics into another topic.

    Runs until SIGTERM or Ctrl-C, or with --stop-at-end until the input is labelled. Start more workers with
    the same --group to share the partitions.
    """
    from siftline.ops.logs import configure_logs
    from siftline.stream.process import run_until_signalled

    configure_logs(settings.log_level, settings.log_format)
    run_until_signalled(settings)
