"""Written terms: what they match, and how they score the labels."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, get_args

import numpy as np
from pydantic import ValidationError

from siftline.errors import InputError, UsageError
from siftline.model.inputs import Term
from siftline.model.options import Matching, Mode
from siftline.model.results import Match
from siftline.model.text.cleaning.reduce import clean_texts, visible_text
from siftline.model.text.cleaning.tracing import Traced, trace_visible
from siftline.model.text.labels import spellings
from siftline.model.text.letters import FOLDED, PackedTexts, code_points
from siftline.model.text.normalising import normalise
from siftline.model.written.capitals import CaseCheck, capitals
from siftline.model.written.hits import Hits, first_of_each, join_hits, no_hits, outermost
from siftline.model.written.scan import Scanner
from siftline.model.written.spelling import loosened
from siftline.model.written.tally import TIE
from siftline.wording import problem

log = logging.getLogger(__name__)

MAX_MATCHES = 250_000
"""The most occurrences that `matches` lists for one text. Labelling has no such limit."""
_CROWDED = 100_000
"""From so many hits on, it pays to drop the repeats before gathering more."""

Written = Mapping[Any, Iterable[str | Term | Mapping[str, Any]]]


class Dictionary:
    """Labels with their written terms.

    With `match="substring"` it counts as clear_bow does: each term, as typed, that occurs in the
    lower-cased text. `lowercase=False` makes terms case-sensitive unless they say otherwise.
    """

    def __init__(
        self, terms: Written, mode: Mode = "multi_class", match: Matching = "word", lowercase: bool = True
    ) -> None:
        for name, value, allowed in (("mode", mode, get_args(Mode)), ("match", match, get_args(Matching))):
            if value not in allowed:
                raise UsageError(f"{name} must be one of {', '.join(allowed)}, not {value!r}.")
        self.mode, self.match, self.lowercase = mode, match, lowercase
        self.terms = _parse(terms)
        self.labels = tuple(sorted(self.terms))
        self._verbatim = match == "substring"

        distinct: dict[tuple[str, str, Matching, tuple[bool, ...]], Term] = {}
        for label, listed in self.terms.items():
            for term in listed:  # Of a term given twice, the stronger counts.
                identity = (label, *self._pattern(label, term))
                rivals = (term, distinct.get(identity, term))
                distinct[identity] = max(rivals, key=lambda t: (t.pin, abs(t.weight), t.weight, t.term))
        identities = sorted(distinct)
        self.entries = tuple((identity[0], distinct[identity]) for identity in identities)
        """The distinct terms with their labels, in an order that does not depend on the file's."""
        wanted = [identity[3] for identity in identities]
        self._case_check = CaseCheck(wanted) if any(wanted) else None
        self._scanner = Scanner([identity[1:3] for identity in identities], verbatim=self._verbatim)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.terms, self.mode, self.match, self.lowercase)

    def scores(self, text: str) -> dict[str, float]:
        """Each label's probability. If no term matches, they are all 0, and an extra key `no_label` is 1."""
        visible = text if self._verbatim else visible_text(text)
        return self.probabilities(self.sums(self.hits([visible]).terms.tolist()))

    def probabilities(self, sums: dict[str, float]) -> dict[str, float]:
        """From `sums` to `scores`: a softmax over the labels, or in multi_label mode a sigmoid for each."""
        if not sums:
            return dict.fromkeys(self.terms, 0.0) | {"no_label": 1.0}
        totals = dict.fromkeys(self.terms, 0.0) | sums
        if self.mode == "multi_label":
            return {label: (1 + math.tanh(total / 2)) / 2 for label, total in totals.items()}
        top = max(totals.values())
        powers = {label: math.exp(total - top) for label, total in totals.items()}
        whole = sum(powers.values())
        return {label: power / whole for label, power in powers.items()}

    def matches(self, text: str) -> list[Match]:
        """Every occurrence that a reader would see, through HTML and entities, in order of start."""
        return self.matches_in(
            text, None if self._verbatim or visible_text(text) == text else trace_visible(text)
        )

    def matches_in(self, text: str, read: Traced | None) -> list[Match]:
        """The occurrences in what is `read` of a text, or in all of it, with offsets into the text."""
        found: list[Match] = []
        read = None if self._verbatim else read
        for hits in self._occurrences([read.text if read else text], None, traced=True):
            if len(found) + len(hits.terms) > MAX_MATCHES:
                raise InputError(
                    f"The terms occur in this text more than {MAX_MATCHES:,} times, which is the limit for "
                    "listing them. Give a part of the text."
                )
            for entry, span in zip(hits.terms.tolist(), hits.spans.tolist(), strict=True):
                (label, term), (start, end) = self.entries[entry], read.origin(*span) if read else span
                found.append(Match(label, term.term, start, end, term.weight, term.pin))
        return sorted(found, key=lambda match: match.start)

    def terms_in(self, text: str, *, clean: bool = True) -> list[tuple[str, Term]]:
        """The `entries` that count in a text, each once. With `clean`, only in what its writer just said."""
        return [self.entries[entry] for entry in next(self.entries_in_each([text], clean=clean))]

    def entries_in_each(self, texts: Sequence[str], *, clean: bool = True) -> Iterator[Iterable[int]]:
        """`terms_in` for many texts at once, as indexes into `entries`."""
        for chunk, packed in FOLDED.chunks(clean_texts(texts) if clean and not self._verbatim else texts):
            hits = self.hits(chunk, packed)
            entries = hits.terms.tolist()
            for start, stop in pairwise(hits.bounds.tolist()):
                yield dict.fromkeys(entries[start:stop])

    def sums(self, entries: Iterable[int]) -> dict[str, float]:
        """By label: the summed weights of the terms at these indexes into `self.entries`, each once."""
        sums: dict[str, float] = {}
        for entry in sorted(set(entries)):
            label, term = self.entries[entry]
            sums[label] = sums.get(label, 0.0) + term.weight
        return sums

    def positive_labels(self, hits: Hits) -> Iterator[tuple[str, ...]]:
        """By text: the labels whose weights sum to more than 0, best first."""
        entries = hits.terms.tolist()
        for start, stop in pairwise(hits.bounds.tolist()):
            sums = self.sums(entries[start:stop])
            yield tuple(
                sorted(
                    (label for label in sums if sums[label] > TIE), key=lambda label: (-sums[label], label)
                )
            )

    def hits(self, texts: Sequence[str], folded: PackedTexts | None = None) -> Hits:
        """The terms that count in each text, as indexes into `entries`. A term's repeats may be left out.

        `folded` is the same texts as `FOLDED` packs them, if the caller has that already.
        """
        stretches = self._occurrences(texts, folded, traced=self._case_check is not None)
        hits, crowded = next(stretches), _CROWDED
        for more in stretches:
            if len(hits.terms) >= crowded:
                hits = first_of_each(hits, len(self.entries))
                crowded = max(_CROWDED, 2 * len(hits.terms))
            hits = join_hits(hits, more)
        return hits

    def _occurrences(
        self, texts: Sequence[str], folded: PackedTexts | None, *, traced: bool
    ) -> Iterator[Hits]:
        """Every occurrence that counts, in one `Hits` for each stretch that is scanned."""
        if self._verbatim:
            stretches = self._scanner.scan([text.lower() for text in texts], None, traced=traced)
            if traced:
                stretches = _undo_lowering(texts, stretches)
        else:
            stretches = self._scanner.scan(texts, folded, traced=traced)
        if self._case_check:
            stretches = self._case_check.passing(texts, stretches)
        return stretches if self._verbatim else outermost(stretches)

    def _pattern(self, label: str, term: Term) -> tuple[str, Matching, tuple[bool, ...]]:
        """The text that the scan looks for, how it matches, and which of its letters must be capitals."""
        text, matching = term.term, term.match or self.match
        sensitive = not self.lowercase if term.case_sensitive is None else term.case_sensitive
        if not self._verbatim and text.rstrip().endswith("*"):
            text, matching = text.rstrip()[:-1], "substring" if matching == "substring" else "prefix"
        if not normalise(text):
            raise InputError(f"The term {term.term!r} of label {label!r} has nothing to match. Remove it.")
        wanted = capitals(text) if sensitive else ()
        if not self._verbatim:
            return loosened(normalise(text)), matching, wanted
        if not sensitive and text != text.lower():
            log.warning("In substring mode the term %r never occurs in lower-cased text.", text)
        return text.lower() if sensitive else text, matching, wanted


