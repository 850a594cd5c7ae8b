"""`siftline review`"""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from siftline.cli import teaching
from siftline.cli.options import To, with_settings
from siftline.errors import UsageError
from siftline.settings import Settings
from siftline.settings.live import ReviewTopicSettings
from siftline.wording import counted

if TYPE_CHECKING:
    from siftline.teaching.lesson import Lesson
    from siftline.teaching.worksheet import Worksheet

_USUAL_COUNT = 100
# The likeliest labels that stand beside a question: where it has one label, and where it may have several.
_CANDIDATES, _MULTI_LABEL_CANDIDATES = 3, 5


@with_settings(ReviewTopicSettings, *teaching.SETTINGS)
def command(
    settings: Settings,
    file: teaching.File = None,
    count: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="NUMBER",
            help=f"Questions to choose. Unset: {_USUAL_COUNT}, or all that the review topic holds.",
        ),
    ] = None,
    teacher: teaching.Teacher = None,
    to: To = None,
    topic: teaching.Input = None,
    limit: teaching.Limit = teaching.LATEST_RECORDS,
) -> None:
    """Choose the texts that are most worth an answer.

    They come from FILE, else --input, else the review topic. Fill in the label column where you know the
    answer, and give the file to --references or to `siftline references add`. Texts that have an answer
    already are left out. Without --to, prints JSON Lines.
    """
    teaching.refuse_to_replace(file, to)
    if file is None and topic is None and settings.review_topic:
        _from_review_topic(settings, count, teacher, to, limit)
        return
    if file is None and not (topic or settings.input):
        raise UsageError("There is nothing to review. Give a FILE, --input or --review-topic.")
    lesson = teaching.open_lesson(
        settings, teaching.unlabelled_texts(settings, file, topic, limit), teacher, to
    )
    _ask(lesson, count or _USUAL_COUNT, teacher, to, fair=True)


def _ask(lesson: "Lesson", count: int, teacher: str | None, to: str | None, *, fair: bool) -> None:
    """Write the questions. Some are drawn at random if the lesson's texts are a `fair` sample."""
    from siftline.cli.display import waiting
    from siftline.files.labelled.exports import AT_RANDOM, PICKED
    from siftline.teaching.worksheet import listed_candidates

    with waiting("Choosing"):
        questions = lesson.questions(count, random=fair)
        shown = _MULTI_LABEL_CANDIDATES if lesson.multi_label else _CANDIDATES
        rows = [
            (text, "", listed_candidates(lesson.likely(text, shown)), AT_RANDOM if random else "chosen")
            for text, random in questions
        ]
    _put(to, ("text", "label", "candidates", PICKED), rows, lesson.labels)
    drawn = sum(question.random for question in questions)
    teaching.tell(
        f"{counted(len(rows), 'text')} to review"
        + (f", {drawn:,} of them drawn at random to measure accuracy." if drawn else "."),
        "Every other text has an answer." if len(rows) < count else "",
        f"Give a text all its labels: a{lesson.separator}b in a table, a list in JSON, or [] for none."
        if lesson.multi_label
        else "",
        teaching.teacher_note(lesson, teacher),
    )


def _from_review_topic(
    settings: Settings, count: int | None, teacher: str | None, to: str | None, limit: int
) -> None:
    from siftline.teaching.worksheet import COLUMNS

    sheet = _read_review_topic(settings, limit)
    unreadable = (
        f"{counted(sheet.unreadable, 'record')} of topic {settings.review_topic!r} could not be read: "
        "give the worker's --text-fields, --format and --output-field."
    )
    rows = sheet.rows()
    if sheet.unreadable and not rows:
        raise UsageError(unreadable)
    if count and rows:
        # Only doubtful texts reach this topic, so no draw from it is a fair sample of the traffic.
        lesson = teaching.open_lesson(settings, sheet.texts(), teacher, to)
        _ask(lesson, count, teacher, to, fair=False)
    else:
        _put(to, COLUMNS, rows, sheet.labels())
        teaching.tell(f"{counted(len(rows), 'text')} to review.")
    teaching.tell(
        f"Left out {counted(sheet.already_settled, 'event')} already corrected."
        if sheet.already_settled
        else "",
        "Older texts were left out; raise --limit to see them." if sheet.overflowed else "",
        unreadable if sheet.unreadable else "",
    )


def _read_review_topic(settings: Settings, limit: int) -> "Worksheet":
    from siftline.live.references.topic import open_references_topic, read_store
    from siftline.ops.logs import log_as_notices
    from siftline.stream.kafka.clients import connect
    from siftline.stream.kafka.topics import read_to_end, require
    from siftline.teaching.worksheet import Worksheet

    log_as_notices()
    with closing(connect(settings)) as cluster:
        topic, settled = require(cluster, settings.review_topic or ""), None
        if settings.references_topic:
            settled = read_store(cluster, open_references_topic(cluster, settings.references_topic))
        sheet = Worksheet(settings, limit, settled)
        for batch in read_to_end(cluster, topic):
            sheet.add(batch)
    return sheet


def _put(
    to: str | None, columns: Sequence[str], rows: Iterable[Sequence[object]], labels: Sequence[str]
) -> None:
    from siftline.cli.display import put_rows
    from siftline.files.output import write_rows

    if to:
        write_rows(to, columns, rows, labels=labels)
    else:
        put_rows(None, columns, rows)
