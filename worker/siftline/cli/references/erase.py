"""`siftline references erase`"""

from contextlib import closing
from typing import Annotated

import typer

from siftline.cli import teaching
from siftline.cli.loading import TOPIC_SETTINGS
from siftline.cli.options import with_settings
from siftline.cli.references.shared import DryRun
from siftline.settings import Settings, SourceSettings
from siftline.settings.live import AuthorSettings, HoldoutSettings, ReviewTopicSettings
from siftline.settings.stream import OutputSettings
from siftline.wording import shorten

# What fits a screen.
SHOWN_TEXTS = 20


@with_settings(
    *TOPIC_SETTINGS,
    AuthorSettings,
    SourceSettings,
    HoldoutSettings,
    OutputSettings,
    ReviewTopicSettings,
    classifiers="all",
)
def command(
    settings: Settings,
    containing: Annotated[
        list[str],
        typer.Option(metavar="TEXT", help="A name, an address or a number, in any case. Repeatable."),
    ],
    others: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PLACE", help="More files of references, or saved models, such as older ones."
        ),
    ] = None,
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="TOPIC", help="Search this topic too. Repeatable.")
    ] = None,
    limit: Annotated[
        int, typer.Option(min=1, metavar="NUMBER", help="Of each topic of events, search the latest so many.")
    ] = 1_000_000,
    dry_run: DryRun = False,
    force: Annotated[bool, typer.Option("--force", help="Erase though very many references match.")] = False,
) -> None:
    """Erase every reference that contains a text, for good, and list where else that text is.

    Give the workers' --config, or their files and topics: a file's row is erased from the workers only if it
    is found here. No file is changed. Exits with status 1 if a place could not be searched or erased from.
    """
    from siftline.cli.display import show, waiting
    from siftline.live.erasing.job import Erasure
    from siftline.ops.logs import log_as_notices
    from siftline.stream.kafka.clients import connect
    from siftline.stream.preflight import written_topics

    log_as_notices()
    with closing(connect(settings)) as cluster:
        job = Erasure(cluster, settings, containing, others or [])
        if dry_run:
            texts = job.texts()
            show(*job.summary("Would erase"), *(f"  {shorten(text, 100)}" for text in texts[:SHOWN_TEXTS]))
        else:
            job.erase(force=force)
            show(*job.summary("Erased"))
        with waiting("Searching the other topics."):
            job.search_topics([*teaching.input_topics(settings, inputs), *written_topics(settings)], limit)
        if not dry_run:
            with waiting("Waiting for the moment to close the topic's segment."):
                lines = job.hasten_compaction()
            show(*lines)

    places = job.places.values()
    for title, lines in (
        (
            "These still hold the text. Edit the files, build the models again, and let the topics expire:",
            [f"{place.name}: {place.holds}" for place in places if place.holds],
        ),
        ("Searched, and free of it:", [place.name for place in places if not place.holds]),
        ("Not reached:", [*job.failures, *job.out_of_sight()]),
    ):
        if lines:
            show("", title, *(f"  {line}" for line in lines))
    if job.failures:
        raise typer.Exit(1)
