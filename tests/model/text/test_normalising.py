import hashlib

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siftline.model.references.known_texts import fingerprint
from siftline.model.text.letters import FOLDED, LONGEST_FOLD, POINT, fold_letters
from siftline.model.text.normalising import normalise, text_key
from tests.model.samples import awkward_text, quick


@numba.njit
def folded(batch, text):
    letters = np.empty(batch.longest * LONGEST_FOLD + 1, np.uint32)
    return letters[: fold_letters(batch, text, letters, None)] & POINT


@quick
@given(st.lists(awkward_text, min_size=1, max_size=4))
def test_the_kernel_folds_a_text_as_normalise_does(texts):
    batch = FOLDED.pack(texts)
    assert ["".join(map(chr, folded(batch, text))) for text in range(len(texts))] == list(
        map(normalise, texts)
    )


@quick
@given(awkward_text, awkward_text)
def test_texts_are_known_as_one_exactly_when_their_keys_agree(one, other):
    first, second, shouted = fingerprint([one, other, f"  {normalise(one)}\n"])
    assert (first == second) == (text_key(one) == text_key(other))
    assert first == shouted


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("  Don’t\tPAY ", "don't pay"),
        ("ＷＩＦＩ", "wifi"),
        ("Maße", "masse"),
        ("re\u00adfund", "refund"),
        ("İade", "iade"),
    ],
)
def test_the_key_that_topics_store_is_the_sha256_of_the_plain_text(typed, plain):
    assert text_key(typed) == hashlib.sha256(plain.encode()).hexdigest()


def test_long_batches_are_cut_without_losing_a_text():
    texts = [f"{number} " * (number % 700) for number in range(900)]
    chunks = [chunk for chunk, _ in FOLDED.chunks(texts)]
    assert len(chunks) > 1
    assert [text for chunk in chunks for text in chunk] == texts
