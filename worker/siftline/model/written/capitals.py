"""Whether a case-sensitive term's capitals are as typed. The scan itself ignores case."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from siftline.kernels.jit import Bytes, Flags, Ints, Longs, i64, kernel
from siftline.model.text.letters import Alphabet, PackedTexts, pool_span
from siftline.model.written.hits import Hits, keep_hits

_SMALL, _CAPITAL = 1, 2


def capitals(text: str) -> tuple[bool, ...]:
    """By letter: whether it is a capital."""
    return tuple(letter.isupper() for letter in unicodedata.normalize("NFKD", text) if letter.isalpha())


def _cases(flags: Iterable[bool]) -> list[int]:
    return [_CAPITAL if flag else _SMALL for flag in flags]


_CASES = Alphabet(lambda character: _cases(capitals(character)))


class CaseCheck:
    """`wanted` is by term: its `capitals`, or an empty tuple for a term that matches in any case."""

    def __init__(self, wanted: Sequence[tuple[bool, ...]]) -> None:
        self._bounds = np.cumsum([0, *map(len, wanted)])
        self._cases = np.array(_cases(chain.from_iterable(wanted)), np.uint8)

    def passing(self, texts: Sequence[str], stretches: Iterable[Hits]) -> Iterator[Hits]:
        """The hits whose capitals are as in their terms. The scan must have been traced."""
        packed = _CASES.pack(texts)
        for hits in stretches:
            yield keep_hits(hits, _is_right(packed, *hits, self._bounds, self._cases))


@kernel
def _is_right(
    packed: PackedTexts, bounds: Longs, terms: Ints, spans: Ints, case_bounds: Longs, cases: Bytes
) -> Flags:
    """By hit: whether its first letters have its term's `cases`."""
    simple, places, pool = packed.table[0], packed.table[1], packed.table[2]
    right = np.empty(len(terms), np.bool_)
    for text in range(len(bounds) - 1):
        for hit in range(bounds[text], bounds[text + 1]):
            wanted, stop = case_bounds[terms[hit]], case_bounds[terms[hit] + 1]
            offset, agrees = i64(spans[hit, 0]), True
            while agrees and wanted < stop and offset < spans[hit, 1]:
                point = packed.points[packed.bounds[text] + offset]
                start, size = pool_span(places[point])
                for index in range(min(size, stop - wanted)):
                    case = simple[point] if simple[point] else pool[start + index]
                    agrees &= case == cases[wanted]
                    wanted += 1
                offset += 1
            right[hit] = agrees and wanted == stop
    return right
