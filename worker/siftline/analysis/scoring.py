"""What evaluating one model and comparing two have in common."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from siftline.model.text.normalising import label_key
from siftline.wording import counted

Labels = tuple[str, ...]
Advance = Callable[[float, float | None], None]
"""Hears of progress: how much is done, and of how much."""


class Spellings:
    """One spelling for each label: the last among the `known` ones, or else the first that is met."""

    def __init__(self, known: Iterable[str]) -> None:
        self._by_key = {label_key(label): label for label in known}

    def of(self, labels: Iterable[str]) -> Labels:
        return tuple(self._by_key.setdefault(label_key(label), label) for label in labels)


@dataclass(frozen=True)
class LabelScore:
    rows: int
    predicted: int
    precision: float | None
    recall: float | None
    f1: float


def label_scores(rows: Sequence[tuple[Labels, Labels]]) -> dict[str, LabelScore]:
    """From the labels that each row has and those that it got: all of those labels, the lowest F1 first."""
    has = Counter(label for own, _ in rows for label in own)
    got = Counter(label for _, given in rows for label in given)
    right = Counter(label for own, given in rows for label in given if label in own)
    scores = {
        label: LabelScore(
            rows=has[label],
            predicted=got[label],
            precision=ratio(right[label], got[label]),
            recall=ratio(right[label], has[label]),
            f1=2 * right[label] / (has[label] + got[label]),
        )
        for label in has.keys() | got.keys()
    }
    return dict(sorted(scores.items(), key=lambda item: (item[1].f1, item[0])))


def exchanges(before: Labels, after: Labels) -> Iterable[tuple[str | None, str | None]]:
    """Each label that goes, with each that comes. None stands in where none goes, or none comes."""
    lost: list[str | None] = [label for label in before if label not in after]
    gained: list[str | None] = [label for label in after if label not in before]
    return product(lost or [None], gained or [None]) if lost or gained else ()


def machine_notes(by_machine: int) -> Iterator[str]:
    if by_machine:
        yield f"{counted(by_machine, 'row')} marked source=machine: no person checked those labels."


def ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
