"""How each written term does on labelled rows, and what to do about it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from siftline.model.inputs import Reference, Term
from siftline.model.text.normalising import label_key
from siftline.model.written.dictionary import Dictionary
from siftline.wording import counted

Verdict = Literal["misleads", "better as a prefix", "never fires", "not judged", "fine"]

# Fewer rows than this prove nothing about a term. Lower gives advice sooner, and more of it by chance.
LEAST_EVIDENCE = 2
# A term should be right more often than wrong. A pin decides alone, so it should hardly ever be wrong.
LEAST_PRECISION = 0.5
LEAST_PIN_PRECISION = 0.95
# How much less precise than the word the rows that a prefix adds may be. More finds more, and noisier, stems.
PREFIX_SLACK = 0.1
# What a prefix must add to the word's own rows to be worth an edit.
LEAST_PREFIX_GAIN = 0.1


class TermScore(NamedTuple):
    """`hits` counts every row that the term matches; `precision` only those that a person labelled."""

    label: str
    term: Term
    hits: int
    precision: float | None
    verdict: Verdict
    advice: str


@dataclass
class _Hits:
    rows: int = 0
    judged: int = 0
    """The rows that a person labelled."""
    labels: Counter[str] = field(default_factory=Counter)

    def __sub__(self, other: "_Hits") -> "_Hits":
        return _Hits(self.rows - other.rows, self.judged - other.judged, self.labels - other.labels)

    def precision(self, label: str, term: Term) -> float | None:
        """A negative term is right where the row has another label."""
        if not self.judged:
            return None
        share = self.labels[label] / self.judged
        return share if term.weight >= 0 else 1 - share


def score_terms(dictionary: Dictionary, rows: Sequence[Reference], *, clean: bool = True) -> list[TermScore]:
    """Every written term, in the dictionary's order. `clean` says whether the model cleans its texts."""
    spellings = {label_key(label): label for label in dictionary.labels}
    rows = [
        row._replace(label=tuple(spellings.get(label_key(each), each) for each in row.labels)) for row in rows
    ]
    judged = {label for row in rows if not row.machine for label in row.labels}
    as_prefixes = {
        label: [
            term.model_copy(update={"match": "prefix"})
            if (term.match or dictionary.match) == "word"
            else term
            for term in terms
        ]
        for label, terms in dictionary.terms.items()
    }
    hits = _count(dictionary, rows, clean)
    widened = Dictionary(as_prefixes, dictionary.mode, dictionary.match, dictionary.lowercase)
    wider = _count(widened, rows, clean)
    scores, distinct = [], set(dictionary.entries)
    for label, terms in dictionary.terms.items():
        for term in terms:
            if (label, term) not in distinct:
                scores.append(TermScore(label, term, 0, None, "never fires", "repeats another term"))
                continue
            own, key = hits[label, term.term], (label, term.term)
            # Where no row has the label, every hit would count as wrong whatever the term's worth.
            precision = own.precision(label, term) if label in judged else None
            verdict = _judge(label, term, own, precision, wider[key] - own) if rows else ("not judged", "")
            scores.append(TermScore(label, term, own.rows, precision, *verdict))
    return scores


def _count(dictionary: Dictionary, rows: Sequence[Reference], clean: bool) -> dict[tuple[str, str], _Hits]:
    """By label and term as it is written: the rows that it matches."""
    hits: dict[tuple[str, str], _Hits] = defaultdict(_Hits)
    keys = [(label, term.term) for label, term in dictionary.entries]
    found = dictionary.entries_in_each([row.text for row in rows], clean=clean)
    for row, entries in zip(rows, found, strict=True):
        for key in {keys[entry] for entry in entries}:
            hits[key].rows += 1
            if not row.machine:
                hits[key].judged += 1
                for label in row.labels:
                    hits[key].labels[label] += 1
    return hits


def _judge(label: str, term: Term, own: _Hits, precision: float | None, added: _Hits) -> tuple[Verdict, str]:
    """`added` holds the further rows that the term would match as a prefix."""
    enough = own.judged >= LEAST_EVIDENCE
    if (
        enough
        and precision is not None
        and precision < (LEAST_PIN_PRECISION if term.pin else LEAST_PRECISION)
    ):
        if term.weight < 0:
            return "misleads", f"counts against {counted(own.labels[label], 'row')} of its own label"
        others = (
            f"{counted(rows, 'row')} of {other!r}"
            for other, rows in own.labels.most_common()
            if other != label
        )
        return "misleads", f"{'pinned, but ' * term.pin}matches {next(others, 'rows without a label')}"
    gained = added.precision(label, term)
    worthwhile = gained is not None and gained >= max(LEAST_PRECISION, (precision or 0) - PREFIX_SLACK)
    least = max(LEAST_EVIDENCE, LEAST_PREFIX_GAIN * own.judged) if own.rows else 1
    if worthwhile and added.judged >= least:
        return "better as a prefix", f"{term.term}* adds {counted(added.rows, 'row')}, {gained:.0%} right"
    if not own.rows:
        return "never fires", ""
    if precision is None:
        return "not judged", "no row that a person labelled speaks for or against it"
    return ("fine", "") if enough or precision >= LEAST_PRECISION else ("not judged", "one hit only")
