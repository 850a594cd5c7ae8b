"""`fast` mode: a fitted model, and the evidence that it gathers on a batch."""

from typing import Any, NamedTuple

import numpy as np

from siftline.kernels.jit import Floats, Held, Ints, Longs, f32, i64, kernel, step, u64
from siftline.model.confidence.decision import Decision, decide_one
from siftline.model.features.tokens import Terms, new_terms, read
from siftline.model.features.vocabulary import Vocabulary, weigh
from siftline.model.knn.gzip.deflate import Window, new_window
from siftline.model.knn.index import Index, Search, explore, new_search
from siftline.model.knn.neighbours import Effort, Examples, Nearest, collect, compress, describe, standing
from siftline.model.learned.weights import Learned, score
from siftline.model.references.paraphrases import Alignment, Paraphrases, closest, new_alignment
from siftline.model.results import DICTIONARY, KNN, NONE
from siftline.model.text.letters import Batch
from siftline.model.verdicts import CANDIDATES, NEAREST, SCORE, SIZE, VERDICT, Verdicts
from siftline.model.written.scan import Hits

_BUCKETS = 2**11
_NO_HITS = (np.zeros(0, np.int64), np.zeros(0, np.int32))


class FastModel(NamedTuple):
    """Nothing but arrays and numbers, so that it is saved as it is. It numbers labels in its own way."""

    vocabulary: Vocabulary
    learned: Learned
    written_labels: Ints
    """By written term: its label, or -1 where no reference has that."""
    written_weights: Floats
    examples: Examples
    postings: Index
    corrections: Paraphrases
    effort: Effort
    decision: Decision
    calibrated: bool
    answers: int
    """How many of the references a person labelled."""
    codes: Ints
    """By label: the cascade's number for it."""
    sources: Longs
    """By reference: the cascade's number for it."""

    def with_gate(self, gate: float) -> "FastModel":
        return self._replace(decision=self.decision._replace(gate=gate))


def judge(model: Held[FastModel], batch: Batch, hits: Hits | None) -> Verdicts:
    verdicts = np.zeros(len(batch.bounds) - 1, VERDICT)
    _judge(model, batch, *(hits[:2] if hits else _NO_HITS), verdicts)
    return verdicts


def nearest_references(model: FastModel, batch: Batch, hits: Hits | None) -> Nearest:
    """The neighbours of a batch's one text, searched for even if it is clear."""
    searching = Held(model.with_gate(np.inf))
    return Nearest(*_judge(searching, batch, *(hits[:2] if hits else _NO_HITS), np.zeros(1, VERDICT)))


class _Room(NamedTuple):
    """What judging one text needs, used again for the next."""

    terms: Terms
    search: Search
    alignment: Alignment
    window: Window
    nearest: Nearest
    scores: Floats
    standings: Floats
    ranges: Ints
    """(CANDIDATES, 2): each one's references."""
    seen: Ints
    """By written term: the last text that held it."""


@kernel
def _judge(held: Any, batch: Batch, hit_bounds: Longs, hits: Ints, verdicts: Verdicts) -> tuple[Ints, Floats]:
    """Fill the verdicts, and give the fields of the last text's `Nearest`."""
    model = held.value
    terms, shape = new_terms(batch, model.vocabulary.reach), (len(model.codes), model.effort.neighbours)
    room = _Room(
        terms,
        new_search(len(model.sources), terms),
        new_alignment(terms),
        new_window((model.effort.primers + 1) * (model.effort.snippet + 5), i64(_BUCKETS)),
        Nearest(np.empty(shape, np.int32), np.zeros(shape, np.float32)),
        np.empty(len(model.learned.biases), np.float32),
        np.empty(len(model.codes), np.float32),
        np.empty((CANDIDATES, 2), np.int32),
        np.full(len(model.written_labels), -1, np.int32),
    )
    _judge_each(model, batch, hit_bounds, hits, verdicts, room)
    return room.nearest.texts, room.nearest.similarities


