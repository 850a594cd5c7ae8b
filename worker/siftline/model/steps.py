"""The cascade's five steps. Each text goes down them in order, and the first that is sure answers.

They are compiled into one loop over the texts, so that a text is read once for all the steps that need it.
`model` and `work` are None where nothing was fitted: with a dictionary alone, and in exact mode. numba then
compiles a version without the branches that use them.
"""

from typing import Any, NamedTuple

import numpy as np

from siftline.kernels.internals import borrow
from siftline.kernels.jit import Held, Ints, Longs, helper, i64, inlined, kernel
from siftline.model.answers import (
    ANSWER,
    DICTIONARY_PASS,
    GZIP_KNN,
    KNOWN_TEXT,
    NO_EVIDENCE,
    PINNED_TERM,
    Answers,
    answer_with,
)
from siftline.model.confidence.vote import answer_with_vote, written_confidence
from siftline.model.evidence import EVIDENCE, NO_LABEL, Evidence
from siftline.model.fast_mode import FastModel, Workspace, hold_vote, read_text, score_labels
from siftline.model.features.tokens import TextFeatures, new_features
from siftline.model.references.known_texts import KnownTexts, has_known_texts, index_fingerprints, known_code
from siftline.model.text.letters import PackedTexts
from siftline.model.workspaces import held_workspace
from siftline.model.written.hits import Hits
from siftline.model.written.tally import Tallies, TermTable, tally_terms


class Rules(NamedTuple):
    """What the steps need, apart from the fitted model."""

    terms: TermTable
    known: KnownTexts
    exact: bool
    """Whether gzip-kNN is done in exact mode."""
    paraphrases_only: bool
    """Whether the references decide only their close paraphrases. See `assembly.too_few_have_references`."""
    min_lead: float
    """The lead that written terms need to be clear on their own."""
    give_way_up_to: float
    """The references give way to a clear written lead if their own confidence is no higher than this."""


@helper
def _run_steps(
    rules: Rules,
    model: FastModel | None,
    work: Any,
    features: TextFeatures,
    packed: PackedTexts,
    hit_bounds: Longs,
    hit_terms: Ints,
    tallies: Tallies,
    all_evidence: Evidence,
    answers: Answers,
) -> None:
    for text in range(len(answers)):
        tally, evidence, answer = tallies[text], all_evidence[text], answers[text]
        terms = hit_terms[hit_bounds[text] : hit_bounds[text + 1]]
        if not (
            _pinned_term(tally, answer)
            or _known_text(rules, model, packed, text, features, evidence, answer)
            or _dictionary_pass(rules, model, work, text, terms, tally, evidence, answer)
            or _gzip_knn(rules, model, work, evidence, answer)
        ):
            _no_evidence(answer)


@inlined
def _pinned_term(tally: Any, answer: Any) -> bool:
    """Step 1: the text's pinned terms all belong to one label."""
    if tally.pinned == NO_LABEL:
        return False
    answer_with(answer, PINNED_TERM, tally.pinned, 1.0)
    return True


@inlined
def _known_text(
    rules: Rules,
    model: FastModel | None,
    packed: PackedTexts,
    text: int,
    features: TextFeatures,
    evidence: Any,
    answer: Any,
) -> bool:
    """Step 2: a person has labelled this very text. The text is read here, for the later steps too."""
    if model is not None:
        read_text(packed, text, model.vocabulary.reach, features, evidence)
    elif rules.exact or has_known_texts(rules.known):
        read_text(packed, text, i64(0), features, evidence)  # No tokens: the fingerprint is enough.
    code = known_code(rules.known, evidence.fingerprint)
    if code == NO_LABEL:
        return False
    answer_with(answer, KNOWN_TEXT, code, 1.0)
    return True


@inlined
def _dictionary_pass(
    rules: Rules,
    model: FastModel | None,
    work: Workspace,
    text: int,
    terms: Ints,
    tally: Any,
    evidence: Any,
    answer: Any,
) -> bool:
    """Step 3: one label has a clear lead, by the written terms alone or with the learned terms added."""
    if model is not None:
        score_labels(model, work, text, terms, evidence)
    else:
        evidence.informed = evidence.fingerprint != 0  # Exact mode can compare any text that is not blank.

    if tally.leader != NO_LABEL and _written_lead_stands(rules, model, work, tally, evidence):
        answer_with(answer, DICTIONARY_PASS, tally.leader, written_confidence(tally, evidence))
        return True
    if model is not None and evidence.clear and not rules.paraphrases_only:
        hold_vote(model, work, evidence)
        answer_with_vote(answer, DICTIONARY_PASS, evidence)
        return True
    return False


