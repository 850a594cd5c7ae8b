"""`fast` mode: the fitted model, and how it gathers evidence on a text.

That takes three calls: `read_text`, `score_labels` and `hold_vote`. The cascade makes each call only for the
texts that get so far.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from siftline.kernels.jit import Floats, Held, Ints, Longs, allocating, f32, helper, i64, inlined, kernel
from siftline.model.confidence.candidates import narrow, take_best
from siftline.model.confidence.substance import ENOUGH_WORDS, count_words, most_confidence
from siftline.model.confidence.vote import DecisionRule, vote
from siftline.model.evidence import CANDIDATES, EVIDENCE, NEAREST, NO_LABEL, SCORE, SIZE
from siftline.model.features.foreign import own_letters
from siftline.model.features.tokens import PAIR, TextFeatures, list_features, new_features, read_features
from siftline.model.features.vocabulary import Vocabulary, identify_features, identify_parts, weigh_features
from siftline.model.inputs import Reference
from siftline.model.knn.gzip.deflate import Window, new_window
from siftline.model.knn.index import InvertedIndex, SearchWorkspace, new_search, search_index
from siftline.model.knn.neighbours import (
    NearestReferences,
    ReferenceTable,
    SearchEffort,
    collect_nearest,
    measure_compression,
    measure_similarity,
    snippet_room,
    standing,
)
from siftline.model.learned.weights import LearnedWeights, expect_weights, sum_weights
from siftline.model.references.known_texts import fingerprint_of
from siftline.model.references.paraphrases import (
    AlignmentWorkspace,
    Paraphrases,
    closest_correction,
    new_alignment,
)
from siftline.model.text.letters import PackedTexts
from siftline.model.written.hits import Hits

ALL_CLEAR, NONE_CLEAR = -np.inf, np.inf
"""The gate that every lead passes, and the gate that none does."""
_BUCKETS = 2**11
"""Of DEFLATE's hash table. It is cleared for each candidate, and the snippets are short, so it is small."""
_WELL_COVERED = 0.72
"""A text with this coverage is not searched for a foreign passage. That spares most texts the work."""
_AFTER_A_CUT = 0.9
"""What the coverage of the rest counts for. The cut may have picked the familiar part of a strange text."""


class FastModel(NamedTuple):
    """Nothing but arrays and numbers, so that it is saved as it is.

    It knows only the labels that have references, whose codes come first. It numbers the references label by
    label.
    """

    vocabulary: Vocabulary
    surprises: Floats
    """What tells a foreign passage from the rest of a text. See `features/foreign.py`."""
    learning: bool
    """Whether there are learned terms. If not, `learned` scores every label 0."""
    learned: LearnedWeights
    written_codes: Ints
    """By written term: its label's code, or NO_LABEL where no reference has that label."""
    written_weights: Floats
    """By written term: what it adds to its label's score."""
    references: ReferenceTable
    postings: InvertedIndex
    corrections: Paraphrases
    effort: SearchEffort
    decision: DecisionRule
    calibrated: bool
    human_references: int
    """How many of the references a person labelled."""
    origins: Longs
    """By this model's number for a reference: its index in `Cascade.references`."""

    def with_gate(self, gate: float) -> "FastModel":
        return self._replace(decision=self.decision._replace(gate=gate))

    def labels(self, references: Sequence[Reference]) -> list[str]:
        """The labels by code, given the references that it was fitted to."""
        firsts = self.origins[self.references.label_bounds[:-1]].tolist()
        return [references[index].labels[0] for index in firsts]


class Workspace(NamedTuple):
    """The arrays that the work on one text needs. They are used again for the next text and the next call."""

    features: TextFeatures
    search: SearchWorkspace
    alignment: AlignmentWorkspace
    window: Window
    nearest: NearestReferences
    scores: Floats
    """By code."""
    surprises: Floats
    """By feature."""
    standings: Floats
    """By code."""
    contenders: Ints
    """The codes that `take_best` sorts."""
    ranges: Ints
    """Where each candidate's references start and stop, in turn."""
    last_seen: Ints
    """By written term: the last text of this chunk that held it, or -1, so that a repeat counts once."""


