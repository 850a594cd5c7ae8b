"""The steps in order. The first that is sure decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from siftline.model.decision import decide
from siftline.model.dictionary import Dictionary
from siftline.model.evidence import CANDIDATES
from siftline.model.exact import ExactKnn
from siftline.model.fast import FastModel
from siftline.model.inputs import Reference
from siftline.model.jit import Bytes, Doubles, Flags, Ints, kernel
from siftline.model.known import Known, fingerprint_batch, recall
from siftline.model.letters import Batch
from siftline.model.options import ModelOptions
from siftline.model.results import DICTIONARY, KNN, NONE, REFERENCE
from siftline.model.scan import Hits
from siftline.model.tally import Tally, tally

PINNED, UNSURE = 4, 5
"""Steps that the stages `dictionary` and `none` take in; the other steps are numbered as their stages."""
_STAGE_OF = np.array([NONE, DICTIONARY, REFERENCE, KNN, DICTIONARY, NONE], np.uint8)
_SILENT = Tally(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0), np.zeros(0))


class Answers(NamedTuple):
    """By text."""

    codes: Ints
    confidences: Doubles
    stages: Bytes
    steps: Bytes
    ranked: Ints
    """(texts, CANDIDATES): the references' candidates, best first, then -1."""
    shares: Doubles
    """Their probabilities."""


@dataclass(frozen=True, slots=True)
class Cascade:
    """A built model."""

    version: str
    options: ModelOptions
    names: tuple[str, ...]
    """By code. The dictionary's labels come first."""
    dictionary: Dictionary | None
    references: tuple[Reference, ...]
    reference_bytes: int
    left_out: int
    known: Known
    fast: FastModel | None
    exact: ExactKnn | None
    only_close: bool
    """Half the labels or more have no references, so these decide only the texts close to them."""
    unreferenced: Flags
    """By code: the labels that written terms decide, beside references that speak for the rest."""

    def answer(self, texts: Sequence[str], batch: Batch) -> tuple[Answers, Hits | None]:
        hits, written = None, _SILENT
        if self.dictionary:
            hits = self.dictionary.hits(texts, batch)
            sigmoid = self.dictionary.mode == "multi_label"
            written = Tally(
                *tally(
                    *hits[:2], self.dictionary.table, self.unreferenced, len(self.dictionary.labels), sigmoid
                )
            )
        clear_lead = self.options.min_lead
        if self.fast:
            evidence = self.fast.gather(batch, hits, self.fast.decision.gate)
            ranked, shares, _ = decide(evidence, self.fast.decision, self.fast.codes)
            fingerprints, steps = evidence.fingerprints, evidence.stages
            if self.only_close:
                steps = (evidence.closeness > 0) * np.uint8(KNN)
                shares[:, 0] = np.minimum(evidence.closeness, 1)
            firm = evidence.closeness > 0 if self.only_close else evidence.overruled
            clear_lead = np.inf if self.fast.calibrated else clear_lead
        else:
            ranked, shares = (
                np.full((len(texts), CANDIDATES), -1, np.int32),
                np.zeros((len(texts), CANDIDATES)),
            )
            fingerprints = (
                fingerprint_batch(batch)
                if self.exact or len(self.known.codes) > 1
                else np.zeros(0, np.uint64)
            )
            steps = (fingerprints > 0) * np.uint8(KNN) if self.exact else np.zeros(len(texts), np.uint8)
            firm = np.zeros(len(texts), bool)
        known = recall(self.known, fingerprints)
        _choose(written, self.unreferenced, clear_lead, known, firm, steps, ranked, shares)
        if self.exact:
            for text in np.flatnonzero(steps == KNN).tolist():
                codes, scores = zip(*self.exact.vote(texts[text])[:CANDIDATES], strict=True)
                ranked[text] = -1
                ranked[text, : len(codes)], shares[text, : len(codes)] = codes, scores
        return Answers(
            *_publish(steps, ranked, shares, self.options.min_confidence), steps, ranked, shares
        ), hits


@kernel
def _choose(
    written: Tally,
    unreferenced: Flags,
    clear_lead: float,
    known: Ints,
    firm: Flags,
    steps: Bytes,
    ranked: Ints,
    shares: Doubles,
) -> None:
    """Put what pins, known texts and written terms decide in front of the references' candidates.

    `steps` comes with what the references made of each text. Where they are `firm`, the text is a close
    paraphrase, and only the first two steps outrank them.
    """
    for text in range(len(steps)):
        leader = written.leaders[text] if len(written.leaders) else -1
        if len(written.pinned) and written.pinned[text] >= 0:
            code, confidence, steps[text] = written.pinned[text], 1.0, PINNED
        elif len(known) and known[text] >= 0:
            code, confidence, steps[text] = known[text], 1.0, REFERENCE
        elif (
            leader >= 0
            and not firm[text]
            and (steps[text] == NONE or unreferenced[leader] or written.leads[text] >= clear_lead)
        ):
            code, confidence, steps[text] = leader, written.confidences[text], DICTIONARY
        elif steps[text] != NONE:
            continue
        else:
            code, confidence = -1, 0.0
        for place in range(CANDIDATES):
            ranked[text, place], shares[text, place] = -1, 0.0
        ranked[text, 0], shares[text, 0] = code, confidence


@kernel
def _publish(steps: Bytes, ranked: Ints, shares: Doubles, least: float) -> tuple[Ints, Doubles, Bytes]:
    """Each text's code, rounded confidence and stage, with the label null under the `least` confidence."""
    codes, confidences, stages = np.empty(len(steps), np.int32), np.empty(len(steps)), np.empty_like(steps)
    for text in range(len(steps)):
        codes[text], confidences[text] = ranked[text, 0], np.rint(shares[text, 0] * 10_000) / 10_000
        if codes[text] >= 0 and confidences[text] < least:
            codes[text], steps[text] = -1, UNSURE
        stages[text] = _STAGE_OF[steps[text]]
    return codes, confidences, stages
