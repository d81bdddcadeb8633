"""The fitting of gradient boosting: initial scores, rounds and warm start."""

from collections.abc import Callable
from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from .._data.features import Features
from .._data.targets import warn_of_other_order
from .._data.training_data import TrainingData
from .._engine.common.thread_pool import ThreadPool
from .._model.additive_model import AdditiveModel
from .._model.links import LINKS
from .._model.members import Members
from .._parallel import count_jobs
from .._sampling.class_sampler import ClassSampler
from .._training.auto_settings import resolve_auto
from .._training.boosting_loop import Callback, boost
from .._training.early_stopping import ValidationSet
from .._training.gradient_rows import TrainingRows
from .._training.gradient_sampling import DrawSizes
from .._training.gradient_step import (
    GradientStep,
    GradientTreeTrainer,
)
from .._training.init_estimator import fit_init
from .._training.learners.tree_settings import TreeSettings, count_features
from .._training.losses import Loss
from .._training.round_scores import RoundReporter
from .._typing import Floats
from .base_boosting import BaseBoosting
from .decision_tree import TREE_PARAMETERS, DecisionTreeRegressor, TreeParametersMixin
from .decorators import parameters
from .offsets import check_offset, refuse_init_estimator

_OUT_OF_BAG_ATTRIBUTES = ("oob_scores_", "oob_score_", "oob_improvement_")


