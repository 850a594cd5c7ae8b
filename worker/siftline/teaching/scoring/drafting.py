"""Score every text of the pool for every label, from names, terms and answers together.

docs/teaching.md has the steps. Several guesses are blended, and a guess's *say* is its weight in the blend.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

from siftline.api import Classifier
from siftline.model.written.dictionary import Dictionary
from siftline.teaching.scoring import descriptions, regression, spreading
from siftline.teaching.scoring.arrays import (
    Flags,
    Indices,
    Matrix,
    margins,
    rank_in_label,
    softmax,
    standardised,
    unit_spread,
)
from siftline.teaching.scoring.descriptions import Descriptions
from siftline.teaching.scoring.pool import Pool
from siftline.teaching.scoring.space import Space

_NAMES_WORTH = 0.5
"""With so many answers for each label, the guess from the descriptions alone still has half the say."""
_WRITTEN_BESIDE_NAMES = 1.0
"""How much more a written term counts in the first guess than its likeness to the text says."""
_GOOD_NAMES_WORTH = 800
"""Descriptions that are surely good are worth so many answers more, divided by the number of labels: with
few labels, some odd answers can move a boundary that many texts lie behind."""
_CREDIT, _NO_CREDIT = 0.0, -5.0
"""The log-odds that descriptions are good: with a teacher or written terms, and with bare names."""
_WELL_COVERED = 0.3
"""Terms earn the full credit where they match this share of the texts."""
_NAMES_EVIDENCE = 1.5
"""Log-odds for the descriptions, for each standard error by which they lead the answers' own guess."""
_SURE = 0.6
"""An answer tells against the descriptions in full where they are less clear on this share of the texts."""
_EVEN_OUT = 0.5
"""How far a name that is like every text is toned down: 0 not at all, 1 until all vary alike."""
_MOST_REGRESSED = 2_000
"""Answers in the regression, whose time grows with their cube. The rest teach in the other steps."""
_TEACHER_EVIDENCE = 2.0
"""Log-odds for or against the teacher, for each standard error by which it leads or trails on the answers."""
_OWN_SAY_WORDS, _OWN_SAY_TEACHER = 1 / 1_000, 1 / 4_000
"""What each answer adds to the say of a `Classifier` of the answers alone. Given many, it judges best."""
_CANDIDATES = 5
"""The labels of each text for which that `Classifier` is asked its probability."""
_LEAST_PROBABILITY = 0.01
"""Added to each of its probabilities, so that it cannot rule a label out."""
_CERTAIN = 100
"""More than any two labels' scores differ by."""

# The rest are for multi_label mode, where the regression has a say of 1.
_NAMES_BESIDE_LISTS = 0.5
"""The say of the descriptions before any answer."""
_OWN_SAY_LISTS = 1 / 200
"""What each answer adds to the say of a `Classifier` of the answers alone."""
_CHOSEN_COUNT = 0.05
"""What a chosen answer counts, beside a random one, in saying how many labels a text has."""
_RIVALRY = 0.2
"""The share of a text's best score that all its labels lose, so that fewer texts are left with none."""
_USUAL_LABELS = 1.3
"""How many labels a text is taken to have before any answer."""
_USUAL_SHARE = 0.1
"""The largest share of the texts that a label is then taken to have, unless the terms match more."""
_USUAL_ANSWERS = 5
"""How many answers that assumption is worth."""


class Scored(NamedTuple):
    """What a `Drafter` makes of the pool, given some answers."""

    scores: Matrix
    """(texts, labels)."""
    teacher_share: float
    """From 0, where the teacher is ignored or there is none, to 1."""
    supported: Flags
    """By text: whether its best label rests on anything."""


class _View(NamedTuple):
    """The pool and the labels in one space: that of the words, or the teacher's."""

    space: Space
    described: Descriptions
    from_names: Matrix
    """The scores from the descriptions alone."""
    sureness: Matrix
    """By text: the share of the texts on which those scores are less clear."""
    credit: float
    """The log-odds that those scores are good, before any answer."""


