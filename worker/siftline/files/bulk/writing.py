"""Write CSV or TSV in bulk, with the very bytes that `output.write_rows` would write."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from siftline.files.bulk.strings import WHITE_SPACE, ByteSet, Picked, Replacements, Strings, joined
from siftline.files.output import DELIMITED, writing
from siftline.files.storage import Uri, suffix_of
from siftline.files.tables import formulas
from siftline.kernels.jit import Flags

_SIGNS, _BREAKS = ByteSet(formulas.SIGNS.encode()), ByteSet(formulas.BREAKS.encode())
# What may stand before a formula's sign: quotes, and the bytes of any white space.
_BEFORE_SIGN = ByteSet(f"'\"{WHITE_SPACE}".encode())
_ANYTHING = ByteSet(range(256))
_DOUBLED_QUOTES = Replacements({ord('"'): b'""'})


def write_columns(uri: Uri, names: Sequence[str], batches: Iterable[Sequence[Picked]]) -> None:
    """Each batch has a column for each of the `names`. The file appears whole or not at all."""
    cells, names_as_strings = _Cells(DELIMITED[suffix_of(uri)]), Strings.of(map(str.encode, names))
    header = [Picked(names_as_strings, np.array([place])) for place in range(len(names))]
    with writing(uri) as draft, draft.open("wb") as file:
        file.write(BOM_UTF8 + cells.lines(header))
        file.writelines(map(cells.lines, batches))


class _Cells:
    """Writes cells for a file with this separator."""

    def __init__(self, separator: str) -> None:
        self._escaped = partial(formulas.escaped, separator=separator)
        self._needs_quotes = ByteSet(f'{separator}"\r\n'.encode())
        # What stands between two cells, by whether the left one has quotes (2) and the right one (1).
        self._joints = Strings.of(
            f"{left}{separator}{right}".encode() for left in ("", '"') for right in ("", '"')
        )
        self._line_starts, self._line_ends = Strings.of([b"", b'"']), Strings.of([b"\r\n", b'"\r\n'])
        self._ready: dict[Strings, tuple[Strings, Flags]] = {}

    def lines(self, columns: Sequence[Picked]) -> memoryview:
        # What the last batch also used, such as the labels' names, is prepared only once.
        self._ready = {
            strings: self._ready.get(strings) or self._prepared(strings)
            for strings in dict.fromkeys(column.strings for column in columns)
        }
        pieces, left_quoted = [], None
        for strings, indices in columns:
            cells, needs_quotes = self._ready[strings]
            quoted = needs_quotes.view(np.uint8).take(indices)
            if left_quoted is None:
                pieces.append(Picked(self._line_starts, quoted))
            else:
                pieces.append(Picked(self._joints, 2 * left_quoted + quoted))
            pieces.append(Picked(cells, indices))
            left_quoted = quoted
        return joined([*pieces, Picked(self._line_ends, quoted)]).data

    def _prepared(self, cells: Strings) -> tuple[Strings, Flags]:
        """The cells as they stand between their quotes, and which of them need quotes."""
        cells = cells.changed(cells.holding(_SIGNS, _BREAKS, _BEFORE_SIGN), self._escaped)
        needs_quotes = cells.holding(self._needs_quotes, _ANYTHING, _ANYTHING)
        return cells.translated(_DOUBLED_QUOTES), needs_quotes
