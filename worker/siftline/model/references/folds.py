"""Split references into folds, so that each can be labelled by a model that was fitted without it."""

from collections.abc import Iterable


def deal_folds(keys: Iterable[str], count: int) -> dict[str, int]:
    """By text key: its fold, from 0 to `count` - 1.

    The keys are dealt out in turn like cards, so give them label by label to spread each label evenly.
    Duplicates of a text share a key, and therefore a fold.
    """
    return {key: number % count for number, key in enumerate(dict.fromkeys(keys))}
