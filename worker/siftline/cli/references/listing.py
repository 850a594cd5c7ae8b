"""`siftline references list`"""

from typing import Annotated

import typer

from siftline.cli.loading import TOPIC_SETTINGS
from siftline.cli.options import To, with_settings
from siftline.cli.references.shared import Author, Since, opened_topic, shown_time, since_time
from siftline.settings import Settings


@with_settings(*TOPIC_SETTINGS)
def command(
    settings: Settings,
    to: To = None,
    removed: Annotated[bool, typer.Option("--removed", help="List the removals instead.")] = False,
    containing: Annotated[
        str | None,
        typer.Option(
            "--containing", "--search", metavar="TEXT", help="Only texts that hold this, in any case."
        ),
    ] = None,
    label: Annotated[str | None, typer.Option(help="Only references with this label.")] = None,
    author: Author = None,
    since: Since = None,
) -> None:
    """List the topic's references with their authors and times, oldest first, as `add` takes them.

    Without --to, prints JSON Lines. A removal has its text's key in place of the text, so --containing finds
    one only by the whole text.
    """
    from siftline.cli.display import put_rows
    from siftline.guards.known_rows import label_keys
    from siftline.live.erasing.search import Search
    from siftline.live.references.records import written_by
    from siftline.live.references.topic import read_store
    from siftline.model.inputs import labels_of
    from siftline.model.text.normalising import label_key, text_key

    earliest, search, key = since_time(since), Search([containing or ""]), text_key(containing or "")
    with opened_topic(settings) as (cluster, topic):
        store = read_store(cluster, topic)
    found = (
        each
        for each in store.listing(removed)
        if written_by(each.author, each.written, author, earliest)
        and (label is None or label_key(label) in label_keys(labels_of(each.label or ())))
        and (containing is None or each.identity == key or search.in_text(each.text or ""))
    )
    columns = ["text", "label", "source", "author", "time", *(["text_key", "erased"] if removed else [])]
    rows = (
        (each.text, each.label, "machine" if each.machine else None, each.author, shown_time(each.written))
        + ((each.identity, each.erased) if removed else ())
        for each in found
    )
    put_rows(to, columns, rows)
