"""All that `fast` mode finds out about a batch: the dictionary pass and, where that is not clear, gzip-kNN."""

import math
from typing import Any, NamedTuple

import numpy as np

from siftline.model.deflate import FIXED_BITS, Window, cost, link, new_window, parse, unlink
from siftline.model.index import Index, Search, explore, new_search
from siftline.model.jit import Bytes, Flags, Floats, Hashes, Ints, Keys, Longs, f32, i64, kernel, step, u64
from siftline.model.learned import Learned, score
from siftline.model.letters import Batch, put_utf8
from siftline.model.results import DICTIONARY, KNN, NONE
from siftline.model.tokens import Terms, new_terms, read
from siftline.model.vocabulary import Vocabulary, weigh

CANDIDATES = 4
NEIGHBOURS = 8
SCORE, NEAREST, NEARNESS, SAVING = range(4)
FEATURES = 4


class Effort(NamedTuple):
    candidates: int
    postings: int
    neighbours: int
    primers: int
    snippet: int
    contest: float
    nearest: float
    nearness: float


class Examples(NamedTuple):
    """The references, numbered label by label."""

    labels: Ints
    label_bounds: Ints
    snippets: Bytes
    snippet_bounds: Longs


class Fit(NamedTuple):
    """What is fitted to one choice of references."""

    familiar: Floats
    learned: Learned
    index: Index
    corrections: Index
    written_labels: Ints
    written_weights: Floats


class Evidence(NamedTuple):
    fingerprints: Hashes
    stages: Bytes
    coverages: Floats
    leads: Floats
    written: Flags
    closeness: Floats
    """Above 0, the first candidate is the label of a correction that is this close."""
    overruled: Flags
    candidates: Ints
    features: Floats
    neighbours: Ints
    similarities: Floats


class _Nearest(NamedTuple):
    texts: Ints
    similarities: Floats


_CLOSE = 0.62
_CORRECTION_POSTINGS = 200


