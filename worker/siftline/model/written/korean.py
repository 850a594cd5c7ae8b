"""Korean joins particles and verb endings to a noun, so a whole-word term may be followed by one."""

from typing import NamedTuple

from siftline.kernels.jit import Bytes, Longs, helper
from siftline.model.written.spelling import ACCENT

FIRST_JAMO, LAST_JAMO = 0x1100, 0x11FF
"""Folding takes each syllable apart into these letters."""
_LAST_VOWEL, _FINAL_RIEUL = 0x11A7, 0x11AF
NOT_KOREAN, VOWEL, CONSONANT, RIEUL = 0, 1, 2, 4
"""How a term ends, as one bit each. It decides which form of a particle can follow."""
_ANY = VOWEL | CONSONANT | RIEUL

_STACKING = {
    _ANY: "에|에서|에게|한테|께|까지|부터|만|보다|처럼|마다|밖에|조차|뿐|하고|들",
    VOWEL: "와|랑",
    VOWEL | RIEUL: "로|로서|로써|로부터",
    CONSONANT: "으로|으로서|으로써|으로부터",
    CONSONANT | RIEUL: "과|이랑",
}
_SECOND = ("", "는", "은", "도", "만", "의", "요", "이", "을")
_LAST = {
    _ANY: "의|도|요|좀|입니다|입니까|인데|인데요|인가요|인지|일까요",
    VOWEL: "가|는|를|나|라고|라도|라서|예요|야|였어요|였습니다|죠",
    CONSONANT | RIEUL: "이|은|을|이나|이라고|이라도|이라서|이에요|이요|이야|이었어요|이었습니다|이죠",
}
_VERBS = "하|해|했|합|할|한|되|돼|됐|됩|될|된|받|드리|드립|시켜"
"""They make a verb of the noun, which then ends in any way."""

ENDINGS = [
    *(
        (first + second, "word", after)
        for after, some in _STACKING.items()
        for first in some.split("|")
        for second in _SECOND
    ),
    *((last, "word", after) for after, some in _LAST.items() for last in some.split("|")),
    *((verb, "prefix", _ANY) for verb in _VERBS.split("|")),
]
"""Each ending, whether the word must end with it, and the ends of a term that it can follow."""


class Endings(NamedTuple):
    """`ENDINGS` as the scan spells them."""

    bounds: Longs
    spelled: Bytes
    after: Bytes


def end_of(term: str) -> int:
    """How a normalised term ends."""
    last = ord(term[-1])
    if not FIRST_JAMO <= last <= LAST_JAMO:
        return NOT_KOREAN
    return VOWEL if last <= _LAST_VOWEL else RIEUL if last == _FINAL_RIEUL else CONSONANT


@helper
def has_ending(rest: Bytes, term_end: int, endings: Endings) -> bool:
    """Whether the spelled text after a term starts with the whole syllables of an ending that fits it."""
    for ending in range(len(endings.after)):
        first, length = endings.bounds[ending], endings.bounds[ending + 1] - endings.bounds[ending]
        if endings.after[ending] & term_end and length < len(rest):
            matched = 0
            while matched < length and rest[matched] == endings.spelled[first + matched]:
                matched += 1
            if matched == length and rest[length] != ACCENT:
                return True
    return False
