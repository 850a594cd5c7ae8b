"""`siftline demo`"""

from typing import Annotated

import typer

from siftline.cli.options import with_settings
from siftline.settings import EventSettings, ModelOptions, Settings, SourceSettings


@with_settings(SourceSettings, ModelOptions, EventSettings, classifiers="one or all")
def command(
    settings: Settings,
    events: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Send this file once, in place of the sample: JSON Lines, a table or a .txt."
        ),
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep sending until Ctrl-C.")] = False,
) -> None:
    """Watch the real worker label events, on an embedded broker.

    Needs no Kafka. Without --dictionary, --references or --model it uses two sample classifiers for
    support tickets, and shows a route and a correction taking effect.
    """
    from rich.console import Console

    from siftline.demo.show import run_demo
    from siftline.ops.logs import configure_logs

    # The worker's routine messages would tear the view.
    configure_logs("error", "text")
    run_demo(settings, events, follow, Console())