@kernel
def gather(
    batch: Batch,
    hit_bounds: Longs,
    hits: Ints,
    vocabulary: Vocabulary,
    examples: Examples,
    fit: Fit,
    effort: Effort,
    gate: float,
    detailed: bool,
) -> tuple[Any, ...]:
    texts = len(batch.bounds) - 1
    shown = (texts * detailed, CANDIDATES, effort.neighbours)
    evidence = Evidence(
        np.empty(texts, np.uint64),
        np.empty(texts, np.uint8),
        np.empty(texts, np.float32),
        np.empty(texts, np.float32),
        np.empty(texts, np.bool_),
        np.empty(texts, np.float32),
        np.zeros(texts, np.bool_),
        np.empty((texts, CANDIDATES), np.int32),
        np.zeros((texts, CANDIDATES, FEATURES), np.float32),
        np.zeros(shown, np.int32),
        np.zeros(shown, np.float32),
    )
    terms, count = new_terms(batch, vocabulary.reach), len(examples.label_bounds) - 1
    search, window = (
        new_search(len(examples.labels), terms),
        new_window((effort.primers + 1) * (effort.snippet + 5)),
    )
    scores, totals = np.empty(len(fit.learned.biases), np.float32), np.empty(count, np.float32)
    nearest = _Nearest(
        np.empty((count, effort.neighbours), np.int32), np.empty((count, effort.neighbours), np.float32)
    )
    ranges, seen = np.empty((CANDIDATES, 2), np.int32), np.full(len(fit.written_labels), -1, np.int32)
    learning = len(fit.learned.dense) > 0
    for text in range(len(batch.bounds) - 1):
        letters, distinct = read(batch, text, vocabulary.reach, terms)
        size, length, coverage = weigh(vocabulary, fit.familiar, terms, distinct)
        score(fit.learned, terms, size, length, scores)
        written = False
        for hit in range(hit_bounds[text], hit_bounds[text + 1]) if len(hits) else range(0):
            term = hits[hit]
            if seen[term] != text and fit.written_labels[term] >= 0:
                seen[term], written = text, written or fit.written_weights[term] > 0
                scores[fit.written_labels[term]] += fit.written_weights[term]
        candidates, features = evidence.candidates[text], evidence.features[text]
        _best(scores[:count], candidates)
        corrected, closeness = _correction(fit.corrections, examples, terms, distinct, ranges, search)
        lead = scores[candidates[0]] - (scores[candidates[1]] if count > 1 else f32(-1))
        stage = DICTIONARY if lead >= gate and (corrected < 0 or corrected == candidates[0]) else KNN
        if coverage == 0 and not written:
            stage = NONE
        if stage == KNN:
            wanted = min(effort.candidates, count)
            _admit(candidates, wanted, corrected)
            for place in range(wanted):
                ranges[place, 0] = examples.label_bounds[candidates[place]]
                ranges[place, 1] = examples.label_bounds[candidates[place] + 1]
            restricted = wanted if learning and wanted < count else 0
            touched = explore(fit.index, terms, distinct, ranges[:restricted], effort.postings, search)
            _collect(examples, search, touched, nearest)
            if not learning:
                for label in range(count):
                    totals[label] = scores[label] + _pull(nearest.similarities[label], effort)
                _best(totals, candidates)
                _admit(candidates, wanted, corrected)
                stage = KNN if touched or written else NONE
            _weigh_neighbours(candidates[:wanted], scores, nearest, effort, features)
            _compress(
                candidates[:wanted], examples, nearest, terms.letters[:letters], effort, window, features
            )
            evidence.overruled[text] = _overrules(candidates[:wanted], corrected, features)
            for place in range(wanted if len(evidence.neighbours) else 0):
                for rank in range(effort.neighbours):
                    evidence.neighbours[text, place, rank] = nearest.texts[candidates[place], rank]
                    evidence.similarities[text, place, rank] = nearest.similarities[candidates[place], rank]
        else:
            for place in range(min(CANDIDATES, count)):
                features[place, SCORE] = scores[candidates[place]]
        evidence.fingerprints[text], evidence.stages[text] = terms.prefixes[letters], stage
        evidence.coverages[text], evidence.closeness[text] = coverage, closeness
        evidence.leads[text], evidence.written[text] = lead, written
    return evidence[:]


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
    if corrected >= 0:
        carried = corrected
        for place in range(wanted):
            carried, candidates[place] = candidates[place], carried
            if carried == corrected:
                break
    candidates[wanted:] = -1


@step
def _correction(
    index: Index, examples: Examples, terms: Terms, count: int, ranges: Ints, search: Search
) -> tuple[int, float]:
    """The label of the correction that this text is a close paraphrase of, and how close; or -1."""
    label, closeness = -1, f32(_CLOSE)
    if len(index.texts):
        for text in search.touched[: explore(index, terms, count, ranges[:0], _CORRECTION_POSTINGS, search)]:
            if search.sums[u64(text)] > closeness:
                label, closeness = i64(examples.labels[text]), search.sums[text]
            search.sums[u64(text)] = 0
    return label, closeness if label >= 0 else f32(0)


@step
def _overrules(candidates: Ints, corrected: int, features: Floats) -> bool:
    """A correction decides unless another candidate has a nearer reference."""
    overrules = corrected >= 0
    for place in range(1, len(candidates)):
        overrules &= features[place, NEAREST] <= features[0, NEAREST]
    return overrules


@step
def _collect(examples: Examples, search: Search, touched: int, nearest: _Nearest) -> None:
    """Move a search's sums into each label's list of its nearest references."""
    nearest.similarities[:] = 0
    last = nearest.texts.shape[1] - 1
    for text in search.touched[:touched]:
        label, similarity = u64(examples.labels[u64(text)]), search.sums[u64(text)]
        search.sums[u64(text)] = 0
        if similarity > nearest.similarities[label, u64(last)]:
            place = u64(last)
            while place and similarity > nearest.similarities[label, place - u64(1)]:
                nearest.similarities[label, place] = nearest.similarities[label, place - u64(1)]
                nearest.texts[label, place] = nearest.texts[label, place - u64(1)]
                place -= u64(1)
            nearest.similarities[label, place], nearest.texts[label, place] = similarity, text


