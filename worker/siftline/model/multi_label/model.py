"""What is fitted in `multi_label` mode, beside a `FastModel`.

That model reads a text, scores every label and finds the neighbours. Its table of references files them all
under the one code 0, so the nearest are found whatever their labels. Which labels they have is told here.
"""

from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Doubles, Floats, Ints, Longs
from siftline.model.knn.neighbours import SearchEffort

IN_DOUBT = 3
"""The most labels of one text that go through gzip-kNN."""
SHARE, NEAREST_GAP, SAVING_GAP = range(3)
"""What gzip-kNN measures of a label: its share of the neighbours; how much nearer the nearest one with it is
than the nearest without; and how much better those with it compress the text than those without."""
MEASURES = 3
EFFORT = SearchEffort(
    candidates=1,
    postings=400,
    neighbours=12,
    primers=2,
    snippet_bytes=192,
    contest_margin=np.inf,
    nearest_weight=0.0,
    nearness_weight=0.0,
)

DOUBT = np.dtype(
    [
        ("margin", np.float32),  # How far the least clear label's log-odds are from its threshold.
        ("codes", np.int32, IN_DOUBT),  # The labels in doubt, least clear first, up to the first NO_LABEL.
        ("margins", np.float32, IN_DOUBT),
        ("measures", np.float32, (IN_DOUBT, MEASURES)),
        ("certainty", np.float64),  # The probability that the least sure of the decisions is right.
    ],
    align=True,
)


class LabelRule(NamedTuple):
    """From scores to probabilities and decisions: all that is measured on held-out references.

    A label's log-odds are `offset + slope × its score + rival × the best score of another label`. For a label
    in doubt, `searched` then adds to them.
    """

    offsets: Floats
    """By code, as are the next two."""
    slopes: Floats
    thresholds: Doubles
    """The probability from which the label is given."""
    rival: float
    searched: Doubles
    """The weights of the constant 1, of the log-odds so far, and of each of the `MEASURES`."""
    gate: float
    """A label is in doubt if its log-odds are nearer than this to those of its threshold."""
    least_coverage: float
    """Few held-out references have less coverage. A text that has less loses odds in proportion."""


class ByReference(NamedTuple):
    """A list of labels for each reference."""

    bounds: Longs
    codes: Ints


class MultiLabelModel(NamedTuple):
    """Nothing but arrays and numbers, so that it is saved as it is."""

    rule: LabelRule
    labels: ByReference
    mended: ByReference
    """For a correction: the labels on which the fit is wrong or unsure about its text."""
    mendings: Floats
    """Beside `mended.codes`: what a close paraphrase of that correction adds to the label's log-odds."""
    term_trust: Floats
    """By written term: how far the references bear it out, from 0 to 1."""
    written_say: Floats
    """By code: how far written terms give the label by themselves. It is 1 without references, and falls."""
