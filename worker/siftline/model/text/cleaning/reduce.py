"""Texts, reduced to what their writers just said."""

from collections.abc import Sequence

import numpy as np

from siftline.kernels.jit import Keys, Longs, kernel
from siftline.model.text.cleaning.markup import Page, decode_entities, is_html, render
from siftline.model.text.cleaning.message import read_message
from siftline.model.text.cleaning.screen import DECODING, screen
from siftline.model.text.cleaning.spans import BLANKS
from siftline.model.text.letters import FOLDED, PackedTexts


def clean_texts(texts: Sequence[str], *, with_quoted: bool = False) -> list[str]:
    """`with_quoted` also keeps the message that a text answers."""
    cleaned: list[str] = []
    for chunk, packed in FOLDED.chunks(texts):
        changed = _changed(chunk, packed, with_quoted)
        cleaned += (changed.get(place, text) for place, text in enumerate(chunk))
    return cleaned


def clean_chunk(
    texts: Sequence[str], packed: PackedTexts, *, with_quoted: bool
) -> tuple[Sequence[str], PackedTexts]:
    """`clean_texts` for texts that are packed already. Only those that change are packed again."""
    changed = _changed(texts, packed, with_quoted)
    if not changed:
        return texts, packed
    cleaned, new = list(texts), FOLDED.pack(list(changed.values()))
    for place, text in changed.items():
        cleaned[place] = text
    places = np.fromiter(changed, np.int64, len(changed))
    points, bounds = _splice(packed.points, packed.bounds, places, new.points, new.bounds)
    points.flags.writeable = False  # As a packed chunk's are, or every kernel would be compiled twice.
    return cleaned, PackedTexts(points, bounds, max(packed.longest, new.longest), packed.table)


def visible_text(text: str) -> str:
    """The text as a reader sees it: no markup, and its entities decoded."""
    return render(with_plain_breaks(text), Page()) if is_html(text) else decode_entities(text)


def with_plain_breaks(text: str) -> str:
    """Every line break as a line feed, with no offset moved."""
    return text.replace("\r\n", " \n").replace("\r", "\n")


def _changed(texts: Sequence[str], packed: PackedTexts, with_quoted: bool) -> dict[int, str]:
    """By place in the chunk: the texts that cleaning changes."""
    needs, changed = screen(packed), {}
    places = needs.nonzero()[0]
    for place, need in zip(places.tolist(), needs[places].tolist(), strict=True):
        text = texts[place]
        cleaned = decode_entities(text) if need == DECODING else _read(text, with_quoted)
        # Where nothing shows, the markup is all that there is to go by.
        if cleaned != text and cleaned.strip(BLANKS):
            changed[place] = cleaned
    return changed


def _read(text: str, with_quoted: bool) -> str:
    source = with_plain_breaks(text)
    message = read_message(visible_text(source), with_quoted=with_quoted)
    if message.page == source and not message.set_aside:
        return text
    return "\n".join([message.page[start:end] for start, end in message.kept])


@kernel
def _splice(points: Keys, bounds: Longs, places: Longs, new: Keys, new_bounds: Longs) -> tuple[Keys, Longs]:
    """A chunk's points and bounds, with the `new` texts at these ascending places."""
    spliced, spliced_bounds = np.empty(len(points) + len(new), np.uint32), np.zeros_like(bounds)
    size, taken = 0, 0
    for text in range(len(bounds) - 1):
        source = points[bounds[text] : bounds[text + 1]]
        if taken < len(places) and places[taken] == text:
            source, taken = new[new_bounds[taken] : new_bounds[taken + 1]], taken + 1
        target = spliced[size : size + len(source)]
        for offset in range(len(source)):
            target[offset] = source[offset]
        spliced_bounds[text + 1] = size = size + len(source)
    return spliced[:size], spliced_bounds