@parameters
class BaseGradientBoosting(BaseBoosting[AdditiveModel], TreeParametersMixin):
    """A subclass implements `_loss` and `_sampler`."""

    _families = ("gradient",)
    _listed_first = TREE_PARAMETERS
    _has_regressors = _has_warm_start = True
    _attributes = """
        estimators_ : ndarray of shape (n_rounds, n_trees_per_round)
            The fitted trees.
        n_estimators_, n_trees_per_iteration_, max_features_ : int
            The numbers of rounds, of trees in a round, and of columns tried at a split.
        init_ : estimator or "zero"
            The estimator that gives the initial predictions.
        train_score_ : ndarray
            The mean training loss after each round, on the rows that it sampled. After
            a draw by gradient it is an estimate for all rows. If `loss` is a function,
            it is known only up to an added constant.
        oob_scores_, oob_improvement_, oob_score_ : ndarray, ndarray, float
            Only with a `subsample` below 1. The mean loss of the rows that each round
            left out, its decrease from the round before, and its last value.
        """

    _: KW_ONLY
    n_estimators: int = 100
    learning_rate: float = 0.1
    subsample: Any = "auto"
    min_samples_leaf: Any = "auto"
    l1_regularization: float = 0.0
    l2_regularization: Any = "auto"
    max_bins: int = 255
    combine_categories: bool = False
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
        offset: Any = None,
        offset_val: Any = None,
        callback: Any = None,
    ) -> Self:
        with self._training(X, y, sample_weight, groups=groups, offset=offset) as data:
            self._set_offset(data, offset, sample_weight, X_val, offset_val)
            self._fit(
                data,
                (X_val, y_val, sample_weight_val),
                groups,
                callback=callback,
                monitor=monitor,
                offset_val=(offset_val, sample_weight_val),
            )
        return self

    fit.__doc__ = str(BaseBoosting.fit.__doc__).replace(
        "X_val, y_val",
        """monitor : callable, default=None
            Called after each round with its index, this estimator as fitted so far, and
            a dict that has the rows' "raw_predictions". Returning True ends the fit.
        X_val, y_val""",
    )
    fit.__doc__ = fit.__doc__.replace(
        "groups : ",
        """offset, offset_val : array-like of shape (n_samples,), default=None
            A known part of each row's raw score, such as the logarithm of its exposure,
            for X and for `X_val`. With more than two classes, it has a column for each.
            The predictions then need an offset too.
        groups : """,
    )

    def _set_offset(
        self,
        data: TrainingData,
        offset: Any,
        weights: Any,
        X_val: Any,
        offset_val: Any,
    ) -> None:
        """Give the training rows their offset, before any are held out."""
        if offset is None and offset_val is None:
            return
        if offset is None or (X_val is None) != (offset_val is None):
            raise ValueError(
                "offset_val is the offset of the rows of X_val. Give it if, and only "
                "if, fit gets both offset and X_val."
            )
        refuse_init_estimator(self._has_init_estimator())
        warn_of_other_order(X_val=X_val, offset_val=offset_val)
        shape = data.n_rows, data.n_outputs if data.n_outputs > 2 else 1
        link = self._loss(data).link
        data.set_offset(check_offset(offset, "offset", shape, link, weights))

    def _has_init_estimator(self) -> bool:
        return not (self.init is None or isinstance(self.init, str))

    def _loss(self, data: TrainingData) -> Loss:
        raise NotImplementedError

    def _sampler(self, data: TrainingData) -> tuple[ClassSampler, Floats | None]:
        """The sampler, and the factor by which training weighs each class, if any."""
        raise NotImplementedError

    def _default_member(self) -> Any:
        return DecisionTreeRegressor(**self._tree_parameters())

    def _given_member(self) -> Any:
        return None

    def _undersamples(self) -> bool:
        """Whether the rounds see other class shares than those of the data."""
        return False

    def _share(self) -> float:
        """The share of the rows that a round draws at random."""
        return 1.0 if self.subsample == "auto" else float(self.subsample)

    def _draw_sizes(
        self, data: TrainingData, settings: TreeSettings
    ) -> DrawSizes | None:
        """The sizes of a draw by gradient, or None if the rounds make no such draw."""
        return None

    def _size_names(self) -> tuple[str, str]:
        return "n_estimators", "estimators_.shape[0]"

    def _earlier_seed(self) -> int:
        return self._seed

    def _draw_seed(self) -> int:
        self._seed: int = super()._draw_seed()  # A warm start holds out the same rows.
        return self._seed

    def _boost(
        self,
        data: TrainingData,
        seed: int,
        validation: ValidationSet | None,
        monitor: Any = None,
        offset_val: tuple[Any, Any] = (None, None),
        rows_of: Callable[..., TrainingRows] = TrainingRows,
        sample_of: Callable[[Any], TrainingData] = lambda data: data,
        *,
        reporter: RoundReporter,
    ) -> None:
        """`offset_val` comes with `sample_weight_val`, both as `fit` got them.

        `rows_of` and `sample_of` are for rows that are on other machines.
        """
        if not (monitor is None or callable(monitor)):
            raise TypeError(f"monitor must be a callable or None. Got {monitor!r}.")
        loss = self._loss(data)
        reporter.error_factor = loss.deviance_factor
        if validation and offset_val[0] is not None:
            validation = _with_offset(validation, *offset_val, data, loss)
        # Constant weights matter only to the penalties, and only if they are above 1.
        is_penalized = self.l1_regularization or self.l2_regularization
        if data.weights is not None and not (is_penalized and data.weights[0] > 1):
            data.drop_constant_weights()
        sampler, factors = self._sampler(data)
        sample, offset = sample_of(data), data.X.offset
        if offset is not None and data.classes is None:
            # Settings and target statistics should follow what is left to learn.
            y, weights = loss.remove_offset(offset[:, 0], data.y, data.observed.weights)
            sample = data.for_regressors(y)
            data.encode_for(sample.targets, weights)
        tree, l2, loss = resolve_auto(
            self._tree_parameters(),
            self.l2_regularization,
            loss,
            sample,
            sampler.drawn_sizes(),
        )
        self.estimator_ = DecisionTreeRegressor(**tree)
        settings = TreeSettings(**tree, criterion="newton")
        settings.check(data)
        rows = rows_of(data, factors, self._draw_sizes(data, settings))
        constant = rows.start(loss)
        if self._is_warm():
            self._check_warm_start(data)
            self._check_same_scores(loss, offset is not None)
            if len(self.train_score_):
                loss.resume(self.train_score_[-1])
        else:
            self._begin(data, loss, constant, seed)
        model, first, n_new = self._model, len(self), self.n_estimators - len(self)

        callbacks: list[Callback] = []
        if validation:
            early_stopping = self._early_stopping_on_loss(
                validation, model, loss, factors
            )
            callbacks.append(early_stopping)
            for index, weight in enumerate(model.weights):
                if early_stopping.is_done(model.members, 0.0, weight, index):
                    return
        if not n_new:
            return
        if self.combine_categories:
            data.combine_categories()
        n_threads = rows.make_bins(self.max_bins, count_jobs(self.n_jobs))
        with ThreadPool(n_threads) as pool, self._progress(n_new) as on_round:
            rule = GradientStep(loss, self.learning_rate, pool, self._share() < 1)
            trees = GradientTreeTrainer(
                rule,
                data,
                settings,
                self.l1_regularization,
                l2,
                loss.hessian_unit(constant, offset, data.observed.weights),
                on_edges=rows.are_drawn,
            )
            trainer, bags = rows.connect(trees, sampler, model, seed)
            if self._undersamples():
                trees.members.expect_biased_bags()
            if monitor is not None:
                self._note_data(data)
                callbacks.append(_Monitor(monitor, self, rule, rows))
            unmonitored = dict(vars(self))
            rounds, _, _ = boost(
                trainer,
                rule,
                bags,
                n_new,
                seed,
                on_round,
                callbacks,
                first,
                reporter=reporter,
            )
        self.__dict__ = unmonitored
        if not validation or early_stopping.best_round > first:
            self._extend(rounds.members, rounds.errors, rule, 0)

    def _begin(
        self, data: TrainingData, loss: Loss, constant: Floats, seed: int
    ) -> None:
        """Start a new model with no rounds."""
        init = fit_init(self.init, data, seed) if self._has_init_estimator() else None
        baseline = constant if self.init is None else np.zeros_like(constant)
        self._model = AdditiveModel.without_rounds(loss.link, baseline, init)
        self._model.needs_offset = data.X.offset is not None
        self.train_score_ = np.empty(0)
        for name in _OUT_OF_BAG_ATTRIBUTES:
            self.__dict__.pop(name, None)

    def _extend(
        self, trees: Members, losses: Any, rule: GradientStep, first: int
    ) -> None:
        """Append rounds. `first` is their position in the rule's record of losses."""
        model, n_old, n_new = self._model, len(self), len(losses)
        self._model = replace(
            model,
            members=trees.join([model.members, trees]) if n_old else trees,
            weights=np.append(model.weights, np.full(n_new, rule.rate)),
        )
        new_scores = self._new_train_scores(losses, rule)
        self.train_score_ = np.append(self.train_score_, new_scores)
        scores, last, falls = (
            self.__dict__.pop(name, np.zeros(n_old)) for name in _OUT_OF_BAG_ATTRIBUTES
        )
        if rule.out_of_bag_losses:
            before, *new = rule.out_of_bag_losses[first : first + n_new + 1]
            before = before if np.ndim(last) else float(last)
            self.oob_scores_, self.oob_score_ = np.append(scores, new), new[-1]
            self.oob_improvement_ = np.append(falls, -np.diff(new, prepend=before))

    def _new_train_scores(self, losses: Any, rule: GradientStep) -> Floats:
        return losses

    def _check_same_scores(self, loss: Loss, has_offset: bool) -> None:
        if has_offset != self._model.needs_offset:
            raise ValueError(
                "warm_start needs an offset if, and only if, the first fit had one. "
                "Set warm_start=False to start anew."
            )
        if loss.link.name != self._model.link:
            raise ValueError(
                "warm_start needs a loss whose scores mean the same as in the first "
                "fit. Set warm_start=False to start anew."
            )

    def _prediction_threads(self, X: Features) -> int:
        return 1 if X.n_rows < 100 else count_jobs(self.n_jobs)

    def apply(self, X: Any) -> np.ndarray:
        """Return the leaf of each row in each round; for a classifier, in each tree."""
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
        outputs = LINKS[model.link].to_outputs(model.baseline[None])[0]
        X = np.zeros((len(outputs), self.n_features_in_))
        if is_classifier(self):
            return DummyClassifier().fit(X, self.classes_, outputs)
        return DummyRegressor().fit(X, outputs)


def _with_offset(
    rows: ValidationSet, offset: Any, weights: Any, data: TrainingData, loss: Loss
) -> ValidationSet:
    assert data.X.offset is not None
    shape = rows.X.n_rows, data.X.offset.shape[1]
    offset = check_offset(offset, "offset_val", shape, loss.link, weights)
    return rows._replace(X=rows.X.with_offset(offset))


class _Monitor:
    """A callback that shows the user's `monitor` the model as fitted so far."""

    def __init__(
        self,
        monitor: Any,
        model: BaseGradientBoosting,
        rule: GradientStep,
        rows: TrainingRows,
    ) -> None:
        self.monitor, self.model, self.rule = monitor, model, rule
        self.rows, self.first = rows, len(model)

    def is_done(self, members: Members, error: float, weight: float) -> bool:
        index = len(self.model)
        self.model._extend(members, [error], self.rule, index - self.first)
        scores = {"raw_predictions": self.rows.scores_after(members, self.rule)}
        return bool(self.monitor(index, self.model, scores))

    def count_kept(self, n_rounds: int) -> int:
        return n_rounds
