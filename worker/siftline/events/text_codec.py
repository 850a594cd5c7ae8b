"""Events that are plain text. Each leaves as a JSON object with the text and its label."""

from collections.abc import Sequence

import msgspec

from siftline.events import irregular
from siftline.events.contract import Failure
from siftline.events.json_output import OpenObjects
from siftline.settings.stream import EventSettings

TEXT_FIELD = "text"


class TextCodec:
    def __init__(self, settings: EventSettings) -> None:
        self._settings = settings

    def decode(self, values: Sequence[bytes]) -> OpenObjects:
        return OpenObjects.of(map(self._read, values), self._settings.output_field)

    def _read(self, value: bytes) -> tuple[str, bytes] | Failure:
        text = irregular.as_text(value, self._settings)
        return text if isinstance(text, Failure) else (text, msgspec.json.encode({TEXT_FIELD: text})[:-1])