class Drafter:
    """A pool with its labels. It holds all that does not depend on the answers."""

    def __init__(self, pool: Pool, labels: Sequence[str], dictionary: Dictionary | None) -> None:
        self.pool, self.labels = pool, tuple(labels)
        self._written = descriptions.written(pool.read, labels, dictionary)
        in_words = descriptions.by_words(pool, labels, dictionary)
        # Bare names match few texts, and often by chance. Terms that a person wrote are worth more.
        credit = float(
            np.interp(self._written.scores.any(axis=1).mean(), (0, _WELL_COVERED), (_NO_CREDIT, _CREDIT))
        )
        self._views = [self._view(pool.by_words, in_words, credit)]
        if taught := pool.by_teacher:
            described = descriptions.by_teacher(taught, in_words, labels, dictionary)
            self._views.append(self._view(taught.space, described, _CREDIT))
        matched = (self._written.scores > 0).any(axis=0) | (in_words.terms.getnnz(axis=1) > 0)
        self._described = matched | self._views[-1].described.vectors.any(axis=1)
        self.has_evidence = bool(self._described.any())
        """Whether the names and terms say anything at all about the texts."""

    @property
    def likeness(self) -> Matrix:
        """(texts, labels): how much each text is like each label's name and terms."""
        return self._views[-1].described.likeness

    def score(self, rows: Indices, codes: Indices, own: Classifier | None) -> Scored:
        """The texts at `rows` have the labels `codes`, and `own` was built from just those."""
        words, regressed = self.pool.words, _fair_share(codes, _MOST_REGRESSED)
        guesses = self._guesses(
            rows[regressed], codes[regressed, None] == np.arange(len(self.labels)), 1 / len(self.labels)
        )
        share = 0.0
        if self.pool.by_teacher:
            lead = _lead(guesses[1].held_out, guesses[0].held_out, codes[regressed])
            share = self.pool.teacher_share(_TEACHER_EVIDENCE * lead)

        scores = np.zeros_like(self._written.scores)
        for view, guess, say in zip(self._views, guesses, (1 - share, share), strict=False):
            names_say = self._names_say(view, rows, regressed, guess.held_out, codes)
            first = names_say * view.from_names + (1 - names_say) * standardised(guess.scores)
            scores += say * spreading.improve(
                first, view.space, words.presence, spreading.FROM_ANSWERS, rows, codes
            )
        scores = standardised(scores)
        if own:
            say = len(rows) * ((1 - share) * _OWN_SAY_WORDS + share * _OWN_SAY_TEACHER)
            scores += say * self._log_probabilities(own)
            scores /= 1 + say
        # A label that nothing speaks for would only collect the texts that fit no other.
        unknown = ~self._described & (np.bincount(codes, minlength=len(self.labels)) == 0)
        scores[:, unknown] -= _CERTAIN
        pinned = np.flatnonzero(self._written.pinned >= 0)
        scores[pinned, self._written.pinned[pinned]] += _CERTAIN
        # With no rival, the one label that something speaks for would take every text.
        supported = (self._written.scores > 0).any(axis=1) | ((~unknown).sum() > 1)
        return Scored(scores, share, supported)

    def score_lists(self, rows: Indices, has: Flags, drawn: Flags, own: Classifier | None) -> Scored:
        """For multi_label mode, where `has` is (rows, labels). A label with a positive score is given.

        The scores only rank, so they are cut where the texts get as many labels as the answers have. Those
        that were `drawn` at random count most there, since the chosen ones are rich in labels.
        """
        regressed = np.sort(np.argsort(rows, kind="stable")[:_MOST_REGRESSED])
        assumed = max(min(_USUAL_LABELS / len(self.labels), _USUAL_SHARE), (self._written.scores > 0).mean())
        counts = np.where(drawn | (not drawn.any()), 1, _CHOSEN_COUNT)
        usual = (has.mean(axis=1) @ counts + assumed * _USUAL_ANSWERS) / (counts.sum() + _USUAL_ANSWERS)
        guesses, share = self._guesses(rows[regressed], has[regressed], usual), 0.0
        if self.pool.by_teacher:
            wrong = [((guess.held_out + usual - has[regressed]) ** 2).sum(axis=1) for guess in guesses]
            share = self.pool.teacher_share(_TEACHER_EVIDENCE * _in_standard_errors(wrong[0] - wrong[1]))
        names_say = _NAMES_BESIDE_LISTS * len(self.labels) / (len(self.labels) + len(rows))
        scores = np.zeros_like(self._written.scores)
        for view, guess, say in zip(self._views, guesses, (1 - share, share), strict=False):
            scores += say * (unit_spread(guess.scores) + names_say * self._first_guess(view.described))
        if own:
            probabilities = np.zeros_like(scores)
            probabilities[:, list(map(self.labels.index, own.labels))] = own.probabilities(self.pool.texts)
            scores += _OWN_SAY_LISTS * len(rows) * unit_spread(probabilities)
        scores = unit_spread(scores - _RIVALRY * scores.max(axis=1, keepdims=True))
        unknown = ~self._described & ~has.any(axis=0)
        scores[:, unknown] -= _CERTAIN
        scores -= np.quantile(scores[:, ~unknown], 1 - usual) if not unknown.all() else 0
        return Scored(scores, share, np.ones(len(scores), bool))

    def _guesses(self, rows: Indices, has: Flags, usual: float) -> list[regression.Guess]:
        terms, written = self.pool.words.terms, self._written.scores
        return [
            regression.guess(view.space, terms, written, view.described, rows, has, usual)
            for view in self._views
        ]

    def _first_guess(self, described: Descriptions) -> Matrix:
        likeness = described.likeness / (described.likeness.std(axis=0) + np.float32(1e-3)) ** _EVEN_OUT
        return standardised(likeness) + _WRITTEN_BESIDE_NAMES * standardised(self._written.scores)

    def _names_say(
        self, view: _View, rows: Indices, regressed: Indices, held_out: Matrix, codes: Indices
    ) -> float:
        """How much the guess from the descriptions alone counts beside the one from the answers.

        An answer about a text that the descriptions were in doubt of hardly shows them to be wrong elsewhere.
        """
        telling = np.minimum(view.sureness[rows] / _SURE, 1)
        lead = _lead(view.from_names[rows[regressed]], held_out, codes[regressed], telling[regressed])
        credit = float(expit(view.credit + _NAMES_EVIDENCE * lead))
        worth = _NAMES_WORTH * len(self.labels) + _GOOD_NAMES_WORTH / len(self.labels) * credit
        return worth / (worth + float(telling.sum()))

    def _view(self, space: Space, described: Descriptions, credit: float) -> _View:
        first = self._first_guess(described)
        nothing = np.zeros(0, np.intp)
        improved = spreading.improve(
            first, space, self.pool.words.presence, spreading.FROM_NAMES, nothing, nothing
        )
        return _View(space, described, improved, rankdata(margins(improved)) / len(improved), credit)

    def _log_probabilities(self, model: Classifier) -> Matrix:
        code_of = {label: code for code, label in enumerate(self.labels)}
        probabilities = np.zeros_like(self._written.scores)
        for row, candidates in enumerate(model.candidates(self.pool.texts, _CANDIDATES)):
            for label, probability in candidates:
                probabilities[row, code_of[label]] = probability
        logs: Matrix = np.log(probabilities + np.float32(_LEAST_PROBABILITY))
        return logs


