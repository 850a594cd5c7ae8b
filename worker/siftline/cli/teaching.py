"""What the commands of the teaching loop share: their flags, and the lesson that those describe."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from siftline.errors import InputError, UsageError
from siftline.paths import split_paths
from siftline.settings import EventSettings, ModelOptions, RegistrySettings, Settings, SourceSettings
from siftline.settings.connection import ConnectionSettings
from siftline.settings.live import ReferencesTopicSettings
from siftline.wording import counted, printable

if TYPE_CHECKING:
    from siftline.model.inputs import Reference
    from siftline.teaching.answers import Answer
    from siftline.teaching.lesson import Lesson

log = logging.getLogger(__name__)

# Warnings of mistyped labels. The next run names the rest.
_SHOWN_SLIPS = 5
SETTINGS = (
    SourceSettings,
    ModelOptions,
    EventSettings,
    ConnectionSettings,
    RegistrySettings,
    ReferencesTopicSettings,
)
# How many records of a topic are sampled, unless --limit says otherwise.
LATEST_RECORDS = 10_000

File = Annotated[
    str | None,
    typer.Argument(
        metavar="FILE", help="Unlabelled text: a table, JSON Lines or lines. - is standard input."
    ),
]
Input = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="TOPIC",
        help="Sample this topic in place of FILE, without joining its group. Repeatable.",
    ),
]
Limit = Annotated[
    int, typer.Option(min=1, metavar="NUMBER", help="Of the topics, take only the latest so many.")
]
Teacher = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        envvar="SIFTLINE_TEACHER",
        help="A sentence encoder on ONNX, such as Xenova/all-MiniLM-L6-v2: a Hugging Face name or a folder.",
    ),
]


def unlabelled_texts(
    settings: Settings, file: str | None, topic: list[str] | None, limit: int
) -> Iterator[str]:
    """From FILE, else from `--input`, else from the input topics of the settings."""
    if file is not None and topic is not None:
        raise UsageError("Give a FILE or --input, not both.")
    if file is None and not (topic or settings.input):
        raise UsageError("There are no texts to learn from. Give a FILE, or --brokers and --input.")
    from siftline.stream.kafka.clients import connect
    from siftline.teaching.sources import file_texts, topic_texts

    if file is not None:
        yield from file_texts(file, settings)
        return
    with closing(connect(settings)) as cluster:
        yield from topic_texts(cluster, input_topics(settings, topic), settings, limit)


def input_topics(settings: Settings, given: list[str] | None) -> list[str]:
    """Those that `--input` names, else those of the settings."""
    return list(dict.fromkeys(name for names in given or () for name in split_paths(names))) or settings.input


def open_lesson(
    settings: Settings, texts: Iterable[str], teacher: str | None, to: str | None = None
) -> "Lesson":
    """`to` is the file that the command will write. It is refused now if answers would be lost with it."""
    from siftline.cli.display import progress, waiting

    with waiting("Reading the answers."):
        from siftline.files.dictionaries import read_dictionary
        from siftline.live.references.slips import slips
        from siftline.loading import label_separator, load_classifier
        from siftline.model.inputs import labels_of
        from siftline.teaching.lesson import Lesson

        saved = None
        if settings.model and not (settings.dictionary or settings.references):
            saved = load_classifier(settings)
            if saved.multi_label:
                settings = settings.model_copy(update={"mode": "multi_label"})
        dictionary = saved.dictionary if saved else None
        if settings.dictionary:
            dictionary = read_dictionary(settings.dictionary, settings.encoding)
        separator = label_separator(settings, dictionary)
        answers = _answers(settings, separator, saved.references if saved else (), to)
    options = settings.model_options().model_dump(exclude_unset=True)
    typed = [label for answer in answers for label in labels_of(answer.label)]
    for label, meant in islice(slips(typed, dictionary.labels if dictionary else ()), _SHOWN_SLIPS):
        log.warning("An answer has the label %r, which looks like a slip for %r.", label, meant)
    with progress("Reading the texts") as advance:
        return Lesson(
            texts,
            dictionary,
            answers,
            teacher=teacher,
            progress=advance,
            label_separator=settings.label_separator,
            **options,
        )


def tell(*notes: str) -> None:
    for note in filter(None, notes):
        print(printable(note), file=sys.stderr)


def teacher_note(lesson: "Lesson", teacher: str | None) -> str:
    if teacher is None or lesson.teacher_share >= 0.5:
        return ""
    return (
        f"The teacher has {lesson.teacher_share:.0%} of the say: it does not know the texts' language, "
        "or the words alone do better on your answers."
    )


def refuse_to_replace(file: str | None, to: str | None) -> None:
    if file and to and same_file(file, to):
        raise UsageError("--to names the FILE that holds the texts. Choose another name.")


def _answers(
    settings: Settings, separator: str | None, saved: Iterable["Reference"], to: str | None
) -> list["Answer"]:
    """Those of a saved model, the files and the topic, in that order. Refuses a `to` that holds others."""
    from siftline.files.storage import display_name
    from siftline.model.text.normalising import text_key
    from siftline.teaching.answers import is_missing, read_answers

    def read(uri: str) -> list["Answer"]:
        return list(
            read_answers(uri, settings.text_column, settings.label_column, settings.encoding, separator)
        )

    by_file = [(uri, read(uri)) for uri in settings.references]
    live, replaced = _topic_answers(
        settings, separator, [text_key(answer.text) for _, each in by_file for answer in each]
    )
    in_saved_model = list(read_answers(saved, separator=separator))
    if to and not is_missing(to):
        elsewhere = [
            *in_saved_model,
            *live,
            *(row for uri, each in by_file if not same_file(uri, to) for row in each),
        ]
        keys = {text_key(answer.text) for answer in elsewhere}
        at_stake = []
        with suppress(InputError):  # A file that is no table of references holds no answers.
            at_stake = [answer for answer in read(to) if text_key(answer.text) not in keys]
        if at_stake:
            raise UsageError(
                f"{display_name(to)} holds {counted(len(at_stake), 'answer')} that would be lost. "
                "Give it to --references, and choose another name for --to."
            )
    in_files = [answer for _, each in by_file for answer in each]
    # A live record replaces or removes a file's row. One that replaces it comes later, and so wins anyway.
    removed = replaced - {text_key(answer.text) for answer in live}
    return [*in_saved_model, *(answer for answer in in_files if text_key(answer.text) not in removed), *live]


def _topic_answers(
    settings: Settings, separator: str | None, keys: list[str]
) -> tuple[list["Answer"], set[str]]:
    """The references topic's answers, and those of the `keys` that it has a record for."""
    if not settings.references_topic:
        return [], set()
    from siftline.live.references.topic import open_references_topic, read_store
    from siftline.ops.logs import log_as_notices
    from siftline.stream.kafka.clients import connect
    from siftline.teaching.answers import read_answers

    log_as_notices()
    with closing(connect(settings)) as cluster:
        store = read_store(cluster, open_references_topic(cluster, settings.references_topic))
    if separator is None and settings.mode is None and store.has_lists():
        raise UsageError(f"{settings.references_topic} holds lists of labels. Give --mode multi_label.")
    rows, _ = store.select(settings.model_options(), (), lists=bool(separator))
    return list(read_answers(rows, separator=separator)), store.mentioned(keys, lists=bool(separator))


def same_file(one: str, other: str) -> bool:
    return one == other or Path(one).expanduser().resolve() == Path(other).expanduser().resolve()
