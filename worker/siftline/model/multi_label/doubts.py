"""gzip-kNN for one label in doubt: the text's nearest references that have it, against those that do not."""

from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Floats, Ints, allocating, helper
from siftline.model.evidence import MEASURES as CANDIDATE_MEASURES
from siftline.model.evidence import SAVING
from siftline.model.fast_mode import FastModel, Workspace
from siftline.model.knn.neighbours import NearestReferences, measure_compression
from siftline.model.multi_label.model import EFFORT, NEAREST_GAP, SAVING_GAP, SHARE, ByReference

_WITH, _WITHOUT = 0, 1
_PRIMERS = EFFORT.primers
_UNKNOWN_NEIGHBOUR = 0.05
"""The squared similarity of a neighbour that speaks for neither side, so that far ones say little."""


class Sides(NamedTuple):
    """The workspace of a contest between the two sides, which take the places of two candidate labels."""

    codes: Ints
    scores: Floats
    nearest: NearestReferences
    measures: Floats


@allocating
def new_sides() -> Sides:
    nearest = NearestReferences(np.zeros((2, _PRIMERS), np.int32), np.zeros((2, _PRIMERS), np.float32))
    measures = np.zeros((2, CANDIDATE_MEASURES), np.float32)
    return Sides(np.arange(2).astype(np.int32), np.zeros(2, np.float32), nearest, measures)


@helper
def measure_label(
    model: FastModel,
    labels: ByReference,
    work: Workspace,
    letter_count: int,
    code: int,
    sides: Sides,
    measures: Floats,
) -> None:
    """Fill one label's `measures`, from the neighbours that are in `work.nearest`."""
    near, lead, total, with_label, without = sides.nearest, 0.0, _UNKNOWN_NEIGHBOUR, 0, 0
    near.similarities[:] = sides.measures[:] = 0
    for rank, similarity in enumerate(work.nearest.similarities[0]):
        if similarity == 0:
            break
        text, side = work.nearest.texts[0, rank], _WITHOUT
        for entry in range(labels.bounds[text], labels.bounds[text + 1]):
            side = _WITH if labels.codes[entry] == code else side
        place = with_label if side == _WITH else without
        if place < _PRIMERS:
            near.texts[side, place], near.similarities[side, place] = text, similarity
        with_label, without = with_label + (side == _WITH), without + (side == _WITHOUT)
        lead, total = lead + similarity**2 * (side == _WITH), total + similarity**2
    measures[SHARE] = lead / total
    measures[NEAREST_GAP] = near.similarities[_WITH, 0] - near.similarities[_WITHOUT, 0]
    letters = work.features.letters[:letter_count]
    measure_compression(
        sides.codes, sides.scores, model.references, near, letters, model.effort, work.window, sides.measures
    )
    measures[SAVING_GAP] = sides.measures[_WITH, SAVING] - sides.measures[_WITHOUT, SAVING]
