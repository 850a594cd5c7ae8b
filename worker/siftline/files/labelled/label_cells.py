"""The labels in one cell. Annotation tools write a list there, even for a single label."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import cast

import numpy as np

from siftline.errors import InputError
from siftline.files.rows import as_text, parse_json
from siftline.model.inputs import Label
from siftline.model.text.labels import label_text
from siftline.model.text.normalising import label_key
from siftline.wording import listed, shorten

# A list in a table's cell: as JSON, as pandas writes one, or as Label Studio's {"choices": [...]}.
_WRITTEN_LIST = re.compile(r"""\[\s*["'\]]|\[[\d\s,]+\]$|\{\s*["']choices["']""")
# A longer cell is a text in the wrong column, and not worth parsing.
_LONGEST_LIST = 10_000
# Different labels that are remembered. A file with more is refused for that anyway.
_MOST_LABELS = 100_000


def labels_in(cell: object, what: str, separator: str | None = None) -> list[str] | None:
    """A cell's labels, or None if it is blank. An empty list is not blank. `what` names it in a message.

    A cell of plain text is split at the `separator`, so one that holds nothing else is an empty list too.
    """
    if isinstance(cell, str) and len(cell) < _LONGEST_LIST and _WRITTEN_LIST.match(cell):
        cell = _parsed(cell)
    if isinstance(cell, dict) and cell.keys() == {"choices"}:
        cell = cell["choices"]
    if isinstance(cell, list):
        return [as_text(item, what) for item in cell]
    if cell is None or not (text := as_text(cell, what)).strip():
        return None
    return text.split(separator) if separator else [text]


def label_cell(label: Label, separator: str) -> str:
    """What `labels_in` reads back as these labels."""
    if isinstance(label, str):
        return label
    joined = separator.join(label)
    is_plain = labels_in(joined, "", separator) == list(label)
    return joined if is_plain else json.dumps(label, ensure_ascii=False)


def given_label(given: object, place: str, several: bool) -> Label:
    """A Python user's label or list, checked: a tuple where there may be `several`, else one label."""
    is_list = isinstance(given, list | tuple | set | frozenset | np.ndarray)
    labels = [label_text(label) for label in (cast(Iterable[object], given) if is_list else [given])]
    if several:
        return distinct_labels(labels)
    if not labels:
        raise InputError(f"{place} has an empty list of labels, which is an answer in multi_label mode only.")
    return only_label(labels, place) if is_list else labels[0]


def distinct_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """Without blanks, padding and repeats."""
    return tuple({label_key(label): label.strip() for label in labels if label.strip()}.values())


def _parsed(cell: str) -> object:
    with suppress(InputError):
        return parse_json(cell, "")
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        value = ast.literal_eval(cell)
        items = value.get("choices") if isinstance(value, dict) else value
        if isinstance(items, list) and all(isinstance(item, str) for item in items):
            return items
    return cell


def only_label(labels: Iterable[str], place: str) -> str:
    """The one label of a row, or "" if it has none."""
    distinct = list(distinct_labels(labels))
    if len(distinct) > 1:
        raise several_labels(distinct, place)
    return distinct[0] if distinct else ""


def several_labels(labels: list[str], place: str) -> InputError:
    return InputError(
        f"{place} has the labels {listed([shorten(label, 30) for label in labels])}. Several labels on a row "
        "need multi_label mode. Set --mode multi_label, or keep one label for each row."
    )


class JoinedLabels:
    """Finds doccano's `billing#refunds` in a table. Only the whole file tells it from a label with a `#`."""

    def __init__(self, separator: str | None) -> None:
        self._separator = separator
        self._first_places: dict[str, str] = {}
        self._beside_id = False

    def note(self, place: str, label: str, beside_id: bool) -> None:
        self._beside_id = beside_id
        if len(self._first_places) < _MOST_LABELS:
            self._first_places.setdefault(label, place)

    def refuse_any(self) -> None:
        """A label with a `#` is several if each of its parts is also a label of its own in the file.

        Where the parts are words, one such part is enough, and so is doccano's `id` column.
        """
        for label, place in self._first_places.items():
            parts = label.split("#")
            if len(parts) == 1:
                continue
            alone = [part in self._first_places for part in parts]
            words = all(part[:1].isalpha() and part == part.strip() for part in parts)
            if all(alone) or (words and (self._beside_id or any(alone))):
                if self._separator is None:
                    raise several_labels(parts, place)
                raise InputError(
                    f"{place} has {shorten(label, 30)!r}, which looks like several labels. "
                    "Give --label-separator '#', or write the labels as a JSON list."
                )
