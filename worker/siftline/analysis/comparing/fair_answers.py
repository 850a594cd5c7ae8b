"""Answers to labelled rows that owe nothing to a model's having those rows among its references."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from siftline.analysis.scoring import Labels
from siftline.api import Classifier
from siftline.guards.known_rows import all_references, answers, known_to, label_keys, refitted_to, said
from siftline.kernels.jit import Longs
from siftline.model.inputs import Reference
from siftline.model.references.near_duplicates import near_duplicate_groups, templated
from siftline.model.text.normalising import text_key

# A model is refitted without one of so many parts of the rows at a time. More leave it more references.
FOLDS = 10
# Without so small a share of its references a model is as good as with them, so one refit will do.
_SMALL_SHARE = 0.02


class FairAnswers(NamedTuple):
    answers: list[Labels]
    known: int
    """The rows that are among the model's references."""


def row_score(has: Labels, got: Labels) -> float:
    """1 if right and 0 if wrong. Lists of labels that agree in part score their F1."""
    wanted, given = label_keys(has), label_keys(got)
    return 2 * len(wanted & given) / (len(wanted) + len(given)) if wanted or given else 1.0


def fair_answers(
    model: Classifier, rows: Sequence[Reference], advance: Callable[[float], None]
) -> FairAnswers:
    """A row that is a reference gets the worse of the model's answer, and that of a refit without it.

    So a reference with the right label earns nothing, and one with a wrong label still shows.
    """
    got, known = answers(model, [row.text for row in rows]), np.flatnonzero(known_to(model, rows)).tolist()
    if not known:
        return FairAnswers(got, 0)
    references = all_references(model)
    units = _units([*said(rows[row] for row in known), *said(references)])
    of_rows, of_references = units[: len(known)], units[len(known) :]
    folds = 1 if np.isin(of_references, of_rows).mean() <= _SMALL_SHARE else FOLDS
    # Dealt by the rows alone, label by label, so that two models with the same references lose the same ones.
    in_order = sorted(range(len(known)), key=lambda place: rows[known[place]].labels)
    dealt = list(dict.fromkeys(of_rows[in_order].tolist()))
    for fold in range(min(folds, len(dealt))):
        held_out = dealt[fold::folds]
        stays = ~np.isin(of_references, held_out)
        asked = list(compress(known, np.isin(of_rows, held_out)))
        refit = refitted_to(model, stays.tolist())
        for row, answer in zip(asked, answers(refit, [rows[row].text for row in asked]), strict=True):
            if row_score(rows[row].labels, answer) < row_score(rows[row].labels, got[row]):
                got[row] = answer
        advance((fold + 1) / folds)
    return FairAnswers(got, len(known))


def _units(texts: Sequence[str]) -> Longs:
    """By text: a number that it shares with the texts that are held out with it.

    Those are its near-duplicates. A template recurs in the traffic, so of its rows only exact copies are.
    """
    groups = near_duplicate_groups(texts)
    alone = templated(groups, np.zeros(len(texts), np.int64))
    copies = np.unique([text_key(text) for text in texts], return_inverse=True)[1]
    return np.where(alone, len(texts) + copies, groups)
