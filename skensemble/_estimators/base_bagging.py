"""The bases of baggers: ensembles that average any kind of member."""

from dataclasses import KW_ONLY, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if

from .._data.features import Features
from .._model.averaged_model import AveragedModel
from .._model.generic_members import GenericMembers
from .._model.links import log_probabilities
from .._sampling.folds import encode_groups
from .._training.averaging_loop import ColumnDraw
from .._training.learners.generic_learner import GenericLearner
from .._typing import Floats, Indices
from .adaboost import engine_tree_or_adaboost
from .base_averaging import BaseAveraging
from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from .decorators import parameters
from .member_list import MemberList
from .metadata_routing import asks_for_groups, groups_keyword, member_router, route
from .mixins import ClassificationMixin


class BaseBagging(BaseAveraging):
    """The base of averaging ensembles that take any member and route metadata."""

    _families = ("bagging",)
    _attributes = """
        estimators_features_ : list of ndarray
            The columns that each member sees. An assigned member keeps its columns.
        """

    def _default_member(self) -> Any:
        return (
            DecisionTreeClassifier() if is_classifier(self) else DecisionTreeRegressor()
        )

    def _engine_member(self, member: Any) -> Any:
        return engine_tree_or_adaboost(member)

    def _column_draw(self, n_columns: int) -> ColumnDraw:
        size = self.max_features
        if not isinstance(size, Integral):
            size = max(int(size * n_columns), 1)
        if size > n_columns:
            raise ValueError(
                f"max_features must be <= n_features ({n_columns}). Got {size}."
            )
        return ColumnDraw(int(size), self.bootstrap_features)

    def _generic_learner(self, member: Any) -> GenericLearner:
        return GenericLearner(
            member,
            counts_as_weights=not self._is_balanced,
            groups_keyword=groups_keyword(member),
        )

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the model. If the fit fails, the previous fit is kept.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None
            A weight acts as a number of copies of its row.
        groups : array-like of shape (n_samples,), default=None
            Rows that belong together, such as one customer's. Each bag leaves out whole
            groups, so that out-of-bag scores hold for new groups. A member that takes
            `groups` gets those of its rows.
        **fit_params
            With metadata routing on, the metadata that the members' `fit` has
            requested. A value with an entry for each row is cut to the rows of each
            bag.

        Returns
        -------
        self
        """
        with self._training(X, y, sample_weight, groups=groups) as data:
            data.set_groups(encode_groups(groups, data.given_X.n_rows))
            if groups is not None and asks_for_groups(self._member()):
                fit_params["groups"] = groups
            self._fit(data, route(self, "fit", fit_params)[1] if fit_params else None)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """The metadata that this ensemble takes, for itself and for its members."""
        own = super().get_metadata_routing()
        return member_router(type(self).__name__, own, self._member())

    def _model_for(self, caller: str, params: dict[str, Any]) -> AveragedModel:
        """The model, with members that get the routed metadata when they predict."""
        model = self._fitted()
        if not params:
            return model
        callee, routed = route(self, caller, params)
        if not isinstance(model.members, GenericMembers):  # Engine trees take none.
            return model
        return replace(model, members=model.members.calling(callee, routed))

    def _answer(self, caller: str, X: Any, params: dict[str, Any]) -> Floats:
        """The ensemble's outputs, for the public method named `caller`."""
        return self._mean(self._model_for(caller, params), self._features(X))

    @property
    def estimators_features_(self) -> list[Indices]:
        return MemberList(
            np.arange(self.n_features_in_, dtype=np.int32)
            if columns is None
            else columns
            for columns in self._fitted().columns
        )

    @estimators_features_.setter
    def estimators_features_(self, given: list[Indices]) -> None:
        """Code for scikit-learn assigns this with `estimators_`, so accept it."""
        own = self.estimators_features_
        if len(given) < len(own) or not all(map(np.array_equal, own, given)):
            raise ValueError(
                "estimators_features_ must be the columns that the members were fitted "
                "on. Assign estimators_ alone: each member brings its own columns."
            )


class BaseBaggingClassifier(ClassificationMixin, BaseBagging):
    """The base of bagging classifiers. A subclass declares `class_weight`."""

    def predict_proba(self, X: Any, **params: Any) -> Floats:
        """Predict the probability of each class. `params` are routed to the members."""
        return self._answer("predict_proba", X, params)

    def predict_log_proba(self, X: Any, **params: Any) -> Floats:
        """Return the logarithm of `predict_proba`."""
        return log_probabilities(self._answer("predict_log_proba", X, params))

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """Predict the class with the highest `predict_proba`, for each row."""
        return self._labels(self.predict_proba(X, **params))

    def _has_decision_function(self) -> bool:
        member = self.estimator_ if self.__sklearn_is_fitted__() else self._member()
        return hasattr(member, "decision_function")

    @available_if(_has_decision_function)
    def decision_function(self, X: Any, **params: Any) -> Floats:
        """Combine the members' `decision_function`. `params` are routed to them."""
        model = self._model_for("decision_function", params)
        return self._decision(model.members, self._features(X))

    def _decision(self, members: Any, X: Features) -> Floats:
        decisions = (members.decision(i, X) for i in range(len(members)))
        return sum(decisions, np.zeros(1)) / len(members)


@parameters
class BaseBalancedBagging(BaseBaggingClassifier):
    """The base of baggers that rebalance each bag. A subclass implements `_sampler`."""

    _families = ("balancing",)
    _is_balanced = _constrains_members = True

    estimator: Any = None
    n_estimators: int = 10
    _: KW_ONLY
    balancing_schedule: str = "uniform"
    max_features: float = 1.0
    bootstrap_features: bool = False
    class_weight: Any = None
    monotonic_cst: Any = None

    def _default_member(self) -> Any:
        return DecisionTreeClassifier(criterion="hellinger")
