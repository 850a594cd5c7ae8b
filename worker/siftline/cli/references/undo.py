"""`siftline references undo`"""

from collections import Counter
from itertools import chain
from typing import TYPE_CHECKING

from siftline.cli.loading import TOPIC_SETTINGS
from siftline.cli.options import with_settings
from siftline.cli.references.shared import (
    Author,
    DryRun,
    File,
    Since,
    Text,
    given_texts,
    opened_topic,
    shown_time,
    since_time,
)
from siftline.errors import InputError, UsageError
from siftline.settings import Settings, SourceSettings
from siftline.settings.events import TextSettings
from siftline.wording import counted, listed, shorten

if TYPE_CHECKING:
    from siftline.live.references.history import Past, Undone
    from siftline.live.references.records import Entry

# What fits a screen. `references list` shows them all beforehand.
SHOWN_RECORDS = 20


@with_settings(*TOPIC_SETTINGS, SourceSettings, TextSettings)
def command(
    settings: Settings,
    file: File = None,
    text: Text = None,
    author: Author = None,
    since: Since = None,
    dry_run: DryRun = False,
) -> None:
    """Take back corrections or removals: a text's latest, or all of an author's since a time.

    The text's earlier record counts again or, if it has none, the row of the workers' files.
    """
    from siftline.live.references.history import read_history
    from siftline.live.references.records import written_by
    from siftline.live.references.topic import read_store
    from siftline.stream.kafka.topics import read_to_end, write

    by_text, by_author = file is not None or text is not None, author is not None or since is not None
    if by_text == by_author:
        raise UsageError("give a FILE or --text, or else --author, --since or both")
    earliest, texts = since_time(since), given_texts(settings, file, text) if by_text else {}
    authors: set[str] = set()
    with opened_topic(settings) as (cluster, topic):
        keys = set(texts)
        if by_author:
            store = read_store(cluster, topic)
            for each in chain(store.listing(), store.listing(removed=True)):
                authors.update(filter(None, [each.author]))
                if written_by(each.author, each.written, author, earliest) and not each.erased:
                    keys.add(each.identity)
        pasts = read_history(read_to_end(cluster, topic), keys).pasts
        undone = {
            key: past.undo_by(author, earliest) if by_author else past.undo_latest(texts[key])
            for key, past in pasts.items()
        }
        records = [record for each in undone.values() for record in each.records]
        if records and not dry_run:
            write(cluster, topic, records)
    if not records:
        raise InputError(_why_nothing(settings, by_author, bool(undone), sorted(authors)))
    _show(undone, pasts, texts, dry_run)
    if missing := len(keys) - len(pasts):
        print(f"The topic has no record of {counted(missing, 'other text')}.")
    if settings.model:
        _fail_if_saved_model_has_copies(settings, undone)


def _why_nothing(settings: Settings, by_author: bool, erased: bool, authors: list[str]) -> str:
    if erased:
        return "Nothing was taken back: an erasure is for good."
    if by_author:
        known = f" Its authors are {listed(authors, 20)}." if authors else ""
        return f"No such record counts in {settings.references_topic}, so nothing was taken back.{known}"
    return (
        f"{settings.references_topic} has no record of that, so nothing was taken back. "
        "Find the wording with `siftline references list --containing`."
    )


def _show(
    undone: "dict[str, Undone]", pasts: "dict[str, Past]", texts: dict[str, str], dry_run: bool
) -> None:
    from siftline.cli.display import show_table

    outcomes = Counter(each.outcome for each in undone.values())
    taken = {key: each for key, each in undone.items() if each.records}
    print(f"{'Would take' if dry_run else 'Took'} back the records of {counted(len(taken), 'text')}.")
    if count := outcomes["text is gone"]:
        print(
            f"The live reference under {counted(count, 'removal')} cannot come back, since compaction has "
            "dropped its text. Add it again."
        )
    if count := outcomes["erased"]:
        print(f"Left alone: {counted(count, 'erased text')}.")
    show_table(
        "Taken back" + (f" ({SHOWN_RECORDS} of {len(taken):,})" if len(taken) > SHOWN_RECORDS else ""),
        ["text", "label", "author", "time", "what counts now"],
        [
            (
                shorten(pasts[key].text or texts.get(key) or f"(key {key[:12]})", 48),
                _label(each.taken_back),
                each.taken_back.author,
                shown_time(each.taken_back.written),
                _label(each.restored) if each.restored else "the files' row, if any",
            )
            for key, each in list(taken.items())[:SHOWN_RECORDS]
        ],
    )


def _label(entry: "Entry") -> str:
    label = entry.label
    if label is None:
        return "(removed)"
    return label if isinstance(label, str) else "|".join(label) or "[]"


def _fail_if_saved_model_has_copies(settings: Settings, undone: "dict[str, Undone]") -> None:
    from siftline.loading import load_classifier
    from siftline.model.text.normalising import text_key

    back_to_files = {key for key, each in undone.items() if each.records and not each.restored}
    live = (row for row in load_classifier(settings).references if row.offset is not None)
    if count := sum(text_key(row.text) in back_to_files for row in live):
        raise InputError(
            f"The saved model was built with the topic, and has its own copy of {counted(count, 'record')} "
            "of these, which still counts. Build it again from its files."
        )
