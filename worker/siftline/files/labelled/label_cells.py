"""The labels in one cell. Annotation tools write a list there, even for a single label."""

import ast
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress

from siftline.errors import InputError
from siftline.files.rows import as_text, parse_json
from siftline.model.text.normalising import label_key
from siftline.wording import listed, shorten

# A list in a table's cell: as JSON, as pandas writes one, or as Label Studio's {"choices": [...]}.
_WRITTEN_LIST = re.compile(r"""\[\s*["'\]]|\[[\d\s,]+\]$|\{\s*["']choices["']""")
# A longer cell is a text in the wrong column, and not worth parsing.
_LONGEST_LIST = 10_000
# Different labels that are remembered. A file with more is refused for that anyway.
_MOST_LABELS = 100_000


def labels_in(cell: object, what: str) -> list[str]:
    """None, one or several. `what` names the cell in a message."""
    if isinstance(cell, str) and len(cell) < _LONGEST_LIST and _WRITTEN_LIST.match(cell):
        cell = _parsed(cell)
    if isinstance(cell, dict) and cell.keys() == {"choices"}:
        cell = cell["choices"]
    items = [] if cell is None else cell if isinstance(cell, list) else [cell]
    return [as_text(item, what) for item in items]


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
    distinct = list({label_key(label): label.strip() for label in labels if label.strip()}.values())
    if len(distinct) > 1:
        raise several_labels(distinct, place)
    return distinct[0] if distinct else ""


def several_labels(labels: list[str], place: str) -> InputError:
    return InputError(
        f"{place} has the labels {listed([shorten(label, 30) for label in labels])}. Several labels on a row "
        "need multi_label mode, which is for a dictionary alone. Keep one label for each row."
    )


class JoinedLabels:
    """Finds doccano's `billing#refunds` in a table. Only the whole file tells it from a label with a `#`."""

    def __init__(self) -> None:
        self._first_places: dict[str, str] = {}
        self._beside_id = False

    def note(self, place: str, label: str, beside_id: bool) -> None:
        self._beside_id = beside_id
        if len(self._first_places) < _MOST_LABELS:
            self._first_places.setdefault(label, place)

    def refuse_any(self) -> None:
        """Parts are labels if all stand alone elsewhere; words also if one does, or beside doccano's `id`."""
        for label, place in self._first_places.items():
            parts = label.split("#")
            if len(parts) == 1:
                continue
            alone = [part in self._first_places for part in parts]
            words = all(part[:1].isalpha() and part == part.strip() for part in parts)
            if all(alone) or (words and (self._beside_id or any(alone))):
                raise several_labels(parts, place)