def find_hits(dictionary: Dictionary | None, texts: Sequence[str], folded: PackedTexts) -> Hits:
    """`Dictionary.hits`, for a model that may have no dictionary."""
    return dictionary.hits(texts, folded) if dictionary else no_hits(len(texts))


def _undo_lowering(texts: Sequence[str], stretches: Iterable[Hits]) -> Iterator[Hits]:
    """Turn offsets into the lower-cased texts into offsets into the originals. Only İ grows when lowered."""
    added = {}
    for index, text in enumerate(texts):
        if "İ" in text:
            places = np.flatnonzero(code_points(text) == ord("İ"))
            added[index] = places + np.arange(1, len(places) + 1)
    for hits in stretches:
        for index, places in added.items():
            spans = hits.spans[hits.bounds[index] : hits.bounds[index + 1]]
            spans -= np.searchsorted(places, spans - (0, 1), side="right")
        yield hits


def _parse(written: Written) -> dict[str, tuple[Term, ...]]:
    if not isinstance(written, Mapping) or not written:
        raise InputError("A dictionary maps each label to a list of terms, and needs at least one label.")
    names = spellings(list(written))
    terms: dict[str, tuple[Term, ...]] = {}
    for label, entries in written.items():
        if isinstance(entries, str | Mapping) or not isinstance(entries, Iterable):
            raise InputError(f"The terms of label {label!r} must be a list.")
        terms[names[label]] = terms.get(names[label], ()) + tuple(_term(label, entry) for entry in entries)
    return terms


def _term(label: str, entry: str | Term | Mapping[str, Any]) -> Term:
    try:
        return Term.model_validate(entry if isinstance(entry, Term | Mapping) else {"term": entry})
    except ValidationError as error:
        detail = error.errors()[0]
        raise InputError(
            f"The term {entry!r} of label {label!r} is not valid: {detail['loc'][0]}: {problem(detail)}."
        ) from None