@inlined
def _written_lead_stands(
    rules: Rules, model: FastModel | None, work: Workspace, tally: Any, evidence: Any
) -> bool:
    """Whether the label that leads by written terms alone wins, whatever label the references prefer.

    The references may have to vote to settle that. If the written terms then lose, that vote is the answer.
    """
    if rules.paraphrases_only:
        return bool(evidence.closeness == 0)
    if tally.leader_is_unreferenced and evidence.closeness == 0:
        return True
    if model is not None:
        hold_vote(model, work, evidence)
    if evidence.correction_decides:
        return False
    if tally.leader_is_unreferenced or not evidence.informed:
        return True
    return bool(tally.lead >= rules.min_lead and evidence.confidence <= rules.give_way_up_to)


@inlined
def _gzip_knn(rules: Rules, model: FastModel | None, work: Workspace, evidence: Any, answer: Any) -> bool:
    """Step 4: the nearest references vote."""
    if rules.paraphrases_only and evidence.closeness == 0:
        return False
    if rules.exact:
        answer.step = GZIP_KNN  # `Cascade.run` fills in the labels, since exact mode needs Python's zlib.
        return bool(evidence.informed)
    if model is not None:
        hold_vote(model, work, evidence)
    if not evidence.informed:  # There was nothing to go on, or the search found no neighbour.
        return False
    answer_with_vote(answer, GZIP_KNN, evidence)
    if rules.paraphrases_only:  # Too few labels have references for the vote's confidence to mean much.
        answer.probabilities[0] = evidence.closeness
    return True


@inlined
def _no_evidence(answer: Any) -> None:
    """Step 5: the label is null."""
    answer_with(answer, NO_EVIDENCE, NO_LABEL, 0.0)


def gather_evidence(model: Held[FastModel], packed: PackedTexts, hits: Hits) -> Evidence:
    """The references' vote on every text, as a fit needs it.

    These rules know no text and give the written terms no say of their own, so every text gets to the vote.
    """
    terms = len(model.value.written_codes)
    rules = Rules(
        terms=TermTable(
            codes=np.zeros(terms, np.int32),
            weights=np.zeros(terms),
            pins=np.zeros(terms, bool),
            unreferenced=np.zeros(1, bool),
            label_count=1,
            absent_rivals=1,
            multi_label=False,
        ),
        known=index_fingerprints(np.zeros(0, np.uint64), np.zeros(0, np.int32)),
        exact=False,
        paraphrases_only=False,
        min_lead=0.0,
        give_way_up_to=0.0,
    )
    work = held_workspace(model, packed.longest)
    return run_with_model(Held(rules), model, work, packed, hits.bounds, hits.terms)[0]


@kernel
def run_with_model(
    rules: Held[Rules],
    model: Held[FastModel],
    workspace: Held[Workspace],
    packed: PackedTexts,
    hit_bounds: Longs,
    hit_terms: Ints,
) -> tuple[Evidence, Answers]:
    """Take a chunk of texts down the steps. The last two arguments are those of its `Hits`."""
    tallies = tally_terms(rules.value.terms, hit_bounds, hit_terms)
    evidence, answers = np.zeros(len(tallies), EVIDENCE), np.zeros(len(tallies), ANSWER)
    _run_held(rules, model, workspace, packed, hit_bounds, hit_terms, tallies, evidence, answers)
    return evidence, answers


@helper
def _run_held(
    rules: Held[Rules],
    model: Held[FastModel],
    workspace: Held[Workspace],
    packed: PackedTexts,
    bounds: Longs,
    terms: Ints,
    tallies: Tallies,
    evidence: Evidence,
    answers: Answers,
) -> None:
    """The values are borrowed here, since a kernel would count a reference to each of their arrays."""
    work = borrow(workspace)
    work.last_seen[:] = -1
    _run_steps(
        borrow(rules), borrow(model), work, work.features, packed, bounds, terms, tallies, evidence, answers
    )


@kernel
def run_without_model(
    rules: Held[Rules], packed: PackedTexts, hit_bounds: Longs, hit_terms: Ints
) -> tuple[Evidence, Answers]:
    """The same, where nothing was fitted."""
    tallies, features = (
        tally_terms(rules.value.terms, hit_bounds, hit_terms),
        new_features(packed.longest, i64(0)),
    )
    evidence, answers = np.zeros(len(tallies), EVIDENCE), np.zeros(len(tallies), ANSWER)
    _run_steps(rules.value, None, None, features, packed, hit_bounds, hit_terms, tallies, evidence, answers)
    return evidence, answers
