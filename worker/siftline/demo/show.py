"""The demo from start to end."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext, suppress
from itertools import chain, cycle
from pathlib import Path

from rich.console import Console
from rich.live import Live

from siftline.demo.correction import Correction
from siftline.demo.rig import MOST_EVENTS_ON_THE_WAY, Rig, running
from siftline.demo.tally import Tally
from siftline.demo.views import Lines, Screen, View
from siftline.errors import InputError
from siftline.events.formats import file_as_events_for, open_codec
from siftline.files.storage import open_source
from siftline.settings import EventSettings, ModelOptions, Settings
from siftline.settings.classifiers import classifiers_of
from siftline.settings.several import Route

DATA = Path(__file__).parent / "data"
# Events a second where a file is sent over and over. Producer, broker, worker and view share one process.
RATE = 1000
# Seconds into the sample at which the correction starts, and the least that the sample runs for.
CORRECT_AT, DURATION = 3.0, 8.0
# The embedded broker's producer takes no larger record.
MOST_EVENT_BYTES = 900_000
# Seconds for which the last copies are waited for. They were written together with the last results.
LAST_COPIES_SECONDS = 0.3


def run_demo(settings: Settings, events: str | None, follow: bool, console: Console) -> None:
    """Send the sample for a few seconds, or `events` once; with `follow`, either until interrupted."""
    sample_model = not (settings.dictionary or settings.references or settings.model or settings.classifiers)
    # The correction's story is written for the sample as it is.
    chosen = settings.model_fields_set & {*EventSettings.model_fields, *ModelOptions.model_fields}
    correcting = sample_model and events is None and not chosen
    with ExitStack() as stack:
        classifiers = _samples(settings, both=not chosen) if sample_model else classifiers_of(settings)
        feed, classifiers = _feed(stack, events, classifiers, settings.text_column if sample_model else None)
        print("siftline demo: the real worker, on a Kafka broker inside this process.")
        if sample_model or events is None:
            print("The sample support tickets and their terms are model-written and model-labelled.")
        print(
            "Starting. The first run on a machine takes longer, since it compiles its kernels.",
            flush=True,
        )
        with console.status("Loading the model and joining the consumer group"):
            rig = stack.enter_context(running(classifiers, correcting))

        repeated = follow or events is None
        if repeated:
            print(
                f"Sending the events over and over, {RATE:,} a second.{' Ctrl-C stops.' * follow}", flush=True
            )
        tally, codec = Tally(rig.copies), open_codec(classifiers[0])

        def text_of(event: bytes) -> str:
            return codec.decode([event]).texts[0][0]

        view: View = Lines(tally, text_of)
        if console.is_terminal and not console.is_dumb_terminal:
            view = Screen(tally, text_of, stack.enter_context(Live(console=console, auto_refresh=False)))
        correction = Correction(rig, time.monotonic() + CORRECT_AT) if correcting else None
        with suppress(KeyboardInterrupt) if follow else nullcontext():
            until = time.monotonic() + DURATION if repeated and not follow else None
            feed, rate = (cycle(feed), RATE) if repeated else (feed, None)
            _play(rig, feed, rate, until, correction, tally, view)
        rig.count_copies(LAST_COPIES_SECONDS)
        view.finish(correction.story if correction else [])


def _samples(settings: Settings, *, both: bool) -> list[Settings]:
    """The sample classifiers. Settings that the user has chosen are tried on the first alone."""
    files = {"dictionary": str(DATA / "terms.yaml"), "references": [str(DATA / "references.csv")]}
    if settings.routes or not both:
        return [settings.model_copy(update=files | {"text_column": "text", "label_column": "label"})]
    tables = {"intent": files, "urgency": {"dictionary": str(DATA / "urgency.yaml")}}
    route = Route(classifier="urgency", labels=["urgent"], topic="tickets.urgent")
    return classifiers_of(Settings(classifiers=tables, routes=[route], encoding=settings.encoding))


def _feed(
    stack: ExitStack, uri: str | None, classifiers: Sequence[Settings], column: str | None
) -> tuple[Iterator[bytes], list[Settings]]:
    """The file's events, and settings under which the worker finds their text.

    `column` holds the text in the file, where that is not each classifier's `text_column`.
    """
    source = stack.enter_context(open_source(uri or DATA / "events.jsonl", classifiers[0].encoding))
    # The sample's text is under "text", whatever the column of the user's references is called.
    column = column if uri else "text"
    readers = [each.model_copy(update={"text_column": column or each.text_column}) for each in classifiers]
    blocks, readers = file_as_events_for(source, readers)

    def values() -> Iterator[bytes]:
        for block, place in blocks:
            for row, value in enumerate(block):
                if len(value) > MOST_EVENT_BYTES:
                    raise InputError(
                        f"{place(row)}: the demo's broker takes events up to {MOST_EVENT_BYTES:,} bytes."
                    )
                if value.strip():
                    yield value

    feed = values()
    if (first := next(feed, None)) is None:
        raise InputError(f"{source.name}: the file has no events.")
    return chain([first], feed), [
        reader.model_copy(update={"text_column": own.text_column})
        for reader, own in zip(readers, classifiers, strict=True)
    ]


def _play(
    rig: Rig,
    feed: Iterator[bytes],
    rate: int | None,
    until: float | None,
    correction: Correction | None,
    tally: Tally,
    view: View,
) -> None:
    """Send `rate` events a second, or as many as there is room for, until the time or the feed is over."""
    started, sent = time.monotonic(), 0
    while True:
        now = time.monotonic()
        over = until is not None and now > until and (correction is None or correction.done)
        due = MOST_EVENTS_ON_THE_WAY if rate is None else int((now - started) * rate) - sent
        if not over:
            sent += len(rig.send(feed, due))
        # Events were due, and yet none is on its way: the feed has ended.
        if not rig.busy and (over or due > 0):
            return
        results = rig.receive()
        if correction:
            results = correction.step(results)
        tally.add(results)
        view.show(results, correction.story if correction else [])