@allocating
def new_workspace(held: Held[FastModel], longest: int) -> Workspace:
    effort, labels = held.value.effort, len(held.value.references.label_sizes)
    vocabulary, shape = held.value.vocabulary, (labels, effort.neighbours)
    features = new_features(longest, vocabulary.reach, vocabulary.tokens_and_pairs)
    return Workspace(
        features=features,
        search=new_search(len(held.value.origins), features),
        alignment=new_alignment(features),
        window=new_window((effort.primers + 1) * snippet_room(effort.snippet_bytes), i64(_BUCKETS)),
        nearest=NearestReferences(np.empty(shape, np.int32), np.zeros(shape, np.float32)),
        scores=np.empty(len(held.value.learned.biases), np.float32),
        surprises=np.empty(len(features.keys), np.float32),
        standings=np.empty(labels, np.float32),
        contenders=np.empty(labels, np.int32),
        ranges=np.empty(2 * CANDIDATES, np.int32),
        last_seen=np.full(len(held.value.written_codes), -1, np.int32),
    )


def nearest_references(model: FastModel, packed: PackedTexts, hits: Hits) -> NearestReferences:
    """The neighbours of the one text in `packed`. They are searched for even if its lead is clear."""
    return NearestReferences(*_search_one(Held(model.with_gate(NONE_CLEAR)), packed, hits.terms))


@kernel
def _search_one(held: Held[FastModel], packed: PackedTexts, terms: Ints) -> tuple[Ints, Floats]:
    model, work, evidence = held.value, new_workspace(held, packed.longest), np.zeros(1, EVIDENCE)
    read_text(packed, 0, model.vocabulary.reach, work.features, evidence[0])
    score_labels(model, work, 0, terms, evidence[0])
    hold_vote(model, work, evidence[0])
    return work.nearest.texts, work.nearest.similarities


@inlined
def read_text(packed: PackedTexts, text: int, reach: int, features: TextFeatures, evidence: Any) -> None:
    """Fill `features` from the first `reach` tokens of a text, and take the fingerprint of all of it."""
    evidence.letter_count, evidence.feature_count = read_features(packed, text, reach, features)
    evidence.fingerprint = fingerprint_of(features, evidence.letter_count)


@inlined
def score_labels(model: FastModel, work: Workspace, text: int, terms: Ints, evidence: Any) -> None:
    """Score each label by the learned terms and the written `terms`, and see whether the lead is clear.

    It is not clear if the text paraphrases a correction of another label.
    """
    labels, scores, candidates = len(model.references.label_sizes), work.scores, evidence.candidates
    size, length = _weigh_message(model, work, evidence)
    sum_weights(model.learned, work.features, size, length, scores)
    for term in terms:
        if work.last_seen[term] != text and model.written_codes[term] != NO_LABEL:
            work.last_seen[term] = text
            scores[model.written_codes[term]] += model.written_weights[term]
            evidence.written_support |= model.written_weights[term] > 0
    take_best(scores[:labels], work.contenders, candidates)
    # An only label is compared with -1, the score that the fit aims at for a wrong label.
    evidence.lead = scores[candidates[0]] - (scores[candidates[1]] if labels > 1 else f32(-1))

    contradicted = evidence.correction >= 0 and model.references.codes[evidence.correction] != candidates[0]
    evidence.words = count_words(work.features, i64(evidence.feature_count))
    evidence.coverage = max(evidence.coverage if evidence.words else 0, evidence.closeness)
    evidence.informed = evidence.coverage != 0 or evidence.written_support
    evidence.clear = evidence.informed and evidence.lead >= model.decision.gate and not contradicted


@inlined
def _weigh_message(model: FastModel, work: Workspace, evidence: Any) -> tuple[int, float]:
    """Weigh the text's features and find the correction that it paraphrases. Give its size and length.

    If it paraphrases none and has a foreign passage, it is read again without that.
    """
    features, vocabulary, whole = work.features, model.vocabulary, True
    while True:
        letters, count = i64(evidence.letter_count), i64(evidence.feature_count)
        identify_features(vocabulary, features, count)
        expect_weights(model.learned, features, 0, count)
        size = identify_parts(vocabulary, features, count)
        expect_weights(model.learned, features, count, size)
        length, evidence.coverage = weigh_features(vocabulary, features, size)
        evidence.correction, evidence.closeness = closest_correction(
            model.corrections, features, letters, count, vocabulary.reach, work.search, work.alignment
        )
        if not whole:
            evidence.coverage *= _AFTER_A_CUT
            return size, length
        if evidence.correction >= 0 or evidence.coverage >= _WELL_COVERED or model.surprises[PAIR, 0] == 0:
            return size, length
        start, stop = own_letters(model.surprises, vocabulary, features, count, letters, work.surprises)
        if stop - start == letters:
            return size, length
        for index in range(stop - start):
            features.letters[index] = features.letters[start + index]
        evidence.letter_count, whole = stop - start, False
        evidence.feature_count = list_features(features, stop - start, vocabulary.reach)


