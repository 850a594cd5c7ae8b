"""The size of the DEFLATE block that gzip would write for a parse."""

from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Longs, Shorts, allocating, helper, i64, u64
from siftline.model.knn.gzip.deflate import DISTANCES, EXTRA_BITS, FIXED_BITS, SYMBOLS, cost

_HEADER_ORDER = np.array([16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15])
_REPEAT, _FEW_ZEROS, _MANY_ZEROS = 16, 17, 18
_NODE = 1023
"""A heap entry is its count, its depth (8 bits), then its node (10 bits), which is not compared."""


class TreeWorkspace(NamedTuple):
    """The arrays in which a Huffman tree is built. In this file, a code is a Huffman code."""

    heap: Longs
    parents: Shorts
    lengths: Shorts
    """By node: its depth. The first ones, by symbol, are the code lengths."""
    used: Shorts
    """The symbols that have a code, in order."""
    header: Shorts
    """How often the block's header uses each of its 19 symbols."""


@allocating
def new_trees() -> TreeWorkspace:
    nodes = 2 * SYMBOLS
    return TreeWorkspace(
        np.zeros(nodes, np.int64),
        np.zeros(nodes, np.uint16),
        np.zeros(nodes, np.uint16),
        np.zeros(nodes, np.uint16),
        np.zeros(len(_HEADER_ORDER), np.uint16),
    )


@helper
def _sink(heap: Longs, size: int, place: int, entry: int) -> None:
    """Move an entry down the heap to its place.

    Equal entries must move exactly as in zlib, since that decides which symbols get the longer codes.
    """
    child = 2 * place
    while child <= size:
        child += (child < size) & (heap[u64(child + 1)] <= heap[u64(child)] | _NODE)
        if entry <= heap[u64(child)] | _NODE:
            break
        heap[u64(place)] = heap[u64(child)]
        place, child = child, 2 * child
    heap[u64(place)] = entry


@helper
def _build_code(counts: Shorts, trees: TreeWorkspace, deepest: int) -> tuple[int, int]:
    """Fill `lengths` and `used`; give the number of codes and their total bits, or -1 for too deep a tree."""
    heap, parents, lengths, used = trees.heap, trees.parents, trees.lengths, trees.used
    codes = 0
    for symbol in range(len(counts)):
        used[u64(codes)] = symbol
        codes += counts[symbol] > 0
    while codes < 2:  # The format wants two codes, so unused symbols stand in.
        last = i64(used[codes - 1]) if codes else -1
        used[codes] = last + 1 if last < 2 else 0
        codes += 1
    for index in range(codes):
        heap[index + 1] = max(i64(counts[used[index]]), 1) << 18 | i64(used[index])
    if used[0] > used[1]:
        used[0], used[1] = used[1], used[0]
    for place in range(codes // 2, 0, -1):
        _sink(heap, codes, place, heap[place])
    node = len(counts) - 1
    for size in range(codes - 1, 0, -1):
        first = heap[1]
        _sink(heap, size, 1, heap[u64(size + 1)])
        second, node = heap[1], node + 1
        parents[u64(first & _NODE)] = parents[u64(second & _NODE)] = node
        depth = max(first >> 10 & 255, second >> 10 & 255) + 1
        _sink(heap, size, 1, (first >> 18) + (second >> 18) << 18 | depth << 10 | node)
    lengths[node] = 0
    for inner in range(node - 1, len(counts) - 1, -1):
        lengths[u64(inner)] = lengths[parents[u64(inner)]] + 1
    bits = 0
    for symbol in used[:codes]:
        lengths[symbol] = lengths[parents[symbol]] + 1
        bits += i64(lengths[symbol]) * i64(counts[symbol])
    return codes, bits if heap[1] >> 10 & 255 <= deepest else -1


@helper
def _describe(trees: TreeWorkspace, codes: int) -> None:
    """Count the symbols with which the block's header lists the code lengths, using its symbols for runs."""
    header, used, lengths = trees.header, trees.used, trees.lengths
    index, expected = 0, 0
    while index < codes:
        symbol, run = i64(used[index]), 1
        zeros, length = symbol - expected, lengths[symbol]
        if zeros >= 138:
            header[_MANY_ZEROS] += zeros // 138
            zeros %= 138
        header[u64(0 if zeros < 3 else _FEW_ZEROS + (zeros > 10))] += zeros if zeros < 3 else 1
        while index + run < codes and used[index + run] == symbol + run and lengths[symbol + run] == length:
            run += 1
        if run < 4:
            header[length] += run
        else:
            left = (run - 1) % 6
            header[length] += 1 + (left if left < 3 else 0)
            header[_REPEAT] += (run - 1) // 6 + (left >= 3)
        index, expected = index + run, symbol + run


@helper
def block_size(counts: Shorts, raw_size: int, trees: TreeWorkspace) -> int:
    """The bytes of the smallest of the three block forms; -1 where zlib would have to flatten a tree."""
    header = trees.header
    header[:] = 0
    bits = 14 + cost(counts, EXTRA_BITS)
    for part in (counts[:DISTANCES], counts[DISTANCES:]):
        codes, part_bits = _build_code(part, trees, 15)
        if part_bits < 0:
            return -1
        bits += part_bits
        _describe(trees, codes)
    header_bits = _build_code(header, trees, 7)[1]
    if header_bits < 0:
        return -1
    listed = len(_HEADER_ORDER)
    while listed > 4 and not header[_HEADER_ORDER[listed - 1]]:
        listed -= 1
    bits += header_bits + 3 * listed + 2 * header[_REPEAT] + 3 * header[_FEW_ZEROS] + 7 * header[_MANY_ZEROS]
    size = (min(bits, cost(counts, FIXED_BITS)) + 3 + 7) // 8
    return raw_size + 5 if raw_size + 4 <= size else size
