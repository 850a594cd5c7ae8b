"""Improve a first guess with the unlabelled texts: learn from the guess, and agree with the neighbours."""

from typing import NamedTuple

import numpy as np

from siftline.teaching.scoring.arrays import Indices, Matrix, Sparse, rank_in_label, softmax, standardised
from siftline.teaching.scoring.space import Space

_ANSWER_WEIGHT = 3
"""An answered text counts for its label as much as so many texts whose label is only guessed."""
_ENOUGH_TEXTS = 1_000
"""With fewer, a text's neighbours are mostly chance, and the first guess is changed less."""
_SMOOTHING = 3
"""Prior counts behind a word's odds."""
_FIRST_BLUR_STEPS, _ROUND_STEPS = 4, 2
"""From how many links away neighbours count: before the first round, and in each round."""
_EVENING_PASSES = 3
"""How often the labels' sizes are evened out, and each text's shares brought back to a sum of 1."""


class Recipe(NamedTuple):
    """The settings of `improve`. A guess from names alone needs more rounds than one from answers."""

    rounds: int
    sharpness: float
    """How firmly a text counts for its best label alone."""
    first_blur: float
    """The share of the neighbours in the scores that the first round starts from."""
    first_guess: float
    """The share of the first guess that stays in every round. Less lets a label drift to another subject."""
    neighbours: float
    """The share of a text's scores that comes from its neighbours."""
    angle: float
    """The weight of the angle to a label's centre, which favours labels of equal size."""
    distance: float
    """The weight of linear discriminant analysis, which lets the sizes differ."""
    odds: float
    """The weight of naive Bayes on the words."""
    evenness: float
    """How far the labels are pushed towards equal sizes: 0 not at all, 1 all the way."""
    caution: float
    """How much less a label's doubtful texts teach than its sure ones."""


FROM_NAMES = Recipe(
    rounds=6,
    sharpness=4,
    first_blur=0.4,
    first_guess=0.25,
    neighbours=0.3,
    angle=0.4,
    distance=0.2,
    odds=0.4,
    evenness=0.5,
    caution=0.7,
)
FROM_ANSWERS = Recipe(
    rounds=2,
    sharpness=6,
    first_blur=0,
    first_guess=0.5,
    neighbours=0.3,
    angle=0,
    distance=0.4,
    odds=0.6,
    evenness=0,
    caution=0,
)


def improve(
    guess: Matrix, space: Space, presence: Sparse, recipe: Recipe, rows: Indices, codes: Indices
) -> Matrix:
    """Better scores by text and label. The texts at `rows` are known to have the labels `codes`."""
    guess = standardised(guess)
    faith = min(len(guess) / _ENOUGH_TEXTS, 1)
    recipe = recipe._replace(
        first_blur=faith * recipe.first_blur,
        first_guess=1 - faith * (1 - recipe.first_guess),
        neighbours=faith * recipe.neighbours,
    )
    scores = (
        standardised(space.spread(guess, recipe.first_blur, _FIRST_BLUR_STEPS))
        if recipe.first_blur
        else guess
    )
    for _ in range(recipe.rounds):
        shares = _shares(scores, recipe)
        shares[rows] = 0
        shares[rows, codes] = _ANSWER_WEIGHT
        learned = _by_centres(shares, space, recipe) + recipe.odds * _by_odds(shares, presence)
        mixed = (1 - recipe.first_guess) * learned + recipe.first_guess * guess
        scores = standardised(space.spread(mixed, recipe.neighbours, _ROUND_STEPS))
    return scores


def _shares(scores: Matrix, recipe: Recipe) -> Matrix:
    """How much each text counts for each label."""
    shares = softmax(recipe.sharpness * scores)
    for _ in range(_EVENING_PASSES if recipe.evenness else 0):
        shares /= (shares.mean(axis=0) + np.float32(1e-9)) ** (recipe.evenness / 2)
        shares /= shares.sum(axis=1, keepdims=True)
    if recipe.caution:
        best = scores.argmax(axis=1)
        sureness = (rank_in_label(best, scores.max(axis=1)) + 1) / np.bincount(best)[best]
        shares *= ((1 + recipe.caution) * sureness**recipe.caution)[:, None]
    return shares


def _by_centres(shares: Matrix, space: Space, recipe: Recipe) -> Matrix:
    """Scores by how near each text lies to the centre of each label's texts."""
    sizes = shares.sum(axis=0) + np.float32(1e-3)
    centres, whitened = shares.T @ space.vectors / sizes[:, None], shares.T @ space.whitened / sizes[:, None]
    products, squares = space.whitened @ centres.T, np.maximum((centres * whitened).sum(axis=1), 1e-9)
    by_distance = standardised(products - squares / 2 + np.log(sizes))
    return recipe.distance * by_distance + recipe.angle * standardised(products / np.sqrt(squares))


def _by_odds(shares: Matrix, presence: Sparse) -> Matrix:
    """Scores by naive Bayes on the words that a text holds, as if all labels had the same size."""
    counts = presence.T @ shares + np.float32(1e-9)
    as_if_equal = counts / (counts.sum(axis=0) / counts.sum())
    odds = np.log((as_if_equal + _SMOOTHING) / (counts.sum(axis=1, keepdims=True) + _SMOOTHING))
    return standardised(presence @ odds / np.sqrt(presence.getnnz(axis=1) + 1, dtype=np.float32)[:, None])
