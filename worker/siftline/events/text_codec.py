"""Events that are plain text. Each leaves as a JSON object with the text and its label."""

from collections.abc import Sequence

import msgspec

from siftline.events import irregular
from siftline.events.codec import Arrival, Codec
from siftline.events.contract import Failure
from siftline.events.json_output import OpenEvent, OpenObjects
from siftline.events.labellers import Labellers
from siftline.events.splicing import new_members

TEXT_FIELD = "text"
_encode = msgspec.json.Encoder().encode
_START = b"{%b:" % _encode(TEXT_FIELD)


class TextCodec(Codec):
    def __init__(self, labellers: Labellers) -> None:
        self._settings, self._count = labellers.first, len(labellers)
        (self._lead, *self._afters), self._order = new_members(labellers.outputs)

    def decode(self, values: Sequence[bytes], arrival: Arrival | None = None) -> OpenObjects:
        texts = self._ordinary_texts(values)
        if texts is None or list(self._order) != sorted(self._order):
            return OpenObjects.of(map(self._read, values), self._count)
        befores = list(map(_START.__add__, map(_encode, texts)))
        afters = [[after] * len(values) for after in self._afters]
        return OpenObjects(range(len(values)), [texts] * self._count, {}, [befores, *afters], self._lead)

    def _ordinary_texts(self, values: Sequence[bytes]) -> list[str] | None:
        """None if a value may need `irregular.as_text`, for a fault or for its byte-order mark."""
        if max(map(len, values), default=0) > self._settings.max_event_bytes:
            return None
        try:
            texts = list(map(bytes.decode, values))
        except UnicodeDecodeError:
            return None
        joined = "".join(texts)
        return None if "\0" in joined or "\ufeff" in joined else texts

    def _read(self, value: bytes) -> OpenEvent | Failure:
        text = irregular.as_text(value, self._settings)
        if isinstance(text, Failure):
            return text
        before = _START + _encode(text) + self._lead
        return OpenEvent([text] * self._count, (before, *self._afters), self._order)
