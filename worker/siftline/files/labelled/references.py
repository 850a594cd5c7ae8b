"""Labelled examples, and texts that have no label yet."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeGuard

from siftline.errors import InputError, UsageError
from siftline.files.labelled.exports import Annotated, has_column, is_fasttext, read_annotated, read_at_paths
from siftline.files.labelled.label_cells import distinct_labels, only_label
from siftline.files.labelled.merging import merged
from siftline.files.rows import TABLES, is_json
from siftline.files.storage import SPREADSHEET, Source, Uri, can_be_read_again, display_name, open_source
from siftline.files.tables.reading import column_key, starts_with_header
from siftline.model.inputs import Label, Reference, labels_of
from siftline.model.references.column_check import vetted
from siftline.model.text.labels import label_fault, tidy_label
from siftline.paths import parse_path
from siftline.wording import counted

log = logging.getLogger(__name__)

# One file of several is read no further than this. The model's own bound is checked once they are merged.
_MOST_LABELS = 100_000
_HINT_FOR_NO_LABEL = ". Write [] where a text has no label."
_FORMULA_ERRORS = {"#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!"}


class NoRows(InputError):
    """A table that holds no more than its header."""


def read_labelled(
    uri: Uri,
    text_column: str = "text",
    label_column: str = "label",
    encoding: str | None = None,
    separator: str | None = None,
    *,
    unlabelled: bool = False,
    text_fields: Sequence[str] = (),
) -> Iterator[tuple[str, Reference]]:
    """Every row with its place in the file, those with a blank text too.

    A row without a label is a question that nobody has answered yet. It is left out with a notice, unless
    `unlabelled` lets it through with the label "". A `separator` stands for multi_label mode: an answer's
    label is then a tuple, which may be empty, and a table's cells are split there.
    """
    marked = read_marked(uri, text_column, label_column, encoding, text_fields, separator)
    rows = ((row.place, reference) for row, reference in marked)
    return (
        rows
        if unlabelled
        else _filled_in(rows, "label", label_column, _HINT_FOR_NO_LABEL if separator else "")
    )


def read_marked(
    uri: Uri,
    text_column: str,
    label_column: str,
    encoding: str | None,
    text_fields: Sequence[str] = (),
    separator: str | None = None,
) -> Iterator[tuple[Annotated, Reference]]:
    """Every row as it was read, with its marks, and as a reference. The label may be blank."""
    if column_key(text_column) == column_key(label_column):
        raise UsageError(f"--text-column and --label-column both name {text_column!r}.")
    with open_source(uri, encoding) as source:
        empty = True
        for row in _annotated_rows(uri, source, text_fields, text_column, label_column, separator):
            place, text, labels = row[:3]
            label: Label = ""
            if labels is not None and separator:
                label = distinct_labels(labels)
            elif labels:
                label = labels[0].strip() if len(labels) == 1 else only_label(labels, place)
            if not text.strip() and not any(map(tidy_label, labels_of(label))):
                continue
            for each in labels_of(label):
                if each and (fault := label_fault(each)):
                    raise InputError(f"{place}: {label_column!r} {fault}. Type the label again.")
                if each in _FORMULA_ERRORS:
                    raise InputError(f"{place}: {label_column!r} is {each}. Mend the formula that gave it.")
            empty = False
            yield row, Reference(text, label, row.machine, random=row.random)
        if empty:
            raise NoRows(f"{source.name}: the file has no rows.")


def _annotated_rows(
    uri: Uri,
    source: Source,
    text_fields: Sequence[str],
    text_column: str,
    label_column: str | None,
    separator: str | None = None,
) -> Iterator[Annotated]:
    """`text_fields` often come from a worker's settings, so a table without them keeps its text column."""
    if text_fields and not is_json(source) and not is_fasttext(source):
        first = parse_path(text_fields[0]).column
        if lacks_column(uri, first, source.code_page) and not lacks_column(
            uri, text_column, source.code_page
        ):
            text_fields = ()
    if text_fields and not is_fasttext(source) and text_fields != [text_column]:
        return read_at_paths(source, text_fields, text_column, label_column, separator)
    return read_annotated(source, text_column, label_column, separator)


