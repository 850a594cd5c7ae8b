"""Where the page keeps answers: in the user's file, or in the references topic."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from siftline.model.inputs import Label
from siftline.teaching.answers import Answer

Answers = dict[str, Answer]
"""By text key, oldest first."""


class Change(NamedTuple):
    """A text's new answer, or with the label None, no answer any more."""

    text: str
    label: Label | None
    random: bool = False


class Book(Protocol):
    """One thread at a time may use it."""

    name: str
    answers: Answers
    restored: int
    """How many answers were written again, after another program had saved an older copy over them."""

    def refresh(self) -> bool:
        """Take in what others have written, and say whether there was anything."""

    def write(self, changes: Mapping[str, Change]) -> None:
        """Store the changes, which are by text key. Once this returns, they outlast the process."""


def apply(changes: Mapping[str, Change], answers: Answers) -> None:
    """Make the changes to `answers`. A changed answer becomes the newest."""
    for key, (text, label, random) in changes.items():
        answers.pop(key, None)
        if label is not None:
            answers[key] = Answer(text, label, random)
