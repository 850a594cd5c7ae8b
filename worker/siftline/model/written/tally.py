"""What the written terms alone say of each text: which label is pinned, and which one leads by how much."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from siftline.kernels.jit import Doubles, Flags, Ints, Longs, allocating
from siftline.model.evidence import NO_LABEL

TIE = 1e-9
"""Sums this close are equal: 0.1 + 0.2 ties with 0.3."""
_PINS_DISAGREE = -2


class TermTable(NamedTuple):
    """A dictionary as arrays. The first three are by written term."""

    codes: Ints
    weights: Doubles
    pins: Flags
    unreferenced: Flags
    """By code: whether only written terms can give the label, while references speak for the others. Such a
    label wins a tie."""
    label_count: int
    """The dictionary's labels."""
    absent_rivals: int
    """So many of the labels that have no term in a text share its softmax, at most."""
    multi_label: bool
    """If so, each label is scored by itself, with a sigmoid in place of the softmax."""


TALLY = np.dtype(
    [
        ("pinned", np.int32),  # The code that all the text's pinned terms agree on, or NO_LABEL.
        ("leader", np.int32),  # The code with the highest score, if that is positive and no tie; or NO_LABEL.
        ("lead", np.float64),  # How far that score is above the second, or above 0.
        ("confidence", np.float64),  # The leader's softmax or sigmoid score.
        ("leader_is_unreferenced", np.bool_),
    ],
    align=True,
)
Tallies = NDArray[np.void]
"""One `TALLY` record for each text."""


@allocating
def tally_terms(table: TermTable, hit_bounds: Longs, hit_terms: Ints) -> Tallies:
    """Add up each text's distinct terms by label. The last two arguments are those of the texts' `Hits`."""
    tallies, labels = np.zeros(len(hit_bounds) - 1, TALLY), len(table.unreferenced)
    sums, present = np.zeros(labels), np.empty(labels, np.int32)
    # The last text that held each term and each label. That spares clearing them between texts.
    term_seen, label_seen = np.full(len(table.codes), -1, np.int32), np.full(labels, -1, np.int32)
    for text in range(len(tallies)):
        count, pinned = 0, NO_LABEL
        for hit in range(hit_bounds[text], hit_bounds[text + 1]):
            term = hit_terms[hit]
            code = table.codes[term]
            if label_seen[code] != text:
                label_seen[code], sums[code], present[count] = text, 0, code
                count += 1
            if term_seen[term] != text:
                term_seen[term] = text
                sums[code] += table.weights[term]
            if table.pins[term]:
                pinned = _PINS_DISAGREE if pinned != NO_LABEL and pinned != code else code
        tally = tallies[text]
        tally.pinned, tally.leader = NO_LABEL if pinned == _PINS_DISAGREE else pinned, NO_LABEL
        leader, best, second = NO_LABEL, 0.0, 0.0
        for index in range(count):
            code = present[index]
            score = sums[code] + (10 * TIE if table.unreferenced[code] and sums[code] > TIE else 0.0)
            if score > best:
                leader, best, second = code, score, best
            else:
                second = max(second, score)
        if best - second > TIE:
            softmax_total = min(table.label_count - count, table.absent_rivals) * math.exp(-best)
            for index in range(count):
                softmax_total += math.exp(sums[present[index]] - best)
            tally.leader, tally.lead = leader, best - second + TIE
            tally.leader_is_unreferenced = table.unreferenced[leader]
            tally.confidence = 1 / (1 + math.exp(-best)) if table.multi_label else 1 / softmax_total
    return tallies
