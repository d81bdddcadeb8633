"""Gradient boosting with the parameters of scikit-learn's histogram classes."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, replace
from itertools import chain
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from .._data.training_data import TrainingData
from .._metrics import make_score, positive_of_rows
from .._model.additive_model import StagedScores
from .._model.members import StagedPredictor
from .._training.early_stopping import EarlyStopping, ValidationSet, means_loss
from .._training.gradient_step import GradientStep
from .._training.losses import Loss
from .._training.round_scores import named_scorers
from .._typing import Floats
from .base_boosting import HoldOut
from .base_gradient_boosting import BaseGradientBoosting
from .decision_tree import TREE_PARAMETERS, TreeParametersMixin
from .decorators import parameters, public
from .gradient_boosting import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    refuse_ignored,
)
from .parameters.validation import ParameterError

_MOST_ROWS_UNSTOPPED = 10_000  # with early_stopping="auto"
_SCORED_TRAINING_ROWS = 10_000  # of each class
_ON_TRAINING_ROWS = "The training rows, as validation_fraction is None."


@parameters
class BaseHistGradientBoosting(BaseGradientBoosting):
    """It must precede the booster that it renames among a class's bases."""

    _families = ("histogram",)
    _listed_first = (
        *("quantile", "learning_rate", "max_iter", "max_leaf_nodes", "max_depth"),
        *("min_samples_leaf", "l2_regularization", "max_features", "max_bins"),
        *("categorical_features", "monotonic_cst", "interaction_cst", "warm_start"),
        *("early_stopping", "scoring", "validation_fraction", "n_iter_no_change"),
    )
    _n_start_scores = 1
    _fixed: ClassVar[tuple[str, ...]] = (
        *("n_estimators", "subsample", "init", "combine_categories"),
        *("min_samples_split", "min_weight_fraction_leaf", "min_impurity_decrease"),
        *("ccp_alpha", "l1_regularization"),
    )
    _attributes = """
        n_iter_ : int
            The number of rounds.
        do_early_stopping_ : bool
            Whether the fit was set to stop early.
        is_categorical_ : ndarray of bool or None
            Which columns are categories. None if none is.
        train_score_ : ndarray
            With early stopping or `X_val`, the training rows' first score of `scoring`,
            before the first round and after each. Otherwise it is empty. On a large
            table it may be estimated from a sample.
        validation_score_ : ndarray
            The same for the validation rows, if there are any.
        best_iteration_ : int
            With early stopping, the round of the best score, for `first_rounds`.
        oob_scores_, oob_improvement_, oob_score_ : ndarray, ndarray, float
        """

    _: KW_ONLY
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    max_features: Any = 1.0
    early_stopping: Any = "auto"
    scoring: Any = "loss"
    n_iter_no_change: int = 10
    tol: float = 1e-7

    # scikit-learn's checks set this parameter wherever they find the attribute.
    min_weight_fraction_leaf = property()

    @property  # type: ignore[misc]
    def n_estimators(self) -> int:
        return self.max_iter

    @n_estimators.setter
    def n_estimators(self, n_rounds: int) -> None:
        self.max_iter = n_rounds

    @property
    def n_iter_(self) -> int:
        return len(self)

    @property
    def is_categorical_(self) -> np.ndarray | None:
        self._fitted()
        mask = np.isin(np.arange(self.n_features_in_), list(self._schema.categories))
        return mask if mask.any() else None

    def _tree_parameters(self) -> dict[str, Any]:
        own = vars(self)
        tree = {n: own.get(n, getattr(TreeParametersMixin, n)) for n in TREE_PARAMETERS}
        n_tried = math.ceil(self.max_features * own.get("n_features_in_", 1))
        return tree | {"max_features": n_tried}

    def _size_names(self) -> tuple[str, str]:
        return "max_iter", "n_iter_"

    def _patience(self) -> int | None:
        return self.n_iter_no_change if self.do_early_stopping_ else None

    def _least_rounds(self, rows: ValidationSet, is_loss: bool) -> int:
        return 1

    def _scoring(self) -> Any:
        own = "accuracy" if isinstance(self, GradientBoostingClassifier) else "r2"
        return own if self.scoring is None else self.scoring

    def _fit(self, data: TrainingData, *args: Any, **options: Any) -> None:
        self.do_early_stopping_ = bool(self.early_stopping)
        if self.early_stopping == "auto":
            self.do_early_stopping_ = data.n_rows > _MOST_ROWS_UNSTOPPED
        super()._fit(data, *args, **options)
        scores = self.__dict__.setdefault("validation_score_", np.empty(0))
        if self.do_early_stopping_:
            self.best_iteration_ = max(int(scores.argmax()), 1)
        first = next(iter(named_scorers(self._scoring(), "").values()))
        if not len(scores):
            self.train_score_ = np.empty(0)
        elif self.holdout_ == _ON_TRAINING_ROWS:
            self.train_score_, self.validation_score_ = scores, np.empty(0)
        elif not means_loss(first, True):
            self.train_score_ = self._scores_on(data, first)

    def _validation(
        self,
        data: TrainingData,
        given: tuple[Any, Any, Any],
        groups: Any,
        seed: int,
        hold_out: HoldOut,
    ) -> ValidationSet | None:
        def choose(data: TrainingData, size: Any, *more: Any) -> ValidationSet:
            if size is None:
                rows = data.X, data.y, data.targets, data.weights, data.classes
                return ValidationSet(*rows, {}, _ON_TRAINING_ROWS)
            if isinstance(size, Integral) and (size := size / data.n_rows) >= 1:
                raise ParameterError(
                    f"validation_fraction must be under the {data.n_rows} rows of X."
                )
            return hold_out(data, size, *more)

        return super()._validation(data, given, groups, seed, choose)

    def _early_stopping(
        self,
        rows: ValidationSet,
        staged: StagedPredictor,
        score: Callable[[], float] | None = None,
    ) -> EarlyStopping:
        stopping = super()._early_stopping(rows, staged, score)
        stopping.keep_all_from_the_start()
        return stopping

    def _new_train_scores(self, losses: Any, rule: GradientStep) -> Floats:
        start: Any = [] if len(self.train_score_) else [rule.first_loss]
        return -np.append(start, losses) / rule.loss.deviance_factor

    def _scores_on(self, data: TrainingData, scoring: Any) -> Floats:
        """The score of some training rows, before the first round and after each."""
        pools = [data.X.all_rows] if data.classes is None else data.pools
        steps = [len(pool) // _SCORED_TRAINING_ROWS + 1 for pool in pools]
        parts = [pool[::step] for pool, step in zip(pools, steps, strict=True)]
        rows, weights = np.concatenate(parts), None
        if data.weights is not None or max(steps) > 1:
            weights = np.repeat(np.array(steps, float), list(map(len, parts)))
            weights *= 1 if data.weights is None else data.weights[rows]
        X, targets = data.X.take(rows), data.targets[rows]
        positive = positive_of_rows(data.classes, data.targets)
        score = make_score(scoring, data.classes, targets, weights, positive, X=X.given)
        start = StagedScores(X, self._model).outputs()
        return np.array(
            [score(each) for each in chain([start], self._staged_outputs(X))]
        )


@public
class HistGradientBoostingClassifier(
    BaseHistGradientBoosting, GradientBoostingClassifier
):
    """Gradient boosting with the parameters and defaults of scikit-learn's class.

    It is `GradientBoostingClassifier`, which has more options and usually better
    defaults. Like that, on a large table with rare classes it draws each round's rows
    by their gradients. Early stopping keeps all the rounds that it runs.
    """

    _families = ("histogram classifier",)
    _fixed = ("gamma", "sampling_strategy", "max_samples")

    loss: Any = "log_loss"

    def _loss(self, data: TrainingData) -> Loss:
        loss = super()._loss(data)
        # With many classes, scikit-learn takes the whole Newton step for each.
        return loss if data.n_outputs == 2 else replace(loss, parameter=1.0)


@public
class HistGradientBoostingRegressor(
    BaseHistGradientBoosting, GradientBoostingRegressor
):
    """Gradient boosting with the parameters and defaults of scikit-learn's class.

    It is `GradientBoostingRegressor`, which has more options and usually better
    defaults. Early stopping keeps all the rounds that it runs.
    """

    _families = ("histogram regressor",)
    _fixed = ("alpha", "power")

    loss: Any = "squared_error"
    _: KW_ONLY
    quantile: float | None = None

    def _check_parameters(self) -> None:
        refuse_ignored(self.loss, "quantile", self.quantile, None, ["quantile"])
        super()._check_parameters()
        if self.loss == "quantile" and self.quantile is None:
            raise ParameterError('loss="quantile" needs quantile, between 0 and 1.')

    def _alpha(self) -> Any:
        return self.quantile
