"""Keep a spreadsheet from running a text in CSV or TSV: writers add an apostrophe, and readers drop it.

A spreadsheet that opens the file with another separator sees no quotes, so for it a cell also starts after
that separator and after a line break.
"""

import re
from collections.abc import Iterable

_BREAKS = r",;\t|\r\n"
# Apostrophes that are there already get one more, so that a reader can always drop the first.
_FORMULA = r"""'*+(?:[^\S\t\r\n]|")*+[=+\-@]"""
_RISK = re.compile(rf"\A(?='*+\s*+[=+\-@])|(?<![^{_BREAKS}])(?={_FORMULA})")
_ESCAPE = re.compile(rf"\A'(?='*+\s*+[=+\-@])|(?<![^{_BREAKS}])'(?={_FORMULA})")
_SIGN = re.compile(r"[=+\-@]")
_APOSTROPHE_AT_BREAK = re.compile(rf"'(?<![^{_BREAKS}]')")


def escaped(cell: str, separator: str) -> str:
    """The cell with an apostrophe wherever a formula could start, in a file with this separator."""

    def guard(risk: re.Match[str]) -> str:
        # Whoever splits a CSV at its commas also honours its quotes.
        at = risk.start()
        return "" if at and cell[at - 1] == separator == "," and cell[at] != "'" else "'"

    return _RISK.sub(guard, cell) if _SIGN.search(cell) else cell


def may_be_escaped(cells: Iterable[str]) -> bool:
    """One quick look at many cells."""
    return bool(_APOSTROPHE_AT_BREAK.search("\n".join(cells)))


def unescaped(cell: str) -> str:
    return _ESCAPE.sub("", cell) if "'" in cell else cell
