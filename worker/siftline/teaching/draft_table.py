"""A draft as the rows of a references file."""

from collections.abc import Sequence

import numpy as np

from siftline.model.inputs import Label, Reference
from siftline.teaching.lesson import Lesson

COLUMNS = ("text", "label", "source", "confidence")


def draft_rows(lesson: Lesson, draft: Sequence[Reference]) -> list[tuple[str, Label, str, float]]:
    """A row of `COLUMNS` for each of the draft's references."""
    if not draft:
        return []
    scores = lesson.scores
    # A list is as sure as the least sure decision on any label.
    sure = np.maximum(scores, 1 - scores).min(axis=1) if lesson.multi_label else scores.max(axis=1)
    confidence = dict(zip(lesson.texts, sure.tolist(), strict=True))
    return [(row.text, row.label, "machine", round(confidence[row.text], 4)) for row in draft]
