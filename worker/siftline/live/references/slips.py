"""Tell a mistyped label from a new one."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from siftline.model.text.normalising import label_key

# Shorter words are often one letter apart by design: `xl` and `xxl`, `lost` and `last`.
# In a word of at least so many letters, a letter too few or too many is a slip.
LEAST_FOR_DROPPED = 4
# In a word of at least so many, a wrong letter is one too.
LEAST_FOR_WRONG = 5
# Labels whose lengths differ by more are different, whatever their separators and doubled letters.
_MOST_LENGTH_DIFFERENCE = 3

_SEPARATORS = re.compile(r"[\s_.,;:/-]+")
_NUMBERS = re.compile(r"(?:^-)?\d+")
_DOUBLED = re.compile(r"(.)\1+")


def slips(labels: Iterable[str], known: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each of `labels` that is not `known` and looks like a slip, with the label that was likely meant.

    That is a known one, or one of `labels` that is commoner or comes earlier.
    """
    sound = {label_key(label): label for label in known}
    for label, _ in Counter(labels).most_common():
        if (key := label_key(label)) in sound:
            continue
        if meant := next((sound[other] for other in sound if _is_slip(key, other)), None):
            yield label, meant
        else:
            sound[key] = label


def _is_slip(one: str, other: str) -> bool:
    """Whether two label keys differ only in separators, or by a slip of the fingers in one word."""
    if abs(len(one) - len(other)) > _MOST_LENGTH_DIFFERENCE or _NUMBERS.findall(one) != _NUMBERS.findall(
        other
    ):
        return False
    words, other_words = (_SEPARATORS.split(key) for key in (one, other))
    if "".join(words) == "".join(other_words):
        return len("".join(words)) >= LEAST_FOR_DROPPED  # `A-` is not `A`.
    if len(words) != len(other_words):
        return False
    differing = [pair for pair in zip(words, other_words, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1:
        return False
    short, long = sorted(differing[0], key=len)
    if len(long) < LEAST_FOR_DROPPED:
        return False
    if len(words) == 1 and len(short) < LEAST_FOR_DROPPED:
        return long == short + "s"  # `car` is not `card`.
    if short.endswith("e") and long == short + "r":
        return False  # `time` and `timer`.
    if long[1:] == short:
        # A first letter makes another word, as in `lock` and `block`, unless a copy cut it off a longer
        # label. An `a` makes the opposite: `typical` and `atypical`.
        return long[0] != "a" and len(one) > LEAST_FOR_WRONG and (one[1:] == other or other[1:] == one)
    return _DOUBLED.sub(r"\1", short) == _DOUBLED.sub(r"\1", long) or _one_key_apart(short, long)


def _one_key_apart(short: str, long: str) -> bool:
    """Whether one letter is missing or wrong, or two neighbours are swapped."""
    at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    if len(short) < len(long):
        return short[at:] == long[at + 1 :]
    swapped = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    # `sending` is no slip for `pending`: few people miss the first letter.
    return swapped or (at > 0 and len(long) >= LEAST_FOR_WRONG and short[at + 1 :] == long[at + 1 :])
