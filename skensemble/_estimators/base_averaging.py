"""The base of all ensembles that average independent members."""

import warnings
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from .._data.features import Features
from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import Stream
from .._model.forest import to_shares
from .._sampling.bag import Sampler
from .._sampling.class_sampler import ClassSampler
from .._sampling.class_weights import ClassWeightSampler
from .._training.averaging_loop import (
    AveragedModel,
    Backend,
    ColumnDraw,
    FitContext,
    LocalBackend,
    fit_average,
)
from .._training.learners.generic_learner import GenericMembers
from .._training.learners.protocols import source_of
from .._training.out_of_fold_features import target_encoders
from .._typing import Floats, Indices
from .base import as_targets, parameters
from .base_ensemble import BaseEnsemble

_LEAST_UNSEEN_SHARE = 0.05
# A mean of fewer members is much noisier than the model that it stands in for.
_LEAST_UNSEEN_MEMBERS = 10
# A bootstrap draws by weight, so a heavy row is in nearly every bag. These are the
# shares of a class's weight that may be in rows which few members miss, or none.
_MOST_THIN_WEIGHT, _MOST_LOST_WEIGHT = 0.01, 0.05
_OUT_OF_BAG_ATTRIBUTES = ("oob_score_", "oob_decision_function_", "oob_prediction_")


@parameters
class BaseAveraging(BaseEnsemble):
    _is_balanced: ClassVar[bool] = False
    _attributes = """
        estimators_samples_ : list of ndarray
            The rows that each member saw, as often as they were drawn. Parents of
            synthetic rows count as seen.
        oob_score_ : float
            With `oob_score`, the score of the out-of-bag predictions.
        oob_decision_function_, oob_prediction_ : ndarray
            With `oob_score`, a classifier's or regressor's out-of-bag predictions. A
            row that every member saw has NaN.
        """

    _: KW_ONLY
    oob_score: Any = False
    n_jobs: int | None = None
    warm_start: bool = False

    def _sampler(self, data: TrainingData) -> Sampler:
        raise NotImplementedError

    def _column_draw(self, n_columns: int) -> ColumnDraw:
        return ColumnDraw(n_columns, replace=False)

    def _is_warm(self) -> bool:
        return self.warm_start and self.__sklearn_is_fitted__()

    def _weighted_sampler(self, data: TrainingData) -> Sampler:
        """Class weights enter a plain draw, and follow a balancing one."""
        class_weight = getattr(self, "class_weight", None)
        in_bags = self._is_balanced or class_weight == "balanced_subsample"
        if class_weight is not None and not in_bags:
            data.weigh_classes(class_weight)
        sampler = self._sampler(data)
        if self.oob_score:
            self._check_out_of_bag(sampler.class_sampler, data)
        if class_weight is not None and in_bags:
            return ClassWeightSampler(sampler, data, class_weight)
        return sampler

    def _fit(
        self,
        data: TrainingData,
        fit_params: dict[str, Any] | None = None,
        backend: Backend | None = None,
    ) -> None:
        backend = backend or LocalBackend(self.n_jobs)
        earlier: AveragedModel | None = self._model if self._is_warm() else None
        earlier_member = self.estimator_ if earlier else None
        learner = self._choose_member(fit_params)
        if earlier:
            self._check_warm_start(earlier, earlier_member, learner.on_engine, data)
        if learner.on_engine:
            data.drop_constant_weights()
        sampler = self._weighted_sampler(data)

        n_new = self.n_estimators - (len(earlier.members) if earlier else 0)
        if n_new:
            # Only an int can give the same seed again.
            draws_seed = not earlier or isinstance(self.random_state, Integral)
            seed = self._draw_seed() if draws_seed else self._model.histories[-1].seed
            context = FitContext(
                data, learner, sampler, self._column_draw(data.X.n_columns), seed
            )
            with self._progress(n_new) as on_members:
                self._model = fit_average(
                    context, self.n_estimators, earlier, backend, on_members
                )
        else:
            warnings.warn(
                "Warm-start fitting without increasing n_estimators does not fit new "
                "trees.",
                stacklevel=3,
            )
        for name in _OUT_OF_BAG_ATTRIBUTES:
            self.__dict__.pop(name, None)
        if self.oob_score:
            means = backend.out_of_bag(self._terms(), data)
            self._score_out_of_bag(self._from_means(means), data)

    def _terms(self) -> AveragedModel:
        """The model, with members whose outputs can be averaged over any subset."""
        return self._model

    def _from_means(self, means: Floats) -> Floats:
        """The ensemble's outputs, from each row's mean of some of the `_terms`."""
        return means

    def _check_warm_start(
        self,
        earlier: AveragedModel,
        earlier_member: Any,
        on_engine: bool,
        data: TrainingData,
    ) -> None:
        if self.n_estimators < len(earlier.members):
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"len(estimators_)={len(earlier.members)} when warm_start==True"
            )
        if data.classes is not None and not np.array_equal(data.classes, self.classes_):
            raise ValueError(
                "warm_start needs the classes of the first fit, "
                f"{self.classes_.tolist()}, but y has {data.classes.tolist()}. Set "
                "warm_start=False to start anew."
            )
        if data.classes is None and data.n_outputs != self.n_outputs_:
            raise ValueError(
                f"warm_start needs the {self.n_outputs_} targets of the first fit, but "
                f"y has {data.n_outputs}. Set warm_start=False to start anew."
            )
        kinds = {
            type(self._engine_member(m)) for m in (earlier_member, self.estimator_)
        }
        was_on_engine = not isinstance(earlier.members, GenericMembers)
        if on_engine != was_on_engine or (on_engine and len(kinds) > 1):
            raise ValueError(
                "warm_start cannot add members of another kind. Restore the earlier "
                "estimator, or set warm_start=False to start anew."
            )
        if self.oob_score and any(h.digest != data.digest for h in earlier.histories):
            raise ValueError(
                "oob_score with warm_start needs the same rows, in the same order, at "
                "each fit. Set one of the two to False."
            )

    def _check_out_of_bag(self, sampler: ClassSampler, data: TrainingData) -> None:
        is_plain = sampler.labels is None
        if is_plain and not any(sampler.steps):
            raise ValueError(
                "Out of bag estimation only available if bootstrap=True or max_samples "
                "leaves rows out. Set oob_score=False and cross-validate instead."
            )
        words = "oob_score", "Set oob_score=False and cross-validate instead."
        require_unseen_rows(sampler.unseen_shares(data.pools), data.classes, *words)
        require_heavy_rows(sampler, self.n_estimators, data, *words)

    def _score_out_of_bag(self, outputs: Floats, data: TrainingData) -> None:
        scored = outputs if data.kept is None else outputs[data.kept]
        is_known = ~np.isnan(scored[:, 0])
        if not is_known.all():
            warnings.warn(
                "Some inputs do not have OOB scores. This probably means too few "
                "estimators were used to compute any reliable oob estimates. Every "
                f"member saw {(~is_known).sum()} of the rows, and oob_score_ leaves "
                "them out. Raise n_estimators.",
                stacklevel=4,
            )
        if data.classes is None:
            self.oob_prediction_ = as_targets(outputs)
            metric, predicted = r2_score, as_targets(scored[is_known])
        else:
            self.oob_decision_function_ = outputs
            metric = accuracy_score
            predicted = data.classes[scored[is_known].argmax(axis=1)]
        metric = self.oob_score if callable(self.oob_score) else metric
        self.oob_score_ = (
            metric(data.y[is_known], predicted) if is_known.any() else np.nan
        )

    def _out_of_bag_outputs(self, data: TrainingData) -> Floats | None:
        """Out-of-bag outputs for the rows of `fit`, if they can stand for new rows'."""
        history = self._model.histories[0]
        is_plain_mean = type(self)._mean is BaseAveraging._mean
        if not is_plain_mean or history.kept is not None:
            return None
        # A row's own target is in the statistics of the rows that a member learnt from.
        if target_encoders(self._model):
            return None
        chances = history.sampler.unseen_chances()
        share = min(chances[pool].mean() for pool in data.pools)
        if share < max(_LEAST_UNSEEN_SHARE, _LEAST_UNSEEN_MEMBERS / len(self)):
            return None
        is_thin = chances * len(self) < _LEAST_UNSEEN_MEMBERS / 2
        weights = history.sampler.weights
        if _largest_share(is_thin, weights, data.pools) > _MOST_THIN_WEIGHT:
            return None
        outputs = self._model.out_of_bag(self._read(data.X.given, self._schema))
        return None if np.isnan(outputs[is_thin]).any() else outputs

    def _bag_shares(self, data: TrainingData) -> Floats:
        """Each class's share of the weight in the bags, which are drawn again."""
        sampler, seed = self._weighted_sampler(data), self._model.histories[0].seed
        totals = np.zeros(data.n_outputs)
        for index in range(len(self)):
            source, bag = source_of(sampler.draw(Stream(seed, index), index), data)
            labels = source.targets[bag.origins()]
            totals += to_shares(np.bincount(labels, bag.weights, data.n_outputs))
        return to_shares(totals)

    def _outputs(self, X: Features) -> Floats:
        return self._mean(self._model, X)

    def _mean(self, model: AveragedModel, X: Features) -> Floats:
        return model.mean(X, self.n_jobs)

    @property
    def estimators_samples_(self) -> list[Indices]:
        return list(self._fitted().seen())

    @property
    def feature_importances_(self) -> Floats:
        return self._fitted().members.importances()


