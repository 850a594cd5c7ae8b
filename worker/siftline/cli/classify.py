"""`siftline classify`"""

import logging
import os
import sys
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated, NamedTuple, cast

import typer

from siftline.cli.loading import TOPIC_SETTINGS, load_model
from siftline.cli.options import To, with_settings
from siftline.errors import InputError, UsageError
from siftline.files.storage import Source, open_source, replacing, suffix_of
from siftline.paths import Steps
from siftline.settings import EventSettings, ModelOptions, Settings, SourceSettings
from siftline.settings.classifiers import classifiers_of, naming
from siftline.wording import counted

if TYPE_CHECKING:
    from siftline.api import Classifier
    from siftline.events.codec import Answers, Decoded
    from siftline.events.contract import Failure
    from siftline.events.table_rows import DecodedRows

log = logging.getLogger(__name__)

# Rows that cannot be labelled are named up to this many, and counted beyond it.
NAMED_FAILURES = 20


@with_settings(SourceSettings, ModelOptions, EventSettings, *TOPIC_SETTINGS, classifiers="one or all")
def command(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="JSON Lines, a table, or a .txt with a text on each line. - is standard input.",
        ),
    ],
    settings: Settings,
    to: To = None,
) -> None:
    """Label a file or standard input.

    Prints JSON Lines in the worker's output form. A row that cannot be labelled is named on standard
    error, the others are labelled, and the exit status is 2.
    """
    from siftline.cli.display import progress

    if settings.format == "connect" and to and suffix_of(to) != ".jsonl":
        raise UsageError(
            "A table cannot hold Connect's envelopes. Write a .jsonl file, or give --format json."
        )
    classifiers = classifiers_of(settings)
    # A wrong path should not wait for the models, nor a wrong model for a silent pipe.
    models = list(map(_load, classifiers)) if file == "-" else None
    with open_source(file, settings.encoding) as source:
        models = models or list(map(_load, classifiers))
        with progress("Labelling", bool(to) or not sys.stdout.isatty()) as advance:
            job = _Job(models, classifiers, advance)
            _write(job.batches(source), to, [each.output_steps for each in classifiers])
    if job.failed:
        raise InputError(
            f"{source.name}: {counted(job.failed, 'row')} could not be labelled; {job.done:,} were."
        )
    if to:
        print(f"Wrote {counted(job.done, 'row')}.", file=sys.stderr)


def _load(classifier: Settings) -> "Classifier":
    with naming(classifier):
        return load_model(classifier, *([] if classifier.chosen_text_fields else ["text_column"]))


class _Labelled(NamedTuple):
    """Some of the file's events, what was read of them, and each classifier's answers."""

    values: Sequence[bytes]
    decoded: "Decoded | DecodedRows"
    answers: list["Answers"]

    def as_json_lines(self) -> bytes:
        return self.decoded.labelled_lines(self.answers)


class _Job:
    """The worker's steps, decode and classify, over a file."""

    def __init__(
        self,
        models: Sequence["Classifier"],
        classifiers: Sequence[Settings],
        advance: Callable[[float, float | None], None],
    ):
        self.models, self.classifiers, self.advance = models, classifiers, advance
        self.done = self.failed = 0
        self._named: set[tuple[str, int]] = set()

    def batches(self, source: Source) -> Iterator["_Labelled"]:
        from siftline.events.codec import Answers
        from siftline.events.formats import file_as_events_for, open_file_decoder
        from siftline.model.text.chunks import shared
        from siftline.pacing import BatchSizer

        blocks, classifiers = file_as_events_for(source, self.classifiers)
        decode, sizer, read_before = open_file_decoder(classifiers), BatchSizer(), 0
        for values, place in blocks:
            read = source.stream.tell() if source.size else 0
            for part in sizer.slices(len(values)):
                decoded = decode(batch := values[part])
                for row, failure in decoded.failures.items():
                    if batch[row].strip():
                        self._fail(place(part.start + row), failure, self.done + bisect(decoded.rows, row))
                if decoded.rows:
                    pairs = zip(self.models, shared(decoded.texts), strict=True)
                    yield _Labelled(
                        batch, decoded, [Answers(each.classify(own), each.version) for each, own in pairs]
                    )
                self.done += len(decoded.rows)
                self.advance(read_before + (read - read_before) * part.stop / len(values), source.size)
            read_before = read

    def _fail(self, place: str, failure: "Failure", labelled_before: int) -> None:
        """A run of rows with one fault and no labelled row between them is named once."""
        self.failed += 1
        run = (failure.reason, labelled_before)
        if run not in self._named and len(self._named) < NAMED_FAILURES:
            self._named.add(run)
            log.warning("%s: %s", place, failure.detail)


def _write(batches: Iterator[_Labelled], to: str | None, outputs: Sequence[Steps]) -> None:
    from siftline.cli.display import put_json_lines

    if to is None:
        try:
            for batch in batches:
                put_json_lines(batch.as_json_lines())
        except BrokenPipeError:
            # The reader, such as head, has what it wants. Python would flush again as it exits, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    elif suffix_of(to) == ".jsonl":
        with replacing(to) as draft, draft.open("wb") as file:
            file.writelines(map(_Labelled.as_json_lines, batches))
    else:
        _write_table(batches, to, outputs)


def _write_table(batches: Iterator[_Labelled], to: str, outputs: Sequence[Steps]) -> None:
    from siftline.events.contract import Classification
    from siftline.events.table_rows import label_as_cells
    from siftline.files.bulk.table import Table
    from siftline.files.event_tables import LabelledRows, write_events, write_labelled_rows
    from siftline.files.output import DELIMITED

    parts = [name for name, field in Classification.model_fields.items() if field.is_required()]
    first = list(islice(batches, 1))
    batches = chain(first, batches)
    if first and isinstance(first[0].values, Table) and suffix_of(to) in DELIMITED:
        rows = (
            LabelledRows(cast(Table, values).only(decoded.rows), list(map(label_as_cells, answers)))
            for values, decoded, answers in batches
        )
        write_labelled_rows(to, rows, outputs, parts)
    else:
        write_events(to, map(_Labelled.as_json_lines, batches), outputs, parts)
