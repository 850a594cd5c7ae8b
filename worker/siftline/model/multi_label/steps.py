"""The steps of `multi_label` mode, compiled into one loop over the texts.

1. The dictionary pass gives each label its log-odds, from the learned and the written terms.
2. The labels that are near their thresholds go through gzip-kNN.
3. A close paraphrase of a correction is mended where the fit is wrong about that correction.
4. Written terms raise the labels that have few references, and pinned terms give theirs outright.
5. The labels that reach their thresholds are listed, best first.

`cascade.py` then gives known texts their own labels.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from siftline.kernels.jit import Doubles, Floats, Held, Ints, Longs, f32, helper, i64, inlined, kernel, u64
from siftline.model.answers import (
    ANSWER,
    DICTIONARY_PASS,
    GZIP_KNN,
    NO_EVIDENCE,
    PINNED_TERM,
    Answers,
    answer_with,
    rounded,
)
from siftline.model.evidence import EVIDENCE, NO_LABEL, Evidence
from siftline.model.fast_mode import (
    FastModel,
    Workspace,
    find_nearest,
    new_workspace,
    read_text,
    score_labels,
)
from siftline.model.multi_label.doubts import Sides, measure_label, new_sides
from siftline.model.multi_label.model import DOUBT, IN_DOUBT, MEASURES, LabelRule, MultiLabelModel
from siftline.model.text.letters import PackedTexts
from siftline.model.written.tally import TIE, TermTable

IMPOSSIBLE, _SURE = -50.0, 30.0
"""The log-odds of a label that nothing speaks for, and the most that anything but a pinned term gives."""
_PINNED = 50.0
_STRANGENESS = 4.0
"""The power of the coverage by which an unfamiliar text loses odds. More spares off-topic texts a label."""
_NEGLIGIBLE = -7.0
"""Labels under these log-odds are not counted against an empty answer."""


class Cuts(NamedTuple):
    """What the settings add to the fit. The arrays are by code, and take in labels without references."""

    terms: TermTable
    passing: Floats
    """The log-odds of the threshold that counts: the one in `label_thresholds`, or else the measured one."""
    measured: Floats
    """The log-odds of the measured threshold."""
    listing: Doubles
    """The confidence under which a label that passes is withheld all the same."""


class Tagged(NamedTuple):
    """What the steps make of a chunk of texts."""

    evidence: Evidence
    answers: Answers
    """The best label of each text."""
    doubts: NDArray[np.void]
    """One `DOUBT` record for each text."""
    bounds: Longs
    codes: Ints
    """Each text's labels, best first, end to end."""
    scores: Floats
    """(texts, codes), as is the next. Unless details were asked for, they hold the last text only."""
    log_odds: Floats


def log_odds_of(probabilities: Doubles) -> Floats:
    """The log-odds from which a probability, once it is rounded, reaches these."""
    least = np.maximum(probabilities - 0.00005, 1e-9)
    log_odds: Floats = np.log(least / (1 - least)).astype(np.float32)
    return log_odds


