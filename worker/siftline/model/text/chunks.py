"""Texts as a model takes them, so that several models can share the work of packing and cleaning them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import starmap

from siftline.model.text.cleaning.cleaner import Cleaner
from siftline.model.text.letters import FOLDED, PackedTexts


class Chunk:
    """The texts of one kernel call. It remembers what each cleaner made of them."""

    def __init__(self, texts: Sequence[str], packed: PackedTexts | None = None) -> None:
        """`packed` is the same texts, as `FOLDED` packs them."""
        self.texts, self._packed = texts, packed or FOLDED.pack(texts)
        self._cleaned: dict[Cleaner, tuple[Sequence[str], PackedTexts]] = {}

    def cleaned(self, cleaner: Cleaner) -> tuple[Sequence[str], PackedTexts]:
        """The texts as this cleaner leaves them, and the same packed."""
        if (cleaned := self._cleaned.get(cleaner)) is None:
            cleaned = self._cleaned[cleaner] = cleaner.chunk(self.texts, self._packed)
        return cleaned


class _SharedTexts(list[str]):
    """Texts that several models will label, with the chunks that they all use."""

    @cached_property
    def chunks(self) -> list[Chunk]:
        return [Chunk(*each) for each in FOLDED.chunks(self)]


def chunks_of(texts: Sequence[str]) -> Iterator[Chunk]:
    """Unless the texts are shared, a chunk is made when it is needed and can go when it is done."""
    if isinstance(texts, _SharedTexts):
        return iter(texts.chunks)
    return starmap(Chunk, FOLDED.chunks(texts))


def shared(by_model: Sequence[list[str]]) -> list[list[str]]:
    """The same lists of texts, where those that are equal are now packed and cleaned only once."""
    lists = list(by_model)
    for later, texts in enumerate(by_model):
        if (first := by_model.index(texts)) < later:
            if not isinstance(lists[first], _SharedTexts):
                lists[first] = _SharedTexts(texts)
            lists[later] = lists[first]
    return lists