def surest_first(scores: Matrix, is_open: Flags, per_label: int | None) -> Indices:
    """The open rows, up to `per_label` of each label."""
    order = np.argsort(-softmax(scores).max(axis=1), kind="stable")
    order = order[is_open[order]]
    if per_label is None:
        return order
    return order[rank_in_label(scores[order].argmax(axis=1), np.arange(len(order))) < per_label]


def _fair_share(codes: Indices, most: int) -> Indices:
    """The places of up to `most` answers. The largest labels give way."""
    return np.sort(np.argsort(rank_in_label(codes, np.arange(len(codes))), kind="stable")[:most])


def _lead(these: Matrix, those: Matrix, codes: Indices, weights: Matrix | float = 1.0) -> float:
    """By how many standard errors `these` scores rank the right labels higher than `those` do."""

    def reciprocal_rank(scores: Matrix) -> Matrix:
        right = scores[np.arange(len(codes)), codes]
        reciprocals: Matrix = 1 / (scores >= right[:, None]).sum(axis=1, dtype=np.float32)
        return reciprocals

    return _in_standard_errors(weights * (reciprocal_rank(these) - reciprocal_rank(those)))


def _in_standard_errors(gains: Matrix) -> float:
    """The sum of the answers' gains over its standard error. The 1 keeps a few answers from saying much."""
    return float(gains.sum() / np.sqrt((gains**2).sum() + 1))
