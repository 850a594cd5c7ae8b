"""Texts and their labels, in plain rows and as fastText, Label Studio and doccano write them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from siftline.errors import InputError
from siftline.files.labelled.label_cells import JoinedLabels, labels_in
from siftline.files.rows import find_spelling, is_json, json_objects, read_rows, text_cell, with_columns
from siftline.files.storage import SPREADSHEET, Source
from siftline.files.tables.reading import (
    WORKBOOKS,
    MissingColumn,
    Row,
    remembered_column_key,
    starts_with_header,
)
from siftline.model.text.normalising import label_key
from siftline.paths import NotText, find_text, parse_path, quoted
from siftline.wording import listed

PICKED, AT_RANDOM = "picked", "random"
"""The column, and its value, with which `siftline review` marks a question that it drew at random."""
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
# Other names that doccano has given to the usual columns.
_DOCCANO_NAMES = {"text": ["data"], "label": ["labels", "cats"]}
# What Label Studio adds to each row of its CSV and JSON-MIN exports.
_STUDIO_MARKS = ("annotation_id", "annotator")
_STUDIO_COLUMNS = {*_STUDIO_MARKS, "id", "created_at", "updated_at", "lead_time", "agreement"}


class Annotated(NamedTuple):
    """A text with the labels that one row gives it: none, one or several."""

    place: str
    text: str
    labels: list[str] | None
    """None where nobody has answered."""
    machine: bool = False
    random: bool = False
    """Whether it is a question that was drawn at random."""
    author: str | None = None


def read_annotated(
    source: Source, text_column: str, label_column: str | None, separator: str | None = None
) -> Iterator[Annotated]:
    """Every row of the file. Without a `label_column`, only the texts are read.

    A table's labels are split at the `separator`, if there is one.
    """
    if is_fasttext(source):
        return _fasttext_lines(source)
    if is_json(source):
        return _json_rows(source, text_column, label_column)
    return _table_rows(source, text_column, label_column, separator)


def read_at_paths(
    source: Source,
    fields: Sequence[str],
    text_column: str,
    label_column: str | None,
    separator: str | None = None,
) -> Iterator[Annotated]:
    """Every row, with the text that these paths find. A JSON row that has none keeps its text column."""
    paths, labels = list(map(parse_path, fields)), [label_column] if label_column else []
    if is_json(source):
        rows: Iterable[Row] = (with_columns(row, labels) for row in json_objects(source, labels or fields))
    else:
        rows = read_rows(source, [*(path.column for path in paths), *labels])
        paths = [parse_path(quoted(path.column)) for path in paths]
    for row in rows:
        try:
            text = find_text(row.cells, paths)
        except NotText as error:
            raise InputError(f"{row.place}: {error}.") from None
        row.cells[text_column] = row.cells.get(text_column, "") if text is None else text
        yield _annotated(row, text_column, label_column, None if is_json(source) else separator)


def has_column(source: Source, column: str) -> bool:
    """Whether the file's first row has a text or a label under this name."""
    if is_fasttext(source):
        return True  # It has no names, so any will do.
    try:
        first = next(json_objects(source, [column]) if is_json(source) else read_rows(source, [column]), None)
    except MissingColumn:
        return False
    if first is None or find_spelling(first.cells, column):
        return True
    if _is_studio_task(first, column):
        return column in ("text", "label") or f'"{column}"'.encode() in source.head
    return any(name in first.cells for name in _DOCCANO_NAMES.get(column, ()))


def is_fasttext(source: Source) -> bool:
    """Labels stand first in a line, or anywhere in a line of a file that is not named as a table."""
    if source.suffix in WORKBOOKS or is_json(source):
        return False
    if source.suffix in (".csv", ".tsv"):
        return bool(re.match(r"__label__[^\s,;|]+\s", source.start))
    return bool(_FASTTEXT_LABEL.search(source.start.partition("\n")[0]))


def _fasttext_lines(source: Source) -> Iterator[Annotated]:
    for number, line in enumerate(source.lines(SPREADSHEET), 1):
        text = _FASTTEXT_LABEL.sub("", line).strip()
        yield Annotated(f"{source.name}, line {number}", text, _FASTTEXT_LABEL.findall(line) or None)


def _json_rows(source: Source, text_column: str, label_column: str | None) -> Iterator[Annotated]:
    columns = [text_column, label_column] if label_column else [text_column]
    from_studio = all(f'"{mark}"'.encode() in source.head for mark in _STUDIO_MARKS)
    for row in json_objects(source, columns):
        if _is_studio_task(row, text_column):
            yield from _studio_task(row, text_column, label_column)
            continue
        for column in columns:
            if column not in row.cells and not find_spelling(row.cells, column):
                other = next((name for name in _DOCCANO_NAMES.get(column, ()) if name in row.cells), None)
                if other:
                    row.cells[column] = row.cells.pop(other)
        if from_studio and label_column:
            row = _with_studio_label(with_columns(row, [text_column]), text_column, label_column)
        yield _annotated(with_columns(row, columns), text_column, label_column)


