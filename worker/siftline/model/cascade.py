"""The steps in order. The first that is sure decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from siftline.kernels.jit import Bytes, Doubles, Flags, Hashes, Held, Ints, kernel
from siftline.model.confidence.calibration import CALIBRATED_ROWS
from siftline.model.fast import FastModel, judge
from siftline.model.inputs import Reference
from siftline.model.knn.exact import ExactKnn
from siftline.model.options import ModelOptions
from siftline.model.references.known import Known, fingerprint_batch, recall
from siftline.model.results import DICTIONARY, KNN, NONE, REFERENCE
from siftline.model.text.letters import Batch
from siftline.model.verdicts import CANDIDATES, VERDICT, Verdicts
from siftline.model.written.dictionary import Dictionary
from siftline.model.written.scan import Hits
from siftline.model.written.tally import TALLY, Tallies, tally

PINNED, UNSURE = 4, 5
"""Steps that the stages `dictionary` and `none` take in. The other steps are numbered as their stages."""
_STAGE_OF = np.array([NONE, DICTIONARY, REFERENCE, KNN, DICTIONARY, NONE], np.uint8)
_NO_TALLIES = np.zeros(0, TALLY)


class Answers(NamedTuple):
    """By text: the columns of `Predictions`, and what led to them."""

    codes: Ints
    confidences: Doubles
    stages: Bytes
    verdicts: Verdicts
    hits: Hits | None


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
    fast: Held[FastModel] | None
    exact: ExactKnn | None
    only_close: bool
    """Half the labels or more have no references, so these decide only the texts close to them."""
    unreferenced: Flags
    """By code: the labels that written terms decide, beside references that speak for the rest."""

    @property
    def calibrated(self) -> bool:
        return self.fast is not None and self.fast.value.calibrated

    @property
    def _written_say(self) -> float:
        """The confidence under which the references give way to a clear written lead.

        It falls row by row, so that no count of a person's rows changes many labels at once.
        """
        if self.fast is None or self.only_close:
            return np.inf
        return 1 - self.fast.value.answers / CALIBRATED_ROWS

    def answer(self, texts: Sequence[str], batch: Batch) -> Answers:
        hits, tallies = None, _NO_TALLIES
        if self.dictionary:
            hits = self.dictionary.hits(texts, batch)
            sigmoid = self.dictionary.mode == "multi_label"
            tallies = tally(
                hits, self.dictionary.table, self.unreferenced, len(self.dictionary.labels), sigmoid
            )
        if self.fast:
            verdicts = judge(self.fast, batch, hits)
        else:
            verdicts = np.zeros(len(texts), VERDICT)
            if self.exact or len(self.known.codes) > 1:
                verdicts["fingerprint"] = fingerprint_batch(batch)
            if self.exact:
                verdicts["step"] = KNN * (verdicts["fingerprint"] > 0)
        _choose(verdicts, tallies, *self.known, self.only_close, self.options.min_lead, self._written_say)
        if self.exact:
            for text in np.flatnonzero(verdicts["step"] == KNN).tolist():
                voted = [*self.exact.vote(texts[text]), *[(-1, 0.0)] * CANDIDATES][:CANDIDATES]
                verdicts["codes"][text], verdicts["shares"][text] = zip(*voted, strict=True)
        return Answers(*_publish(verdicts, self.options.min_confidence), verdicts, hits)


@kernel
def _choose(
    verdicts: Verdicts,
    tallies: Tallies,
    fingerprints: Hashes,
    codes: Ints,
    only_close: bool,
    clear_lead: float,
    written_say: float,
) -> None:
    """Put what pins, known texts and written terms decide in place of what the references made of a text."""
    for text in range(len(verdicts)):
        verdict, known = verdicts[text], recall(fingerprints, codes, verdicts[text].fingerprint)
        if only_close:
            verdict.overruled, verdict.shares[0] = verdict.closeness > 0, verdict.closeness
            verdict.step = KNN if verdict.overruled else NONE
        if len(tallies) and tallies[text].pinned >= 0:
            code, confidence, verdict.step = tallies[text].pinned, 1.0, PINNED
        elif known >= 0:
            code, confidence, verdict.step = known, 1.0, REFERENCE
        elif (
            len(tallies)
            and tallies[text].leader >= 0
            and not verdict.overruled
            and (
                verdict.step == NONE
                or tallies[text].favoured
                or (tallies[text].lead >= clear_lead and verdict.shares[0] <= written_say)
            )
        ):
            code, confidence = tallies[text].leader, tallies[text].confidence
            if verdict.shares[0] > 0 and verdict.codes[0] == code and not only_close:
                confidence = verdict.shares[0]
            verdict.step = DICTIONARY
        elif verdict.step == NONE:
            code, confidence = -1, 0.0
        else:
            continue
        verdict.codes[0], verdict.codes[1], verdict.shares[0] = code, -1, confidence


@kernel
def _publish(verdicts: Verdicts, least: float) -> tuple[Ints, Doubles, Bytes]:
    """Each text's code, rounded confidence and stage, with the label null under the `least` confidence."""
    texts = len(verdicts)
    codes, confidences, stages = np.empty(texts, np.int32), np.empty(texts), np.empty(texts, np.uint8)
    for text in range(texts):
        verdict = verdicts[text]
        codes[text], confidences[text] = verdict.codes[0], np.rint(verdict.shares[0] * 10_000) / 10_000
        if codes[text] >= 0 and confidences[text] < least:
            codes[text], verdict.step = -1, UNSURE
        stages[text] = _STAGE_OF[verdict.step]
    return codes, confidences, stages
