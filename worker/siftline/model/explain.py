"""Say what a model knows, and why it chose a label."""

import unicodedata
from itertools import takewhile

import numpy as np

from siftline.kernels.jit import Doubles, Floats, Ints, Keys, Longs, i64, kernel
from siftline.model.answers import GZIP_KNN, KNOWN_TEXT, NO_EVIDENCE, PINNED_TERM
from siftline.model.cascade import Cascade, Outcome
from siftline.model.evidence import NO_LABEL
from siftline.model.fast_mode import FastModel, nearest_references
from siftline.model.features.tokens import new_features, read_features
from siftline.model.features.vocabulary import Vocabulary, identify_features, identify_parts, weigh_features
from siftline.model.learned.weights import weights_of
from siftline.model.multi_label.cascade import MultiLabelCascade
from siftline.model.results import Candidate, LearnedTerm, Neighbour, Threshold
from siftline.model.text.letters import FOLDED, POINT, PackedTexts
from siftline.model.written.dictionary import find_hits

_SHOWN = 8
"""Neighbours, and learned terms, in an explanation."""
_IN_THE_RUNNING = 0.01
"""In multi_label mode, the probability from which a label is a candidate."""
_SMALL_MODEL = 50
"""With fewer references than this, a learned term is listed even if only one reference holds it."""


def candidates(
    cascade: Cascade, outcome: Outcome, count: int, texts: Longs | None = None
) -> list[list[Candidate]]:
    """For the `texts` at these positions, or for all: the labels that were in the running, best first."""
    lists, hits = [], outcome.hits
    texts = np.arange(len(outcome.codes)) if texts is None else texts
    if outcome.lists and (cascade.fast or cascade.options.label_thresholds):
        return _likeliest(cascade, cascade.probabilities(outcome)[texts], count)
    fields = (outcome.answers[name][texts].tolist() for name in ("codes", "probabilities", "step"))
    for text, codes, probabilities, step in zip(texts.tolist(), *fields, strict=True):
        labels = (cascade.names[code] for code in takewhile(lambda code: code != NO_LABEL, codes))
        scores = dict(zip(labels, probabilities, strict=False))
        if cascade.dictionary and len(scores) < 2 and step not in (PINNED_TERM, KNOWN_TEXT, GZIP_KNN):
            # No vote named any rivals, so they are the other labels whose written terms occur.
            sums = cascade.dictionary.sums(hits.terms[hits.bounds[text] : hits.bounds[text + 1]].tolist())
            written = cascade.dictionary.probabilities(sums)
            rivals = sorted(
                (label for label in sums if sums[label] > 0), key=lambda label: (-sums[label], label)
            )
            scores |= {label: written[label] for label in rivals if label not in scores}
        lists.append([Candidate(label, round(score, 4)) for label, score in scores.items()][:count])
    return lists


def _likeliest(cascade: Cascade, probabilities: Doubles, count: int) -> list[list[Candidate]]:
    """`probabilities` is (texts, codes). A label whose own threshold is very low runs from there on."""
    least = np.where(cascade.thresholds > 0, np.minimum(cascade.thresholds, _IN_THE_RUNNING), _IN_THE_RUNNING)
    texts, codes = np.nonzero(probabilities >= least)
    order = np.lexsort((-probabilities[texts, codes], texts))
    texts, codes = texts[order], codes[order]
    lists: list[list[Candidate]] = [[] for _ in probabilities]
    for text, code, score in zip(
        texts.tolist(), codes.tolist(), probabilities[texts, codes].tolist(), strict=True
    ):
        if len(lists[text]) < count:
            lists[text].append(Candidate(cascade.names[code], score))
    return lists


def _thresholds_of_list(cascade: MultiLabelCascade, outcome: Outcome) -> list[Threshold]:
    found, measured = [], cascade.measured_thresholds
    for label, probability in _likeliest(cascade, cascade.probabilities(outcome), len(cascade.names))[0]:
        code = cascade.names.index(label)
        threshold = cascade.thresholds.item(code) or measured.item(code)
        decided = (probability >= threshold) != (probability >= measured.item(code))
        found.append(Threshold(label, probability, threshold, decided))
    return found


def thresholds(cascade: Cascade, outcome: Outcome) -> list[Threshold]:
    """Of the labels in the running for an outcome's one text, those that have a threshold."""
    if isinstance(cascade, MultiLabelCascade):
        return _thresholds_of_list(cascade, outcome)
    if outcome.before_thresholds is None:
        return []
    before, probabilities = outcome.before_thresholds[0], cascade.probabilities(outcome)[0]
    usual, chosen = int(before["codes"][0]), outcome.codes.item(0)
    if before["step"] == NO_EVIDENCE or probabilities[usual] < cascade.options.min_confidence:
        usual = NO_LABEL
    found = []
    for code in np.argsort(-probabilities, kind="stable").tolist():
        probability, threshold = probabilities.item(code), cascade.thresholds.item(code)
        if probability and threshold:
            was_given = code == chosen != usual
            was_withheld = code == usual != chosen and probability < threshold
            found.append(Threshold(cascade.names[code], probability, threshold, was_given or was_withheld))
    return found


