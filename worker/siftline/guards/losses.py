"""Tell a change that loses most of a model, as a filtered export or a cut file does, from an ordinary one."""

from typing import NamedTuple, Self

from siftline.api import Classifier
from siftline.guards.known_rows import label_keys
from siftline.model.text.normalising import label_key
from siftline.wording import listed

# A draft may be dropped once a person has labelled so many rows for each label, or fewer if those just grew.
# Fewer let a cut draft pass, and more hold an analyst who has outgrown the draft.
ROWS_TO_DROP_DRAFT_IF_GROWN, ROWS_TO_DROP_DRAFT = 5, 25
# Beside a draft, fewer rows of a person's than this are too small a part of the model to hold it for.
FEWEST_BY_PERSON = 20
# To lose or rename just one is an ordinary edit, even where it is the only one.
FEWEST_LOST = 2


class Counts(NamedTuple):
    """The size of a model, or how much of it was lost."""

    labels: int = 0
    referenced_labels: int = 0
    references: int = 0
    by_person: int = 0


_LABELS, _REFERENCED, _BY_PERSON = (
    "labels",
    "labels that have references",
    "references that a person labelled",
)
_NOUNS = (_LABELS, _REFERENCED, "references", _BY_PERSON)
"""In the order of `Counts`."""


class Contents(NamedTuple):
    """What a model holds, without any text."""

    labels: tuple[str, ...]
    referenced: tuple[str, ...]
    """The labels that have references. A dictionary keeps a label's name when all of those are gone."""
    counts: Counts

    @classmethod
    def of(cls, model: Classifier) -> Self:
        rows = model.references
        referenced = tuple(sorted({label for row in rows for label in row.labels}))
        by_person = sum(not row.machine for row in rows)
        return cls(model.labels, referenced, Counts(len(model.labels), len(referenced), len(rows), by_person))


def missing(labels: tuple[str, ...], among: tuple[str, ...]) -> list[str]:
    """The `labels` that are not `among` the others, in any spelling."""
    keys = label_keys(among)
    return [label for label in labels if label_key(label) not in keys]


class Change(NamedTuple):
    """From one model to the next."""

    old: Contents
    new: Contents
    lost_before: Counts = Counts()
    """What earlier changes lost and none has made up for, so that a loss in steps counts as one."""

    @property
    def lost(self) -> Counts:
        """What is lost once this change is made too."""
        counts = zip(self.lost_before, self.old.counts, self.new.counts, strict=True)
        lost = Counts(*(max(before + old - new, 0) for before, old, new in counts))
        return lost._replace(references=lost.by_person) if self._draft_is_outgrown() else lost

    def heavy_loss(self) -> str | None:
        """If over half of something is lost: how much of what, in words that follow "it loses"."""
        old, new = self.old, self.new
        for noun, before, after in (
            (_LABELS, old.labels, new.labels),
            (_REFERENCED, old.referenced, new.referenced),
        ):
            if len(gone := missing(before, after)) >= FEWEST_LOST and 2 * len(gone) > len(before):
                return f"{len(gone):,} of {len(before):,} {noun}: {listed(gone)}"
        for noun, lost, before_it, left in zip(_NOUNS, self.lost, old.counts, new.counts, strict=True):
            too_few = lost < FEWEST_LOST or (noun == _BY_PERSON and lost + left < FEWEST_BY_PERSON)
            if lost > left and left < before_it and not too_few:
                earlier = ", with the reloads before it" if lost > before_it - left else ""
                return f"{lost:,} of {lost + left:,} {noun}{earlier}"
        return None

    def _draft_is_outgrown(self) -> bool:
        old, new = self.old.counts, self.new.counts
        enough = ROWS_TO_DROP_DRAFT_IF_GROWN if new.by_person > old.by_person else ROWS_TO_DROP_DRAFT
        return new.by_person >= enough * max(new.referenced_labels, 1)
