"""Refuse references whose label column cannot be meant: too many labels, or swapped with the texts."""

from collections.abc import Iterable, Iterator

from siftline.errors import InputError
from siftline.model.inputs import Reference
from siftline.model.text.normalising import label_key

_SPARE_LABELS = 10_000
"""Reading stops this far past `max_labels`. Up to there, the message gives the exact count."""


def vetted(
    references: Iterable[Reference], written_labels: Iterable[str], max_labels: int, source: str = ""
) -> Iterator[Reference]:
    """Pass the references on, and raise at their end if they are unfit. `source` names them in a message."""
    place, most = source and f"{source}: ", max_labels + _SPARE_LABELS
    keys = set(map(label_key, written_labels))
    labels: set[str] = set()
    text_lengths: dict[int, int] = {}
    for reference in references:
        if not labels.issuperset(reference.labels):
            keys.update(map(label_key, reference.labels))
        if reference.offset is None:
            labels.update(reference.labels)
            if len(text_lengths) <= 2 * most:  # That is enough to show that texts outnumber labels.
                text_lengths[hash(reference.text)] = len(reference.text)
        if len(keys) > most:
            break
        yield reference
    if _look_swapped(list(text_lengths.values()), list(map(len, labels))):
        raise InputError(
            f"{place}The text and label columns look swapped: {len(labels):,} different labels for "
            f"{len(text_lengths):,} shorter texts. Swap them, or name them with --text-column and "
            "--label-column."
        )
    if len(keys) > max_labels:
        count = f"over {most:,}" if len(keys) > most else f"{len(keys):,}"
        raise InputError(
            f"{place}There are {count} labels, and max_labels is {max_labels:,}. "
            "Check that the label column holds labels, or raise max_labels."
        )


def _look_swapped(texts: list[int], labels: list[int]) -> bool:
    """Whether labels are more numerous and longer than texts. The lists hold the lengths of distinct ones."""
    if len(labels) < max(3, len(texts)):
        return False
    text_size, label_size = sum(texts) / len(texts), sum(labels) / len(labels)
    return (len(labels) >= 1.5 * len(texts) and label_size > text_size) or label_size > 2.5 * text_size + 10
