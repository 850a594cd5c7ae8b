"""What the written terms alone say of each text in a batch."""

import math
from typing import NamedTuple

import numpy as np

from siftline.model.jit import Doubles, Flags, Ints, Longs, kernel

TIE = 1e-9
"""Sums this close are equal: 0.1 + 0.2 ties with 0.3."""


class TermTable(NamedTuple):
    """By written term."""

    labels: Ints
    weights: Doubles
    pins: Flags


class Tally(NamedTuple):
    """By text. A label of -1 is none."""

    pinned: Ints
    """The one label that the text's pins agree on."""
    leaders: Ints
    """The one label with the highest score, if that is positive."""
    leads: Doubles
    confidences: Doubles
    """The leader's softmax or sigmoid score."""


@kernel
def tally(
    bounds: Longs, hits: Ints, table: TermTable, favoured: Flags, label_count: int, sigmoid: bool
) -> tuple[Ints, Ints, Doubles, Doubles]:
    """The fields of `Tally`. `favoured`, by label, wins a tie; `label_count` labels share the softmax."""
    texts = len(bounds) - 1
    pinned, leaders = np.full(texts, -1, np.int32), np.full(texts, -1, np.int32)
    leads, confidences = np.zeros(texts), np.zeros(texts)
    sums, touched = np.zeros(len(favoured)), np.empty(len(favoured), np.int32)
    term_seen, label_seen = np.full(len(table.labels), -1, np.int32), np.full(len(favoured), -1, np.int32)
    for text in range(texts):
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
        pinned[text] = max(pin, -1)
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
            leaders[text], leads[text] = leader, best - second + TIE
            confidences[text] = 1 / (1 + math.exp(-best)) if sigmoid else 1 / rest
    return pinned, leaders, leads, confidences
