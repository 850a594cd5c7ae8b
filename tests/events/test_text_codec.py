import json

import pytest

from siftline.events.contract import Reason
from siftline.events.text_codec import TextCodec
from tests.events.labelling import ADDED, answers, labellers

TEXTS = ['say "é"\n', "", "中"]


@pytest.mark.parametrize(
    ("last", "outcome"),
    [
        (b"plain", "plain"),
        (b"\xef\xbb\xbfmarked", "marked"),
        (b"a\0b", "a\0b"),
        (b"\0\0\0\0\1framed", Reason.SCHEMA_REGISTRY),
        (b"\xff", Reason.NOT_UTF8),
        (b"x" * 21, Reason.TOO_LARGE),
    ],
)
def test_an_odd_text_is_mended_or_refused_and_its_neighbours_leave_the_same(last, outcome):
    codec = TextCodec(labellers(format="text", max_event_bytes=20))
    decoded = codec.decode([*map(str.encode, TEXTS), last])
    refused = isinstance(outcome, Reason)
    texts = TEXTS if refused else [*TEXTS, outcome]
    assert [failure.reason for failure in decoded.failures.values()] == [outcome] * refused
    assert decoded.texts == [texts]
    labelled = map(json.loads, decoded.labelled(answers(len(texts))))
    assert list(labelled) == [{"text": text, "classification": ADDED} for text in texts]
