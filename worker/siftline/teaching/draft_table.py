"""A draft as the rows of a references file."""

from collections.abc import Sequence

from siftline.model.inputs import Reference
from siftline.teaching.lesson import Lesson

COLUMNS = ("text", "label", "source", "confidence")


def draft_rows(lesson: Lesson, draft: Sequence[Reference]) -> list[tuple[str, str, str, float]]:
    confidence = dict(zip(lesson.texts, lesson.scores.max(axis=1).tolist(), strict=True)) if draft else {}
    return [(row.text, row.label, "machine", round(confidence[row.text], 4)) for row in draft]
