"""`siftline compare`"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import create_model

from siftline.cli import teaching
from siftline.cli.loading import labelled_rows, load_model
from siftline.cli.options import Json, Report, To, with_settings
from siftline.errors import UsageError
from siftline.files.storage import can_be_read_again, display_name, is_folder, open_source, suffix_of
from siftline.settings import EventSettings, RegistrySettings, Settings, SourceSettings
from siftline.settings.connection import ConnectionSettings
from siftline.settings.live import ReferencesTopicSettings
from siftline.settings.load import load_settings
from siftline.settings.sources import MODEL_SOURCES
from siftline.wording import counted, percent, shorten

if TYPE_CHECKING:
    from siftline.analysis.comparing.comparison import Comparison
    from siftline.model.inputs import Reference

# What fits a screen; --json and --report hold the rest.
SHOWN_MOVES = SHOWN_LABELS = 12
_MODEL_HELP = "A saved model's folder, or a config file."
# OLD and NEW say where the models come from, so of the sources' settings only those about reading are flags.
_READING_FIELDS: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in SourceSettings.model_fields.items()
    if name not in MODEL_SOURCES
}
_ReadingSettings = create_model("_ReadingSettings", __config__={"defer_build": True}, **_READING_FIELDS)


@with_settings(
    _ReadingSettings,
    EventSettings,
    ReferencesTopicSettings,
    ConnectionSettings,
    RegistrySettings,
    classifiers="all",
)
def command(
    settings: Settings,
    context: typer.Context,
    old: Annotated[str, typer.Argument(metavar="OLD", help=_MODEL_HELP)],
    new: Annotated[str, typer.Argument(metavar="NEW", help=_MODEL_HELP)],
    file: Annotated[
        str | None,
        typer.Argument(metavar="FILE", help="Texts, with labels or without. - is standard input."),
    ] = None,
    topic: teaching.Input = None,
    limit: teaching.Limit = teaching.LATEST_RECORDS,
    name: Annotated[
        str | None,
        typer.Option(
            "--classifier", metavar="NAME", help="Compare this one of the config files' classifiers."
        ),
    ] = None,
    as_json: Json = False,
    report: Report = None,
    to: To = None,
) -> None:
    """Show which labels move between two models, and who is right.

    Exits with status 1 if the new one is clearly worse on labelled rows. --to writes the rows that move.
    """
    from siftline.analysis.comparing.comparison import PairedRow, compare_rows
    from siftline.analysis.comparing.report import write_report
    from siftline.cli.display import progress, show_json
    from siftline.files.output import write_rows
    from siftline.model.inputs import Reference

    teaching.refuse_to_replace(file, to)
    sides = [_settings_of(each, context.params, name) for each in (old, new)]
    if name is not None and name not in (side.name for side in sides):
        raise UsageError(f"--classifier: no config file here has a classifier {name!r}.")
    # A saved model does not say how to read events, so a config file has the say where there is one.
    reading = sides[0] if _is_config(old) and not _is_config(new) else sides[1]
    if file is None and not (topic or reading.input):
        raise UsageError("There are no texts to compare on. Give a FILE, or --brokers and --input.")
    models = [load_model(side, "text_column", "label_column") for side in sides]
    if file is None or topic:
        rows = [Reference(text, "") for text in teaching.unlabelled_texts(reading, file, topic, limit)]
    else:
        multi_label = any(model.multi_label for model in models)
        rows = _file_rows(file, reading, multi_label, must_have_labels=bool(context.params["label_column"]))
    with progress("Comparing") as advance:
        result = compare_rows(models[0], models[1], rows, advance)
    result.notes.extend(_settings_notes(*sides, both_configs=_is_config(old) and _is_config(new)))
    if file and result.judgement is None:
        result.notes.append(
            f"If the file has labels under another name than {reading.label_column!r}, give --label-column."
        )

    # The files come first, as the reader of a pipe may leave early; the figures come even if a file fails.
    try:
        if report:
            texts = display_name(file) if file else ", ".join(teaching.input_topics(reading, topic))
            write_report(report, result, display_name(old), display_name(new), texts.rsplit("/", 1)[-1])
        if to:
            moved = (
                [text, *(_cell(each, result.multi_label) for each in rest)]
                for text, *rest in result.moved_rows
            )
            write_rows(to, PairedRow._fields, moved)
    finally:
        if as_json:
            figures = asdict(replace(result, moved_rows=[]))
            show_json({key: value for key, value in figures.items() if key != "moved_rows"})
        else:
            _show(result, old, new)
    if result.worse:
        raise typer.Exit(1)


def _is_config(uri: str) -> bool:
    return suffix_of(uri) == ".toml"


def _settings_of(uri: str, given: dict[str, Any], classifier: str | None) -> Settings:
    """As a worker would have them, with this config file or with this `--model`, and the command's flags."""
    flags = {name: given[name] for name in Settings.model_fields if given.get(name) not in (None, (), [])}
    flags = {name: list(value) if isinstance(value, tuple) else value for name, value in flags.items()}
    config = uri if _is_config(uri) else given["config"]
    # One side may have tables where the other has none, as when a worker is given its second classifier.
    has_tables = bool(load_settings(config, flags).classifiers)
    settings = load_settings(config, flags, classifier if has_tables else None, just_one=True)
    if _is_config(uri):
        return settings
    if suffix_of(uri) in (".csv", ".tsv", ".xlsx", ".jsonl", ".json", ".yaml", ".yml") and not is_folder(uri):
        raise UsageError(
            f"{display_name(uri)} is no saved model and no .toml config file. "
            "Save a model from it with `siftline build`, and give that folder."
        )
    return settings.model_copy(update={"model": uri, "dictionary": None, "references": []})


