"""The demo on a terminal, and as plain lines anywhere else."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Protocol

from rich.console import Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from siftline.demo.rig import Result
from siftline.demo.tally import Tally, label_name, mix
from siftline.wording import printable, shorten

# Seconds between frames: slow enough to read an event as it scrolls by.
FRAME_SECONDS = 0.25
# Events and labels on view. The sample, with its correction, then fills a terminal of 24 lines.
SAMPLES, LABELS = 4, 8
# Characters in the longest bar, and in the columns of labels, stage and confidence.
_BAR, _COLUMN_WIDTHS = 16, (21, 12, 6)
_COLOURS = {"dictionary": "green", "knn": "cyan", "reference": "magenta", "none": "dim", "dead letter": "red"}


class View(Protocol):
    def show(self, results: Sequence[Result], story: Sequence[str]) -> None: ...

    def finish(self, story: Sequence[str]) -> None: ...


def _cells(result: Result, text_of: Callable[[bytes], str]) -> tuple[str, str, str, str]:
    """Labels, stage, confidence and text."""
    if result.verdict is None:
        return "-", "dead letter", "", printable(f"event {result.number + 1}: {result.fault}")
    verdict = result.verdict
    return (
        " + ".join(
            [label_name(verdict.label), *(label_name(each) for _, each in result.other_labels if each)]
        ),
        verdict.stage,
        f"{verdict.confidence:.2f}",
        printable(shorten(text_of(result.event), 90)),
    )


class Lines:
    """A few events and a line of figures each second."""

    def __init__(self, tally: Tally, text_of: Callable[[bytes], str]) -> None:
        self._tally, self._text_of = tally, text_of
        self._story_lines_told = 0
        self._samples_left = 2 * SAMPLES
        """Events that may still be printed in this second: a screenful at first, and then one a second."""
        self._second_ends = time.monotonic() + 1

    def show(self, results: Sequence[Result], story: Sequence[str]) -> None:
        lines = [
            "{:<21} {:<11} {:<4}  {}".format(*_cells(each, self._text_of))
            for each in results[: self._samples_left]
        ]
        self._samples_left -= len(lines)
        lines += [f"correction: {line}" for line in story[self._story_lines_told :]]
        self._story_lines_told = len(story)
        if time.monotonic() > self._second_ends:
            self._samples_left, self._second_ends = 1, time.monotonic() + 1
            lines.append(self._tally.figures())
        if lines:
            print(*lines, sep="\n", flush=True)

    def finish(self, story: Sequence[str]) -> None:
        self.show([], story)
        stages = (f"{stage} {count:,}" for stage, count in self._tally.stages.most_common())
        print(
            f"total: {self._tally.figures()}",
            f"labels: {mix(self._tally.labels)}",
            f"stages: {', '.join(stages)}",
            *self._tally.beside(),
            sep="\n",
        )


class Screen:
    """Redraws in place."""

    def __init__(self, tally: Tally, text_of: Callable[[bytes], str], live: Live) -> None:
        self._tally, self._text_of, self._live = tally, text_of, live
        self._samples: deque[Result] = deque(maxlen=SAMPLES)
        self._draw_at = 0.0

    def show(self, results: Sequence[Result], story: Sequence[str]) -> None:
        self._samples += results[: SAMPLES - len(self._samples)]
        if results and time.monotonic() >= self._draw_at:
            self._draw_at = time.monotonic() + FRAME_SECONDS
            self._samples += [] if results[-1] in self._samples else results[-1:]
            self.finish(story)

    def finish(self, story: Sequence[str]) -> None:
        parts: list[RenderableType] = [
            Text(self._tally.figures(), "bold"),
            *([Text("   ".join(beside), no_wrap=True)] if (beside := self._tally.beside()) else []),
            _panel("Events", self._events()),
            _panel("Labels and stages", self._mix()),
        ]
        if story:
            lines = (
                Text(line, "yellow" if line.startswith("$") else "", no_wrap=True, overflow="ellipsis")
                for line in story
            )
            parts.append(_panel("A correction, with no restart", Group(*lines)))
        self._live.update(Group(*parts), refresh=True)

    def _events(self) -> Table:
        table = Table.grid(padding=(0, 2), expand=True)
        for width in _COLUMN_WIDTHS:
            table.add_column(width=width, no_wrap=True)
        table.add_column(ratio=1, no_wrap=True)
        for result in self._samples:
            label, stage, confidence, text = _cells(result, self._text_of)
            table.add_row(Text(label, "bold"), Text(stage, _COLOURS[stage]), confidence, Text(text))
        return table

    def _mix(self) -> Table:
        labels = [
            (label_name(label), count, "blue") for label, count in self._tally.labels.most_common(LABELS)
        ]
        stages = [(stage, count, _COLOURS[stage]) for stage, count in self._tally.stages.most_common()]
        table = Table.grid(padding=(0, 2), expand=True)
        table.add_row(self._bars(labels), self._bars(stages))
        return table

    def _bars(self, shares: list[tuple[str, int, str]]) -> Table:
        table = Table.grid(padding=(0, 1))
        for name, count, colour in shares:
            bar = "━" * max(1, round(_BAR * count / shares[0][1]))
            table.add_row(Text(name), f"{count / self._tally.labels.total():4.0%}", Text(bar, colour))
        return table


def _panel(title: str, content: RenderableType) -> Panel:
    return Panel(content, title=title, title_align="left", border_style="bright_black")
