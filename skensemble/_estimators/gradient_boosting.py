"""Gradient boosting with Newton trees."""

from dataclasses import KW_ONLY, fields, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from .._data.training import TrainingData, balancing_factors
from .._engine.draws import Stream
from .._engine.team import Team
from .._fitting.additive import Additive, to_outputs
from .._fitting.averaging import count_jobs
from .._fitting.boosting import boost
from .._fitting.descent import Descent, NewtonTrees
from .._fitting.losses import Loss, class_loss, target_loss
from .._fitting.outside import OutsideRecipe, weight_parameter
from .._fitting.stopping import Validation
from .._fitting.trees import check_directions, count_features
from .._sampling import plans
from .._sampling.by_class import ClassSampler
from .._sampling.strategy import require_two_classes
from .._typing import Floats
from .additive import AdditiveClassifier, AdditiveEnsemble
from .base import parameters, public
from .rounds import Rounds, RoundsRegressor
from .tree import DecisionTreeRegressor, TreeLimits

_OUT_OF_BAG_ATTRIBUTES = ("oob_scores_", "oob_score_", "oob_improvement_")


@parameters
class GradientBoosting(AdditiveEnsemble, TreeLimits):
    _attributes = """
        estimators_ : ndarray of shape (n_estimators_, n_trees_per_iteration_)
            The fitted trees.
        n_estimators_, n_trees_per_iteration_, max_features_ : int
            The rounds kept, the trees in each, and the columns that a split tries.
        init_ : estimator or "zero"
            Where the scores start.
        oob_scores_, oob_improvement_, oob_score_ : ndarray, ndarray, float
            With `subsample` below 1: after each round, the mean loss of the rows that
            it left out; its fall from the round before; and its last value.
        """

    _: KW_ONLY
    n_estimators: int = 100
    learning_rate: float = 0.1
    subsample: float = 1.0
    max_depth: int | None = 3
    l1_regularization: float = 0.0
    l2_regularization: float = 0.0
    max_bins: int = 255
    init: Any = None
    warm_start: bool = False
    n_jobs: int | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        monitor: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        groups: Any = None,
    ) -> Self:
        with self._training(X, y, sample_weight) as data:
            self._fit(data, (X_val, y_val, sample_weight_val), groups, monitor=monitor)
        return self

    fit.__doc__ = str(Rounds.fit.__doc__).replace(
        "X_val, y_val",
        """monitor : callable, default=None
            Called after each round with its index, this estimator as fitted so far, and
            a dict that has the rows' "raw_predictions". Returning True ends the fit.
        X_val, y_val""",
    )

    def _loss(self, data: TrainingData) -> Loss:
        raise NotImplementedError

    def _sampler(self, data: TrainingData) -> tuple[ClassSampler, Floats | None]:
        """Also, by what factor training weighs each class."""
        share = float(self.subsample)
        return plans.random_rows(data.n_rows, data.weights, share, False), None

    def _default_member(self) -> Any:
        limits = {part.name: getattr(self, part.name) for part in fields(TreeLimits)}
        return DecisionTreeRegressor(**limits)

    def _given_member(self) -> Any:
        return None

    def _is_warm(self) -> bool:
        return self.warm_start and self.__sklearn_is_fitted__()

    def _draw_seed(self) -> int:
        """A warm start must hold out the same rows again."""
        if not self._is_warm() or isinstance(self.random_state, Integral):
            self._seed = super()._draw_seed()
        return self._seed

    def _boost(
        self,
        data: TrainingData,
        seed: int,
        validation: Validation | None,
        monitor: Any = None,
    ) -> None:
        loss, self.estimator_ = self._loss(data), self._default_member()
        check_directions(self.monotonic_cst, data, data.X.n_columns)
        data.max_bins, given_weights = self.max_bins, data.weights
        sampler, factors = self._sampler(data)
        targets, weights = data.targets.ravel().astype(np.float64), given_weights
        if factors is not None:
            weights = factors[data.targets] * (1 if weights is None else weights)
        constant = loss.start(targets, weights)
        if self._is_warm():
            self._check_warm_start(data, loss)
        else:
            self._begin(data, loss, constant, seed)
        model, first = self._model, len(self)

        watchers: list[Any] = []
        if validation:
            stopper = self._loss_stopper(validation, model, loss, factors)
            watchers.append(stopper)
            for index, weight in enumerate(model.weights):
                if stopper.is_done(model.members, 0.0, weight, index):
                    return
        if first == self.n_estimators:
            return
        scores = model.scores(data.X) if first else model.start(data.X)
        # Weights below 1 on average are shares and not counts; a penalty would swamp them.
        unit = loss.curvature_unit(constant)
        unit *= 1.0 if data.weights is None else min(data.weights.mean(), 1.0)
        with (
            Team(count_jobs(self.n_jobs)) as team,
            self._progress(self.n_estimators - first) as on_round,
        ):
            rule = Descent(
                loss,
                targets,
                weights,
                scores,
                self.learning_rate,
                team,
                self.subsample < 1,
            )
            trainer = NewtonTrees(rule, data, self.get_params(deep=False), unit)
            if monitor:
                watchers.append(_Monitor(monitor, self, data, rule))
            before = dict(vars(self))
            rounds, _, _ = boost(
                trainer,
                rule,
                sampler,
                self.n_estimators - first,
                seed,
                on_round,
                watchers,
                first,
            )
        self.__dict__ = before
        if not validation or stopper.best_round > first:
            self._extend(rounds.members, rounds.errors, rule, 0)

    def _begin(
        self, data: TrainingData, loss: Loss, constant: Floats, seed: int
    ) -> None:
        """Become a model of no rounds."""
        init = None
        if hasattr(self.init, "fit"):
            if data.weights is not None and weight_parameter(self.init) is None:
                raise ValueError(
                    f"The initial estimator {type(self.init).__name__} does not support "
                    "sample weights. Choose another init."
                )
            trainer = OutsideRecipe(self.init).trainer(data, data.X.n_columns)
            stream = Stream(seed, 2**31 - 2)
            trainer.fit(
                plans.all_rows(data.n_rows, data.weights).draw(stream, 0), stream
            )
            init = trainer.finish()
        baseline = constant if self.init is None else np.zeros_like(constant)
        self._model = Additive(None, np.empty(0), loss.link, baseline, init)
        self.train_score_ = np.empty(0)
        for name in _OUT_OF_BAG_ATTRIBUTES:
            vars(self).pop(name, None)

    def _extend(self, trees: Any, losses: Any, rule: Descent, first: int) -> None:
        """Add rounds, which are the rule's from `first` on."""
        model, n_old, n_new = self._model, len(self), len(losses)
        self._model = replace(
            model,
            members=trees.join([model.members, trees]) if n_old else trees,
            weights=np.append(model.weights, np.full(n_new, rule.rate)),
        )
        self.train_score_ = np.append(self.train_score_, losses)
        old = [vars(self).pop(name, np.zeros(n_old)) for name in _OUT_OF_BAG_ATTRIBUTES]
        if new := rule.out_of_bag_losses[first : first + n_new + 1]:
            self.oob_scores_, self.oob_score_ = np.append(old[0], new[1:]), new[-1]
            self.oob_improvement_ = np.append(old[2], -np.diff(new))

    def _check_warm_start(self, data: TrainingData, loss: Loss) -> None:
        if self.n_estimators < len(self):
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"estimators_.shape[0]={len(self)} when warm_start==True"
            )
        has_same_classes = np.array_equal(data.classes, getattr(self, "classes_", None))
        if loss.link != self._model.link or not has_same_classes:
            raise ValueError(
                "warm_start needs the classes of the first fit, and a loss whose scores "
                "mean the same. Set warm_start=False to start anew."
            )

    def apply(self, X: Any) -> np.ndarray:
        """The leaf of each row in each round; for a classifier, in each of its trees."""
        features, trees = self._features(X), self.estimators_
        leaves = np.column_stack([tree.tree_.apply(features) for tree in trees.flat])
        return leaves.reshape(-1, *trees.shape) if is_classifier(self) else leaves

    @property
    def n_estimators_(self) -> int:
        return len(self)

    @property
    def n_trees_per_iteration_(self) -> int:
        return self._fitted().n_scores

    @property
    def max_features_(self) -> int:
        self._fitted()
        return count_features(self.estimator_.max_features, self.n_features_in_)

    @property
    def init_(self) -> Any:
        model = self._fitted()
        if model.init is not None:
            return model.init.estimators[0]
        if self.init == "zero":
            return "zero"
        outputs = to_outputs(model.link, model.baseline[None])[0]
        X = np.zeros((len(outputs), self.n_features_in_))
        if is_classifier(self):
            return DummyClassifier().fit(X, self.classes_, outputs)
        return DummyRegressor().fit(X, outputs)


