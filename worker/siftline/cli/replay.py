"""`siftline replay`"""

import json
import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from siftline.cli.options import Json, with_settings
from siftline.errors import UsageError
from siftline.settings import EventSettings, ModelOptions, RegistrySettings, Settings, SourceSettings
from siftline.settings.connection import ConnectionSettings
from siftline.settings.live import HoldoutSettings, ReferencesTopicSettings
from siftline.settings.several import SeveralSettings
from siftline.settings.stream import OutputSettings
from siftline.wording import counted


@with_settings(
    OutputSettings,
    ConnectionSettings,
    SourceSettings,
    ModelOptions,
    EventSettings,
    RegistrySettings,
    HoldoutSettings,
    ReferencesTopicSettings,
    SeveralSettings,
    classifiers="all",
)
def command(
    settings: Settings,
    reason: Annotated[
        list[str] | None,
        typer.Option("--reason", metavar="REASON", help="Only dead letters with this reason. Repeatable."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and write nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Label dead letters again, with today's settings, into the output and the routes' topics.

    Each is written once, however often this runs. Those that still fail stay where they are.
    """
    from siftline.events.contract import Reason
    from siftline.stream.replay import replay

    reasons = {each.strip().lower() for given in reason or () for each in given.split(",")}
    if unknown := sorted(reasons - set(Reason)):
        raise UsageError(f"no dead letter has the reason {unknown[0]!r}: choose from {', '.join(Reason)}")
    # The log lines of the models and the topics are no part of the report.
    with redirect_stdout(sys.stderr):
        report = replay(settings, reasons, dry_run=dry_run)
    if as_json:
        print(json.dumps(vars(report) | {"dry_run": dry_run}))
        return
    verb = "Would replay" if dry_run else "Replayed"
    print(f"{verb} {counted(report.replayed, 'dead letter')} into {settings.output}.")
    others = {
        "in the output already": report.already_there,
        **{f"still failing as {name}": count for name, count in report.still_failing.most_common()},
        "stored without their value, and gone from the input topic": report.expired,
        "older than their key's value in the compacted output": report.superseded,
        "refused by a route's topic, and taken by no route now": report.unrouted,
        "of other reasons": report.other_reasons,
        "not written by a worker": report.unrecognised,
    }
    for what, count in others.items():
        if count:
            print(f"{count:>10,} {what}")
