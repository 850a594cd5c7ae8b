"""Groups of similar texts that fit no label: dense regions that neither names nor answers reach."""

from typing import NamedTuple

import numpy as np
import regex
from sklearn.feature_extraction.text import CountVectorizer

from siftline.model.text.normalising import text_key
from siftline.teaching.lesson import Lesson
from siftline.teaching.scoring.arrays import Flags, Indices, Matrix, Sparse, nearest, unit_spread
from siftline.teaching.scoring.words import MOST_CHARACTERS

# Texts in a group, where there are thousands. More would join a small kind to its neighbours.
_GROUP = 30
# Of fewer texts, a group is this share of them, down to the smallest size.
_GROUP_SHARE, _SMALLEST_GROUP = 1 / 40, 5
# A text's density is its mean likeness to so many nearest texts.
_NEIGHBOURS = 10
# With so many answers, they count as much as the labels' names in saying what fits.
_ANSWERS_WORTH_THE_NAMES = 30
# What counts for a group: low scores for every label; no answer nearby; and texts that are much alike. These
# were chosen on train rows of banking77, with five labels held out.
_LOW_SCORES, _UNANSWERED, _DENSE = 0.7, 0.3, 0.7
# A group may share this much with the surroundings of those before it.
_MOST_OVERLAP = 0.1
# A group of which more than this share has answers is no new kind.
_MOST_ANSWERED = 0.5
# What the page shows of a group.
EXAMPLES, WORDS = 8, 5
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|\p{L}[\p{L}\p{M}']+")


class Group(NamedTuple):
    texts: list[str]
    """Those that have no answer, the most typical first."""
    words: list[str]
    """What sets them apart from all other texts."""

    @property
    def examples(self) -> list[str]:
        return self.texts[:EXAMPLES]


def new_kinds(lesson: Lesson, count: int) -> list[Group]:
    """Up to `count` groups, the likeliest first."""
    vectors, keys = lesson.vectors, {text_key(answer.text) for answer in lesson.answers}
    answered = np.array([text_key(text) in keys for text in lesson.texts])
    size = int(np.clip(_GROUP_SHARE * len(vectors), _SMALLEST_GROUP, _GROUP))
    around = nearest(lesson.regions, lesson.regions, size)
    presence, words = _words_of(lesson)
    taken, groups = np.zeros(len(vectors), bool), []
    for centre in np.argsort(-_novelty(lesson, answered, around), kind="stable"):
        rows = around[centre]
        if taken[centre] or taken[rows].mean() > _MOST_OVERLAP or answered[rows].mean() > _MOST_ANSWERED:
            continue
        taken[around[rows]] = True
        rows = rows[~answered[rows]]
        rows = rows[np.argsort(-vectors[rows] @ vectors[rows].mean(axis=0), kind="stable")]
        groups.append(Group([lesson.texts[row] for row in rows], _telling(presence, words, rows)))
        if len(groups) == count:
            break
    return groups


def _novelty(lesson: Lesson, answered: Flags, around: Indices) -> Matrix:
    """For each text: how much the texts `around` it look like a kind of their own."""

    def of_group(values: Matrix) -> Matrix:
        means: Matrix = values[around].mean(axis=1)
        return unit_spread(means - means.mean())

    vectors = lesson.vectors
    # The closest of a text's matches is the text itself.
    density = _closest(vectors, vectors, _NEIGHBOURS + 1)[:, :-1].sum(axis=1) / _NEIGHBOURS
    by_names, by_all = lesson.best_fits()
    say = answered.sum() / (answered.sum() + _ANSWERS_WORTH_THE_NAMES)
    novelty: Matrix = _DENSE * of_group(density) - (1 - say) * of_group(by_names)
    if answered.any():
        unanswered = density - _closest(vectors, vectors[answered], 1)[:, 0]
        novelty += say * (_UNANSWERED * of_group(unanswered) - _LOW_SCORES * of_group(by_all))
    return novelty


def _closest(queries: Matrix, vectors: Matrix, count: int) -> Matrix:
    """(queries, count): each query's largest products with the vectors, in ascending order."""
    products = [(queries * vectors[rows]).sum(axis=1) for rows in nearest(queries, vectors, count).T]
    return np.sort(np.column_stack(products))


def _words_of(lesson: Lesson) -> tuple[Sparse, list[str]]:
    """Which text holds which word. The empty word stands in every text, so that there always is one."""
    counter = CountVectorizer(
        analyzer=lambda text: ["", *_WORD.findall(text[:MOST_CHARACTERS].lower())], binary=True
    )
    return counter.fit_transform(lesson.read_texts), counter.get_feature_names_out().tolist()


def _telling(presence: Sparse, words: list[str], rows: Indices) -> list[str]:
    """The words that two or more of the texts at `rows` hold, and that are most typical of those texts."""
    inside, everywhere = (np.asarray(each.mean(axis=0)).ravel() for each in (presence[rows], presence))
    worth = inside * np.log((inside + 1e-9) / everywhere) * (inside * len(rows) > 1.5)
    return [words[at] for at in np.argsort(-worth, kind="stable")[:WORDS] if worth[at] > 1e-6]