def _largest_share(parts: np.ndarray, weights: Any, pools: list[Indices]) -> float:
    """Among the classes, the largest weighted mean of a share of each row."""
    return max(
        np.average(parts[pool], weights=None if weights is None else weights[pool])
        for pool in pools
        if weights is None or weights[pool].any()
    )


def require_heavy_rows(
    sampler: ClassSampler, n_members: int, data: TrainingData, use: str, mend: str
) -> None:
    """Refuse if the rows that are in every bag hold much of the weight."""
    if data.weights is None:
        return
    # That a small ensemble loses rows by chance is not the weights' doing.
    lost = (1 - sampler.unseen_chances()) ** max(n_members, 100)
    share = _largest_share(lost, data.weights, data.pools)
    if share > _MOST_LOST_WEIGHT:
        whole = "the weight" if data.classes is None else "a class's weight"
        raise ValueError(
            f"{use} is not available: the heaviest rows are in every bag, so it would "
            f"leave out {share:.0%} of {whole}. {mend}"
        )


def require_unseen_rows(shares: list[float], classes: Any, use: str, mend: str) -> None:
    """`shares` are, for each class, how much of it a member never sees."""
    for code, share in enumerate(shares):
        if share < _LEAST_UNSEEN_SHARE:
            rows = "rows"
            if classes is not None:
                rows += f" of class {classes.tolist()[code]!r}"
            raise ValueError(
                f"{use} is not available: a member sees {1 - share:.0%} of the {rows}, "
                f"which leaves too few out of bag. {mend}"
            )