def _file_rows(
    file: str, settings: Settings, multi_label: bool, *, must_have_labels: bool
) -> "list[Reference]":
    """With their labels, if the file has a column for those."""
    from siftline.files.labelled.references import lacks_column
    from siftline.model.inputs import Reference

    with _rereadable(file) as uri:
        # A config file names the columns of its references, and FILE may have the usual ones.
        usual = {
            name: default
            for name, default in (("text_column", "text"), ("label_column", "label"))
            if getattr(settings, name) != default
            and lacks_column(uri, getattr(settings, name), settings.encoding)
            and not (must_have_labels and name == "label_column")
            and not lacks_column(uri, default, settings.encoding)
        }
        settings = settings.model_copy(update=usual)
        if must_have_labels or not lacks_column(uri, settings.label_column, settings.encoding):
            return [row for _, row in labelled_rows(uri, settings, multi_label=multi_label, unlabelled=True)]
        return [Reference(text, "") for text in teaching.unlabelled_texts(settings, uri, None, 0)]


@contextmanager
def _rereadable(file: str) -> Iterator[str]:
    """A look at a pipe's columns would use it up, so it is copied first."""
    if file != "-" and can_be_read_again(file):
        yield file
        return
    with open_source(file) as source, TemporaryDirectory() as folder:
        with (copy := Path(folder, "standard input")).open("wb") as target:
            shutil.copyfileobj(source.stream, target)
        yield str(copy)


def _settings_notes(old: Settings, new: Settings, *, both_configs: bool) -> list[str]:
    notes = []
    if bool(old.references_topic) != bool(new.references_topic):
        side = "old" if old.references_topic else "new"
        notes.append(f"Only the {side} model has a references topic. --references-topic gives it to both.")
    if both_configs and old.text_fields != new.text_fields:
        notes.append("The two have different text_fields. Both were given the text that the new one reads.")
    return notes


def _cell(labels: tuple[str, ...] | None, multi_label: bool) -> tuple[str, ...] | str | None:
    if multi_label:
        return labels
    return labels[0] if labels else None


def _show(result: "Comparison", old: str, new: str) -> None:
    from siftline.cli.display import show, show_table, title_of_part

    judged = result.judgement
    for word, uri, side in (("Old", old, result.old), ("New", new, result.new)):
        show(
            f"{word}: {display_name(uri)}, model {side.version}, "
            f"{counted(side.labels, 'label')}, {counted(side.references, 'reference')}"
        )
    outcome = f": {judged.new_better:,} for the better, {judged.old_better:,} for the worse" if judged else ""
    show(
        f"Moved: {result.moved:,} of {counted(result.rows, 'text')} ({percent(result.moved / result.rows)})"
        + outcome,
        result.conclusion(),
        *(f"Note: {note}" for note in result.notes),
    )
    show_table(
        title_of_part("Moves, commonest first", SHOWN_MOVES, len(result.moves)),
        ["old", "new", ">texts", *([">old right", ">new right"] if judged else []), "example"],
        [
            (
                move.old or "(no label)",
                move.new or "(no label)",
                move.rows,
                *([move.old_right, move.new_right] if judged else []),
                shorten(move.examples[0]),
            )
            for move in result.moves[:SHOWN_MOVES]
        ],
    )
    changed = [(label, each) for label, each in result.labels.items() if each.lost or each.gained]
    show_table(
        title_of_part("Labels that change most", SHOWN_LABELS, len(changed)),
        ["label", ">old", ">new", ">lost", ">gained", *([">old F1", ">new F1"] if judged else [])],
        [
            (
                *(label, each.old, each.new, each.lost, each.gained),
                *(map(percent, (each.old_f1, each.new_f1)) if judged else ()),
            )
            for label, each in changed[:SHOWN_LABELS]
        ],
    )
