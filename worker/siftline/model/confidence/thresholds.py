"""`label_thresholds`: a label with one wins from that probability on, and not under it.

They are applied to the answers of the five steps, and so need no refit. A pinned term and a known text give
their label the probability 1 and every other label 0, so no threshold changes those.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from siftline.kernels.jit import Doubles, Ints, Longs, helper, kernel
from siftline.model.answers import DICTIONARY_PASS, GZIP_KNN, NO_EVIDENCE, Answers, rounded
from siftline.model.confidence.vote import answer_with_vote
from siftline.model.evidence import CANDIDATES, NO_LABEL, Evidence
from siftline.model.text.normalising import label_key
from siftline.model.written.tally import TIE, TermTable
from siftline.wording import listed, nearest


def thresholds_by_code(thresholds: Mapping[str, float], names: Sequence[str]) -> Doubles:
    """By code: the label's threshold, or 0 if it has none."""
    by_key = {label_key(name): threshold for name, threshold in thresholds.items()}
    return np.array([by_key.get(label_key(name), 0.0) for name in names], np.float64)


def unknown_names(thresholds: Mapping[str, float], labels: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each name that is none of the labels, with a message that says so."""
    by_key = {label_key(label): label for label in labels}
    for name in thresholds:
        if label_key(name) not in by_key:
            near = nearest(label_key(name), by_key)
            cure = f"Did you mean {by_key[near]!r}?" if near else f"The labels are {listed(sorted(labels))}."
            yield (
                name,
                f"label_thresholds names {name!r}, which is no label. {cure if labels else ''}".strip(),
            )


@kernel
def with_rivals(
    answers: Answers, table: TermTable, hit_bounds: Longs, hit_terms: Ints, evidence: Evidence
) -> Answers:
    """A copy in which the answers of written terms name rivals too, as those of a vote do.

    The rivals are the other labels whose terms occur, and those that the references voted for. Where the
    terms tie, the step stays NO_EVIDENCE, and the tied labels are listed.
    """
    named, votes = answers.copy(), answers.copy()
    chances, term_seen = np.zeros(len(table.unreferenced)), np.full(len(table.codes), -1, np.int32)
    for text in range(len(named)):
        answer, vote, terms = named[text], votes[text], hit_terms[hit_bounds[text] : hit_bounds[text + 1]]
        by_terms = answer.step == DICTIONARY_PASS and answer.codes[1] == NO_LABEL
        if not len(terms) or not (by_terms or answer.step == NO_EVIDENCE):
            continue
        chances[:] = 0
        for term in terms:
            chances[table.codes[term]] += table.weights[term] * (term_seen[term] != text)
            term_seen[term] = text
        _softmax_of_positive_sums(chances, table)
        if evidence[text].measured and evidence[text].informed and by_terms:
            answer_with_vote(vote, GZIP_KNN, evidence[text])
            for place, code in enumerate(vote.codes):
                if code != NO_LABEL:
                    chances[code] = max(chances[code], vote.probabilities[place])
        _list_rivals(answer, chances)
    return named


@helper
def _softmax_of_positive_sums(sums: Doubles, table: TermTable) -> None:
    """As in `tally_terms`. Labels whose terms do not speak for them get 0."""
    best, total, present = 0.0, 0.0, 0
    for code in range(len(sums)):
        best = max(best, sums[code])
    for code in range(len(sums)):
        if sums[code] != 0:
            total, present = total + math.exp(sums[code] - best), present + 1
    total += min(table.label_count - present, table.absent_rivals) * math.exp(-best)
    for code in range(len(sums)):
        sums[code] = math.exp(sums[code] - best) / total if sums[code] > TIE else 0.0


@helper
def _list_rivals(answer: Any, chances: Doubles) -> None:
    """Put the likeliest labels after the answer's own. They share what it leaves, and none has more."""
    first, most, scale = 0, 1.0, 1.0
    if answer.codes[0] != NO_LABEL:
        first, most, chances[answer.codes[0]], total = 1, answer.probabilities[0], 0, 1e-12
        for chance in chances:
            total += chance
        scale = min(1.0, (1 - most) / total)
    for place in range(first, CANDIDATES):
        best = 0
        for code in range(len(chances)):
            best = code if chances[code] > chances[best] else best
        answer.codes[place] = best if chances[best] > 0 else NO_LABEL
        answer.probabilities[place], chances[best] = min(most, scale * chances[best]), 0


@kernel
def apply_thresholds(answers: Answers, rivalled: Answers, thresholds: Doubles) -> None:
    """Change the `answers` that a threshold decides. `rivalled` is what `with_rivals` made of them.

    Of several labels that reach their thresholds, the one that is the most times over its own wins.
    """
    for text in range(len(answers)):
        codes, probabilities = rivalled[text].codes, rivalled[text].probabilities
        is_tie, winner, most_over = rivalled[text].step == NO_EVIDENCE, -1, 0.0
        for place in range(CANDIDATES):
            if codes[place] == NO_LABEL:
                break
            threshold, probability = thresholds[codes[place]], rounded(probabilities[place])
            if threshold == 0 and winner < 0 and probability > 0 and not is_tie:
                winner = place
            elif threshold > 0 and probability >= threshold and probability / threshold > most_over:
                winner, most_over = place, probability / threshold
        if winner > 0 or (winner == 0 and is_tie):
            answer = answers[text]
            answer.step = DICTIONARY_PASS if is_tie else answer.step
            for place in range(CANDIDATES):
                source = winner if place == 0 else place - (place <= winner)
                answer.codes[place], answer.probabilities[place] = codes[source], probabilities[source]
