"""The references' sets of labels."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby

import numpy as np

from siftline.kernels.jit import Flags
from siftline.model.inputs import Reference
from siftline.model.references.bounds import Keyed


def as_sets(keyed: Sequence[Keyed], names: Mapping[str, str]) -> list[Keyed]:
    """The references, which are in key order, each with a sorted tuple of its labels' `names`.

    Rows of one text become one, with the labels of all: a table often has a row for each label of a text.
    A machine's rows count only where no person labelled the text.
    """
    united = []
    for key, group in groupby(keyed, key=lambda row: row.key):
        rows = [row.reference for row in group]
        rows = [row for row in rows if not row.machine] or rows
        labels = tuple(sorted({names[label] for row in rows for label in row.labels}))
        first = min(rows, key=lambda row: row.text)
        united.append(Keyed(key, first._replace(label=labels, random=any(row.random for row in rows))))
    return united


def labels_by_code(references: Sequence[Reference]) -> list[str]:
    """The labels in the order of their references, so that no answer depends on what they are called."""
    holders = defaultdict(list)
    for index, reference in enumerate(references):
        for label in reference.labels:
            holders[label].append((reference.offset is not None, index))
    return sorted(holders, key=lambda label: (sorted(holders[label]), label))


def micro_f1(pairs: Iterable[tuple[Collection[str], Collection[str]]]) -> float:
    """From each text's right labels and those that it got. It is 1 where there are none of either."""
    right = total = 0
    for has, got in pairs:
        right, total = right + len(set(has) & set(got)), total + len(has) + len(got)
    return 2 * right / total if total else 1.0


def label_matrix(references: Sequence[Reference], names: Sequence[str]) -> Flags:
    """(references, codes): whether the reference has the label."""
    code_of = {name: code for code, name in enumerate(names)}
    has = np.zeros((len(references), len(names)), bool)
    for row, reference in zip(has, references, strict=True):
        row[[code_of[label] for label in reference.labels]] = True
    return has
