"""Walk Avro bodies without building their values: check each one, and note where its texts are.

A library's reader takes as long as the classifier does, and believes any length that it reads.
"""

from typing import NamedTuple

import numpy as np

from siftline.events.irregular import MAX_DEPTH
from siftline.kernels.jit import Bytes, Flags, Ints, Longs, helper, i64, kernel, u64

# A node's kind, and what its two numbers mean.
FIXED = 0  # so many bytes; also null, float and double
CHOICE = 1  # a number below the first; an enum
BOOLEAN = 2
NUMBER = 3  # a varint of at most so many bytes
BYTES = 4  # also a string
RECORD = 5  # its fields: so many links, from the first number on
UNION = 6  # its branches, likewise
ARRAY = 7  # the node of its items
MAP = 8  # the node of its values

# The most that a varint takes.
INT_BYTES, LONG_BYTES = 5, 10

# A node's note: nothing to do, parse the event whole to find its text, or refuse it for being no record.
# From 0 on, it is the slot in which the value's place is kept.
NO_NOTE, CAREFUL, NO_RECORD = -1, -2, -3

# What became of a body.
SOUND, CUT, GARBLED, OVERLONG, TOO_DEEP, TOO_MANY, NOT_RECORD = range(7)

# A body may hold so many values for each of its bytes, and so many more. Nulls take no bytes at all.
VALUES_PER_BYTE, SPARE_VALUES = 8, 10_000


class Layout(NamedTuple):
    """A schema as a graph. The root is node 0."""

    nodes: Ints
    """(nodes, 4): kind, two numbers, note."""
    links: Ints
    slots: int


class Walked(NamedTuple):
    outcomes: Bytes
    """(bodies)"""
    careful: Flags
    """(bodies): whether the walk met a node with that note."""
    spans: Longs
    """(slots, 2, bodies): where in its body a value starts, and a string ends. -1 if it was not met."""


def walk(layout: Layout, bodies: bytes, sizes: Longs) -> Walked:
    """`bodies` stand end to end."""
    return Walked(
        *_walk_all(layout.nodes, layout.links, layout.slots, np.frombuffer(bodies, np.uint8), sizes)
    )


@kernel
def _walk_all(
    nodes: Ints, links: Ints, slots: int, bodies: Bytes, sizes: Longs
) -> tuple[Bytes, Flags, Longs]:
    """The fields of `Walked`, from those of a `Layout` and from bodies end to end, of `sizes` (bodies)."""
    outcomes, careful = np.empty(len(sizes), np.uint8), np.zeros(len(sizes), np.bool_)
    spans = np.full((slots, 2, len(sizes)), -1, np.int64)
    stack = np.empty((MAX_DEPTH, 2), np.int64)
    start = 0
    for row, size in enumerate(sizes):
        outcomes[row] = _walk(nodes, links, bodies[start : start + size], stack, row, careful, spans)
        start += size
    return outcomes, careful, spans


@helper
def _walk(nodes: Ints, links: Ints, body: Bytes, stack: Longs, row: int, careful: Flags, spans: Longs) -> int:
    """`stack` (MAX_DEPTH, 2) has each open record, array and map: its node, and the values left."""
    at = depth = node = 0
    for _ in range(VALUES_PER_BYTE * len(body) + SPARE_VALUES):
        # Read the value of `node`, or open it.
        kind, first, count, note = nodes[node, 0], nodes[node, 1], nodes[node, 2], nodes[node, 3]
        if note == NO_RECORD:
            return NOT_RECORD
        if note == CAREFUL:
            careful[row] = True
        elif note >= 0:
            spans[note, 0, row] = at
        if kind == FIXED:
            at += first
        elif kind == BOOLEAN:
            if at < len(body) and body[at] > 1:
                return GARBLED
            at += 1
        elif kind in (RECORD, ARRAY, MAP):
            if depth == MAX_DEPTH:
                return TOO_DEEP
            stack[depth, 0], stack[depth, 1] = node, count
            depth += 1
        else:
            number, at = _varint(body, at, first if kind == NUMBER else LONG_BYTES)
            if at < 0:
                return -at
            if kind == BYTES:
                if not 0 <= number <= len(body) - at:
                    return GARBLED if number < 0 else CUT
                if note >= 0:
                    spans[note, 0, row], spans[note, 1, row] = at, at + number
                at += number
            elif kind != NUMBER and not 0 <= number < (count if kind == UNION else first):
                return GARBLED
            elif kind == UNION:
                node = links[first + number]
                continue
        if at > len(body):
            return CUT
        node, at, depth = _next_value(nodes, links, body, stack, at, depth)
        if at < 0:
            return -at
        if node < 0:
            return SOUND if at == len(body) else OVERLONG
    return TOO_MANY


@helper
def _next_value(
    nodes: Ints, links: Ints, body: Bytes, stack: Longs, at: int, depth: int
) -> tuple[int, int, int]:
    """Close what is finished. Gives the next node or -1, its place or minus a fault, and the depth."""
    while depth:
        node, left = stack[depth - 1, 0], stack[depth - 1, 1]
        kind, first = nodes[node, 0], nodes[node, 1]
        if kind != RECORD and not left:
            left, at = _varint(body, at, LONG_BYTES)
            if left < 0 <= at:
                # Such a block gives its size in bytes too.
                left, at = -left, _varint(body, at, LONG_BYTES)[1]
            if at < 0 or left < 0:
                return -1, at if at < 0 else -GARBLED, depth
        if not left:
            depth -= 1
            continue
        stack[depth - 1, 1] = left - 1
        if kind == RECORD:
            return i64(links[first + nodes[node, 2] - left]), at, depth
        if kind == MAP:
            key, at = _varint(body, at, LONG_BYTES)
            if at >= 0:
                at = -GARBLED if key < 0 else -CUT if key > len(body) - at else at + key
        return i64(first), at, depth
    return -1, at, depth


@helper
def _varint(body: Bytes, at: int, most_bytes: int) -> tuple[int, int]:
    """A zigzag number, and the place after it or minus a fault."""
    bits = u64(0)
    for taken in range(most_bytes):
        if at + taken >= len(body):
            return 0, -CUT
        bits |= u64(body[at + taken] & 0x7F) << u64(7 * taken)
        if body[at + taken] < 0x80:
            return i64(bits >> u64(1)) ^ -i64(bits & u64(1)), at + taken + 1
    return 0, -GARBLED


# Compiled now, and not while the first batch waits.
walk(Layout(np.zeros((1, 4), np.int32), np.zeros(0, np.int32), 0), b"", np.empty(0, np.int64))