@step
def _nearness(similarities: Floats, effort: Effort) -> float:
    total = f32(0)
    for similarity in similarities:
        total += similarity
    return total / f32(len(similarities))  # type: ignore[no-any-return]


@step
def _pull(similarities: Floats, effort: Effort) -> float:
    return effort.nearest * similarities[0] + effort.nearness * _nearness(similarities, effort)  # type: ignore[no-any-return]


@step
def _weigh_neighbours(
    candidates: Ints, scores: Floats, nearest: _Nearest, effort: Effort, features: Floats
) -> None:
    for place, label in enumerate(candidates):
        features[place, SCORE] = scores[label]
        features[place, NEAREST] = nearest.similarities[label, 0]
        features[place, NEARNESS] = _nearness(nearest.similarities[label], effort)


@step
def put_snippet(letters: Keys, most: int, out: Bytes, size: int) -> int:
    """Append a space and the first `most` bytes or so of a text to `out[:size]`, and give the new size."""
    out[size] = ord(" ")
    size, stop = size + 1, size + most
    for letter in letters:
        if size > stop:
            break
        size = put_utf8(letter, out, size)
    return size


@step
def _standing(features: Floats, place: int, effort: Effort) -> float:
    return (
        features[place, SCORE]
        + effort.nearest * features[place, NEAREST]
        + effort.nearness * features[place, NEARNESS]
    )  # type: ignore[no-any-return]


@step
def _compress(
    candidates: Ints,
    examples: Examples,
    nearest: _Nearest,
    letters: Keys,
    effort: Effort,
    window: Window,
    features: Floats,
) -> None:
    """Fill `SAVING`: how well each label still in contest compresses the text, against the worst of them."""
    best = second = -np.inf
    for place in range(len(candidates)):
        standing = _standing(features, place, effort)
        best, second = max(best, standing), max(second, min(best, standing))
    worst = 0.0
    for place, label in enumerate(candidates):
        features[place, SAVING] = 0
        if not effort.primers or _standing(features, place, effort) < min(best - effort.contest, second):
            continue
        start = 1
        for rank in range(effort.primers - 1, -1, -1):  # The nearest goes last, where a match costs least.
            if nearest.similarities[label, rank] > 0:
                text = nearest.texts[label, rank]
                for byte in examples.snippets[
                    examples.snippet_bounds[text] : examples.snippet_bounds[text + 1]
                ]:
                    window.data[u64(start)] = byte
                    start += 1
        end = put_snippet(letters, effort.snippet, window.data, start)
        window.counts[:] = 0
        link(window, 1, end - 2)
        parse(window, start, i64(0), end, letters[:0], end < 0)
        unlink(window, 1, end - 2)
        features[place, SAVING] = cost(window.counts, FIXED_BITS) / 8 / math.sqrt(end - start)
        worst = max(worst, features[place, SAVING])
    for place in range(len(candidates)):
        if features[place, SAVING]:
            features[place, SAVING] = worst - features[place, SAVING]


@kernel
def snip(batch: Batch, most: int) -> tuple[Bytes, Ints]:
    """Each text's snippet, end to end, and their sizes."""
    terms, texts, size = new_terms(batch, i64(0)), len(batch.bounds) - 1, 0
    out, sizes = np.empty(texts * (most + 5), np.uint8), np.empty(texts, np.int32)
    for text in range(texts):
        letters = read(batch, text, i64(0), terms)[0]
        end = put_snippet(terms.letters[:letters], most, out, size)
        size, sizes[text] = end, end - size
    return out[:size].copy(), sizes
