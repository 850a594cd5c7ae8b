"""The teaching loop: name the labels, draft, answer the questions that matter, draft again."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, cast

import numpy as np
from scipy.special import expit

from siftline.api import Classifier, checked_options
from siftline.errors import InputError, UsageError
from siftline.files.dictionaries import read_dictionary
from siftline.files.storage import Uri
from siftline.model.assembly import check_multi_label_options, is_multi_label
from siftline.model.inputs import Label, Reference, labels_of
from siftline.model.multi_label.label_sets import label_matrix
from siftline.model.references.bounds import BLANK_KEY, admit
from siftline.model.references.column_check import vetted
from siftline.model.results import Candidate
from siftline.model.text.labels import spellings
from siftline.model.text.normalising import label_key, text_key
from siftline.model.written.dictionary import Dictionary, Written
from siftline.teaching.answers import Answer, Answers, read_answers
from siftline.teaching.choosing import choose, draw
from siftline.teaching.estimate import Estimate, estimate
from siftline.teaching.scoring.arrays import Indices, Matrix, margins, softmax
from siftline.teaching.scoring.drafting import Drafter, Scored, surest_first
from siftline.teaching.scoring.pool import Pool, sample
from siftline.teaching.scoring.space import Space
from siftline.teaching.teacher.embedder import Embedder, Progress, Teacher

_SHARPNESS = 1.5
"""Turns scores into shares of 1. Those rank labels and texts, and promise no rate."""


class Question(NamedTuple):
    """A text that is worth an answer."""

    text: str
    random: bool
    """Whether it was drawn at random, and not chosen."""

    def answer(self, label: str | Iterable[str]) -> Answer:
        return Answer(
            self.text, tuple(label) if isinstance(label, list | set) else cast(Label, label), self.random
        )


class Lesson:
    """Unlabelled texts, labels, and the answers so far. It never changes, and threads may share it."""

    def __init__(
        self,
        texts: Iterable[str],
        dictionary: Uri | Dictionary | Written | Sequence[str] | None = None,
        references: Answers = (),
        *,
        teacher: Teacher | str | os.PathLike[str] | None = None,
        progress: Progress | None = None,
        label_separator: str = "|",
        **options: Any,
    ) -> None:
        """Read the texts, which is the slow part. `dictionary` may be a plain list of label names.

        `progress` follows the teacher. `options` are those of `Classifier.build`.
        """
        self._options, self._checked_options = options, checked_options(options)
        self.dictionary = _dictionary(dictionary)
        self.multi_label = is_multi_label(self.dictionary, self._checked_options)
        self.separator = label_separator if self.multi_label else None
        """What parts the labels in a table's cell, in multi_label mode."""
        if self.multi_label:
            check_multi_label_options(self._checked_options)
        self._set_answers(read_answers(references, separator=self.separator))
        self._embedder = None if teacher is None else Embedder(teacher)
        self._unlabelled = sample(texts)
        if not self._unlabelled:
            raise InputError("There are no texts to learn from: all are blank, or there are none.")
        self._pool = self._read_pool(progress)
        self._earlier_drafter: Drafter | None = None
        """That of the lesson which this one came from. It serves again for the same pool and labels."""

    def with_answers(self, answers: Answers, *, replace: bool = False) -> Self:
        """This lesson with more answers, or with `replace` only these. A text's last answer counts.

        It is quick where the answers' texts are among the lesson's.
        """
        lesson = copy.copy(self)
        # The copy must work out the cached properties for its own answers.
        for name in ("_drafter", "_scored"):
            vars(lesson).pop(name, None)
        lesson._earlier_drafter = vars(self).get("_drafter", self._earlier_drafter)
        lesson._set_answers(
            [*(() if replace else self.answers), *read_answers(answers, separator=self.separator)]
        )
        if lesson._unlabelled.keys() | lesson._answers.keys() != self._pool.row_of.keys():
            lesson._pool = lesson._read_pool(None)
        return lesson

    def questions(self, count: int, *, skip: Iterable[str] = (), random: bool = True) -> list[Question]:
        """Up to `count` unanswered texts, best first. None is in `skip`.

        Every fifth is drawn at random. Turn `random` off where the texts are no fair sample of the traffic.
        """
        closed = {*self._answered_keys, *map(text_key, skip)}
        rows = self._rows(self.answers)
        is_open = np.array([key not in closed for key in self._pool.row_of])
        is_random, drawn, to_choose_from = draw(is_open, count, len(rows), random)
        leads = np.zeros(len(is_open), np.float32)
        if len(rows) and len(self.labels) > 1:
            scores = self._scored.scores
            leads = abs(scores).min(axis=1) if self.multi_label else margins(scores)
        picks = np.empty(len(is_random), np.intp)
        picks[is_random] = drawn
        # Were the chosen texts to keep away from the random ones, those would look harder than they are.
        chosen = rows[[not answer.random for answer in self.answers]]
        picks[~is_random] = choose(self._space, leads, to_choose_from, chosen, int((~is_random).sum()))
        return [Question(self.texts[row], bool(mark)) for row, mark in zip(picks, is_random, strict=True)]

    def draft(self, per_label: int | None = None) -> list[Reference]:
        """A machine row for the texts that have no answer, surest first, as many as the bounds let in."""
        return self._draft(self._scored, self.answers, per_label)

    def classifier(self) -> Classifier:
        """An ordinary model of the dictionary, the answers and the draft."""
        return self._build(self.answers, self.draft())

    def estimate(self, per_label: int | None = None) -> Estimate | None:
        """The accuracy of `classifier` on new texts. None until ten random questions have their answers."""
        return (
            estimate(self.answers, partial(self._label_unseen, per_label)) if len(self.labels) > 1 else None
        )

    def likely(self, text: str, count: int = 3) -> list[Candidate]:
        """A text's likeliest labels, best first. A text that is not in the lesson goes by its neighbours.

        There are none until a name, a term or an answer tells two labels apart.
        """
        if not self._can_score:
            return []
        row = self._pool.row_of.get(text_key(text))
        rows = self._pool.nearest_to(text, self._space) if row is None else [row]
        shares = self._shares(self._scored.scores[rows]).mean(axis=0)
        best = np.argsort(-shares, kind="stable")[:count]
        return [Candidate(self.labels[code], round(float(shares[code]), 4)) for code in best]

    @property
    def texts(self) -> tuple[str, ...]:
        """The distinct texts, answered or not, in the order of the rows of `vectors` and `scores`."""
        return self._pool.texts

    @property
    def vectors(self) -> Matrix:
        """A row of length 1 for each text. Similar texts have a large product."""
        return self._space.vectors

    @property
    def regions(self) -> Matrix:
        """`vectors` blurred over their neighbours, so that the texts of one dense group come close."""
        return self._space.regions

    @property
    def read_texts(self) -> Sequence[str]:
        """`texts` as the model reads them, after cleaning."""
        return self._pool.read

    def best_fits(self) -> tuple[Matrix, Matrix]:
        """For each text, how well its best label fits: by that label's name alone, and by the answers too."""
        if not self._can_score:
            nothing = np.zeros(len(self.texts), np.float32)
            return nothing, nothing
        return self._drafter.likeness.max(axis=1), self._scored.scores.max(axis=1)

    @property
    def scores(self) -> Matrix:
        """(texts, labels): shares that rank, and promise no rate. In multi_label mode, 0.5 is the cut."""
        return self._shares(self._scored.scores)

    @property
    def teacher_share(self) -> float:
        """The teacher's say, from 0 to 1. It is low where the words alone do better."""
        if len(self.labels) < 2 or not self.answers:
            return self._pool.teacher_share()
        return self._scored.teacher_share

    def __repr__(self) -> str:
        return f"<Lesson: {len(self.texts)} texts, {len(self.labels)} labels, {len(self.answers)} answers>"

    def _set_answers(self, answers: Iterable[Answer]) -> None:
        """Set `labels` and `answers`, with each label spelled as a `Classifier` would."""
        latest: dict[str, Answer] = {}
        for answer in answers:
            earlier = latest.get(key := text_key(answer.text), answer)
            latest[key] = answer._replace(random=answer.random or earlier.random)
        latest.pop(BLANK_KEY, None)
        named = self.dictionary.labels if self.dictionary else ()
        rows = vetted(
            (Reference(*answer[:2]) for answer in latest.values()), named, self._checked_options.max_labels
        )
        kept = [
            row.key
            for row in admit(
                rows, self._checked_options.max_references, self._checked_options.max_reference_bytes
            )[0]
        ]
        typed = spellings(label for answer in latest.values() for label in labels_of(answer.label))
        names = {label_key(name): name for name in (*typed.values(), *named)}
        self._answered_keys = frozenset(latest)
        self._answers = {}
        for key in kept:
            labels = sorted(names[label_key(label)] for label in labels_of(latest[key].label))
            self._answers[key] = latest[key]._replace(label=tuple(labels) if self.multi_label else labels[0])
        self.answers = tuple(self._answers.values())
        self.labels = tuple(sorted(names.values()))

    def _read_pool(self, progress: Progress | None) -> Pool:
        answered = {key: answer.text for key, answer in self._answers.items()}
        return Pool(answered | self._unlabelled, self._embedder, progress, clean=self._checked_options.clean)

    @cached_property
    def _drafter(self) -> Drafter:
        if len(self.labels) < 2:
            raise UsageError("A draft needs two labels or more. Name them in a dictionary, or give answers.")
        earlier = self._earlier_drafter
        if earlier and earlier.pool is self._pool and earlier.labels == self.labels:
            return earlier
        return Drafter(self._pool, self.labels, self.dictionary and self._build(()).dictionary)

    @cached_property
    def _scored(self) -> Scored:
        if not (self.answers or self._drafter.has_evidence):
            raise InputError(
                "No text holds a label's name or one of its terms. Add terms that the texts use, "
                "answer some questions, or give a teacher."
            )
        return self._score(self.answers)

    @property
    def _can_score(self) -> bool:
        return len(self.labels) > 1 and bool(self.answers or self._drafter.has_evidence)

    @property
    def _space(self) -> Space:
        """The teacher's where it has most of the say, and otherwise that of the words."""
        taught = self._pool.by_teacher
        return taught.space if taught and self.teacher_share > 0.5 else self._pool.by_words

    def _rows(self, answers: Sequence[Answer]) -> Indices:
        return np.array([self._pool.row_of[text_key(answer.text)] for answer in answers], np.intp)

    def _shares(self, scores: Matrix) -> Matrix:
        shares: Matrix = expit(_SHARPNESS * scores) if self.multi_label else softmax(_SHARPNESS * scores)
        return shares

    def _score(self, answers: Sequence[Answer]) -> Scored:
        own = self._build(answers, min_confidence=0.0, label_thresholds={}, knn="fast") if answers else None
        has = label_matrix([Reference(*answer[:2]) for answer in answers], self.labels)
        if self.multi_label:
            drawn = np.array([answer.random for answer in answers], bool)
            return self._drafter.score_lists(self._rows(answers), has, drawn, own)
        return self._drafter.score(self._rows(answers), has.argmax(axis=1), own)

    def _draft(self, scored: Scored, answers: Sequence[Answer], per_label: int | None) -> list[Reference]:
        is_open = np.array([key not in self._answered_keys for key in self._pool.row_of])
        rows = [
            Reference(self.texts[row], self._label_of(scored.scores[row]), machine=True)
            for row in surest_first(scored.scores, is_open & scored.supported, per_label)
        ]
        every = [*(Reference(*answer[:2]) for answer in answers), *rows]
        admitted = admit(
            every, self._checked_options.max_references, self._checked_options.max_reference_bytes
        )[0]
        kept = {row.reference for row in admitted}
        return [row for row in rows if row in kept]

    def _label_of(self, scores: Matrix) -> Label:
        if self.multi_label:
            return tuple(self.labels[code] for code in np.flatnonzero(scores > 0))
        return self.labels[int(scores.argmax())]

    def _build(
        self, answers: Sequence[Answer], draft: Sequence[Reference] = (), **options: Any
    ) -> Classifier:
        rows = [*(Reference(text, label, random=random) for text, label, random in answers), *draft]
        return Classifier.build(self.dictionary, rows, more_labels_to_come=True, **self._options | options)

    def _label_unseen(self, per_label: int | None, held_out: Sequence[Answer]) -> list[Label | None]:
        """The labels that these answers' texts get from a model that is drafted and built without them."""
        hidden = set(held_out)
        rest = [answer for answer in self.answers if answer not in hidden]
        model = self._build(rest, self._draft(self._score(rest), rest, per_label), min_confidence=0.0)
        predictions = model.classify([answer.text for answer in held_out])
        return [each.label if each.labels is None else tuple(sorted(each.labels)) for each in predictions]


def _dictionary(given: Uri | Dictionary | Written | Sequence[str] | None) -> Dictionary | None:
    if given is None or isinstance(given, Dictionary):
        return given
    if isinstance(given, str | os.PathLike):
        return read_dictionary(given)
    return Dictionary(given if isinstance(given, Mapping) else {label: [] for label in given})
