"""The settings `holdout` and `min_accuracy`: labelled rows, and how many of them a model must get right."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from siftline.api import Classifier
from siftline.errors import InputError, UsageError
from siftline.files.labelled.references import read_labelled, reference_files
from siftline.files.storage import display_name
from siftline.guards.known_rows import answers, known_to, label_keys
from siftline.model.inputs import Reference
from siftline.model.text.normalising import text_key
from siftline.settings import Settings
from siftline.wording import counted, percent

# Each rebuild labels them all. More would measure more finely, and delay every correction.
MOST_ROWS = 100_000


class UnderFloor(InputError):
    """A model is less accurate on the holdout than `min_accuracy`."""


class Score(NamedTuple):
    """A model's accuracy on the holdout."""

    accuracy: float
    rows: int
    known: int
    """The rows that are among its references too."""

    def __str__(self) -> str:
        known = f", of which {self.known:,} are references too and do not raise it" if self.known else ""
        return f"{percent(self.accuracy)} on the holdout's {counted(self.rows, 'row')}{known}"


@dataclass(frozen=True)
class Holdout:
    name: str
    floor: float | None
    rows: tuple[Reference, ...] = field(repr=False)

    @classmethod
    def read(cls, settings: Settings, *, multi_label: bool) -> Self | None:
        """None where the settings name no holdout."""
        if settings.holdout is None:
            if settings.min_accuracy is not None:
                raise UsageError("min_accuracy needs labelled rows to measure on: give --holdout FILE.")
            return None
        # It is read as one more references file would be, which may keep the usual names of the columns.
        *_, file = reference_files(
            [*settings.references, settings.holdout],
            settings.text_column,
            settings.label_column,
            settings.encoding,
            settings.label_separator if multi_label else None,
        )
        name, rows = display_name(settings.holdout), []
        for _, row in read_labelled(*file, text_fields=settings.chosen_text_fields):
            if row.text.strip():
                rows.append(row)
            if len(rows) > MOST_ROWS:
                raise InputError(f"{name}: a holdout has at most {MOST_ROWS:,} rows. Give a sample of them.")
        if not rows:
            raise InputError(f"{name}: no row of the holdout has a text and a label.")
        return cls(name, settings.min_accuracy, tuple(rows))

    def without(self, text_keys: Collection[str]) -> Self:
        return replace(self, rows=tuple(row for row in self.rows if text_key(row.text) not in text_keys))

    def score(self, model: Classifier) -> Score | None:
        """None if every row is a reference too. Such a row counts against a model, but never for it."""
        got = answers(model, [row.text for row in self.rows])
        right = [label_keys(each) == label_keys(row.labels) for each, row in zip(got, self.rows, strict=True)]
        unseen = [each for each, known in zip(right, known_to(model, self.rows), strict=True) if not known]
        if not unseen:
            return None
        accuracy = min(sum(right) / len(right), sum(unseen) / len(unseen))
        return Score(accuracy, len(right), len(right) - len(unseen))

    def check(self, model: Classifier) -> Score | None:
        """The score, or `UnderFloor`."""
        score = self.score(model)
        if self.floor is None or (score and score.accuracy >= self.floor):
            return score
        if score is None:
            raise UnderFloor(
                f"{self.name}: every row of the holdout is a reference too, so min_accuracy cannot be "
                "checked. Keep the holdout's rows out of the references."
            )
        raise UnderFloor(
            f"{self.name}: model {model.version} scores {score}, and min_accuracy is {self.floor:g}. "
            "`siftline eval` on that file shows where it goes wrong."
        )
