"""`siftline references add|remove|list`"""

import logging
from collections.abc import Iterable
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from siftline.cli.loading import labelled_rows
from siftline.cli.options import To, with_settings
from siftline.errors import InputError, UsageError
from siftline.settings import ModelOptions, Settings, SourceSettings
from siftline.settings.connection import ConnectionSettings
from siftline.settings.events import TextSettings
from siftline.settings.live import ReferencesTopicSettings
from siftline.wording import counted

if TYPE_CHECKING:
    from siftline.api import Classifier
    from siftline.model.inputs import Reference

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
@with_settings(ReferencesTopicSettings, ConnectionSettings, SourceSettings, ModelOptions, TextSettings)
def add(
    settings: Settings,
    file: File = None,
    text: Text = None,
    label: Annotated[
        str | None, typer.Option(help="The label of --text. In multi_label mode: a|b, or [] for none.")
    ] = None,
    create_topics: Create = False,
    force: Annotated[
        bool, typer.Option("--force", help="Add a new label though it looks like a slip.")
    ] = False,
) -> None:
    """Add references, or change their labels. Rows with a blank label are skipped.

    A new label that looks like a slip for another is refused. Give the workers' --dictionary, --references or
    --model to have their labels count too, and to hear where a pinned term overrides a reference.
    """
    from siftline.files.labelled.label_cells import distinct_labels, labels_in
    from siftline.files.storage import display_name
    from siftline.live.references.edits import (
        additions,
        edit,
        overridden,
        records_for,
        refuse_slips,
        refuse_unsaid_mode,
    )
    from siftline.live.references.topic import open_references_topic, read_store
    from siftline.model.inputs import labels_of
    from siftline.stream.kafka.clients import connect
    from siftline.stream.kafka.topics import write

    model, rows = _workers_files(settings, file is not None)
    several = model.multi_label if model else settings.mode == "multi_label"
    if file is not None and text is None and label is None:
        edits, skipped = additions(labelled_rows(file, settings, multi_label=several, unlabelled=True))
        if not edits:
            raise InputError(
                f"{display_name(file)}: no row has a text and a label. Fill in {settings.label_column!r}."
            )
    elif file is None and text is not None and label is not None:
        parts = labels_in(label, "--label", settings.label_separator) if several else None
        edits, skipped = [edit("--text", text, label.strip() if parts is None else distinct_labels(parts))], 0
    else:
        raise UsageError("give either a FILE, or --text with --label")
    dictionary = model.dictionary if model else None
    known = {each for row in rows for each in row.labels}.union(dictionary.labels if dictionary else ())
    with closing(connect(settings)) as cluster:
        topic = open_references_topic(
            cluster, settings.references_topic, create_topics or settings.create_topics
        )
        if not force:
            store = read_store(cluster, topic)
            known.update(each for _, given, _ in store.listing() for each in labels_of(given or ()))
            if not (model or settings.mode):
                refuse_unsaid_mode(edits, known, settings.label_separator, has_lists=store.has_lists())
            refuse_slips(edits, sorted(known), settings.max_labels)
        write(cluster, topic, records_for(topic, edits))

    labels = counted(len({name for each in edits for name in labels_of(each.record.label or ())}), "label")
    print(f"Added {counted(len(edits), 'reference')} under {labels} to {settings.references_topic}.")
    if skipped:
        print(f"Skipped {counted(skipped, 'row')} without a label or a text.")
    if model is None or dictionary is None:
        print("A pinned term overrides a reference: give --dictionary to check for that.")
    else:
        for line in overridden(edits, dictionary, clean=model.options.cleans):
            log.warning("%s", line)


@app.command()
@with_settings(ReferencesTopicSettings, ConnectionSettings, SourceSettings, ModelOptions, TextSettings)
def remove(
    settings: Settings,
    file: File = None,
    text: Text = None,
    force: Annotated[
        bool, typer.Option("--force", help="Mark a text as removed though it is not found.")
    ] = False,
) -> None:
    """Remove texts from the references, rows of the workers' files included.

    A removal stores its text, so a text must be found first: in the topic, or in the workers' --references or
    --model.
    """
    from siftline.files.labelled.references import read_texts
    from siftline.files.storage import display_name
    from siftline.live.references.edits import edit, records_for
    from siftline.live.references.topic import open_references_topic, read_store
    from siftline.model.text.normalising import text_key
    from siftline.stream.kafka.clients import connect
    from siftline.stream.kafka.topics import write

    if file is not None and text is None:
        texts = dict.fromkeys(
            read_texts(file, settings.text_column, settings.encoding, settings.chosen_text_fields)
        )
        edits = [edit(display_name(file), each, None) for each in texts]
    elif file is None and text is not None:
        edits = [edit("--text", text, None)]
    else:
        raise UsageError("give either a FILE or --text")
    by_key = {text_key(each.record.text): each for each in edits}
    with closing(connect(settings)) as cluster:
        topic = open_references_topic(cluster, settings.references_topic)
        missing = set() if force else by_key.keys() - read_store(cluster, topic).mentioned(by_key)
        if missing:
            _, rows = _workers_files(settings, file is not None)
            missing.difference_update(text_key(row.text) for row in rows)
        found = [each for key, each in by_key.items() if key not in missing]
        if found or not missing:
            write(cluster, topic, records_for(topic, found))
            print(f"Marked {counted(len(found), 'text')} as removed in {settings.references_topic}.")
    if missing:
        number = next(number for number, key in enumerate(by_key, 1) if key in missing)
        what = (
            f"{counted(len(missing), 'text')} of {display_name(file)} (first: text {number})"
            if file
            else "the text"
        )
        has_files = settings.references or settings.model
        raise InputError(
            f"Not found in {settings.references_topic}{' or in the files given' if has_files else ''}, "
            f"so neither removed nor stored: {what}. Check the wording. For a row of the workers' files, "
            "give their --references or --model, or insist with --force."
        )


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


def _workers_files(settings: Settings, has_file: bool) -> "tuple[Classifier | None, Iterable[Reference]]":
    """A model with the given files' terms, and those files' rows, those beyond the bounds too."""
    from siftline.cli.loading import for_references
    from siftline.files.labelled.references import read_references
    from siftline.loading import load_classifier

    if settings.model:
        model = load_classifier(settings)
        return model, chain(model.references, *model.lineage.corrections)
    terms_only = None
    if settings.dictionary:
        # Through a model, so that settings such as `match` apply as they do in a worker.
        terms_only = load_classifier(settings.model_copy(update={"references": []}))
    if not settings.references:
        return terms_only, ()
    own = for_references(settings, "text_column", "label_column") if has_file else settings
    several = terms_only.multi_label if terms_only else settings.mode == "multi_label"
    reading = own.text_column, own.label_column, own.encoding, own.label_separator if several else None
    return terms_only, read_references(own.references, *reading)