def neighbours(cascade: Cascade, text: str) -> list[Neighbour]:
    """The nearest references, also where the text, which is cleaned already, was decided without them."""
    if cascade.exact:
        order, distances = (
            array[: max(_SHOWN, cascade.options.k)] for array in cascade.exact.neighbours(text)
        )
    elif cascade.fast:
        packed = FOLDED.pack([text])
        near = nearest_references(cascade.fast.value, packed, find_hits(cascade.dictionary, [text], packed))
        found, similarities = near.texts.ravel(), near.similarities.ravel()
        nearest = np.argsort(-similarities, kind="stable")[: min(_SHOWN, np.count_nonzero(similarities))]
        order, distances = (
            cascade.fast.value.origins[found[nearest]],
            np.maximum(1 - similarities[nearest], 0),
        )
    else:
        return []
    return [
        Neighbour(cascade.references[index].text, cascade.references[index].label, distance)
        for index, distance in zip(order.tolist(), distances.tolist(), strict=True)
    ]


def telling_terms(cascade: Cascade, text: str, code: int) -> list[LearnedTerm]:
    """The learned terms of a text that speak most for one label."""
    fast = cascade.fast.value if cascade.fast else None
    if not fast or not fast.learning or code not in range(_learned_labels(cascade)):
        return []
    spellings, ids, values = _spell_features(fast, text)
    weights = weights_of(fast.learned, code)[ids] * values
    best = np.argsort(-weights, kind="stable")[:_SHOWN]
    return [
        LearnedTerm(cascade.names[code], spellings[feature], round(float(weights[feature]), 4))
        for feature in best
        if weights[feature] > 0
    ]


def best_terms(cascade: Cascade, count: int) -> list[LearnedTerm]:
    """The strongest learned terms of each label, among those that two references or more hold."""
    fast = cascade.fast.value if cascade.fast else None
    if not fast or not fast.learning:
        return []
    index, terms = fast.postings, []
    common = np.diff(index.bounds) >= (1 if len(fast.origins) < _SMALL_MODEL else 2)
    # A stored weight includes the feature's own length. Dividing by it makes features comparable.
    scale = common / np.sqrt(fast.vocabulary.energies[:, 0])
    for label, code in sorted(
        (label, code) for code, label in enumerate(cascade.names[: _learned_labels(cascade)])
    ):
        weights = weights_of(fast.learned, code) * scale
        positive = np.flatnonzero(weights > 0)
        for feature_id in positive[np.argsort(-weights[positive], kind="stable")[:count]].tolist():
            # The model keeps only a hash of each feature, so its spelling comes from a reference that has it.
            holder = cascade.references[fast.origins[index.texts[index.bounds[feature_id]]]]
            spellings, ids, _ = _spell_features(fast, cascade.cleaner.texts([holder.text])[0])
            spelling = spellings[ids.tolist().index(feature_id)]
            terms.append(LearnedTerm(label, spelling, round(float(weights[feature_id]), 4)))
    return terms


def _learned_labels(cascade: Cascade) -> int:
    """How many labels have learned terms. Their codes come first."""
    if isinstance(cascade, MultiLabelCascade):
        return len(cascade.multi.value.rule.slopes) if cascade.multi else 0
    return len(cascade.fast.value.references.label_sizes) if cascade.fast else 0


def _spell_features(fast: FastModel, text: str) -> tuple[list[str], Ints, Floats]:
    """For each distinct token and pair of a text: its spelling, its feature id and its value."""
    letters, spans, ids, values = _list_features(FOLDED.pack([text]), fast.vocabulary)
    folded = "".join(map(chr, (letters & POINT).tolist()))
    spellings = [unicodedata.normalize("NFC", folded[start:stop]) for start, stop in spans.tolist()]
    if len(spellings) > 1:  # The second feature is the pair of the text's start and its first token.
        spellings[1] = "^" + spellings[1]
    return spellings, ids, values


@kernel
def _list_features(packed: PackedTexts, vocabulary: Vocabulary) -> tuple[Keys, Ints, Ints, Floats]:
    features, only_text = new_features(packed.longest, vocabulary.reach, vocabulary.tokens_and_pairs), i64(0)
    letters, count = read_features(packed, only_text, vocabulary.reach, features)
    identify_features(vocabulary, features, count)
    length = weigh_features(vocabulary, features, identify_parts(vocabulary, features, count))[0]
    for feature in range(count):
        features.values[feature] /= length
    return (
        features.letters[: min(letters, features.spans[:count, 1].max()) if count else 0],
        features.spans[:count],
        features.ids[:count],
        features.values[:count],
    )