@kernel
def run_steps(
    fast: Held[FastModel],
    fitted: Held[MultiLabelModel],
    settings: Held[Cuts],
    packed: PackedTexts,
    hit_bounds: Longs,
    hit_terms: Ints,
    details: bool,
) -> tuple[Evidence, Answers, NDArray[np.void], Longs, Ints, Floats, Floats]:
    """The arrays of a `Tagged`."""
    model, multi, cuts, texts = fast.value, fitted.value, settings.value, len(hit_bounds) - 1
    work, sides, labels = new_workspace(fast, packed.longest), new_sides(), len(cuts.passing)
    evidence, answers, doubts = np.zeros(texts, EVIDENCE), np.zeros(texts, ANSWER), np.zeros(texts, DOUBT)
    bounds, codes = np.zeros(texts + 1, np.int64), np.empty(2 * texts + labels, np.int32)
    scores = np.zeros((texts if details else 1, len(multi.rule.slopes)), np.float32)
    all_log_odds = np.empty((texts if details else 1, labels), np.float32)
    sums, term_seen = np.zeros((labels, 2)), np.full(len(cuts.terms.codes), -1, np.int32)
    for text in range(texts):
        seen, doubt, log_odds = evidence[text], doubts[text], all_log_odds[text if details else 0]
        terms = hit_terms[hit_bounds[text] : hit_bounds[text + 1]]
        read_text(packed, text, model.vocabulary.reach, work.features, seen)
        score_labels(model, work, text, terms, seen)
        for code in range(scores.shape[1] if details else 0):
            scores[text, code] = work.scores[code]
        step = _dictionary_pass(multi.rule, cuts, work.scores, seen, log_odds, doubt)
        if seen.informed and (doubt.codes[0] != NO_LABEL or seen.correction >= 0):
            step = _gzip_knn(model, multi, work, sides, seen, log_odds, doubt)
        if len(terms) and _written_terms(multi, cuts.terms, text, terms, term_seen, sums, log_odds):
            step = DICTIONARY_PASS if step == NO_EVIDENCE else step
        if bounds[text] + labels > len(codes):
            codes = np.concatenate((codes, codes))
        familiarity = min(seen.coverage / multi.rule.least_coverage, 1.0)
        listed = _list_labels(cuts, log_odds, step, familiarity, codes[bounds[text] :], answers[text], doubt)
        bounds[text + 1] = bounds[text] + listed
    return evidence, answers, doubts, bounds, codes[: bounds[texts]], scores, all_log_odds


@inlined
def _dictionary_pass(
    rule: LabelRule, cuts: Cuts, scores: Floats, evidence: Any, log_odds: Floats, doubt: Any
) -> int:
    """Step 1. It also names the labels in doubt."""
    labels, doubt.codes[:], doubt.margins[:], doubt.margin = len(rule.slopes), NO_LABEL, rule.gate, np.inf
    log_odds[labels if evidence.informed else 0 :] = IMPOSSIBLE
    if not evidence.informed:
        return NO_EVIDENCE
    best = second = f32(-1)  # What the fit aims at for a label that a text lacks.
    for code in range(labels):
        best, second = max(best, scores[u64(code)]), max(second, min(best, scores[u64(code)]))
    strangeness, least = f32(0), f32(np.inf)
    if evidence.coverage < rule.least_coverage and not evidence.written_support:
        strangeness = f32(_STRANGENESS * math.log(rule.least_coverage / evidence.coverage))
    for code in range(labels):
        at = u64(code)
        rival = second if scores[at] == best else best
        value = rule.offsets[at] + rule.slopes[at] * scores[at] + f32(rule.rival) * rival - strangeness
        log_odds[at], margin = value, min(abs(value - cuts.passing[at]), abs(value - cuts.measured[at]))
        least = min(least, margin)
        if margin < doubt.margins[IN_DOUBT - 1]:
            place = IN_DOUBT - 1
            while place and margin < doubt.margins[place - 1]:
                doubt.codes[place], doubt.margins[place] = doubt.codes[place - 1], doubt.margins[place - 1]
                place -= 1
            doubt.codes[place], doubt.margins[place] = code, margin
    doubt.margin = least
    return DICTIONARY_PASS


@helper
def _gzip_knn(
    model: FastModel,
    multi: MultiLabelModel,
    work: Workspace,
    sides: Sides,
    evidence: Any,
    log_odds: Floats,
    doubt: Any,
) -> int:
    """Steps 2 and 3. A correction counts only if no other reference is nearer to the text."""
    find_nearest(model, work, i64(1), evidence)
    weights = multi.rule.searched
    for place, code in enumerate(doubt.codes):
        if code != NO_LABEL:
            measure_label(
                model, multi.labels, work, evidence.letter_count, code, sides, doubt.measures[place]
            )
            value = weights[0] + weights[1] * log_odds[code]
            for measure in range(MEASURES):
                value += weights[2 + measure] * doubt.measures[place, measure]
            log_odds[code] += value
    correction, nearest = evidence.correction, work.nearest
    if correction >= 0 and (
        nearest.similarities[0, 0] == 0 or _alike(multi, correction, nearest.texts[0, 0])
    ):
        for entry in range(multi.mended.bounds[correction], multi.mended.bounds[correction + 1]):
            log_odds[multi.mended.codes[entry]] += multi.mendings[entry]
    return GZIP_KNN


