"""A person's answers, from files or from Python objects."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from siftline.errors import InputError
from siftline.files.labelled.exports import AT_RANDOM, PICKED
from siftline.files.labelled.label_cells import given_label
from siftline.files.labelled.references import NoRows, lacks_column, read_marked
from siftline.files.storage import Uri, display_name, is_remote
from siftline.model.inputs import Label, Reference
from siftline.model.text.normalising import text_key

log = logging.getLogger(__name__)


class Answer(NamedTuple):
    """A text with the label that a person gave it or, in multi_label mode, a tuple of them."""

    text: str
    label: Label
    random: bool = False
    """Whether the text was drawn at random. The accuracy estimate rests on such answers."""


Answers = Uri | Iterable[Uri | Answer | Reference | tuple[str, Any] | Mapping[str, Any]]


def read_answers(
    given: Answers,
    text_column: str = "text",
    label_column: str = "label",
    encoding: str | None = None,
    separator: str | None = None,
) -> Iterator[Answer]:
    """In order. Machine rows are no answers, and nor are the rows of a file whose label is still blank.

    A `separator` stands for multi_label mode, as in `read_labelled`.
    """
    for number, item in enumerate([given] if isinstance(given, str | os.PathLike) else given, 1):
        if isinstance(item, str | os.PathLike):
            yield from _from_file(item, text_column, label_column, encoding, separator)
        elif answer := _from_object(number, item, several=separator is not None):
            yield answer


def is_missing(uri: Uri) -> bool:
    return uri != "-" and not is_remote(uri) and not Path(uri).expanduser().exists()


def _from_file(
    uri: Uri, text_column: str, label_column: str, encoding: str | None, separator: str | None
) -> Iterator[Answer]:
    if is_missing(uri):
        log.warning("%s does not exist yet, so it gives no answers.", display_name(uri))
        return
    if not is_remote(uri) and (path := Path(uri).expanduser()).is_file() and not path.stat().st_size:
        return
    # The columns' names may be meant for another file: questions are always written under the usual ones.
    text_column, label_column = (
        usual
        if given != usual and lacks_column(uri, given, encoding) and not lacks_column(uri, usual, encoding)
        else given
        for given, usual in ((text_column, "text"), (label_column, "label"))
    )
    earlier: dict[str, tuple[str, ...]] = {}
    with suppress(NoRows):
        for row, reference in read_marked(uri, text_column, label_column, encoding, separator=separator):
            if reference.label != "" and not reference.machine:
                label = reference.label
                if separator:  # A table may have a row for each label of a text.
                    key = text_key(reference.text)
                    label = earlier[key] = (*earlier.get(key, ()), *reference.labels)
                yield Answer(
                    reference.text, checked_label(label, row.place, several=bool(separator)), row.random
                )


def _from_object(number: int, item: Any, *, several: bool) -> Answer | None:
    if isinstance(item, Mapping) and {"text", "label"} <= item.keys():
        machine, answer = (
            item.get("source") == "machine",
            Answer(item["text"], item["label"], item.get(PICKED) == AT_RANDOM),
        )
    elif isinstance(item, Reference):
        machine, answer = item.machine, Answer(item.text, item.label, item.random)
    elif isinstance(item, Answer) or (isinstance(item, tuple | list) and len(item) == 2):
        machine, answer = False, Answer(*item)
    else:
        raise InputError(f"Answer {number} is not a (text, label) pair.")
    if not isinstance(answer.text, str):
        raise InputError(f"The text of answer {number} is a {type(answer.text).__name__}, not a string.")
    if machine:
        return None
    return Answer(
        str(answer.text),
        checked_label(answer.label, f"Answer {number}", several=several),
        bool(answer.random),
    )


def checked_label(given: object, place: str, *, several: bool) -> Label:
    """An answer's label, or `InputError`. Several are sorted, so that answers which agree are equal."""
    label = given_label(given, place, several)
    return label if isinstance(label, str) else tuple(sorted(label))