def _table_rows(
    source: Source, text_column: str, label_column: str | None, separator: str | None
) -> Iterator[Annotated]:
    if text_column == "text" and not starts_with_header(source, ["text"]):
        text_column = "data" if starts_with_header(source, ["id", "data", "label"]) else "text"
    rows: Iterable[Row]
    if label_column and starts_with_header(source, _STUDIO_MARKS):
        rows = (
            _with_studio_label(row, text_column, label_column) for row in read_rows(source, [text_column])
        )
    else:
        rows = read_rows(source, [text_column, label_column] if label_column else [text_column])
    joined = JoinedLabels(separator)
    for row in rows:
        annotated = _annotated(row, text_column, label_column, separator)
        for label in annotated.labels or ():
            joined.note(row.place, label, beside_id="id" in row.cells)
        yield annotated
    joined.refuse_any()


def _annotated(
    row: Row, text_column: str, label_column: str | None, separator: str | None = None
) -> Annotated:
    marks = {
        (name, label_key(value).rstrip("."))
        for key, value in row.cells.items()
        if isinstance(value, str)
        and key not in (text_column, label_column)
        and (name := remembered_column_key(key)) in ("source", PICKED)
    }
    machine, random = ("source", "machine") in marks, (PICKED, AT_RANDOM) in marks
    labels = (
        labels_in(row.cells[label_column], f"{row.place}: {label_column!r}", separator)
        if label_column
        else None
    )
    text = "" if row.cells[text_column] is None else text_cell(row, text_column)
    column = find_spelling(row.cells, "author")
    author = row.cells[column] if column not in (None, text_column, label_column) else None
    author = str(author).strip() if isinstance(author, str | int) else None
    return Annotated(row.place, text, labels, machine, random, author or None)


def _with_studio_label(row: Row, text_column: str, label_column: str) -> Row:
    """Label Studio names the labels' column for the project's question, such as `sentiment`."""
    name = find_spelling(row.cells, label_column)
    if name is None:
        others = [key for key in row.cells if key not in _STUDIO_COLUMNS and key != text_column]
        if len(others) > 1 or (others and label_column != "label"):
            raise MissingColumn(
                f"{row.place}: no {label_column!r} among {listed(others)}. Name one with --label-column."
            )
        if not others:
            return Row(row.place, row.cells | {label_column: None})
        [name] = others
    return Row(row.place, row.cells | {label_column: row.cells[name]})


def _is_studio_task(row: Row, text_column: str) -> bool:
    """Whether the row is from Label Studio's full export, in which the text is one level down."""
    cells = row.cells
    answers = cells.get("annotations", cells.get("completions"))
    return isinstance(cells.get("data"), dict) and isinstance(answers, list) and text_column not in cells


def _studio_task(task: Row, text_column: str, label_column: str | None) -> Iterator[Annotated]:
    """A row for each label that annotators gave, as in the CSV export. Predictions are no answers."""
    data = task.cells["data"]
    if text_column == "text" and len(data) == 1:
        data = {text_column: next(iter(data.values()))}
    text = text_cell(with_columns(Row(task.place, data), [text_column]), text_column)
    answers: list[list[str]] = []
    if label_column:
        try:
            given = task.cells.get("annotations", task.cells.get("completions", ()))
            made = [each for each in given if not (each.get("was_cancelled") or each.get("skipped"))]
            for annotation in [each for each in made if each.get("ground_truth")] or made:
                labels = _studio_choices(task.place, annotation.get("result") or [], label_column)
                if labels not in answers:
                    answers.append(labels)
        except (AttributeError, KeyError, TypeError):
            raise InputError(
                f"{task.place}: these are not Label Studio's annotations. Export them again."
            ) from None
    # An annotation without a choice says that no label fits, unless another has one.
    for chosen in [each for each in answers if each] or answers:
        yield Annotated(task.place, text, chosen)
    if not answers:
        yield Annotated(task.place, text, None)


def _studio_choices(place: str, results: list[Any], label_column: str) -> list[str]:
    """The answer to the question that is named as the label column, or else to the only question."""
    by_question: dict[str, list[Any]] = {}
    for result in results:
        if "choices" in result.get("value", ()):
            by_question.setdefault(str(result.get("from_name")), []).append(result["value"]["choices"])
    questions = [
        name for name in by_question if remembered_column_key(name) == remembered_column_key(label_column)
    ]
    if not questions and label_column == "label":
        questions = list(by_question)
    if len(questions) > 1:
        raise InputError(f"{place}: there are answers to {listed(questions)}. Name one with --label-column.")
    chosen = chain.from_iterable(by_question[name] for name in questions)
    return [label for choices in chosen for label in labels_in(choices, f"{place}: the choice") or ()]
