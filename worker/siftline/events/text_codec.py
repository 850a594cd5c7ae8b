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


class TextCodec(Codec):
    def __init__(self, labellers: Labellers) -> None:
        self._settings, self._count = labellers.first, len(labellers)
        (self._lead, *self._afters), self._order = new_members(labellers.outputs)

    def decode(self, values: Sequence[bytes], arrival: Arrival | None = None) -> OpenObjects:
        return OpenObjects.of(map(self._read, values), self._count)

    def _read(self, value: bytes) -> OpenEvent | Failure:
        text = irregular.as_text(value, self._settings)
        if isinstance(text, Failure):
            return text
        before = msgspec.json.encode({TEXT_FIELD: text})[:-1] + self._lead
        return OpenEvent([text] * self._count, (before, *self._afters), self._order)
