"""One name for each label, however it was typed."""

import logging
from collections import Counter
from collections.abc import Iterable
from typing import Any

from siftline.errors import InputError
from siftline.model.text import label_key

log = logging.getLogger(__name__)


def label_text(label: Any) -> str:
    """A label as text, without padding: the number 1 is the label "1"."""
    if label is None or label != label or not str(label).strip():
        raise InputError("A label is empty. Give every term and every reference a label.")
    return str(label).strip()


def spellings(typed: Iterable[Any]) -> dict[Any, str]:
    """Map labels as typed to their names. Of spellings that differ in case or padding, the commonest wins."""
    counts = Counter(typed)
    rivals: dict[str, Counter[str]] = {}
    for label, count in counts.items():
        rivals.setdefault(label_key(str(label)), Counter())[label_text(label)] += count
    names = {key: min((-count, name) for name, count in seen.items())[1] for key, seen in rivals.items()}
    for seen in rivals.values():
        if len(seen) > 1:
            log.warning("The labels %s are taken as one.", ", ".join(map(repr, sorted(seen))))
    return {label: names[label_key(str(label))] for label in counts}
