"""`siftline references add|remove|list`"""

import logging
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from siftline.cli.options import To, with_settings
from siftline.errors import InputError, UsageError
from siftline.settings import Settings, SourceSettings
from siftline.settings.live import ReferencesTopicSettings
from siftline.settings.stream import ConnectionSettings
from siftline.wording import counted

if TYPE_CHECKING:
    from siftline.live.references.edits import Edit
    from siftline.model.written.dictionary import Dictionary

log = logging.getLogger(__name__)

app = typer.Typer(help="Edit the references that running workers follow.", no_args_is_help=True)

File = Annotated[
    str | None, typer.Argument(metavar="[FILE]", help="JSON Lines or a table. - is standard input.")
]
Text = Annotated[str | None, typer.Option(help="One text, in place of a file.")]
Create = Annotated[
    bool, typer.Option("--create-topics", help="Create the topic, compacted, if it is missing.")
]


@app.command()
@with_settings(ReferencesTopicSettings, ConnectionSettings, SourceSettings)
def add(
    settings: Settings,
    file: File = None,
    text: Text = None,
    label: Annotated[str | None, typer.Option(help="The label of --text.")] = None,
    create_topics: Create = False,
) -> None:
    """Add references, or change their labels. Rows with a blank label are skipped.

    Give the workers' --dictionary or --model to hear where a pinned term overrides a reference.
    """
    from siftline.files.references import read_labelled
    from siftline.files.storage import display_name
    from siftline.live.references.edits import additions, edit, overridden

    if file is not None and text is None and label is None:
        edits, skipped = additions(
            read_labelled(
                file, settings.text_column, settings.label_column, settings.encoding, unlabelled=True
            )
        )
        if not edits:
            raise InputError(
                f"{display_name(file)}: no row has a text and a label. Fill in {settings.label_column!r}."
            )
    elif file is None and text is not None and label is not None:
        edits, skipped = [edit("--text", text, label.strip())], 0
    else:
        raise UsageError("give either a FILE, or --text with --label")
    dictionary = _dictionary(settings)
    _write(settings, edits, create_topics or settings.create_topics)

    labels = counted(len({each.record.label for each in edits}), "label")
    print(f"Added {counted(len(edits), 'reference')} under {labels} to {settings.references_topic}.")
    if skipped:
        print(f"Skipped {counted(skipped, 'row')} without a label or a text.")
    if dictionary is None:
        print("A pinned term overrides a reference: give --dictionary to check for that.")
    else:
        for line in overridden(edits, dictionary):
            log.warning("%s", line)


@app.command()
@with_settings(ReferencesTopicSettings, ConnectionSettings, SourceSettings)
def remove(settings: Settings, file: File = None, text: Text = None) -> None:
    """Remove texts from the references, rows of the workers' files included."""
    from siftline.files.references import read_texts
    from siftline.files.storage import display_name
    from siftline.live.references.edits import edit

    if file is not None and text is None:
        texts = dict.fromkeys(read_texts(file, settings.text_column, settings.encoding))
        edits = [edit(display_name(file), each, None) for each in texts]
    elif file is None and text is not None:
        edits = [edit("--text", text, None)]
    else:
        raise UsageError("give either a FILE or --text")
    _write(settings, edits, create=False)
    print(f"Marked {counted(len(edits), 'text')} as removed in {settings.references_topic}.")


@app.command("list")
@with_settings(ReferencesTopicSettings, ConnectionSettings)
def list_references(
    settings: Settings,
    to: To = None,
    removed: Annotated[bool, typer.Option("--removed", help="List the removed texts instead.")] = False,
) -> None:
    """List the topic's references, oldest first, as `add` takes them. Without --to, prints JSON Lines."""
    from siftline.cli.display import put_rows
    from siftline.live.references.topic import open_references_topic, read_store
    from siftline.stream.kafka.clients import connect

    with closing(connect(settings)) as cluster:
        store = read_store(cluster, open_references_topic(cluster, settings.references_topic))
    rows = ((text, label, "machine" if machine else None) for text, label, machine in store.listing(removed))
    put_rows(to, ("text", "label", "source"), rows)


def _dictionary(settings: Settings) -> "Dictionary | None":
    from siftline.loading import load_classifier

    if not (settings.dictionary or settings.model):
        return None
    return load_classifier(settings.model_copy(update={"references": []})).dictionary


def _write(settings: Settings, edits: "list[Edit]", create: bool) -> None:
    from siftline.live.references.edits import records_for
    from siftline.live.references.topic import open_references_topic
    from siftline.stream.kafka.clients import connect
    from siftline.stream.kafka.topics import write

    with closing(connect(settings)) as cluster:
        topic = open_references_topic(cluster, settings.references_topic, create)
        write(cluster, topic, records_for(topic, edits))
