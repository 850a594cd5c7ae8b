"""Texts, reduced to what their writers just said."""

from collections.abc import Sequence

import numpy as np

from siftline.kernels.jit import Keys, Longs, helper, i64, kernel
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
    if needs is None:
        return {}
    for place in needs.nonzero()[0].tolist():
        text = texts[place]
        cleaned = decode_entities(text) if needs.item(place) == DECODING else _read(text, with_quoted)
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
    lengths = bounds[1:] - bounds[:-1]
    spliced, size, copied = np.empty(len(points) + len(new), np.uint32), i64(0), 0
    for taken, text in enumerate(places):
        size = _append(points[copied : bounds[text]], spliced, size)
        size = _append(new[new_bounds[taken] : new_bounds[taken + 1]], spliced, size)
        copied, lengths[text] = bounds[text + 1], new_bounds[taken + 1] - new_bounds[taken]
    size = _append(points[copied:], spliced, size)
    spliced_bounds = np.zeros_like(bounds)
    for text in range(len(lengths)):
        spliced_bounds[text + 1] = spliced_bounds[text] + lengths[text]
    return spliced[:size], spliced_bounds


@helper
def _append(source: Keys, target: Keys, size: int) -> int:
    """Copy `source` to the end of `target[:size]`, and give the new size."""
    free = target[size:]
    for offset in range(len(source)):
        free[offset] = source[offset]
    return size + len(source)
