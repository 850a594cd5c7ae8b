"""One name for each label, however it was typed."""

import logging
from collections import Counter
from collections.abc import Iterable
from typing import Any

import regex

from siftline.errors import InputError
from siftline.model.text.normalising import FLAG, UNSEEN, label_key

log = logging.getLogger(__name__)

_SEEN = rf"(?!{UNSEEN})\S"
# Some invisible characters change how their neighbours are drawn, as in emoji and Persian. Those stay.
_SHAPING = (
    rf"{FLAG}|(?<={_SEEN})\p{{Variation_Selector}}"
    rf"|(?<=(?![\x00-\x7f]){_SEEN}\p{{Variation_Selector}}?)[\u200c\u200d](?={_SEEN})"
)
_STRAY = regex.compile(f"({_SHAPING})|{UNSEEN}")
_SURROGATE = regex.compile(r"\p{Surrogate}")


def tidy_label(label: str) -> str:
    """The label without padding and stray invisible characters. It is empty if nothing of it shows."""
    if label.isascii() and label.isprintable():
        return label.strip()
    return _STRAY.sub(r"\1", label).strip()


def label_fault(label: str) -> str | None:
    """What makes this label unusable, as the end of a sentence; or None if it is fine."""
    if not tidy_label(label):
        return "has no visible character" if label.strip() else "is empty"
    if not label.isascii() and _SURROGATE.search(label):
        return "holds half of a character (a lone surrogate)"
    return None


def label_text(label: Any) -> str:
    """A label as text, tidied: the number 1 is the label "1"."""
    text = "" if label is None or label != label else str(label)
    if not text.strip():
        raise InputError("A label is empty. Give every term and every reference a label.")
    if fault := label_fault(text):
        raise InputError(f"The label {text!a} {fault}. Type it again.")
    return tidy_label(text)


def spellings(typed: Iterable[Any]) -> dict[Any, str]:
    """Map each label as typed to the name that the model uses.

    Spellings that differ only in case, padding or invisible characters are one label, named by the commonest.
    """
    counts = Counter(typed)
    rivals: dict[str, Counter[str]] = {}
    for label, count in counts.items():
        rivals.setdefault(label_key(str(label)), Counter())[label_text(label)] += count
    names = {key: min((-count, name) for name, count in seen.items())[1] for key, seen in rivals.items()}
    for seen in rivals.values():
        if len(seen) > 1:
            log.warning("The labels %s are taken as one.", ", ".join(map(repr, sorted(seen))))
    return {label: names[label_key(str(label))] for label in counts}