@step
def _judge_each(
    model: FastModel, batch: Batch, hit_bounds: Longs, hits: Ints, verdicts: Verdicts, room: _Room
) -> None:
    """The dictionary pass, then gzip-kNN where that is not clear."""
    labels, terms, scores, reach = len(model.codes), room.terms, room.scores, model.vocabulary.reach
    for text in range(len(verdicts)):
        verdict: Any = verdicts[text]
        letters, count = read(batch, text, reach, terms)
        size, length, verdict.coverage = weigh(model.vocabulary, terms, count)
        score(model.learned, terms, size, length, scores)
        if len(hits):
            verdict.written = _add_written(
                model, hits[hit_bounds[text] : hit_bounds[text + 1]], text, room.seen, scores
            )
        verdict.fingerprint, candidates = terms.prefixes[letters], verdict.candidates
        _best(scores[:labels], candidates)
        verdict.lead = scores[candidates[0]] - (scores[candidates[1]] if labels > 1 else f32(-1))
        correction, verdict.closeness = closest(
            model.corrections, terms, letters, count, reach, room.ranges[:0], room.search, room.alignment
        )
        corrected = model.examples.labels[correction] if correction >= 0 else -1
        verdict.coverage = max(verdict.coverage, verdict.closeness)
        if verdict.coverage == 0 and not verdict.written:
            verdict.step = NONE
        elif verdict.lead >= model.decision.gate and (corrected < 0 or corrected == candidates[0]):
            verdict.step = DICTIONARY
            for place in range(min(CANDIDATES, labels)):
                verdict.features[place, SCORE] = scores[candidates[place]]
        else:
            contest = candidates[: _search(model, count, correction, verdict, room)]
            compress(
                contest,
                model.examples,
                room.nearest,
                terms.letters[:letters],
                model.effort,
                room.window,
                verdict.features,
            )
        for place in range(min(CANDIDATES, labels)):
            verdict.features[place, SIZE] = model.examples.label_sizes[candidates[place]]
        decide_one(verdict, model.decision, model.codes)


@step
def _add_written(model: FastModel, hits: Ints, text: int, seen: Ints, scores: Floats) -> bool:
    """Add the distinct written terms to `scores`, and say whether one speaks for a label."""
    positive = False
    for term in hits:
        if seen[term] != text and model.written_labels[term] >= 0:
            seen[term] = text
            scores[model.written_labels[term]] += model.written_weights[term]
            positive |= model.written_weights[term] > 0
    return positive


@step
def _search(model: FastModel, count: int, correction: int, verdict: Any, room: _Room) -> int:
    """Find the candidates' neighbours and fill their features. Give the number of candidates."""
    candidates, features, labels = verdict.candidates, verdict.features, len(model.codes)
    terms, search, _, _, nearest, scores, standings, ranges, _ = room
    corrected = i64(model.examples.labels[correction]) if correction >= 0 else -1
    wanted, learning = min(model.effort.candidates, labels), len(model.learned.dense) > 0
    _admit(candidates, wanted, corrected)
    for place in range(wanted):
        ranges[place, 0] = model.examples.label_bounds[candidates[place]]
        ranges[place, 1] = model.examples.label_bounds[candidates[place] + 1]
    searched = ranges[: wanted if learning and wanted < labels else 0]
    touched = explore(model.postings, terms, count, searched, model.effort.postings, search)
    if correction >= 0 and model.examples.withheld[correction] > 0:
        # The index holds only a part of it, so its closeness stands in: wholly if half or more is missing.
        search.touched[touched], found = correction, search.sums[correction]
        touched += found == 0
        missing = min(2 * model.examples.withheld[correction], 1)
        search.sums[correction] += max(verdict.closeness - found, 0) * missing
    collect(model.examples, search, touched, nearest)
    verdict.step = KNN if learning or touched or verdict.written else NONE
    if not learning:  # The neighbours themselves must name the candidates.
        for label in range(labels):
            describe(label, scores[label], nearest, features[0])
            standings[label] = standing(features[0], model.effort)
        _best(standings, candidates)
        _admit(candidates, wanted, corrected)
    # A correction decides unless another candidate has a nearer reference.
    verdict.overruled = corrected >= 0
    for place in range(wanted):
        describe(i64(candidates[place]), scores[candidates[place]], nearest, features[place])
        verdict.overruled &= features[place, NEAREST] <= features[0, NEAREST]
    return wanted


@step
def _best(scores: Floats, candidates: Ints) -> None:
    """The labels with the highest scores, in order; -1 where there are too few."""
    candidates[:] = -1
    floor = f32(-np.inf)
    for label in range(len(scores)):
        if scores[u64(label)] > floor:
            place = min(label, CANDIDATES - 1)
            while place and scores[u64(label)] > scores[u64(candidates[u64(place - 1)])]:
                candidates[u64(place)] = candidates[u64(place - 1)]
                place -= 1
            candidates[u64(place)] = label
            if label >= CANDIDATES - 1:
                floor = scores[u64(candidates[CANDIDATES - 1])]


@step
def _admit(candidates: Ints, wanted: int, corrected: int) -> None:
    """Keep `wanted` candidates, and put a correction's label first."""
    carried = corrected
    for place in range(wanted if corrected >= 0 else 0):
        carried, candidates[place] = candidates[place], carried
        if carried == corrected:
            break
    candidates[wanted:] = -1
