"""The base of averaging ensembles that take any member, and pass metadata to it."""

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if

from .._data.features import Features
from .._training.averaging_loop import AveragedModel
from .._training.learners.generic_learner import GenericLearner
from .._typing import Floats, Indices
from .adaboost import AdaBoostClassifier, AdaBoostRegressor
from .base import (
    ClassificationMixin,
    RegressionMixin,
    as_targets,
    logarithm,
    parameters,
)
from .base_averaging import BaseAveraging
from .base_ensemble import engine_tree, marks_categories
from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from .member_list import MemberList
from .metadata_routing import member_router, route


class AnyMemberEnsemble(BaseAveraging):
    _attributes = """
        estimators_features_ : list of ndarray
            The columns that each member sees. They follow an assigned member.
        """

    def _default_member(self) -> Any:
        return (
            DecisionTreeClassifier() if is_classifier(self) else DecisionTreeRegressor()
        )

    def _engine_member(self, member: Any) -> Any:
        if type(member) not in (AdaBoostClassifier, AdaBoostRegressor):
            return engine_tree(member)
        is_plain = (
            getattr(member, "class_weight", None) is None
            and member.n_iter_no_change is None
            and not marks_categories(member)
            and engine_tree(member._member()) is not None
        )
        return clone(member) if is_plain else None

    def _generic_learner(self, member: Any) -> GenericLearner:
        return GenericLearner(member, counts_as_weights=not self._is_balanced)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit the model. If that fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None
            A weight acts as a number of copies of its row.
        **fit_params
            With metadata routing on, what the members' `fit` has asked for. A value
            with an entry for each row follows the rows into each bag.

        Returns
        -------
        self
        """
        with self._training(X, y, sample_weight) as data:
            self._fit(data, route(self, "fit", fit_params)[1] if fit_params else None)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """The metadata that this ensemble takes, for itself and for its members."""
        own = super().get_metadata_routing()
        return member_router(type(self).__name__, own, self._member())

    def _model_for(self, caller: str, params: dict[str, Any]) -> AveragedModel:
        """The model, with members that pass on the metadata."""
        model = self._fitted()
        if not params:
            return model
        callee, routed = route(self, caller, params)
        return replace(model, members=model.members.calling(callee, routed))

    def _answer(self, caller: str, X: Any, params: dict[str, Any]) -> Floats:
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
        """Scripts for scikit-learn set this too. As there, a surplus is ignored."""
        own = self.estimators_features_
        if len(given) < len(own) or not all(map(np.array_equal, own, given)):
            raise ValueError(
                "estimators_features_ must be the columns that the members were fitted "
                "on. Assign estimators_ alone: each member brings its own columns."
            )


@parameters
class AnyMemberClassifier(ClassificationMixin, AnyMemberEnsemble):
    _: KW_ONLY
    class_weight: Any = None

    def predict_proba(self, X: Any, **params: Any) -> Floats:
        """The probability of each of `classes_`. `params` are routed to the members."""
        return self._answer("predict_proba", X, params)

    def predict_log_proba(self, X: Any, **params: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return logarithm(self._answer("predict_log_proba", X, params))

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """The class with the highest `predict_proba`, for each row."""
        return self._labels(self.predict_proba(X, **params))

    def _has_decision_function(self) -> bool:
        member = getattr(self, "estimator_", None)
        return hasattr(
            self._member() if member is None else member, "decision_function"
        )

    @available_if(_has_decision_function)
    def decision_function(self, X: Any, **params: Any) -> Floats:
        """The members' joint `decision_function`. `params` are routed to them."""
        model = self._model_for("decision_function", params)
        return self._decision(model.members, self._features(X))

    def _decision(self, members: Any, X: Features) -> Floats:
        decisions = (members.decision(i, X) for i in range(len(members)))
        return sum(decisions, np.zeros(1)) / len(members)


class BalancingClassifier(AnyMemberClassifier):
    _families = ("balancing",)
    _is_balanced = True


class AnyMemberRegressor(RegressionMixin, AnyMemberEnsemble):
    def predict(self, X: Any, **params: Any) -> Floats:
        """The predicted targets of each row. `params` are routed to the members."""
        return as_targets(self._answer("predict", X, params))
