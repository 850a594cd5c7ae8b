"""`siftline bootstrap`"""

from typing import TYPE_CHECKING, Annotated

import typer

from siftline.cli import teaching
from siftline.cli.options import To, with_settings
from siftline.errors import InputError, UsageError
from siftline.settings import Settings
from siftline.wording import counted, listed

if TYPE_CHECKING:
    from siftline.teaching.lesson import Lesson


@with_settings(*teaching.SETTINGS)
def command(
    settings: Settings,
    file: teaching.File = None,
    teacher: teaching.Teacher = None,
    per_label: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="NUMBER", help="Most rows for a label. Unset: as many as the bounds let in."
        ),
    ] = None,
    to: To = None,
    topic: teaching.Input = None,
    limit: teaching.Limit = teaching.LATEST_RECORDS,
) -> None:
    """Draft references from label names, terms and your answers.

    Texts that --references has no answer for get a row marked source=machine. Give a model both your
    answers and the draft. Without --to, prints JSON Lines.
    """
    from siftline.cli.display import put_rows, waiting
    from siftline.model.inputs import labels_of
    from siftline.teaching.draft_table import COLUMNS, draft_rows

    if not (settings.dictionary or settings.references or settings.model or settings.references_topic):
        raise UsageError(
            "There are no labels to draft with. Name them in --dictionary, or give --references."
        )
    teaching.refuse_to_replace(file, to)
    lesson = teaching.open_lesson(
        settings, teaching.unlabelled_texts(settings, file, topic, limit), teacher, to
    )
    with waiting("Drafting"):
        draft = lesson.draft(per_label)
    if not draft:
        raise InputError(
            "There is nothing to draft. Either every text has an answer, or the answers fill the bounds, "
            "or only one label has terms or answers."
        )
    put_rows(to, COLUMNS, draft_rows(lesson, draft))

    given = [*(row.label for row in draft), *(answer.label for answer in lesson.answers)]
    used = {label for each in given for label in labels_of(each)}
    empty = [label for label in lesson.labels if label not in used]
    teaching.tell(
        f"Drafted {counted(len(draft), 'machine-labelled row')} from {counted(len(lesson.labels), 'label')} "
        f"and {counted(len(lesson.answers), 'answer')}.",
        f"Too few texts match {listed(empty)}: add terms or answers there." if empty else "",
        teaching.teacher_note(lesson, teacher),
    )
    with waiting("Estimating the accuracy"):
        note = _accuracy(lesson, per_label)
    teaching.tell(note)


def _accuracy(lesson: "Lesson", per_label: int | None) -> str:
    from siftline.teaching.estimate import FEWEST_RANDOM

    if estimate := lesson.estimate(per_label):
        what = "All labels right" if lesson.multi_label else "Accuracy"
        return (
            f"{what} with this draft: about {estimate.accuracy:.0%} "
            f"(95% interval {estimate.low:.0%} to {estimate.high:.0%}), "
            f"by {len(estimate.trials):,} answers to random questions."
        )
    have = sum(answer.random for answer in lesson.answers)
    return (
        f"No accuracy estimate yet: it takes {FEWEST_RANDOM} answers to the random questions of "
        f"`siftline review`, and there are {have}."
    )
