"""Labelled examples, and texts that have no label yet."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from siftline.errors import InputError, UsageError
from siftline.files.rows import TABLES, is_json, read_rows, text_cell
from siftline.files.storage import SPREADSHEET, Source, Uri, is_remote, open_source
from siftline.files.tables import MissingColumn, column_key, starts_with_header
from siftline.model.inputs import Reference
from siftline.model.text.labels import label_fault, tidy_label
from siftline.wording import counted

log = logging.getLogger(__name__)

_FORMULA_ERRORS = {"#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!"}


def read_labelled(
    uri: Uri, text_column: str = "text", label_column: str = "label", *, unlabelled: bool = False
) -> Iterator[tuple[str, Reference]]:
    """Every row with its place in the file, those with a blank text too.

    A row without a label is refused, unless `unlabelled` lets it through with the label "".
    """
    if column_key(text_column) == column_key(label_column):
        raise UsageError(f"--text-column and --label-column both name {text_column!r}.")
    with open_source(uri) as source:
        empty = True
        for row in read_rows(source, (text_column, label_column)):
            text, label = text_cell(row, text_column), text_cell(row, label_column).strip()
            if not text.strip() and not tidy_label(label):
                continue
            if label and (fault := label_fault(label)):
                raise InputError(f"{row.place}: {label_column!r} {fault}. Type the label again.")
            if not label and not unlabelled:
                raise InputError(
                    f"{row.place}: {label_column!r} is empty. Give the row a label, or delete it."
                )
            if label in _FORMULA_ERRORS:
                raise InputError(f"{row.place}: {label_column!r} is {label}. Mend the formula that gave it.")
            machine = any(
                str(value).lower() == "machine" and column_key(key) == "source"
                for key, value in row.cells.items()
                if key not in (text_column, label_column)
            )
            empty = False
            yield row.place, Reference(text, label, machine)
        if empty:
            raise InputError(f"{source.name}: the file has no rows.")


def read_references(uri: Uri, text_column: str = "text", label_column: str = "label") -> Iterator[Reference]:
    """The rows that can serve as references. `source=machine` marks those that no person labelled."""
    usable, blank, first_blank = False, 0, ""
    for place, reference in read_labelled(uri, text_column, label_column):
        if reference.text.strip():
            usable = True
            yield reference
        else:
            blank, first_blank = blank + 1, first_blank or place
    if not usable:
        raise InputError(f"{first_blank}: {text_column!r} is empty, here and in every other row.")
    if blank:
        log.warning("%s: the text is empty; %s like this left out", first_blank, counted(blank, "row"))


def lacks_column(uri: Uri, column: str) -> bool:
    """False for a pipe, which a look would use up."""
    if not (is_remote(uri) or Path(uri).expanduser().is_file()):
        return False
    with open_source(uri) as source:
        try:
            next(read_rows(source, [column]), None)
        except MissingColumn:
            return True
    return False


def is_plain_text(source: Source, columns: Sequence[str]) -> bool:
    """Whether each line is a text. Excel saves tables as .txt too, and those start with their header."""
    return not (source.suffix in TABLES or is_json(source) or starts_with_header(source, columns))


def read_texts(uri: Uri, text_column: str = "text") -> Iterator[str]:
    """The texts that are not blank, from a column, or from a file with one text on each line."""
    with open_source(uri) as source:
        if is_plain_text(source, [text_column]):
            texts = (line.strip() for line in source.lines(SPREADSHEET))
        else:
            texts = (text_cell(row, text_column) for row in read_rows(source, [text_column]))
        yield from (text for text in texts if text.strip())