class _Monitor:
    """A watcher that shows the user's callable the model so far."""

    def __init__(
        self, monitor: Any, model: GradientBoosting, data: TrainingData, rule: Descent
    ) -> None:
        self.monitor, self.model, self.rule, self.first = (
            monitor,
            model,
            rule,
            len(model),
        )
        model._note_data(data)

    def is_done(self, members: Any, error: float, weight: float) -> bool:
        index = len(self.model)
        self.model._extend(members, [error], self.rule, index - self.first)
        scores = {"raw_predictions": self.rule.scores.T.copy()}
        return bool(self.monitor(index, self.model, scores))

    def count_kept(self, n_rounds: int) -> int:
        return n_rounds


@public
class GradientBoostingClassifier(AdditiveClassifier, GradientBoosting):
    """A sum of trees that each take a regularised Newton step on a loss.

    Its probabilities are real rates, unless `class_weight` or `sampling_strategy`
    changes the classes. No step is longer than 8 times the learning rate.

    References
    ----------
    Friedman, "Greedy Function Approximation: A Gradient Boosting Machine", 2001.

    Chen and Guestrin, "XGBoost: A Scalable Tree Boosting System", 2016.
    """

    _families = ("gradient classifier", "balancing")

    _: KW_ONLY
    loss: str = "log_loss"
    gamma: float = 2.0
    sampling_strategy: Any = None

    def _loss(self, data: TrainingData) -> Loss:
        require_two_classes(data)
        return class_loss(self.loss, data.n_outputs, self.gamma)

    def _sampler(self, data: TrainingData) -> tuple[ClassSampler, Floats | None]:
        sampler = plans.stratified_rows(data, float(self.subsample), False)
        sizes, factors = np.array(sampler.drawn_sizes()), None
        if self.sampling_strategy is not None:
            sampler = plans.undersampling(data, self.sampling_strategy, False, sampler)
            factors = sampler.drawn_sizes() / sizes
        if self.class_weight is not None:
            own = balancing_factors(np.array(sampler.drawn_sizes()))
            if isinstance(self.class_weight, dict):
                own = data.class_factors(self.class_weight)
            data.weights = own[data.targets] * (
                1 if data.weights is None else data.weights
            )
            sampler.weights, factors = (
                data.weights,
                own * (1 if factors is None else factors),
            )
        return sampler, factors


@public
class GradientBoostingRegressor(RoundsRegressor, GradientBoosting):
    """A sum of trees that each take a regularised Newton step on a loss.

    References
    ----------
    Friedman, "Greedy Function Approximation: A Gradient Boosting Machine", 2001.

    Chen and Guestrin, "XGBoost: A Scalable Tree Boosting System", 2016.
    """

    _families = ("gradient regressor",)

    _: KW_ONLY
    loss: str = "squared_error"
    alpha: float = 0.9

    def _loss(self, data: TrainingData) -> Loss:
        return target_loss(self.loss, self.alpha)
