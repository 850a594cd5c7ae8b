"""`siftline teach`"""

import sys
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from siftline.cli import teaching
from siftline.cli.options import with_settings
from siftline.errors import UsageError
from siftline.settings import Settings
from siftline.settings.live import AuthorSettings
from siftline.wording import counted

if TYPE_CHECKING:
    from siftline.page.books import Book

USUAL_ANSWERS, USUAL_DRAFT = "answers.csv", "draft.jsonl"


@with_settings(*teaching.SETTINGS, AuthorSettings)
def command(
    settings: Settings,
    file: teaching.File = None,
    teacher: teaching.Teacher = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="NUMBER", help="0 takes a free one.")] = 0,
    to: Annotated[
        str | None,
        typer.Option(metavar="FILE", help=f"Where the draft goes. Unset: {USUAL_DRAFT}, beside the answers."),
    ] = None,
    topic: teaching.Input = None,
    limit: teaching.Limit = teaching.LATEST_RECORDS,
    create_topics: Annotated[
        bool, typer.Option("--create-topics", help="Create the references topic if it is missing.")
    ] = False,
    demo: Annotated[bool, typer.Option("--demo", help="Try it on the sample tickets.")] = False,
) -> None:
    """Teach the model in the browser, one key an answer.

    Each answer is saved at once: in --references-topic if there is one, else in the last --references file
    that is no draft, else in answers.csv. A missing file is made. The page is served on 127.0.0.1 only.
    """
    from siftline.api import Classifier
    from siftline.files.output import check_writable
    from siftline.page.desk import Desk
    from siftline.page.result import write_result
    from siftline.page.server import Actions, listen, serve

    with ExitStack() as stack:
        if demo:
            if file or topic:
                raise UsageError("--demo brings its own texts. Drop it, or drop FILE and --input.")
            settings, file = _sample(
                Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="siftline-")))
            )
        if settings.model:
            raise UsageError(
                "teach works on a model's sources: give --dictionary and --references, not --model."
            )
        listener = stack.enter_context(listen(port))
        texts = list(teaching.unlabelled_texts(settings, file, topic, limit))
        to = to or _own_draft(settings)
        settings, book = _open_book(stack, settings, to, create_topics or settings.create_topics)
        to = to or str(
            Path("" if settings.references_topic else book.name).parent / _usual(USUAL_DRAFT, settings)
        )
        check_writable(to)
        teaching.refuse_to_replace(file, to)
        if not settings.references_topic and teaching.same_file(book.name, to):
            raise UsageError(
                f"The answers and the draft would both go to {to}. Give the draft another, with --to."
            )
        lesson = teaching.open_lesson(settings, texts, teacher, to)
        desk = stack.enter_context(closing(Desk(lesson, book, settings.max_labels)))
        # Only its terms and its cleaning are used, so without a dictionary any label will do.
        marker = Classifier.build(
            lesson.dictionary or {"any": []}, clean=settings.clean, match=settings.match
        )

        def announce(address: str) -> None:
            print(f"Open {address}", flush=True)
            teaching.tell(
                f"{counted(len(lesson.texts), 'text')}, {counted(len(lesson.labels), 'label')} and "
                f"{counted(len(lesson.answers), 'answer')}. New answers go to {book.name}. Ctrl-C stops.",
                "The sample tickets are model-written, and the answers are deleted when you stop." * demo,
                teaching.teacher_note(lesson, teacher),
            )

        running = settings.model_copy(update={"input": teaching.input_topics(settings, topic)})
        serve(Actions(desk, marker, partial(write_result, desk, running, to)), listener, announce)
        print(f"{counted(len(book.answers), 'answer')} in {book.name}.", file=sys.stderr)


def _usual(file: str, settings: Settings) -> str:
    """Classifiers that are taught in one folder must not get each other's rows."""
    return f"{settings.table_name}.{file}" if settings.table_name else file


def _own_draft(settings: Settings) -> str | None:
    """The draft that one of several classifiers already has among its references."""
    names = (USUAL_DRAFT, _usual(USUAL_DRAFT, settings)) if settings.table_name else ()
    return next((uri for uri in reversed(settings.references) if Path(uri).name in names), None)


def _open_book(stack: ExitStack, settings: Settings, to: str | None, create: bool) -> tuple[Settings, "Book"]:
    """Where answers go, and settings that have it among their references."""
    from siftline.files.dictionaries import read_dictionary
    from siftline.live.references.topic import open_references_topic
    from siftline.loading import label_separator
    from siftline.page.file_book import FileBook, is_draft
    from siftline.page.topic_book import TopicBook
    from siftline.stream.kafka.clients import connect

    dictionary = read_dictionary(settings.dictionary, settings.encoding) if settings.dictionary else None
    separator = label_separator(settings, dictionary)
    if settings.references_topic:
        cluster = stack.enter_context(closing(connect(settings)))
        topic = open_references_topic(cluster, settings.references_topic, create)
        book = TopicBook(cluster, topic, multi_label=bool(separator), author=settings.author)
        return settings, stack.enter_context(closing(book))
    files = [uri for uri in settings.references if not is_draft(uri, settings, to or USUAL_DRAFT)]
    if not files:
        files = [_usual(USUAL_ANSWERS, settings)]
        settings = settings.model_copy(update={"references": [*settings.references, *files]})
    return settings, FileBook(files[-1], settings, separator)


def _sample(folder: Path) -> tuple[Settings, str]:
    """Settings and a file of texts for the demo. Nothing is taken from the user's own settings."""
    from siftline.demo.show import DATA
    from siftline.files.labelled.references import read_texts
    from siftline.files.output import write_rows

    texts = [*read_texts(DATA / "events.jsonl"), *read_texts(DATA / "references.csv")]
    write_rows(folder / "tickets.jsonl", ["text"], ([text] for text in texts))
    settings = Settings(dictionary=str(DATA / "terms.yaml"), references=[str(folder / USUAL_ANSWERS)])
    return settings, str(folder / "tickets.jsonl")
