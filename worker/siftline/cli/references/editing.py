"""`siftline references add|remove`"""

import logging
from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from siftline.cli.loading import TOPIC_SETTINGS
from siftline.cli.options import with_settings
from siftline.cli.references.shared import File, Text, given_texts, opened_topic
from siftline.errors import InputError, UsageError
from siftline.settings import ModelOptions, Settings, SourceSettings
from siftline.settings.events import TextSettings
from siftline.settings.live import AuthorSettings
from siftline.wording import counted

if TYPE_CHECKING:
    from siftline.api import Classifier
    from siftline.model.inputs import Reference

log = logging.getLogger(__name__)

Create = Annotated[
    bool, typer.Option("--create-topics", help="Create the topic, compacted, if it is missing.")
]


@with_settings(*TOPIC_SETTINGS, AuthorSettings, SourceSettings, ModelOptions, TextSettings)
def add(
    settings: Settings,
    file: File = None,
    text: Text = None,
    label: Annotated[
        str | None, typer.Option(help="The label of --text. In multi_label mode: a|b, or [] for none.")
    ] = None,
    create_topics: Create = False,
    force: Annotated[
        bool, typer.Option("--force", help="Add a new label though it looks like a slip, or an erased text.")
    ] = False,
) -> None:
    """Add references, or change their labels. Rows with a blank label are skipped.

    A row's own `author` column counts before --author.

    A new label that looks like a slip for another is refused. Give the workers' --dictionary, --references or
    --model to have their labels count too, and to hear where a pinned term overrides a reference.
    """
    from siftline.files.labelled.label_cells import distinct_labels, labels_in
    from siftline.files.labelled.references import read_marked
    from siftline.files.storage import display_name
    from siftline.live.references.edits import (
        additions,
        default_author,
        edit,
        overridden,
        records_for,
        refuse_slips,
        refuse_unsaid_mode,
    )
    from siftline.live.references.history import read_history
    from siftline.model.inputs import labels_of
    from siftline.stream.kafka.topics import read_to_end, write

    model, rows = _workers_files(settings, file is not None)
    several = model.multi_label if model else settings.mode == "multi_label"
    author = settings.author or default_author()
    if file is not None and text is None and label is None:
        marked = read_marked(
            file,
            settings.text_column,
            settings.label_column,
            settings.encoding,
            settings.chosen_text_fields,
            settings.label_separator if several else None,
        )
        edits, skipped = additions((row.place, reference, row.author or author) for row, reference in marked)
        if not edits:
            raise InputError(
                f"{display_name(file)}: no row has a text and a label. Fill in {settings.label_column!r}."
            )
    elif file is None and text is not None and label is not None:
        parts = labels_in(label, "--label", settings.label_separator) if several else None
        given = label.strip() if parts is None else distinct_labels(parts)
        edits, skipped = [edit("--text", text, given, author=author)], 0
    else:
        raise UsageError("give either a FILE, or --text with --label")
    dictionary = model.dictionary if model else None
    known = {each for row in rows for each in row.labels}.union(dictionary.labels if dictionary else ())
    with opened_topic(settings, create=create_topics or settings.create_topics) as (cluster, topic):
        by_key = {each.record.identity: each for each in edits}
        pasts, in_topic = read_history(read_to_end(cluster, topic), by_key)
        if not force:
            known.update(chain.from_iterable(map(labels_of, in_topic)))
            if not (model or settings.mode):
                has_lists = any(isinstance(each, tuple) for each in in_topic)
                refuse_unsaid_mode(edits, known, settings.label_separator, has_lists=has_lists)
            refuse_slips(edits, sorted(known), settings.max_labels)
        erased = {key for key, past in pasts.items() if past.erased and not force}
        edits = [
            each._replace(record=pasts[key].followed_by(each.record)) if key in pasts else each
            for key, each in by_key.items()
            if key not in erased
        ]
        if not edits:
            raise InputError("That was erased, so nothing was written. Insist with --force.")
        write(cluster, topic, records_for(topic, edits))

    labels = counted(len({name for each in edits for name in labels_of(each.record.label or ())}), "label")
    print(f"Added {counted(len(edits), 'reference')} under {labels} to {settings.references_topic}.")
    if erased:
        print(f"Skipped {counted(len(erased), 'erased text')}. --force would add them again.")
    if skipped:
        print(f"Skipped {counted(skipped, 'row')} without a label or a text.")
    if model is None or dictionary is None:
        print("A pinned term overrides a reference: give --dictionary to check for that.")
    else:
        for line in overridden(edits, dictionary, clean=model.options.cleans):
            log.warning("%s", line)


@with_settings(*TOPIC_SETTINGS, AuthorSettings, SourceSettings, ModelOptions, TextSettings)
def remove(
    settings: Settings,
    file: File = None,
    text: Text = None,
    force: Annotated[
        bool, typer.Option("--force", help="Mark a text as removed though it is not found.")
    ] = False,
) -> None:
    """Remove texts from the references, rows of the workers' files included.

    A removal holds only the text's key, so it must have the very wording. The text is therefore looked for
    first: in the topic, or in the workers' --references or --model.
    """
    from siftline.files.storage import display_name
    from siftline.live.references.edits import default_author
    from siftline.live.references.history import read_history
    from siftline.live.references.records import Removal
    from siftline.model.text.normalising import text_key
    from siftline.stream.kafka.topics import read_to_end, write

    by_key, author = given_texts(settings, file, text), settings.author or default_author()
    with opened_topic(settings) as (cluster, topic):
        pasts = read_history(read_to_end(cluster, topic), by_key).pasts
        missing = set() if force else by_key.keys() - pasts.keys()
        if missing:
            _, rows = _workers_files(settings, file is not None)
            missing.difference_update(text_key(row.text) for row in rows)
        found = [key for key in by_key if key not in missing]
        if found or not missing:
            removals = (Removal(text_key=key, label=None, author=author) for key in found)
            # A removal over an erasure would let `undo` bring the text back.
            records = [
                (past.followed_by(each) if past else each).to_record()
                for each in removals
                if not ((past := pasts.get(each.identity)) and past.erased)
            ]
            write(cluster, topic, records)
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
            f"so not removed: {what}. Check the wording. For a row of the workers' files, "
            "give their --references or --model, or insist with --force."
        )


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