def _filled_in(
    rows: Iterable[tuple[str, Reference]], part: Literal["text", "label"], column: str, hint: str = ""
) -> Iterator[tuple[str, Reference]]:
    """The rows in which `part` is not blank. Where it is blank in all, the wrong column or file was meant."""
    usable, blank, first_blank = False, 0, ""
    for place, reference in rows:
        if reference.text.strip() if part == "text" else reference.label != "":
            usable = True
            yield place, reference
        else:
            blank, first_blank = blank + 1, first_blank or place
    if not usable:
        raise InputError(
            f"{first_blank}: {column!r} is empty, here and in every other row. "
            f"Fill it in and save the file, or name another column with --{part}-column."
        )
    if blank:
        log.warning(
            "%s: the %s is empty; %s like this left out%s", first_blank, part, counted(blank, "row"), hint
        )


def read_references(
    uris: Uri | Sequence[Uri],
    text_column: str = "text",
    label_column: str = "label",
    encoding: str | None = None,
    separator: str | None = None,
) -> Iterator[Reference]:
    """The rows of one file or of several that can serve as references.

    `source=machine` marks those that no person labelled. For one text a later file wins, but a person's row
    always beats a machine's.
    """

    def usable(file: ReferenceFile) -> Iterator[Reference]:
        rows = (row for _, row in _filled_in(read_labelled(*file), "text", file.text_column))
        # Among the rows of the others, one file's swapped columns would not show.
        return vetted(rows, (), _MOST_LABELS, display_name(file.uri)) if len(files) > 1 else rows

    files = reference_files(uris, text_column, label_column, encoding, separator)
    return merged([usable(file) for file in files])


class ReferenceFile(NamedTuple):
    """A file and how to read it: the arguments of `read_labelled`."""

    uri: Uri
    text_column: str
    label_column: str
    encoding: str | None
    separator: str | None


def reference_files(
    uris: Uri | Sequence[Uri],
    text_column: str,
    label_column: str,
    encoding: str | None,
    separator: str | None = None,
) -> list[ReferenceFile]:
    """Of several files, one that lacks a chosen column keeps the usual one: a draft beside an export."""
    files = [uris] if isinstance(uris, str | os.PathLike) else uris

    def column(uri: Uri, chosen: str, usual: str) -> str:
        if len(files) == 1 or chosen == usual or not lacks_column(uri, chosen, encoding):
            return chosen
        return chosen if lacks_column(uri, usual, encoding) else usual

    return [
        ReferenceFile(
            uri, column(uri, text_column, "text"), column(uri, label_column, "label"), encoding, separator
        )
        for uri in files
    ]


def names_files(references: object) -> TypeGuard[Uri | Sequence[Uri]]:
    """Whether these references are a file or a list of files, and not the rows themselves."""
    files = references if isinstance(references, list | tuple) else [references]
    return bool(files) and all(isinstance(each, str | os.PathLike) for each in files)


def lacks_column(uri: Uri, column: str, encoding: str | None = None) -> bool:
    """False for a pipe, which a look would use up."""
    if not can_be_read_again(uri):
        return False
    with open_source(uri, encoding) as source:
        return not has_column(source, column)


def is_plain_text(source: Source, columns: Sequence[str]) -> bool:
    """Whether each line is a text. Excel saves tables as .txt too, and those start with their header."""
    return not (source.suffix in TABLES or is_json(source) or starts_with_header(source, columns))


def read_texts(
    uri: Uri, text_column: str = "text", encoding: str | None = None, text_fields: Sequence[str] = ()
) -> Iterator[str]:
    """The texts that are not blank, from a column, or from a file with one text on each line."""
    with open_source(uri, encoding) as source:
        if is_plain_text(source, [text_column]) and not is_fasttext(source):
            texts = (line.strip() for line in source.lines(SPREADSHEET))
        else:
            texts = (row.text for row in _annotated_rows(uri, source, text_fields, text_column, None))
        yield from (text for text in texts if text.strip())
