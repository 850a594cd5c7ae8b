"""Events that are plain text. Each leaves as a JSON object with the text and its label."""

from collections.abc import Sequence

import msgspec

from siftline.events import irregular
from siftline.events.contract import Failure
from siftline.events.json_output import OpenEvent, OpenObjects
from siftline.events.splicing import new_keys
from siftline.settings.events import EventSettings

TEXT_FIELD = "text"


class TextCodec:
    def __init__(self, settings: EventSettings) -> None:
        self._settings, steps = settings, settings.output_steps
        self._lead, self._after = f",{new_keys(steps)}".encode(), b"}" * len(steps)

    def decode(self, values: Sequence[bytes]) -> OpenObjects:
        return OpenObjects.of(map(self._read, values))

    def _read(self, value: bytes) -> OpenEvent | Failure:
        text = irregular.as_text(value, self._settings)
        if isinstance(text, Failure):
            return text
        return OpenEvent(text, msgspec.json.encode({TEXT_FIELD: text})[:-1] + self._lead, self._after)
