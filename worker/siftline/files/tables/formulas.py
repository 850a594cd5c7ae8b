"""Keep a spreadsheet from running a text in CSV or TSV: writers add an apostrophe, and readers drop it.

A spreadsheet that opens the file with another separator sees no quotes, so for it a cell also starts after
that separator and after a line break.
"""

import re
from collections.abc import Iterable

BREAKS = ",;\t|\r\n"
SIGNS = "=+-@"
_SIGN = re.compile(f"[{re.escape(SIGNS)}]")
# Apostrophes that are there already get one more, so that a reader can always drop the first.
_FORMULA_AT_START = rf"'*+\s*+{_SIGN.pattern}"
_FORMULA = rf"""'*+(?:[^\S\t\r\n]|")*+{_SIGN.pattern}"""
_RISK = re.compile(rf"\A(?={_FORMULA_AT_START})|(?<![^{BREAKS}])(?={_FORMULA})")
# Whoever splits a CSV at its commas also honours its quotes, so there a comma starts no cell.
_RISK_IN_CSV = re.compile(rf"(?:{_RISK.pattern})(?!(?<=,)[^'])")
_ESCAPE = re.compile(rf"\A'(?={_FORMULA_AT_START})|(?<![^{BREAKS}])'(?={_FORMULA})")
_APOSTROPHE_AT_BREAK = re.compile(rf"'(?<![^{BREAKS}]')")


def escaped(cell: str, separator: str) -> str:
    """The cell with an apostrophe wherever a formula could start, in a file with this separator."""
    risk = _RISK_IN_CSV if separator == "," else _RISK
    return risk.sub("'", cell) if _SIGN.search(cell) else cell


def may_be_escaped(cells: Iterable[str]) -> bool:
    """One quick look at many cells."""
    return bool(_APOSTROPHE_AT_BREAK.search("\n".join(cells)))


def unescaped(cell: str) -> str:
    return _ESCAPE.sub("", cell) if "'" in cell else cell
