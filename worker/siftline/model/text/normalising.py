"""What makes two texts, or two labels, the same."""

import hashlib
import unicodedata

import regex

_STRAIGHT_QUOTES = str.maketrans("‘’‚‛ʼ“”„‟", "'''''\"\"\"\"")
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
UNSEEN = r"[\p{Default_Ignorable_Code_Point}\p{Cf}\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u2800\U0001d159]"
"""A pattern for a character that shows nothing in a label, and is no white space either."""
FLAG = r"\U0001f3f4[\U000e0020-\U000e007f]+"
"""A pattern for a flag such as Scotland's. Only its invisible tags tell it from England's."""
_UNSEEN_OUTSIDE_FLAGS = regex.compile(f"({FLAG})|{UNSEEN}")


def fold_character(character: str) -> str:
    """One character as it is compared: decomposed, case-folded, its quotes straight, invisible ones gone."""
    if character.isspace():
        return " "
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    # The dotted capital I of Turkish folds to an i with a second dot, which nobody types.
    return _INVISIBLE.sub("", folded.replace("i\u0307", "i")).translate(_STRAIGHT_QUOTES)


class _Folds(dict[int, str]):
    """A table for `str.translate` that folds each character when it is first looked up."""

    def __missing__(self, point: int) -> str:
        self[point] = fold_character(chr(point))
        return self[point]


_FOLDS = _Folds()


def normalise(text: str) -> str:
    """The text folded, its accents in canonical order, with each run of white space as one space."""
    folded = unicodedata.normalize("NFD", text.translate(_FOLDS))
    while "  " in folded:  # Splitting a long text into words would take forty times its memory.
        folded = folded.replace("  ", " ")
    return folded.strip(" ")


def utf8(text: str) -> bytes:
    """The text's bytes. Half of a character (a lone surrogate), which JSON can carry, raises no error."""
    return text.encode("utf-8", "surrogatepass")


def text_key(text: str) -> str:
    """The identity of a text: the SHA-256 of its normalised form, in hex."""
    return hashlib.sha256(utf8(normalise(text))).hexdigest()


def label_key(label: str) -> str:
    """What spellings of one label share when they differ only in case, padding or invisible characters."""
    if not (label.isascii() and label.isprintable()):
        label = _UNSEEN_OUTSIDE_FLAGS.sub(r"\1", label)
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())
