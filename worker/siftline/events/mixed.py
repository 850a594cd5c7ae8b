"""A batch whose events are read in groups, such as one group for each schema."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from siftline.events.codec import Answers, Decoded, Doubts, Headers
from siftline.events.contract import Failure

Entry = TypeVar("Entry")


class Group(NamedTuple):
    """Some values of a batch, read as a batch of their own."""

    rows: Sequence[int]
    """Their places in the whole batch."""
    decoded: Decoded


def take(entries: Sequence[Entry], rows: Sequence[int]) -> Sequence[Entry]:
    return entries if len(rows) == len(entries) else [entries[row] for row in rows]


def combine(groups: list[Group], failures: dict[int, Failure], labellers: int) -> Decoded:
    """The batch that consists of these groups, and of the values that failed before they got to one."""
    if len(groups) == 1 and not failures:
        return groups[0].decoded
    rows = [group.rows[row] for group in groups for row in group.decoded.rows]
    for group in groups:
        failures |= {group.rows[row]: failure for row, failure in group.decoded.failures.items()}
    mixed = _Mixed(sorted(rows), [], failures, [group.decoded for group in groups], np.argsort(rows).tolist())
    mixed.texts = [mixed.merged(lambda part, _: part.texts[each]) for each in range(labellers)]  # noqa: B023
    return mixed


@dataclass(slots=True)
class _Mixed(Decoded):
    parts: list[Decoded]
    order: list[int]
    """For each event that was read: its index when the parts' events stand end to end."""

    def merged(self, column_of: Callable[[Decoded, list[int]], list[Entry]]) -> list[Entry]:
        """One column for the batch, from a column for each part and the indices of its events."""
        joined = [entry for part, indices in self._indexed() for entry in column_of(part, indices)]
        return [joined[at] for at in self.order]

    def labelled(self, answers: Sequence[Answers]) -> list[bytes]:
        return self.merged(lambda part, indices: part.labelled(_only(answers, indices)))

    def for_review(self, answers: Sequence[Answers], labeller: int, doubts: Doubts) -> list[bytes]:
        copies: dict[int, bytes] = {}
        for part, indices in self._indexed():
            own = {at: doubts[index] for at, index in enumerate(indices) if index in doubts}
            written = part.for_review(_only(answers, indices), labeller, own) if own else []
            copies.update(zip([indices[at] for at in own], written, strict=True))
        return [copies[index] for index in doubts]

    def new_headers(self, *, for_review: bool = False) -> Mapping[int, Headers]:
        return {
            indices[at]: headers
            for part, indices in self._indexed()
            for at, headers in part.new_headers(for_review=for_review).items()
        }

    def _indexed(self) -> Iterator[tuple[Decoded, list[int]]]:
        """Each part that has events, and their indices among all that were read."""
        indices, start = np.argsort(self.order).tolist(), 0
        for part in self.parts:
            if part.rows:
                yield part, indices[start : start + len(part.rows)]
                start += len(part.rows)


def _only(answers: Sequence[Answers], indices: list[int]) -> list[Answers]:
    chosen, kept = np.array(indices), []
    for predictions, version in answers:
        several = predictions.multi_labels
        part = replace(
            predictions,
            codes=predictions.codes[chosen],
            confidences=predictions.confidences[chosen],
            stages=predictions.stages[chosen],
            multi_labels=None if several is None else [several[index] for index in indices],
        )
        kept.append(Answers(part, version))
    return kept
