"""The base of all ensembles that average independent members."""

import warnings
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from .._data.features import Features
from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import RandomStream
from .._model.averaged_model import AveragedModel
from .._model.forest import to_shares
from .._model.generic_members import GenericMembers
from .._model.links import squeeze_single
from .._sampling import plans
from .._sampling.bag import Sampler
from .._sampling.class_sampler import ClassSampler
from .._sampling.class_weights import ClassWeightSampler
from .._sampling.folds import encode_groups
from .._sampling.history import DrawHistory, GroupHistory
from .._training.averaging_loop import (
    Backend,
    ColumnDraw,
    FitContext,
    LocalBackend,
    fit_average,
)
from .._training.learners.protocols import source_of
from .._training.out_of_fold_features import target_encoders
from .._typing import Floats, Indices
from .base_ensemble import BaseEnsemble
from .decorators import parameters
from .member_list import MemberList
from .out_of_bag import rarely_unseen_rows, require_heavy_rows, require_unseen_rows
from .reassembly import note_origins, reassemble

_OUT_OF_BAG_ATTRIBUTES = ("oob_score_", "oob_decision_function_", "oob_prediction_")


@parameters
class BaseAveraging(BaseEnsemble[AveragedModel]):
    """The base of forests and baggers. A subclass picks a member and a `_sampler`."""

    __metadata_request__fit: ClassVar = {"groups": True}
    _has_warm_start = True
    _is_balanced: ClassVar[bool] = False  # its sampler changes the class sizes
    _oversamples: ClassVar[bool] = False  # and does so by adding rows
    _has_plain_mean: ClassVar[bool] = True  # False if it overrides `_mean`
    _attributes = """
        estimators_samples_ : list of ndarray
            The rows that each member saw, as often as they were drawn. Parents of
            synthetic rows count as seen. With `groups`, a row is out of bag if no row
            of its group is listed.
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

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> Self:
        """Fit the model. If the fit fails, the previous fit is kept.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, n_features)
            NaN marks a missing value.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None
            A weight acts as a number of copies of its row, and 0 drops the row.
        groups : array-like of shape (n_samples,), default=None
            Rows that belong together, such as one customer's. Each bag leaves out whole
            groups, so that out-of-bag scores hold for new groups.

        Returns
        -------
        self
        """
        with self._training(X, y, sample_weight, groups=groups) as data:
            data.set_groups(encode_groups(groups, data.given_X.n_rows))
            self._fit(data)
        return self

    def _sampler(self, data: TrainingData) -> Sampler:
        """What draws the bags. The default reads `max_samples` and `bootstrap`."""
        return plans.plain_bags(data, self.max_samples, self.bootstrap)

    def _column_draw(self, n_columns: int) -> ColumnDraw:
        """How each member's columns are drawn. By default it sees all."""
        return ColumnDraw(n_columns, replace=False)

    def _earlier_seed(self) -> int:
        return self._model.histories[-1].seed

    def _histories(self) -> list[DrawHistory]:
        return self._fitted().histories

    def _weighted_sampler(self, data: TrainingData) -> Sampler:
        """Apply class weights before a plain draw, or after a balanced one."""
        class_weight = self._class_weight()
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
            self._check_warm_start(data)
            self._check_same_kind(earlier, earlier_member, learner.on_engine, data)
        if learner.on_engine:
            data.drop_constant_weights()
        sampler = self._weighted_sampler(data)

        n_new = self.n_estimators - (len(earlier.members) if earlier else 0)
        if n_new:
            columns = self._column_draw(data.X.n_columns)
            context = FitContext(data, learner, sampler, columns, self._draw_seed())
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
            means = backend.out_of_bag(self._terms(data.given_groups), data)
            self._score_out_of_bag(self._from_means(means), data)

    def _terms(self, groups: Indices | None = None) -> AveragedModel:
        """The model for out-of-bag use, whose members can be averaged in any subset.

        A member counts as having seen the whole group of each of its rows. By default
        the groups are those of the last fit that had any, without rows of weight 0.
        """
        model = self._model
        for history in reversed(model.histories):
            groups = history.groups() if groups is None else groups
        if groups is None:
            return model
        views = [GroupHistory(**vars(h), codes=groups) for h in model.histories]
        return replace(model, histories=[*views])

    def _from_means(self, means: Floats) -> Floats:
        """Turn each row's mean of some of the `_terms` into the ensemble's outputs."""
        return means

    def _check_same_kind(
        self,
        earlier: AveragedModel,
        earlier_member: Any,
        on_engine: bool,
        data: TrainingData,
    ) -> None:
        """Refuse a warm start that would mix unlike members, or out-of-bag rows."""
        kinds = {
            type(self._engine_member(m)) for m in (earlier_member, self.estimator_)
        }
        was_on_engine = not isinstance(earlier.members, GenericMembers)
        if on_engine != was_on_engine or (on_engine and len(kinds) > 1):
            raise ValueError(
                "warm_start cannot add members of another kind. Restore the earlier "
                "estimator, or set warm_start=False to start anew."
            )
        if self.oob_score and not all(h.is_of(data) for h in earlier.histories):
            raise ValueError(
                "oob_score with warm_start needs the same rows, in the same order and "
                "with the same groups, at each fit. Set one of the two to False."
            )

    def _check_out_of_bag(self, sampler: ClassSampler, data: TrainingData) -> None:
        is_plain = sampler.labels is None
        if is_plain and not sampler.is_random:
            raise ValueError(
                "Out of bag estimation only available if bootstrap=True or max_samples "
                "leaves rows out. Set oob_score=False and cross-validate instead."
            )
        advice = "Set oob_score=False and cross-validate instead."
        if data.groups is not None:
            advice = (
                "A row is out of bag only if its whole group is, which needs two or "
                f"more groups of each class, and bags that leave groups out. {advice}"
            )
        words = "oob_score", advice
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
            self.oob_prediction_ = squeeze_single(outputs)
            metric, predicted = r2_score, squeeze_single(scored[is_known])
        else:
            self.oob_decision_function_ = outputs
            metric = accuracy_score
            predicted = data.classes[scored[is_known].argmax(axis=1)]
        metric = self.oob_score if callable(self.oob_score) else metric
        self.oob_score_ = (
            metric(data.y[is_known], predicted) if is_known.any() else np.nan
        )

    def _out_of_bag_outputs(
        self, data: TrainingData, needs_groups: bool = False
    ) -> Floats | None:
        """Out-of-bag outputs for the training rows, or None if they are unreliable.

        After a fit with groups, they are from the members that saw no row of the group.
        """
        history = self._model.histories[0]
        if needs_groups and history.groups() is None:
            return None
        if not self._has_plain_mean or history.kept is not None:
            return None
        # Target statistics of the rows in a bag include the targets of out-of-bag rows.
        if target_encoders(self._model):
            return None
        is_thin = rarely_unseen_rows(history.sampler, len(self), data)
        if is_thin is None:
            return None
        outputs = self._terms().out_of_bag(self._read(data.X.given, self._schema))
        return None if np.isnan(outputs[is_thin]).any() else outputs

    def _bag_shares(self, data: TrainingData) -> Floats:
        """Draw the bags again, and return each class's mean share of their weight."""
        sampler, seed = self._weighted_sampler(data), self._model.histories[0].seed
        totals = np.zeros(data.n_outputs)
        for index in range(len(self)):
            source, bag = source_of(
                sampler.draw(RandomStream(seed, index), index), data
            )
            labels = source.targets[bag.origins()]
            totals += to_shares(np.bincount(labels, bag.weights, data.n_outputs))
        return to_shares(totals)

    def _outputs(self, X: Features) -> Floats:
        return self._mean(self._model, X)

    def _mean(self, model: AveragedModel, X: Features) -> Floats:
        return model.mean(X, self.n_jobs)

    def _assign_members(self, members: list[Any]) -> None:
        self._model, self._schema, known = reassemble(self, members)
        self._cache_members(known)
        for name in _OUT_OF_BAG_ATTRIBUTES:  # They describe the earlier members.
            self.__dict__.pop(name, None)

    def _cache_members(self, known: list[Any]) -> MemberList:
        members = super()._cache_members(known)
        note_origins(self, self._model, members)
        return members

    @property
    def estimators_samples_(self) -> list[Indices]:
        return list(self._fitted().seen())

    @property
    def feature_importances_(self) -> Floats:
        return self._fitted().members.importances()
