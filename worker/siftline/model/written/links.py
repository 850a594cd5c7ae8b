"""Links and mail addresses in a spelled text. A word in one was not said, so a term does not match there."""

import re

import numpy as np

from siftline.kernels.jit import Bytes, Longs, helper, kernel, u8, u64
from siftline.model.written.spelling import ACCENT, CLOSE, OPEN

_LINK_TERM = re.compile(r"@|://|\w\.\w|^\.\w|^/\w|^(?:https?|www|mailto)\b")
_NAME = b"abcdefghijklmnopqrstuvwxyz0123456789.-_+" + bytes([OPEN, CLOSE])
_IN_NAME = np.isin(np.arange(256), list(_NAME))
"""By byte: whether a host's name, or a mailbox's, can hold it."""
_IN_LINK = np.isin(np.arange(256), [*range(0x21, 0xE0), ACCENT, OPEN, CLOSE]) & ~np.isin(
    np.arange(256), list(b'<>"')
)
"""By byte. The scripts that are written without spaces start at 0xE0, and so end a link."""
_WWW = np.array([OPEN, *b"www", CLOSE], np.uint8)
_DOT, _SLASH, _AT, _COLON = b"./@:"
_BLOCK = 128
"""Bytes that are passed over at once if none is the sign of a link."""


def is_link_term(term: str) -> bool:
    """Whether a normalised term is itself a link, an address or a domain, or the start of one."""
    return _LINK_TERM.search(term) is not None


@kernel
def find_links(spelled: Bytes) -> Longs:
    """The start and the end of each link in turn, so that a place is in one if an odd number lie up to it."""
    edges, count, floor = np.empty(len(spelled), np.int64), 0, 0
    for first in range(1, len(spelled) - 1, _BLOCK):
        stop, any_sign = min(first + _BLOCK, len(spelled) - 1), False
        for place in range(first, stop):  # With no branch, this becomes vector code.
            any_sign |= _is_sign(spelled, place)
        for place in range(first, stop if any_sign else first):
            if _is_sign(spelled, place) and place > floor:
                start, end = _link_around(spelled, floor, place)
                if end > start:
                    edges[count], edges[count + 1] = start, end
                    count, floor = count + 2, end
    return edges[:count]


@helper
def _is_sign(spelled: Bytes, place: int) -> bool:
    """Whether there is a slash, an at sign, or a dot between two words."""
    before, byte, after = spelled[u64(place) - u64(1)], spelled[u64(place)], spelled[u64(place) + u64(1)]
    is_inner_dot = (before == u8(CLOSE)) & (byte == u8(_DOT)) & (after == u8(OPEN))
    return bool((byte == u8(_SLASH)) | (byte == u8(_AT)) | is_inner_dot)


@helper
def _link_around(spelled: Bytes, floor: int, place: int) -> tuple[int, int]:
    """The link that the dot, slash or at sign at this place shows there to be, or an empty span."""
    byte, start, end = spelled[place], place, place + 1
    if byte == _DOT:
        start = place - len(_WWW)
        is_link = start >= floor and spelled[end] == OPEN
        for offset in range(len(_WWW)):
            is_link = is_link and spelled[start + offset] == _WWW[offset]
    elif spelled[place - 1] == _COLON:
        is_link = byte == _SLASH and spelled[end] == _SLASH
        while is_link and start > floor and spelled[start] != OPEN and place - start < len("https://") + 2:
            start -= 1
    else:
        while start > floor and _IN_NAME[spelled[start - 1]]:
            start -= 1
        if byte == _AT:
            while _IN_NAME[spelled[end]]:
                end += 1
            return (start, end) if spelled[place - 1] == CLOSE and _is_domain(spelled[place:end]) else (0, 0)
        is_link = spelled[place - 1] == CLOSE and _is_domain(spelled[start:place])
    while is_link and _IN_LINK[spelled[end]]:
        end += 1
    return (start, end) if is_link else (0, 0)


@helper
def _is_domain(name: Bytes) -> bool:
    """Whether it has a dot between two words, the second of which starts with a letter."""
    for place in range(1, len(name) - 2):
        if (
            name[place - 1] == CLOSE
            and name[place] == _DOT
            and name[place + 1] == OPEN
            and name[place + 2] >= ord("a")
        ):
            return True
    return False