@helper
def _alike(multi: MultiLabelModel, one: int, other: int) -> bool:
    """Whether two references have the same labels."""
    bounds, codes = multi.labels
    same = bounds[one + 1] - bounds[one] == bounds[other + 1] - bounds[other]
    for place in range(bounds[one + 1] - bounds[one] if same else 0):
        same &= codes[bounds[one] + place] == codes[bounds[other] + place]
    return bool(same)


@helper
def _written_terms(
    multi: MultiLabelModel,
    table: TermTable,
    text: int,
    terms: Ints,
    term_seen: Ints,
    sums: Doubles,
    log_odds: Floats,
) -> bool:
    """Step 4. Say whether a term speaks for any label.

    `sums` is (codes, 2), and all 0 between texts: a label's weights as written, and as trusted.
    """
    for term in terms:
        if term_seen[term] != text:
            term_seen[term] = text
            sums[table.codes[term], 0] += table.weights[term]
            sums[table.codes[term], 1] += table.weights[term] * multi.term_trust[term]
    supported = False
    for term in terms:
        code = table.codes[term]
        if sums[code, 0] > TIE and sums[code, 1] > 0:
            say = multi.written_say[code] if code < len(multi.written_say) else 1.0
            written = _probability(min(sums[code, 0], _SURE)) * min(sums[code, 1] / sums[code, 0], 1.0)
            probability = _probability(log_odds[code])
            if written > probability:
                probability += say * (written - probability)
                log_odds[code], supported = math.log(probability / (1 - probability)), True
        sums[code] = 0
        if table.pins[term]:
            log_odds[code], supported = _PINNED, True
    return supported


@inlined
def _list_labels(
    cuts: Cuts, log_odds: Floats, step: int, familiarity: float, codes: Ints, answer: Any, doubt: Any
) -> int:
    """Step 5: fill the start of `codes`, and give their number.

    The confidence is the best label's probability or, where none passes, the probability that none is right.
    That is low for an unfamiliar text, which may be of a kind that the references lack.
    """
    count, withheld, weakest, best_left_out = 0, NO_LABEL, f32(_PINNED), f32(IMPOSSIBLE)
    for code in range(len(log_odds)):
        value = log_odds[u64(code)]
        if value < cuts.passing[u64(code)]:
            best_left_out = max(best_left_out, value)
        elif rounded(_probability(value)) < cuts.listing[code]:
            withheld = code if withheld == NO_LABEL or value > log_odds[withheld] else withheld
            weakest = min(weakest, value)
        else:
            place, count, weakest = count, count + 1, min(weakest, value)
            while place and value > log_odds[codes[place - 1]]:
                codes[place], place = codes[place - 1], place - 1
            codes[place] = code
    best = codes[0] if count else withheld
    if best != NO_LABEL:
        step = PINNED_TERM if log_odds[best] == _PINNED and step != GZIP_KNN else step
        answer_with(answer, step, i64(best), _probability(log_odds[best]))
    else:
        none = 0.0 if step == NO_EVIDENCE else familiarity**_STRANGENESS
        for value in log_odds:
            none *= _probability(-value) if value > _NEGLIGIBLE else 1.0
        answer_with(answer, step, i64(NO_LABEL), none)
    doubt.certainty = rounded(min(_probability(min(weakest, -best_left_out)), answer.probabilities[0]))
    return count


@helper
def _probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-np.float64(log_odds)))
