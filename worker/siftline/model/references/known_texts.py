"""Texts that a person has labelled. They are found by their fingerprint, a 64-bit hash of their letters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from siftline.kernels.binary_search import first_at_least
from siftline.kernels.jit import Bytes, Hashes, Ints, helper, i64, kernel, u64
from siftline.model.evidence import NO_LABEL
from siftline.model.features.tokens import HASH_BASE, TextFeatures, new_features, read_features
from siftline.model.text.letters import FOLDED, PackedTexts

_SIEVE_BYTES = 4
"""For each known text. One text in 32 then passes the sieve without being known."""


class KnownTexts(NamedTuple):
    fingerprints: Hashes
    """Sorted and distinct."""
    codes: Ints
    """By fingerprint: its label's code, or NO_LABEL for a text that stands under two labels."""
    sieve: Bytes
    """One bit for each `_place`, set where a known text has it. It spares most texts the search."""


def index_fingerprints(fingerprints: Hashes, codes: Ints, earlier: KnownTexts | None = None) -> KnownTexts:
    """These texts under these labels, and the `earlier` ones that are not among them."""
    distinct, first, inverse = np.unique(fingerprints, return_index=True, return_inverse=True)
    agreed = codes[first]
    agreed[inverse[codes != agreed[inverse]]] = NO_LABEL
    if earlier is None:
        return KnownTexts(distinct, agreed, _sieve(distinct))
    merged, first = np.unique(np.r_[distinct, earlier.fingerprints], return_index=True)
    return KnownTexts(merged, np.r_[agreed, earlier.codes][first], _sieve(merged))


def _sieve(fingerprints: Hashes) -> Bytes:
    bits = np.zeros(8 * (_SIEVE_BYTES * len(fingerprints) + 1), bool)
    bits[_place(fingerprints, len(bits))] = True
    return np.packbits(bits, bitorder="little")


def _place(fingerprint: Any, places: int) -> Any:
    return (fingerprint >> u64(32)) * u64(places) >> u64(32)


_compiled_place = helper(_place)


def fingerprint(texts: Sequence[str]) -> Hashes:
    """By text; 0 for a blank one."""
    return np.concatenate([_fingerprints(packed) for _, packed in FOLDED.chunks(texts)])


@kernel
def _fingerprints(packed: PackedTexts) -> Hashes:
    features, fingerprints = new_features(packed.longest, i64(0)), np.empty(len(packed.bounds) - 1, np.uint64)
    for text in range(len(fingerprints)):
        letter_count = read_features(packed, text, i64(0), features)[0]
        fingerprints[text] = fingerprint_of(features, letter_count)
    return fingerprints


@helper
def fingerprint_of(features: TextFeatures, letter_count: int) -> Any:
    """Of the text that was just read. The hash alone is blind to leading NULs, so the length counts too."""
    return features.prefixes[letter_count] * HASH_BASE + u64(letter_count)


@kernel
def look_up(known: KnownTexts, fingerprints: Hashes) -> Ints:
    """By fingerprint: its `known_code`."""
    codes = np.empty(len(fingerprints), np.int32)
    for text in range(len(codes)):
        codes[text] = known_code(known, fingerprints[text])
    return codes


@helper
def has_known_texts(known: KnownTexts) -> bool:
    return len(known.codes) > 0


@helper
def known_code(known: KnownTexts, wanted: int) -> int:
    """The code of the known text with this fingerprint, or NO_LABEL."""
    place, count = _compiled_place(wanted, 8 * len(known.sieve)), len(known.codes)
    if not known.sieve[place >> u64(3)] >> (place & u64(7)) & u64(1):
        return NO_LABEL
    index = first_at_least(known.fingerprints, i64(0), count, wanted)
    return i64(known.codes[index]) if index < count and known.fingerprints[index] == wanted else NO_LABEL
