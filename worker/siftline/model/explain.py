"""Say what a model knows, and why it chose a label."""

import unicodedata
from itertools import takewhile

import numpy as np

from siftline.kernels.jit import Floats, Ints, Keys, Longs, kernel
from siftline.model.cascade import PINNED, UNSURE, Answers, Cascade
from siftline.model.fast import FastModel, nearest_references
from siftline.model.features.tokens import new_terms, read
from siftline.model.features.vocabulary import Vocabulary, weigh
from siftline.model.learned.weights import weights_of
from siftline.model.results import DICTIONARY, KNN, NONE, REFERENCE, Candidate, LearnedTerm, Neighbour, Step
from siftline.model.text.letters import FOLDED, POINT, Batch

STEPS: dict[int, Step] = {
    PINNED: "pinned term",
    REFERENCE: "known text",
    DICTIONARY: "dictionary pass",
    KNN: "gzip-kNN",
    NONE: "no evidence",
    UNSURE: "low confidence",
}
_SHOWN = 8


def candidates(
    cascade: Cascade, answers: Answers, count: int, texts: Longs | None = None
) -> list[list[Candidate]]:
    """For the `texts` at these positions, or for all: the labels that were in the running, best first."""
    lists, hits = [], answers.hits
    texts = np.arange(len(answers.codes)) if texts is None else texts
    columns = (answers.verdicts[name][texts].tolist() for name in ("codes", "shares", "step"))
    for text, codes, shares, step in zip(texts.tolist(), *columns, strict=True):
        scores = dict(
            zip(
                (cascade.names[code] for code in takewhile(lambda code: code >= 0, codes)),
                shares,
                strict=False,
            )
        )
        if cascade.dictionary and hits and len(scores) < 2 and step not in (PINNED, REFERENCE, KNN):
            sums = cascade.dictionary.sums(hits.terms[hits.bounds[text] : hits.bounds[text + 1]].tolist())
            written = cascade.dictionary.probabilities(sums)
            rivals = sorted(
                (label for label in sums if sums[label] > 0), key=lambda label: (-sums[label], label)
            )
            scores |= {label: written[label] for label in rivals if label not in scores}
        lists.append([Candidate(label, round(score, 4)) for label, score in scores.items()][:count])
    return lists


def neighbours(cascade: Cascade, text: str) -> list[Neighbour]:
    """The nearest references, also where the text was decided without them."""
    if cascade.exact:
        order, distances = (
            column[: max(_SHOWN, cascade.options.k)] for column in cascade.exact.neighbours(text)
        )
    elif cascade.fast:
        hits = cascade.dictionary.hits([text]) if cascade.dictionary else None
        near = nearest_references(cascade.fast.value, FOLDED.pack([text]), hits)
        found, similarities = near.texts.ravel(), near.similarities.ravel()
        nearest = np.argsort(-similarities, kind="stable")[: min(_SHOWN, np.count_nonzero(similarities))]
        order, distances = (
            cascade.fast.value.sources[found[nearest]],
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
    if not fast or not len(fast.learned.dense) or code not in fast.codes:
        return []
    spellings, rows, values = _spell_terms(fast, text)
    weights = weights_of(fast.learned, fast.codes.tolist().index(code))[rows] * values
    best = np.argsort(-weights, kind="stable")[:_SHOWN]
    return [
        LearnedTerm(cascade.names[code], spellings[term], round(float(weights[term]), 4))
        for term in best
        if weights[term] > 0
    ]


def best_terms(cascade: Cascade, count: int) -> list[LearnedTerm]:
    """The strongest learned terms of each label, among those that two references or more hold."""
    fast = cascade.fast.value if cascade.fast else None
    if not fast or not len(fast.learned.dense):
        return []
    index, terms = fast.postings, []
    # A row's weight includes its length, which a text is divided by.
    scale = (np.diff(index.bounds) >= min(2, len(fast.sources) // 50 + 1)) / np.sqrt(
        fast.vocabulary.energies[:, 0]
    )
    for label, code in sorted(enumerate(fast.codes.tolist()), key=lambda pair: cascade.names[pair[1]]):
        weights = weights_of(fast.learned, label) * scale
        positive = np.flatnonzero(weights > 0)
        for row in positive[np.argsort(-weights[positive], kind="stable")[:count]].tolist():
            spellings, rows, _ = _spell_terms(
                fast, cascade.references[fast.sources[index.texts[index.bounds[row]]]].text
            )
            terms.append(
                LearnedTerm(
                    cascade.names[code], spellings[rows.tolist().index(row)], round(float(weights[row]), 4)
                )
            )
    return terms


def _spell_terms(fast: FastModel, text: str) -> tuple[list[str], Ints, Floats]:
    letters, spans, rows, values = _list_terms(FOLDED.pack([text]), fast.vocabulary)
    folded = "".join(map(chr, (letters & POINT).tolist()))
    # Only the first pair begins where the text does and ends with the first token.
    spellings = [unicodedata.normalize("NFC", folded[start:stop]) for start, stop in spans.tolist()]
    if len(spellings) > 1:
        spellings[1] = "^" + spellings[1]
    return spellings, rows, values


@kernel
def _list_terms(batch: Batch, vocabulary: Vocabulary) -> tuple[Keys, Ints, Ints, Floats]:
    terms, first = new_terms(batch, vocabulary.reach), len(batch.bounds) - 2
    letters, count = read(batch, first, vocabulary.reach, terms)
    length = weigh(vocabulary, terms, count)[1]
    for term in range(count):
        terms.values[term] /= length
    return (
        terms.letters[: min(letters, terms.spans[:count, 1].max()) if count else 0],
        terms.spans[:count],
        terms.rows[:count],
        terms.values[:count],
    )
