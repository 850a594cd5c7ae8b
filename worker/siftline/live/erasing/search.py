"""Look for a piece of text, however it is cased, spaced or escaped."""

import html
import json
import re
from collections.abc import Iterable
from contextlib import suppress

from siftline.model.text.normalising import normalise

_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\[nrt"/\\])+')
# A JSON string may hold JSON in its turn.
_NESTING = 2


class Search:
    """Any one of several pieces is enough."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self.pieces = [normalise(piece) for piece in pieces]

    def in_text(self, text: str) -> bool:
        forms = {text, html.unescape(text)}
        return any(piece in folded for folded in map(normalise, forms) for piece in self.pieces)

    def in_bytes(self, data: bytes | None) -> bool:
        """JSON, Avro and Protobuf all keep their strings as UTF-8, so no schema is needed."""
        text = (data or b"").decode(errors="ignore")
        for _ in range(_NESTING):
            if self.in_text(text):
                return True
            if "\\" not in text:
                return False
            text = _JSON_ESCAPES.sub(_unescaped, text)
        return self.in_text(text)


def _unescaped(found: re.Match[str]) -> str:
    with suppress(ValueError):
        return str(json.loads(f'"{found[0]}"'))
    return found[0]
