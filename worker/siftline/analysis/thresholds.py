"""What each value in `label_thresholds` would gain and cost, and which one to suggest."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from siftline.kernels.jit import Doubles, Flags
from siftline.model.text.normalising import label_key

LabelLists = Sequence[Sequence[str]]

TRIED = (0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
SHOWN = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
"""Those that fit side by side on a screen."""
_USUAL = 0.1
"""Where the search starts: a row that is found is worth nine false alarms. A few dozen rows of a label would
move a threshold that followed them alone mostly by chance."""
_WANTED_RECALL, LEAST_PRECISION = 0.95, 0.65
"""What a suggestion aims for. Both leave room for new rows, which differ from these by a few points."""
FEWEST_ROWS = 10
"""A label with fewer gets no suggestion, which would follow chance."""


@dataclass(frozen=True)
class Trade:
    """One label's figures if it alone had this threshold."""

    threshold: float | None
    """None where the label has none, and wins if it is the likeliest."""
    found: int
    false_alarms: int
    recall: float | None
    precision: float | None


@dataclass(frozen=True)
class LabelThresholds:
    rows: int
    now: Trade
    tried: list[Trade]
    suggested: Trade | None
    """For finding the label's rows. None where they are too few, or no threshold would do better."""
    setting: str | None
    """The suggestion as a line of TOML."""


class ThresholdCounts:
    """Counts, batch by batch, the rows that would get each label at each of the `TRIED` thresholds."""

    def __init__(self, labels: Sequence[str], thresholds: Mapping[str, float]) -> None:
        self._thresholds = thresholds
        self._labels, self._code_of = labels, {label_key(label): code for code, label in enumerate(labels)}
        self._rows = np.zeros(len(labels), np.int64)
        # The first entry is for the model as it is.
        self._given, self._found = np.zeros((2, 1 + len(TRIED), len(labels)), np.int64)

    def add(self, has: LabelLists, got: LabelLists, probabilities: Doubles, columns: Sequence[str]) -> None:
        """By row: its labels, those that it got, and a probability for each label of `columns`."""
        by_code = np.zeros((len(has), len(self._labels)))
        by_code[:, [self._code_of[label_key(label)] for label in columns]] = probabilities
        right = self._marked(has)
        self._rows += right.sum(axis=0)
        for place, given in enumerate([self._marked(got), *(by_code >= threshold for threshold in TRIED)]):
            self._given[place] += given.sum(axis=0)
            self._found[place] += (given & right).sum(axis=0)

    def _marked(self, lists: LabelLists) -> Flags:
        """(rows, labels): whether a row's list has the label."""
        marked = np.zeros((len(lists), len(self._labels)), bool)
        for row, labels in enumerate(lists):
            marked[row, [self._code_of[key] for key in map(label_key, labels) if key in self._code_of]] = True
        return marked

    def by_label(self) -> dict[str, LabelThresholds]:
        """The labels that have rows, the lowest recall first."""
        codes = np.flatnonzero(self._rows).tolist()
        codes.sort(key=lambda code: self._found[0, code] / self._rows[code])
        return {self._labels[code]: self._of_label(code) for code in codes}

    def _of_label(self, code: int) -> LabelThresholds:
        rows = int(self._rows[code])
        counts = zip(
            [self._thresholds.get(self._labels[code]), *TRIED],
            self._found[:, code].tolist(),
            self._given[:, code].tolist(),
            strict=True,
        )
        now, *tried = (
            Trade(threshold, found, given - found, found / rows, found / given if given else None)
            for threshold, found, given in counts
        )
        best = _suggestion([each for each in tried if each.found >= now.found], now, rows)
        if best is None or rows < FEWEST_ROWS:
            return LabelThresholds(rows, now, tried, None, None)
        setting = f"label_thresholds = {{ {_toml_key(self._labels[code])} = {best.threshold} }}"
        return LabelThresholds(rows, now, tried, best, setting)


def _suggestion(tried: Sequence[Trade], now: Trade, rows: int) -> Trade | None:
    """`_USUAL`; or higher until it is precise enough; or lower while that finds rows that are wanted.

    Where none is precise enough, the best by F2, in which a miss counts as four false alarms.
    """
    precise = [each for each in tried if (each.precision or 0) >= LEAST_PRECISION]
    lower = [each for each in precise if (each.threshold or 0) <= _USUAL]
    if not precise:
        best = max([now, *tried], key=lambda each: each.found / (4 * rows + each.found + each.false_alarms))
        return None if best is now else best
    if not lower:
        return precise[0]
    return max(lower, key=lambda each: (min(each.recall or 0, _WANTED_RECALL), each.threshold))


def _toml_key(label: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_-]+", label):
        return label
    return json.dumps(label, ensure_ascii=False)
