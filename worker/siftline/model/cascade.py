"""A built model, and what it makes of a chunk of texts. The five steps themselves are in `steps.py`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Bytes, Doubles, Held, Ints, kernel
from siftline.model.answers import GZIP_KNN, KNOWN_TEXT, PINNED_TERM, Answers, answer_with, publish
from siftline.model.confidence.thresholds import apply_thresholds, with_rivals
from siftline.model.evidence import CANDIDATES, NO_LABEL, Evidence
from siftline.model.fast_mode import FastModel
from siftline.model.inputs import Reference
from siftline.model.knn.exact import ExactKnn
from siftline.model.options import ModelOptions
from siftline.model.references.known_mail import KnownMail
from siftline.model.references.known_texts import fingerprint, look_up
from siftline.model.steps import Rules, run_with_model, run_without_model
from siftline.model.text.chunks import Chunk
from siftline.model.text.cleaning.cleaner import Cleaner
from siftline.model.text.letters import PackedTexts
from siftline.model.workspaces import Workspaces
from siftline.model.written.dictionary import Dictionary, find_hits
from siftline.model.written.hits import Hits


class Lists(NamedTuple):
    """By text: what multi_label mode adds to an outcome."""

    labels: list[tuple[str, ...]]
    certainties: Doubles
    """The probability that the least sure of the decisions on its labels is right."""
    probabilities: Doubles | None
    """(texts, codes), if details were asked for."""


@dataclass(slots=True)
class Outcome:
    """By text: the three arrays of `Predictions`, and then what led to them."""

    codes: Ints
    confidences: Doubles
    stages: Bytes
    answers: Answers
    evidence: Evidence
    hits: Hits
    before_thresholds: Answers | None
    """The steps' own answers, with their rivals, if there are `label_thresholds`."""
    lists: Lists | None = None


@dataclass(frozen=True, slots=True)
class Cascade:
    """A built model."""

    version: str
    options: ModelOptions
    names: tuple[str, ...]
    """The labels, by code. Those that have references come first."""
    dictionary: Dictionary | None
    references: tuple[Reference, ...]
    reference_bytes: int
    left_out: int
    """How many references the bounds kept out."""
    cleaner: Cleaner
    known: KnownMail
    rules: Held[Rules]
    fast: Held[FastModel] | None
    exact: ExactKnn | None
    thresholds: Doubles
    """By code: what `label_thresholds` sets, or 0."""
    workspaces: Workspaces | None = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "workspaces", self.fast and Workspaces(self.fast))

    @property
    def calibrated(self) -> bool:
        return self.fast is not None and self.fast.value.calibrated

    def read(self, chunk: Chunk) -> tuple[Sequence[str], PackedTexts, Hits]:
        """The cleaned texts, the same packed, and the written terms in them."""
        cleaned, packed = chunk.cleaned(self.cleaner)
        is_verbatim = self.dictionary is not None and self.dictionary.match == "substring"
        return cleaned, packed, find_hits(self.dictionary, chunk.texts if is_verbatim else cleaned, packed)

    def run(self, chunk: Chunk, *, details: bool = False) -> Outcome:
        """Label a chunk of texts.

        `details` keeps what `probabilities` needs. With one label for a text, that is always kept.
        """
        texts, packed, hits = self.read(chunk)
        if self.fast and self.workspaces:
            work = self.workspaces.take(packed)
            evidence, answers = run_with_model(self.rules, self.fast, work, packed, hits.bounds, hits.terms)
            self.workspaces.give_back(work, packed)
        else:
            evidence, answers = run_without_model(self.rules, packed, hits.bounds, hits.terms)
        if self.exact:
            for text in np.flatnonzero(answers["step"] == GZIP_KNN).tolist():
                voted = [*self.exact.vote(texts[text]), *[(NO_LABEL, 0.0)] * CANDIDATES][:CANDIDATES]
                answers["codes"][text], answers["probabilities"][text] = zip(*voted, strict=True)
        if self.known.is_contested:
            _answer_as_written(answers, look_up(self.known.written, fingerprint(chunk.texts)))
        before = None
        if self.options.label_thresholds:
            before = with_rivals(answers, self.rules.value.terms, hits.bounds, hits.terms, evidence)
            apply_thresholds(answers, before, self.thresholds)
        published = publish(answers, self.options.min_confidence, self.thresholds)
        return Outcome(*published, answers, evidence, hits, before)

    def probabilities(self, outcome: Outcome) -> Doubles:
        """(texts, codes): what a threshold is compared with. It is 0 for a label out of the running."""
        answers, hits = outcome.before_thresholds, outcome.hits
        if answers is None:
            terms = self.rules.value.terms
            answers = with_rivals(outcome.answers, terms, hits.bounds, hits.terms, outcome.evidence)
        texts, places = np.nonzero(np.cumprod(answers["codes"] != NO_LABEL, axis=1))
        probabilities = np.zeros((len(answers), len(self.names)))
        probabilities[texts, answers["codes"][texts, places]] = answers["probabilities"][texts, places]
        return probabilities.round(4)


@kernel
def _answer_as_written(answers: Answers, codes: Ints) -> None:
    """Step 2 again, for the texts that are known by more than what they say."""
    for text in range(len(answers)):
        if codes[text] != NO_LABEL and answers[text].step != PINNED_TERM:
            answer_with(answers[text], KNOWN_TEXT, codes[text], 1.0)
