"""What the written terms alone say of each text in a batch."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from siftline.kernels.jit import Doubles, Flags, Ints, Longs, kernel
from siftline.model.written.scan import Hits

TIE = 1e-9
"""Sums this close are equal: 0.1 + 0.2 ties with 0.3."""


class TermTable(NamedTuple):
    """By written term."""

    labels: Ints
    weights: Doubles
    pins: Flags


TALLY = np.dtype(
    [
        ("pinned", np.int32),  # The one label that the text's pins agree on, or -1.
        ("leader", np.int32),  # The one label with the highest score if that is positive, or -1.
        ("lead", np.float64),
        ("confidence", np.float64),  # The leader's softmax or sigmoid score.
        ("favoured", np.bool_),
    ],
    align=True,
)
Tallies = NDArray[np.void]


def tally(hits: Hits, table: TermTable, favoured: Flags, label_count: int, sigmoid: bool) -> Tallies:
    """`favoured`, by label, wins a tie. `label_count` labels share the softmax."""
    tallies = np.zeros(len(hits.bounds) - 1, TALLY)
    _tally(hits.bounds, hits.terms, table, favoured, label_count, sigmoid, tallies)
    return tallies


@kernel
def _tally(
    bounds: Longs,
    hits: Ints,
    table: TermTable,
    favoured: Flags,
    label_count: int,
    sigmoid: bool,
    tallies: Tallies,
) -> None:
    sums, touched = np.zeros(len(favoured)), np.empty(len(favoured), np.int32)
    term_seen, label_seen = np.full(len(table.labels), -1, np.int32), np.full(len(favoured), -1, np.int32)
    for text in range(len(tallies)):
        count, pin = 0, -1
        for hit in range(bounds[text], bounds[text + 1]):
            term = hits[hit]
            label = table.labels[term]
            if label_seen[label] != text:
                label_seen[label], sums[label], touched[count] = text, 0, label
                count += 1
            if term_seen[term] != text:
                term_seen[term] = text
                sums[label] += table.weights[term]
            if table.pins[term]:
                pin = label if pin == -1 or pin == label else -2
        result = tallies[text]
        result.pinned, result.leader = max(pin, -1), -1
        leader, best, second = -1, 0.0, 0.0
        for index in range(count):
            label = touched[index]
            score = sums[label] + 10 * TIE * (favoured[label] and sums[label] > TIE)
            if score > best:
                leader, best, second = label, score, best
            else:
                second = max(second, score)
        if best - second > TIE:
            rest = (label_count - count) * math.exp(-best)
            for index in range(count):
                rest += math.exp(sums[touched[index]] - best)
            result.leader, result.lead, result.favoured = leader, best - second + TIE, favoured[leader]
            result.confidence = 1 / (1 + math.exp(-best)) if sigmoid else 1 / rest
