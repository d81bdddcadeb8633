"""Early stopping: the rows to hold out, and the watcher that scores them."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring

from .._data.features import Features
from .._data.training import TrainingData
from .._engine.draws import Stream
from .._typing import Floats, Indices
from .boosting import Tally

_SPLIT_STREAM = 2**31 - 1  # no round has this index


class Validation(NamedTuple):
    X: Features
    y: np.ndarray
    targets: np.ndarray  # as in the training data
    weights: Floats | None
    classes: Any
    scores: list[float]  # after each round so far


def given_rows(classes: Any, rows: TrainingData, name: str) -> Validation:
    """Other rows, with the codes of the training rows' classes."""
    targets = rows.targets
    if classes is not None:
        known, labels = classes.tolist(), rows.classes.tolist()
        if unknown := [label for label in labels if label not in known]:
            raise ValueError(
                f"{name} names the class {unknown[0]!r}, but the training rows have "
                f"only {known}."
            )
        targets = np.array([known.index(label) for label in labels], np.int32)[targets]
    return Validation(rows.X, rows.y, targets, rows.weights, classes, [])


def hold_out(data: TrainingData, fraction: Any, groups: Any, seed: int) -> Validation:
    """Take the validation rows out of the training data."""
    if groups is not None:
        groups = np.asarray(groups)
        if groups.shape[:1] != (data.given_X.n_rows,):
            raise ValueError("groups needs one entry for each row of X.")
        groups = groups if data.kept is None else groups[data.kept]
    if isinstance(fraction, Real):
        share, stream = float(fraction), Stream(seed, _SPLIT_STREAM)
        if groups is None:
            test = _share_of_each(data.pools, share, stream)
        else:
            test = _share_of_groups(data.pools, groups, share, stream)
        train = np.delete(data.X.all_rows, test)
    else:
        train, test = _last_split(fraction, data, groups)
    train, test = np.sort(train).astype(np.int32), np.sort(test).astype(np.int32)
    is_whole = data.labels is None or len(set(data.labels[train])) == data.n_outputs
    if not (len(train) and len(test) and is_whole):
        raise ValueError(
            "validation_fraction must leave rows to validate on, and rows of every "
            f"class to train on, but it parts {data.n_rows} samples into {len(train)} "
            f"and {len(test)}. Change it, or set n_iter_no_change=None."
        )
    weights = None if data.weights is None else data.weights[test]
    X = data.X.like(data.X.select(test))
    y, targets = data.y[test], data.targets[test]
    data.keep_only(train)
    return Validation(X, y, targets, weights, data.classes, [])


def _share_of_each(pools: list[Indices], share: float, stream: Stream) -> Indices:
    """A class of two rows or more is on both sides."""
    sizes = [min(max(round(share * len(pool)), 1), len(pool) - 1) for pool in pools]
    return np.concatenate(
        [
            stream.draw(pool, size, False)
            for pool, size in zip(pools, sizes, strict=True)
        ]
    )


def _share_of_groups(
    pools: list[Indices], groups: np.ndarray, share: float, stream: Stream
) -> Indices:
    """Each group is drawn with the class, among its own, that has the fewest groups."""
    names, codes = np.unique(groups, return_inverse=True)
    is_free, strata = np.ones(len(names), dtype=bool), []
    for own in sorted((np.unique(codes.ravel()[pool]) for pool in pools), key=len):
        if is_free[own].any():
            strata.append(own[is_free[own]].astype(np.int32))
        is_free[own] = False
    is_held = np.isin(codes, _share_of_each(strata, share, stream))
    return np.flatnonzero(is_held).astype(np.int32)


def _last_split(splitter: Any, data: TrainingData, groups: Any) -> tuple[Any, Any]:
    *_, (train, test) = splitter.split(data.X.given, data.y, groups)
    if np.concatenate([train, test]).max(initial=0) >= data.n_rows:
        raise ValueError(
            f"validation_fraction names rows beyond the {data.n_rows} of positive "
            "weight that fit got. Give a splitter that works on any rows, or X_val."
        )
    return train, test


class _Answers(BaseEstimator):
    """Stands in for the unfinished model before a scorer."""

    def __init__(self, rows: Validation, tally: Any) -> None:
        self.rows, self.tally = rows, tally

    def _tally_for(self, X: Any) -> Any:
        if X is not self.rows.X.given:
            raise ValueError("scoring may ask only about the X that it is given.")
        return self.tally


class _ClassAnswers(ClassifierMixin, _Answers):
    @property
    def classes_(self) -> np.ndarray:
        return self.rows.classes

    def predict_proba(self, X: Any) -> Floats:
        return self._tally_for(X).outputs()

    def decision_function(self, X: Any) -> Floats:
        return self._tally_for(X).decision()

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_.take(self.predict_proba(X).argmax(axis=1))


class _TargetAnswers(RegressorMixin, _Answers):
    def predict(self, X: Any) -> Floats:
        return self._tally_for(X).outputs()[:, 0]


def scorer_on(rows: Validation, tally: Tally, scoring: Any) -> Callable[[], float]:
    if scoring is None and rows.classes is not None:
        if not np.ptp(rows.targets):
            raise ValueError(
                "The validation rows hold one class only, which gives no ranking to "
                "score. Hold out other rows, or set scoring."
            )
        score = mean_auc(rows.targets, rows.weights)
        return lambda: score(tally.outputs())
    answers = (_TargetAnswers if rows.classes is None else _ClassAnswers)(rows, tally)
    scorer = check_scoring(scoring=scoring or "r2")
    weights = {} if rows.weights is None else {"sample_weight": rows.weights}
    return lambda: scorer(answers, rows.X.given, rows.y, **weights)


def mean_auc(targets: np.ndarray, weights: Floats | None) -> Callable[[Floats], float]:
    """Of each class against the rest. scikit-learn's takes longer than a round."""
    codes = np.unique(targets)
    weights = np.ones(len(targets)) if weights is None else weights

    def auc(scores: Floats, is_own: np.ndarray) -> float:
        _, ranks = np.unique(scores, return_inverse=True)
        own = np.bincount(ranks, weights * is_own)
        others = np.bincount(ranks, weights * ~is_own)
        return own @ (others.cumsum() - others / 2) / (own.sum() * others.sum())

    def score(outputs: Floats) -> float:
        scored = codes[1:] if outputs.shape[1] == 2 else codes
        return float(np.mean([auc(outputs[:, c], targets == c) for c in scored]))

    return score


class Stopper:
    def __init__(
        self,
        tally: Tally,
        score: Callable[[], float],
        patience: int,
        tol: float,
        scores: list[float],
    ) -> None:
        """Each round's score is appended to `scores`."""
        self.tally, self.score, self.patience, self.tol = tally, score, patience, tol
        self.scores, self.to_beat, self.n_idle = scores, -np.inf, 0

    def is_done(
        self, members: Any, error: float, weight: float, index: int = 0
    ) -> bool:
        self.tally.add(members, index, weight)
        score = self.score()
        if np.isnan(score):
            raise ValueError(
                "The validation score is NaN. Hold out more rows, or change scoring."
            )
        self.scores.append(score)
        self.n_idle += 1
        if score > self.to_beat:
            self.to_beat, self.n_idle = score + self.tol, 0
        return self.n_idle >= self.patience

    def count_kept(self, n_rounds: int) -> int:
        n_earlier = len(self.scores) - n_rounds  # of a warm start
        return max(self.best_round - n_earlier, 1)

    @property
    def best_round(self) -> int:
        return int(np.argmax(self.scores)) + 1
