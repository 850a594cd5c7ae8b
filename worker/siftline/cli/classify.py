"""`siftline classify`"""

import gc
import logging
import os
import sys
from bisect import bisect
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from siftline.cli.loading import load_model
from siftline.cli.options import To, with_settings
from siftline.errors import InputError
from siftline.files.storage import Source, open_source, replacing, suffix_of
from siftline.paths import Steps
from siftline.settings import EventSettings, ModelOptions, Settings, SourceSettings
from siftline.wording import counted

if TYPE_CHECKING:
    from siftline.api import Classifier
    from siftline.events.contract import Failure

log = logging.getLogger(__name__)

# Rows that cannot be labelled are named up to this many, and counted beyond it.
NAMED_FAILURES = 20


@with_settings(SourceSettings, ModelOptions, EventSettings)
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

    shared = [] if "text_fields" in settings.model_fields_set else ["text_column"]
    # A wrong path should not wait for the model, nor a wrong model for a silent pipe.
    model = load_model(settings, *shared) if file == "-" else None
    with open_source(file, settings.encoding) as source:
        model = model or load_model(settings, *shared)
        gc.freeze()  # Or each full collection walks numba's objects: a tenth of a table's time.
        with progress("Labelling", bool(to) or not sys.stdout.isatty()) as advance:
            job = _Job(model, settings, advance)
            _write(job.batches(source), to, settings.output_steps)
    if job.failed:
        raise InputError(
            f"{source.name}: {counted(job.failed, 'row')} could not be labelled; {job.done:,} were."
        )
    if to:
        print(f"Wrote {counted(job.done, 'row')}.", file=sys.stderr)


class _Job:
    """The worker's steps, decode, classify and encode, over a file."""

    def __init__(
        self, model: "Classifier", settings: Settings, advance: Callable[[float, float | None], None]
    ):
        self.model, self.settings, self.advance = model, settings, advance
        self.done = self.failed = 0
        self._named: set[tuple[str, int]] = set()

    def batches(self, source: Source) -> Iterator[bytes]:
        """The labelled events as JSON Lines, a batch at a time."""
        from siftline.events.codec import Answers
        from siftline.events.formats import file_as_events, open_codec
        from siftline.pacing import BatchSizer

        blocks, settings = file_as_events(source, self.settings)
        model, codec, sizer, before = self.model, open_codec(settings), BatchSizer(), 0
        for values, place in blocks:
            after = source.stream.tell() if source.size else 0
            for part in sizer.slices(len(values)):
                decoded = codec.decode(values[part])
                for row, failure in decoded.failures.items():
                    if values[part.start + row].strip():
                        self._fail(place(part.start + row), failure, self.done + bisect(decoded.rows, row))
                if decoded.rows:
                    yield decoded.labelled_lines([Answers(model.classify(decoded.texts[0]), model.version)])
                self.done += len(decoded.rows)
                self.advance(before + (after - before) * part.stop / len(values), source.size)
            before = after

    def _fail(self, place: str, failure: "Failure", labelled_before: int) -> None:
        """A run of rows with one fault, as a wrong setting gives, is named once."""
        self.failed += 1
        run = (failure.reason, labelled_before)
        if run not in self._named and len(self._named) < NAMED_FAILURES:
            self._named.add(run)
            log.warning("%s: %s", place, failure.detail)


def _write(blocks: Iterator[bytes], to: str | None, output: Steps) -> None:
    from siftline.cli.display import put_json_lines
    from siftline.events.contract import Classification
    from siftline.files.events import write_event_table

    if to is None:
        try:
            for block in blocks:
                put_json_lines(block)
        except BrokenPipeError:
            # The reader, such as head, has what it wants. Python would flush again as it exits, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    elif suffix_of(to) == ".jsonl":
        with replacing(to) as draft, draft.open("wb") as file:
            file.writelines(blocks)
    else:
        parts = [name for name, field in Classification.model_fields.items() if field.is_required()]
        write_event_table(to, (event for block in blocks for event in block.splitlines()), output, parts)
