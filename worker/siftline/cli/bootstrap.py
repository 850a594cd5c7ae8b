"""`siftline bootstrap`"""

import sys
from typing import Annotated

import typer

from siftline.cli.options import To, with_settings
from siftline.errors import InputError, UsageError
from siftline.files.storage import display_name
from siftline.settings import ModelOptions, Settings, SourceSettings
from siftline.wording import counted, listed, printable

COLUMNS = ("text", "label", "source", "confidence")


@with_settings(SourceSettings, ModelOptions)
def command(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Unlabelled text: a table, JSON Lines or lines.")
    ],
    settings: Settings,
    per_label: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="NUMBER", help="Most rows for a label. Unset: its share of max_references."
        ),
    ] = None,
    to: To = None,
) -> None:
    """Pre-annotate unlabelled text from the dictionary into a reference file.

    Rows are marked source=machine. Clear that cell in each row that you have checked. Without --to, prints
    JSON Lines.
    """
    from siftline.cli.display import put_rows
    from siftline.cli.loading import load_model
    from siftline.files.references import read_texts
    from siftline.teaching.bootstrap import bootstrap

    if settings.dictionary is None:
        raise UsageError("bootstrap labels from a dictionary alone: give --dictionary.")
    model = load_model(settings.model_copy(update={"references": None, "model": None}))
    most = per_label or max(1, settings.max_references // len(model.labels))
    chosen = bootstrap(model, read_texts(file, settings.text_column, settings.encoding), most)
    rows = [(text, label, "machine", score) for each in chosen.values() for text, label, score in each]
    if not rows:
        raise InputError(
            f"{display_name(file)}: the dictionary labels none of its texts. Add terms that they use."
        )
    put_rows(to, COLUMNS, rows)
    size = max(map(len, chosen.values()))
    note = f"{counted(len(rows), 'machine-labelled row')}, {size:,} for each label."
    if short := [label for label, each in chosen.items() if len(each) < size]:
        note += f" Too few texts match {listed(short)}: add terms or examples there."
    print(printable(note), file=sys.stderr)
