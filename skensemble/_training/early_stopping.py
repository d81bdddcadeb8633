"""Early stopping: the rows to hold out, and the callback that scores them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._data.features import Features
from .._data.training_data import TrainingData
from .._metrics import score_or_default
from .._model.binned_rows import BinnedRows
from .._model.members import Members, StagedPredictor
from .._sampling.folds import Folds, effective_size, groups_of
from .._typing import Floats
from .round_scores import LOSS_NAMES, Scores

# With this many rare validation rows, the score alone chooses the number of rounds.
# Scores of ranks or labels move in jumps, so they need more rows than the loss.
_ENOUGH_FOR_THE_LOSS, _ENOUGH_FOR_A_SCORE = 10, 30


class ValidationSet(NamedTuple):
    X: Features
    y: np.ndarray
    targets: np.ndarray  # as in the training data
    weights: Floats | None
    classes: Any
    scores: dict[str, list[float]]  # by name, after each round so far
    description: str = "The rows given as X_val."
    positive: int = 1  # the class that named scorers are about


def given_rows(classes: Any, rows: TrainingData, name: str) -> ValidationSet:
    """Make a validation set of other rows, with the training rows' class codes."""
    targets = rows.targets
    if classes is not None:
        known, labels = classes.tolist(), rows.classes.tolist()
        if unknown := [label for label in labels if label not in known]:
            raise ValueError(
                f"{name} names the class {unknown[0]!r}, but the training rows have "
                f"only {known}."
            )
        targets = np.array([known.index(label) for label in labels], np.int32)[targets]
    return ValidationSet(rows.X, rows.y, targets, rows.weights, classes, {})


def hold_out(
    data: TrainingData, fraction: Any, groups: Any, seed: int
) -> ValidationSet:
    """Take the validation rows out of the training data."""
    groups = groups_of(data, groups, fraction)
    return take_last_split(Folds(data, fraction, groups, seed, "validation_fraction"))


def take_last_split(folds: Folds) -> ValidationSet:
    """Take the test rows of the last split out of the data of the folds."""
    data = folds.data
    (train, test), description = folds.splits[-1], folds.describe()
    train, test = np.sort(train).astype(np.int32), np.sort(test).astype(np.int32)
    if (
        data.labels is not None
        and not np.bincount(data.labels[train], None, data.n_outputs).all()
    ):
        raise ValueError(
            "validation_fraction must leave rows of every class to train on. Change "
            "it, or set n_iter_no_change=None."
        )
    weights = None if data.weights is None else data.weights[test]
    X = data.X.take(test)
    y, targets = data.y[test], data.targets[test]
    data.keep_only(train)
    return ValidationSet(X, y, targets, weights, data.classes, {}, description)


def scorer_on(
    rows: ValidationSet,
    staged: StagedPredictor,
    scorers: dict[str, Any],
    neg_loss: Callable[[], float] | None,
) -> Callable[[], Scores]:
    """A function that scores the rounds that `staged` holds when it is called."""
    positive = rows.positive
    of_outputs = {
        name: score_or_default(
            scoring, rows.classes, rows.targets, rows.weights, positive, rows.X.given
        )
        for name, scoring in scorers.items()
        if not means_loss(scoring, neg_loss is not None)
    }

    def score() -> Scores:
        outputs = staged.outputs() if of_outputs else np.empty(0)
        found = {name: each(outputs) for name, each in of_outputs.items()}
        loss = neg_loss() if neg_loss and len(found) < len(scorers) else np.nan
        return {name: found.get(name, loss) for name in scorers}

    return score


def means_loss(scoring: Any, has_loss: bool) -> bool:
    """Whether one entry of `scoring` stands for the negative loss."""
    if scoring in LOSS_NAMES and not has_loss:
        raise ValueError(
            f"scoring has {scoring!r}, but only gradient boosting and LogitBoost have "
            "a loss to score. Name one of scikit-learn's scorers."
        )
    return has_loss and scoring in (None, *LOSS_NAMES)


def rare_row_shortfall(rows: ValidationSet, is_loss: bool) -> float:
    """The share of the needed rare validation rows that is lacking, from 0 to 1.

    For the loss, all rows outside the largest class count as rare. Other scores may
    average over the classes, so for them only the smallest class counts.
    """
    if rows.classes is None:
        return 0.0
    weights = np.ones(len(rows.targets)) if rows.weights is None else rows.weights
    pools = [weights[rows.targets == code] for code in np.unique(rows.targets)]
    sizes = sorted(map(effective_size, pools))[:-1] or [0.0]
    share = (
        sum(sizes) / _ENOUGH_FOR_THE_LOSS if is_loss else sizes[0] / _ENOUGH_FOR_A_SCORE
    )
    return max(1 - share, 0.0)


class EarlyStopping:
    """A callback that scores each round, and stops when the first score stalls."""

    def __init__(
        self,
        rows: ValidationSet,
        staged: StagedPredictor,
        score: Callable[[], Scores],
        patience: int | None,
        tol: float,
        least_rounds: int,
        start: float | None,
    ) -> None:
        """Each round's scores go to `rows.scores`. Without `patience` it never stops.

        Rounds before `least_rounds` are kept whatever they score. `start` is the score
        before any round; None takes that of the first. If it is negative it is minus a
        loss, and `tol` is a share of that loss.
        """
        self.least_rounds, self.start = least_rounds, start
        self.staged, self.score, self.patience, self.tol = staged, score, patience, tol
        self.to_beat, self.n_idle, self.keeps_all = -np.inf, 0, False
        self.history, self.binned = rows.scores, BinnedRows(rows.X)

    @property
    def scores(self) -> list[float]:
        return next(iter(self.history.values()), [])

    def keep_all_from_the_start(self) -> None:
        """Score the model before any round too, and discard no round at the end."""
        self.keeps_all = True
        self._has_stalled()

    def is_done(
        self, members: Members, error: float, weight: float, index: int = 0
    ) -> bool:
        self.staged.add(self.binned.in_place_of(members), index, weight)
        return self._has_stalled()

    def _has_stalled(self) -> bool:
        for name, score in self.score().items():
            self.history.setdefault(name, []).append(score)
        if self.patience is None:
            return False
        if np.isnan(score := self.scores[-1]):
            raise ValueError(
                "The validation score is NaN. Hold out more rows, or change scoring."
            )
        if len(self.scores) < self.least_rounds:
            return False
        self.n_idle += 1
        if score > self.to_beat:
            start = self.scores[0] if self.start is None else self.start
            unit = -start if -np.inf < start < 0 else 1.0
            self.to_beat, self.n_idle = score + self.tol * unit, 0
        return self.n_idle >= self.patience

    def count_kept(self, n_rounds: int) -> int:
        n_earlier = len(self.scores) - n_rounds  # of a warm start
        return max(self.best_round - n_earlier, 1)

    @property
    def best_round(self) -> int:
        """The last round to keep."""
        if self.patience is None or self.keeps_all:
            return len(self.scores)
        first = min(self.least_rounds, len(self.scores))
        return first + int(np.argmax(self.scores[first - 1 :]))
