"""One description of any model of engine trees, for exporting and explaining it."""

from dataclasses import dataclass, replace

import numpy as np

from .._typing import Floats
from .additive_model import AdditiveModel
from .boosted_model import Booster
from .forest import Forest, one_hot
from .links import (
    IDENTITY,
    LINKS,
    LOGIT,
    MEDIAN,
    PROBABILITY,
    SOFTMAX,
    Link,
    vote_temperature,
)


@dataclass(frozen=True, eq=False)
class TreeSum:
    """A model whose scores are `base` plus the sum of leaf values over `divisor`.

    The leaf values already include the trees' weights. Dividing last keeps a tie
    between classes exact. If there are more scores than a leaf has values, the trees
    add to the scores in turn. `link` turns the scores into outputs, and `weights` are
    those of a weighted median.
    """

    trees: Forest
    link: Link
    base: Floats
    divisor: float = 1.0
    weights: Floats | None = None

    @property
    def leaf_starts(self) -> np.ndarray:
        """The index of each tree's first leaf."""
        return self.trees.starts[:-1] + np.arange(len(self.trees))

    @property
    def first_scores(self) -> np.ndarray:
        """The score that each tree's first value adds to."""
        return np.arange(len(self.trees)) * self.trees.values.shape[1] % len(self.base)

    def by_score(self, of_trees: Floats) -> Floats:
        """Add up amounts, one for each tree and each of a leaf's values."""
        return of_trees.reshape(-1, len(self.base)).sum(axis=0)


def sum_of_average(trees: Forest, of_classes: bool) -> TreeSum:
    link, base = (
        PROBABILITY if of_classes else IDENTITY,
        np.zeros(trees.values.shape[1]),
    )
    return TreeSum(_valued(trees, trees.values), link, base, len(trees))


def sum_of_additive(model: AdditiveModel, name: str) -> TreeSum:
    if model.init is not None:
        raise ValueError(
            f"This {name} starts from the predictions of its init estimator, which are "
            "no part of its trees. Fit it with init=None."
        )
    if model.needs_offset:
        raise ValueError(
            f"This {name} was fitted with an offset, which is no part of its trees. "
            "Pass model.without_offset(), and add the offset to its raw scores."
        )
    assert isinstance(model.members, Forest)
    link = LINKS[model.link]
    scale = link.logit_scale or 1.0
    weights = scale * model.weights.repeat(model.n_scores)
    trees = _valued(model.members, model.members.values, weights)
    return TreeSum(trees, LOGIT if link.logit_scale else link, scale * model.baseline)


def sum_of_booster(booster: Booster) -> TreeSum:
    trees, weights = booster.trees, booster.weights
    if not trees.n_classes:
        base = np.zeros(len(trees))
        return TreeSum(_valued(trees, trees.values), MEDIAN, base, weights=weights)
    values, link = trees.widen(trees.values), SOFTMAX
    if booster.votes:
        values = one_hot(values.argmax(axis=1), trees.n_classes)
    if trees.n_classes == 2:
        values, link = np.diff(values, axis=1), LOGIT
    base = np.zeros(values.shape[1])
    return TreeSum(
        _valued(trees, values, weights), link, base, vote_temperature(weights.sum())
    )


def _valued(trees: Forest, values: Floats, weights: Floats | None = None) -> Forest:
    """The same splits as regression trees, with these leaf values times the weights."""
    if weights is not None:
        values = values * weights.repeat(np.diff(trees.starts) + 1)[:, None]
    impurities = np.zeros(len(values))
    return replace(trees, n_classes=0, values=values, leaf_impurities=impurities)
