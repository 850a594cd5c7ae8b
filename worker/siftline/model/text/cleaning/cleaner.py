"""How one model reads its texts."""

from collections.abc import Sequence
from typing import NamedTuple

from siftline.model.text.cleaning.reduce import clean_chunk, clean_texts
from siftline.model.text.cleaning.spans import SetAside
from siftline.model.text.cleaning.tracing import Traced, trace_cleaning, untouched
from siftline.model.text.letters import PackedTexts


class Cleaner(NamedTuple):
    """It is the same for a model's references and for its events."""

    enabled: bool
    with_quoted: bool = False
    """Whether the message that a text answers counts too."""

    def texts(self, texts: Sequence[str]) -> Sequence[str]:
        return clean_texts(texts, with_quoted=self.with_quoted) if self.enabled else texts

    def chunk(self, texts: Sequence[str], packed: PackedTexts) -> tuple[Sequence[str], PackedTexts]:
        return clean_chunk(texts, packed, with_quoted=self.with_quoted) if self.enabled else (texts, packed)

    def trace(self, text: str) -> tuple[Traced, list[SetAside]]:
        return trace_cleaning(text, with_quoted=self.with_quoted) if self.enabled else (untouched(text), [])
