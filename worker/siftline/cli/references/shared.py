"""The flags that these commands have in common, and their way to the topic."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from siftline.errors import UsageError
from siftline.settings import Settings
from siftline.settings.stream import parse_time

if TYPE_CHECKING:
    from siftline.stream.kafka.clients import Cluster, Topic

File = Annotated[
    str | None, typer.Argument(metavar="FILE", help="JSON Lines or a table. - is standard input.")
]
Text = Annotated[str | None, typer.Option(help="One text, in place of a file.")]
Author = Annotated[str | None, typer.Option(metavar="NAME", help="Only this author's records.")]
Since = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="Only records from this time on: 2026-03-01T09:30 (UTC), or 30m, 2h, 7d ago."
    ),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and write nothing.")]

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def since_time(given: str | None) -> datetime | None:
    if given is None:
        return None
    try:
        if ago := re.fullmatch(r"([0-9]{1,5})([smhd])", given.strip()):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        return parse_time(given)
    except ValueError:
        raise UsageError(
            "--since: give a time such as 2026-03-01T09:30+01:00, or an age such as 30m, 2h or 7d."
        ) from None


def shown_time(time: datetime | None) -> str | None:
    """In a form that `--since` takes."""
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z") if time else None


def given_texts(settings: Settings, file: str | None, text: str | None) -> dict[str, str]:
    """By text key: the texts of FILE, or the one of `--text`."""
    from siftline.files.labelled.references import read_texts
    from siftline.model.text.normalising import text_key

    if file is not None and text is None:
        texts = read_texts(file, settings.text_column, settings.encoding, settings.chosen_text_fields)
        return {text_key(each): each for each in texts}
    if file is not None or text is None:
        raise UsageError("give either a FILE or --text")
    if not text.strip():
        raise UsageError("--text should not be blank. Nothing was written.")
    return {text_key(text): text}


@contextmanager
def opened_topic(settings: Settings, *, create: bool = False) -> "Iterator[tuple[Cluster, Topic]]":
    from siftline.live.references.topic import open_references_topic
    from siftline.ops.logs import log_as_notices
    from siftline.stream.kafka.clients import connect

    log_as_notices()
    with closing(connect(settings)) as cluster:
        yield cluster, open_references_topic(cluster, settings.references_topic, create)