@inlined
def hold_vote(model: FastModel, work: Workspace, evidence: Any) -> None:
    """Measure the candidates and vote on them, unless that has been done for this text.

    With a clear lead, scores and sizes are measures enough. Otherwise this is gzip-kNN.
    """
    if evidence.measured:
        return
    if evidence.informed and not evidence.clear:
        _measure_neighbours(model, work, evidence)
    for place, code in enumerate(evidence.candidates):
        if code != NO_LABEL:
            evidence.measures[place, SCORE] = work.scores[code]
            evidence.measures[place, SIZE] = model.references.label_sizes[code]
    evidence.measured, evidence.ceiling = True, 1
    vote(evidence, model.decision)
    if evidence.words < ENOUGH_WORDS and evidence.winner != NO_LABEL:
        _limit_confidence(model, work.features, evidence)


@helper
def _limit_confidence(model: FastModel, features: TextFeatures, evidence: Any) -> None:
    """Vote again, under the winner's ceiling. That is cheaper than finding every candidate's beforehand."""
    count, winner = i64(evidence.feature_count), i64(evidence.winner)
    evidence.ceiling = most_confidence(
        model.postings, model.references, features, count, winner, evidence.words, evidence.coverage
    )
    vote(evidence, model.decision)


@helper
def _measure_neighbours(model: FastModel, work: Workspace, evidence: Any) -> None:
    """Narrow the candidates, find each one's nearest references, and see how well those compress the text."""
    candidates, measures, nearest = evidence.candidates, evidence.measures, work.nearest
    labels, correction = len(model.references.label_sizes), i64(evidence.correction)
    corrected = i64(model.references.codes[correction]) if correction >= 0 else NO_LABEL
    wanted = min(model.effort.candidates, labels)
    narrow(candidates, wanted, corrected)
    reached = find_nearest(model, work, wanted, evidence)
    evidence.informed = model.learning or reached > 0 or evidence.written_support
    if not model.learning:  # The scores say too little, so the neighbours must name the candidates.
        for code in range(labels):
            measure_similarity(code, nearest, measures[0])
            work.standings[code] = standing(work.scores[code], measures[0], model.effort)
        take_best(work.standings, work.contenders, candidates)
        narrow(candidates, wanted, corrected)
    evidence.correction_decides = corrected != NO_LABEL
    for place in range(wanted):
        measure_similarity(i64(candidates[place]), nearest, measures[place])
        evidence.correction_decides &= measures[place, NEAREST] <= measures[0, NEAREST]
    letters = work.features.letters[: evidence.letter_count]
    measure_compression(
        candidates[:wanted],
        work.scores,
        model.references,
        nearest,
        letters,
        model.effort,
        work.window,
        measures,
    )


@helper
def find_nearest(model: FastModel, work: Workspace, wanted: int, evidence: Any) -> int:
    """Fill `work.nearest` for the first `wanted` candidates at least. Give how many references it met."""
    references, search, correction = model.references, work.search, i64(evidence.correction)
    count, budget = i64(evidence.feature_count), model.effort.postings
    if model.learning and wanted < len(references.label_sizes):
        for place in range(wanted):
            work.ranges[2 * place] = references.label_bounds[evidence.candidates[place]]
            work.ranges[2 * place + 1] = references.label_bounds[evidence.candidates[place] + 1]
        ranges = work.ranges[: 2 * wanted]
        reached = search_index(model.postings, work.features, count, ranges, budget, search)
    else:
        reached = search_index(model.postings, work.features, count, None, budget, search)
    if correction >= 0 and references.withheld[correction] > 0:
        # The index holds only a part of this correction, so it would seem further away than it is. Its
        # closeness as a paraphrase makes up for that: in full if half of it or more is missing.
        search.reached[reached], similarity = correction, search.sums[correction]
        reached += similarity == 0
        missing = min(2 * references.withheld[correction], 1)
        search.sums[correction] += max(evidence.closeness - similarity, 0) * missing
    collect_nearest(references, search, reached, work.nearest)
    return reached
