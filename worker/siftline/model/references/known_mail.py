"""Known texts in a model that cleans, where two references can say the same and have different labels.

Each then keeps its label for its own text, as it was written. Any other text that says the same follows the
newest live record among them, and is not known if there is none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Hashes, Ints
from siftline.model.evidence import NO_LABEL
from siftline.model.inputs import Reference
from siftline.model.references.known_texts import KnownTexts, fingerprint, index_fingerprints, look_up
from siftline.model.text.cleaning.cleaner import Cleaner


class KnownMail(NamedTuple):
    said: KnownTexts
    """By the fingerprint of the cleaned text."""
    written: KnownTexts
    """By the fingerprint of the text as it was written."""
    written_says: Hashes
    """Beside `written`: the fingerprint of each one's cleaned text."""
    is_contested: bool
    """Whether `said` fails any reference. Only then do events have to be looked up in `written` too."""


def index_known_mail(
    references: Sequence[Reference], codes: Ints, cleaner: Cleaner, earlier: KnownMail | None = None
) -> KnownMail:
    """These references under these labels, and the `earlier` ones that are not among them."""
    texts = [reference.text for reference in references]
    cleaned, as_written = cleaner.texts(texts), fingerprint(texts)
    as_said = as_written if cleaned == texts else fingerprint(cleaned)
    said = index_fingerprints(as_said, codes, earlier.said if earlier else None)
    live = sorted((row.offset, place) for place, row in enumerate(references) if row.offset is not None)
    newest = {int(as_said[place]): codes[place] for _, place in live}
    said = index_fingerprints(
        np.array(list(newest), np.uint64), np.array(list(newest.values()), np.int32), said
    )
    written = index_fingerprints(as_written, codes, earlier.written if earlier else None)
    if earlier:
        as_written, as_said = (
            np.r_[as_written, earlier.written.fingerprints],
            np.r_[as_said, earlier.written_says],
        )
    says = as_said[np.unique(as_written, return_index=True)[1]]
    failed = (written.codes != NO_LABEL) & (look_up(said, says) != written.codes)
    return KnownMail(said, written, says, bool(failed.any()))
