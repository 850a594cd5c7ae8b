"""The bytes in which the scan spells texts and terms, and the spellings that it does not tell apart.

It folds more than `normalise` does, since a term should be found however its writer's keyboard spells it.
"""

import numpy as np

ACCENT, NEXT_TEXT, OPEN, CLOSE = 0xFC, 0xFD, 0xFE, 0xFF
"""The marker bytes: before an accent, between two texts, and at the start and the end of a word."""

_HEBREW_POINTS = [*range(0x591, 0x5BE), 0x5BF, 0x5C1, 0x5C2, 0x5C7]
_ARABIC_MARKS = [*range(0x64B, 0x660), 0x670, 0x640]
"""The vowels, the hamza that `normalise` has taken off its alef, and the stroke that stretches a letter."""
DROPPED = 0
_ALIKE: dict[int, int | None] = {
    # Turkish writes the dotless i as I in capitals, which folds to the dotted one.
    **str.maketrans("ıٱکیىة٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "iاكييه01234567890123456789"),
    **dict.fromkeys(_HEBREW_POINTS + _ARABIC_MARKS),
}
FIRST_LOOSE, LAST_LOOSE = min(_ALIKE), max(_ALIKE)
LOOSE = np.array([_ALIKE.get(point, point) or DROPPED for point in range(LAST_LOOSE + 1)], np.int32)
"""By code point: the one that stands for it, or DROPPED."""


def loosened(normalised: str) -> str:
    return normalised.translate(_ALIKE) or normalised
