"""A built model in `multi_label` mode."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from siftline.kernels.jit import Doubles, Hashes, Held, Ints, Longs
from siftline.model.answers import DICTIONARY_PASS, KNOWN_TEXT, PINNED_TERM, Answers, publish
from siftline.model.cascade import Cascade, Lists, Outcome
from siftline.model.evidence import CANDIDATES, NO_LABEL
from siftline.model.multi_label.model import MultiLabelModel
from siftline.model.multi_label.steps import Cuts, Tagged, log_odds_of, run_steps
from siftline.model.references.known_texts import fingerprint, look_up
from siftline.model.steps import run_without_model
from siftline.model.text.chunks import Chunk
from siftline.model.written.hits import Hits

_WRITTEN_THRESHOLD = 0.5
"""For a label without references: the probability that its terms give at a sum of 0."""


@lru_cache(maxsize=8)
def _short_lists(names: tuple[str, ...]) -> NDArray[np.object_]:
    """By code: the list of that label alone. The empty one comes last, for NO_LABEL."""
    return np.fromiter([*zip(names), ()], object)


@dataclass(frozen=True, slots=True)
class MultiLabelCascade(Cascade):
    """The codes in its `known` are places in `label_sets`."""

    label_sets: tuple[tuple[str, ...], ...]
    multi: Held[MultiLabelModel] | None
    """None, like `fast`, where no reference has a label."""
    cuts: Held[Cuts] | None = None

    def with_cuts(self) -> Self:
        """Call this once the labels and their `thresholds` stand."""
        own, measured = self.thresholds > 0, self.measured_thresholds
        passing = log_odds_of(np.where(own, self.thresholds, measured))
        listing = np.where(own, 0, self.options.min_confidence)
        return replace(self, cuts=Held(Cuts(self.rules.value.terms, passing, log_odds_of(measured), listing)))

    @property
    def measured_thresholds(self) -> Doubles:
        """By code."""
        thresholds = self.multi.value.rule.thresholds if self.multi else np.zeros(0)
        return np.pad(thresholds, (0, len(self.names) - len(thresholds)), constant_values=_WRITTEN_THRESHOLD)

    def run(self, chunk: Chunk, *, details: bool = False) -> Outcome:
        said, packed, hits = self.read(chunk)
        if self.fast and self.multi and self.cuts:
            tagged = Tagged(
                *run_steps(self.fast, self.multi, self.cuts, packed, hits.bounds, hits.terms, details)
            )
            evidence, answers, fingerprints = tagged.evidence, tagged.answers, tagged.evidence["fingerprint"]
            lists = Lists(
                self._named(tagged.bounds, tagged.codes),
                tagged.doubts["certainty"],
                (1 + np.tanh(tagged.log_odds.astype(float) / 2)) / 2 if details else None,
            )
        else:
            evidence, answers = run_without_model(self.rules, packed, hits.bounds, hits.terms)
            fingerprints = fingerprint(said) if self.label_sets else evidence["fingerprint"]
            lists = self._by_written_terms(hits, answers, details)
        for text, labels in self._known(chunk.texts, np.ascontiguousarray(fingerprints)):
            self._answer_known(text, labels, hits, answers, lists)
        published = publish(answers, self.options.min_confidence, self.thresholds)
        return Outcome(*published, answers, evidence, hits, None, lists)

    def probabilities(self, outcome: Outcome) -> Doubles:
        assert outcome.lists is not None
        assert outcome.lists.probabilities is not None, "Run with details."
        return outcome.lists.probabilities.round(4)

    def _named(self, bounds: Longs, codes: Ints) -> list[tuple[str, ...]]:
        """Most texts have one label or none. Those share their tuples, which spares making one for each."""
        counts = np.diff(bounds)
        firsts = np.where(counts > 0, np.append(codes, NO_LABEL)[bounds[:-1]], NO_LABEL)
        lists: list[tuple[str, ...]] = _short_lists(self.names)[firsts].tolist()
        if len(longer := np.flatnonzero(counts > 1)):
            names = tuple(map(self.names.__getitem__, codes.tolist()))
            spans = zip(longer.tolist(), bounds[longer].tolist(), bounds[longer + 1].tolist(), strict=True)
            for text, start, stop in spans:
                lists[text] = names[start:stop]
        return lists

    def _by_written_terms(self, hits: Hits, answers: Answers, details: bool) -> Lists:
        """Each label with a positive sum, unless that is under its own threshold."""
        texts, code_of = len(answers), {name: code for code, name in enumerate(self.names)}
        labels: list[tuple[str, ...]] = [()] * texts
        if self.dictionary:
            labels = list(self.dictionary.positive_labels(hits))
        probabilities = np.zeros((texts, len(self.names))) if details else None
        for text in range(texts) if self.dictionary and (details or self.options.label_thresholds) else ():
            assert self.dictionary is not None
            sums = self.dictionary.sums(hits.terms[hits.bounds[text] : hits.bounds[text + 1]].tolist())
            scores = {code_of[label]: (1 + np.tanh(sums[label] / 2)) / 2 for label in labels[text]}
            pinned = self._pinned(hits, text)
            if probabilities is not None:
                probabilities[text, list(scores)] = list(scores.values())
            passing = [
                code
                for code, score in scores.items()
                if round(score, 4) >= self.thresholds[code] or self.names[code] in pinned
            ]
            if len(passing) < len(scores):
                labels[text], answer = tuple(self.names[code] for code in passing), answers[text]
                if passing and answer["step"] != PINNED_TERM:
                    answer["step"], answer["codes"][0] = DICTIONARY_PASS, passing[0]
                    answer["probabilities"][0] = scores[passing[0]]
        return Lists(labels, answers["probabilities"][:, 0].round(4), probabilities)

    def _known(self, written: Sequence[str], fingerprints: Hashes) -> list[tuple[int, tuple[str, ...]]]:
        """The positions of the texts that a person has labelled, each with its labels."""
        sets: Ints = look_up(self.known.said, fingerprints)
        if self.known.is_contested:
            as_written = look_up(self.known.written, fingerprint(written))
            sets = np.where(as_written != NO_LABEL, as_written, sets)
        return [(text, self.label_sets[sets[text]]) for text in np.flatnonzero(sets != NO_LABEL).tolist()]

    def _answer_known(
        self, text: int, labels: tuple[str, ...], hits: Hits, answers: Answers, lists: Lists
    ) -> None:
        labels = lists.labels[text] = tuple(dict.fromkeys([*self._pinned(hits, text), *labels]))
        codes = [self.names.index(label) for label in labels]
        answers[text] = KNOWN_TEXT, [*codes[:1], *[NO_LABEL] * CANDIDATES][:CANDIDATES], 1.0
        lists.certainties[text] = 1
        if lists.probabilities is not None:
            lists.probabilities[text] = 0
            lists.probabilities[text, codes] = 1

    def _pinned(self, hits: Hits, text: int) -> list[str]:
        entries = self.dictionary.entries if self.dictionary else ()
        terms = hits.terms[hits.bounds[text] : hits.bounds[text + 1]].tolist()
        return sorted({entries[term][0] for term in terms if entries[term][1].pin})
