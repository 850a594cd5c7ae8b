"""`siftline review`"""

import sys
from contextlib import closing
from typing import Annotated

import typer

from siftline.cli.options import To, with_settings
from siftline.errors import UsageError
from siftline.settings import EventSettings, Settings
from siftline.settings.live import ReferencesTopicSettings, ReviewTopicSettings
from siftline.settings.stream import ConnectionSettings
from siftline.wording import counted


@with_settings(ReviewTopicSettings, ReferencesTopicSettings, ConnectionSettings, EventSettings)
def command(
    settings: Settings,
    to: To = None,
    limit: Annotated[int, typer.Option(min=1, help="Export at most this many texts, the latest.")] = 10_000,
) -> None:
    """Export the review topic to a table, to be corrected and added.

    Fill in the label column where you know the answer, and give the file to `siftline references add`.
    With --references-topic, texts that it already holds are left out. Without --to, prints JSON Lines.
    """
    from siftline.cli.display import put_rows
    from siftline.live.references.topic import open_references_topic, read_store
    from siftline.stream.kafka.clients import connect
    from siftline.stream.kafka.topics import read_to_end, require
    from siftline.teaching.worksheet import COLUMNS, Worksheet

    if settings.review_topic is None:
        raise UsageError("no review topic is set: give --review-topic")
    with closing(connect(settings)) as cluster:
        topic, settled = require(cluster, settings.review_topic), None
        if settings.references_topic:
            settled = read_store(cluster, open_references_topic(cluster, settings.references_topic))
        sheet = Worksheet(settings, limit, settled)
        for batch in read_to_end(cluster, topic):
            sheet.add(batch)

    rows = sheet.rows()
    unreadable = (
        f"{counted(sheet.unreadable, 'record')} of topic {topic.name!r} could not be read: "
        "give the worker's --text-fields, --format and --output-field."
    )
    if sheet.unreadable and not rows:
        raise UsageError(unreadable)
    put_rows(to, COLUMNS, rows)
    notes = {
        f"{counted(len(rows), 'text')} to review.": True,
        f"Left out {counted(sheet.already_settled, 'event')} already corrected.": sheet.already_settled,
        "Older texts were left out; raise --limit to see them.": sheet.overflowed,
        unreadable: sheet.unreadable,
    }
    print(*(note for note, applies in notes.items() if applies), file=sys.stderr)
