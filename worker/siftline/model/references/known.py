"""Texts that a person has labelled, found by the hash of their letters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Hashes, Ints, i64, kernel, step, u64
from siftline.model.features.tokens import new_terms, read
from siftline.model.text.letters import FOLDED, Batch


class Known(NamedTuple):
    fingerprints: Hashes
    """Sorted and distinct, with the largest possible one last so that every search lands on an entry."""
    codes: Ints
    """By fingerprint: its label, or -1 for a text under two labels."""


def know(fingerprints: Hashes, codes: Ints, earlier: Known | None = None) -> Known:
    """These texts under these labels, in place of what `earlier` says of them."""
    earlier = earlier or Known(np.array([2**64 - 1], np.uint64), np.array([-1], np.int32))
    distinct, first, inverse = np.unique(fingerprints, return_index=True, return_inverse=True)
    agreed = codes[first]
    agreed[inverse[codes != agreed[inverse]]] = -1
    merged, first = np.unique(np.r_[distinct, earlier.fingerprints], return_index=True)
    return Known(merged, np.r_[agreed, earlier.codes][first])


def fingerprint(texts: Sequence[str]) -> Hashes:
    return np.concatenate([fingerprint_batch(batch) for _, batch in FOLDED.chunks(texts)])


@kernel
def fingerprint_batch(batch: Batch) -> Hashes:
    """0 for a blank text."""
    terms, fingerprints = new_terms(batch, i64(0)), np.empty(len(batch.bounds) - 1, np.uint64)
    for text in range(len(fingerprints)):
        fingerprints[text] = terms.prefixes[read(batch, text, i64(0), terms)[0]]
    return fingerprints


@step
def recall(fingerprints: Hashes, codes: Ints, wanted: int) -> int:
    """The label of a known text, or -1."""
    start, size = 0, len(fingerprints)
    while size > 1:
        half = size >> 1
        start += half * (fingerprints[u64(start + half - 1)] < wanted)
        size -= half
    return i64(codes[start]) if fingerprints[start] == wanted else -1
