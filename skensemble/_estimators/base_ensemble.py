"""What all ensembles share: the choice of member, and showing the fitted ones."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, replace
from functools import cache
from typing import Any, ClassVar

import numpy as np
import sklearn.tree
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils import Tags, get_tags

from .._data.training_data import TrainingData
from .._training.averaging_loop import AveragedModel
from .._training.learners.generic_learner import GenericLearner, GenericMembers
from .._training.learners.monotonic_constraints import constraints_on
from .base import Estimator, parameters
from .decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from .member_list import MemberList
from .parameters.validation import ParameterError
from .reassembly import note_origins, reassemble

_OUR_TREES: dict[type, Any] = {
    DecisionTreeClassifier: DecisionTreeClassifier,
    DecisionTreeRegressor: DecisionTreeRegressor,
    sklearn.tree.DecisionTreeClassifier: DecisionTreeClassifier,
    sklearn.tree.DecisionTreeRegressor: DecisionTreeRegressor,
}


@cache
def _defaults(cls: Any) -> dict[str, Any]:
    return cls().get_params(deep=False)


def marks_categories(estimator: Any) -> bool:
    return np.ndim(getattr(estimator, "categorical_features", 0)) > 0


def engine_tree(estimator: Any) -> Any:
    """Our tree with the estimator's settings, or None if there is no such tree."""
    ours = _OUR_TREES.get(type(estimator))
    # Bins are shared, so a tree with categories of its own must make its own.
    if ours is None or marks_categories(estimator):
        return None
    tree = ours()
    for name, value in vars(estimator).items():
        if name in vars(tree):
            setattr(tree, name, value)
    if type(estimator) is ours:
        return tree
    for name, default in _defaults(estimator.__class__).items():
        value = getattr(estimator, name)
        if name in vars(tree):
            if not ours._parameter(name).constraint.accepts(value):
                return None
        elif type(value) is not type(default) or value != default:
            return None
    return tree


@parameters
class BaseEnsemble(Estimator):
    _has_regressors: ClassVar[bool] = False  # even if it is a classifier
    _attributes = """
        estimator_ : estimator
            The unfitted member.
        estimators_ : list of estimators
            The fitted members. A forest or bagger takes another list by assignment.
        """

    _: KW_ONLY
    random_state: Any = None
    verbose: int = 0

    def _default_member(self) -> Any:
        raise NotImplementedError

    def _given_member(self) -> Any:
        return self.estimator

    def _member(self) -> Any:
        given = self._given_member()
        return self._default_member() if given is None else given

    def _engine_member(self, member: Any) -> Any:
        """The member as one of our estimators, if it can run on the shared bins."""
        return engine_tree(member)

    def _generic_learner(self, member: Any) -> GenericLearner:
        raise NotImplementedError

    def _choose_member(self, fit_params: dict[str, Any] | None = None) -> Any:
        """Set `estimator_`, and return the recipe for its copies."""
        member = self._member()
        has_tags = isinstance(member, BaseEstimator)
        classifies = is_classifier(self) and not self._has_regressors
        if has_tags and (is_regressor if classifies else is_classifier)(member):
            task = "classifier" if classifies else "regressor"
            raise ParameterError(
                f"The 'estimator' parameter of {type(self).__name__} must be a "
                f"{task}. Got {member!r}."
            )
        is_given = member is self._given_member()
        self.estimator_ = clone(member) if is_given else member
        ours = None if fit_params else self._engine_member(self.estimator_)
        if ours is not None:
            return ours._learner()
        # Besides the engine, only SMOTE reads the kinds of the columns.
        if marks_categories(self) and not hasattr(self, "k_neighbors"):
            raise ParameterError(
                f"categorical_features of {type(self).__name__} cannot reach "
                f"{member!r}, which is fitted on X as it is. Set it on the member "
                "alone."
            )
        learner = self._generic_learner(self.estimator_)
        return replace(learner, fit_params=fit_params) if fit_params else learner

    def _check_targets(self, data: TrainingData) -> None:
        super()._check_targets(data)
        member = self._given_member()
        if isinstance(member, Estimator):
            member._check_targets(data)

    @property
    def estimators_(self) -> list[Any]:
        model = self._fitted()
        # Kept on the model, which stores its fields only and is replaced by each fit.
        if not hasattr(model, "public_members"):
            self._show_members([None] * len(model.members))
        return model.public_members

    @estimators_.setter
    def estimators_(self, members: Iterable[Any]) -> None:
        if not isinstance(self._fitted(), AveragedModel):
            raise AttributeError(
                f"estimators_ of {type(self).__name__} cannot be set: each member "
                "builds on the earlier ones. Fit it again with other parameters."
            )
        self._model, self._schema, shown = reassemble(self, list(members))
        self._show_members(shown)
        # They describe the earlier members.
        for name in ("oob_score_", "oob_decision_function_", "oob_prediction_"):
            self.__dict__.pop(name, None)

    def _show_members(self, shown: list[Any]) -> None:
        """`shown` has None for each member that is not yet an estimator."""
        model = self._model
        if isinstance(model.members, GenericMembers):
            shown = model.members.estimators
        else:
            columns = getattr(model, "columns", [None] * len(shown))
            shown = [
                self._public_member(model.members, *pair) if old is None else old
                for old, pair in zip(shown, enumerate(columns), strict=True)
            ]
        if isinstance(model, AveragedModel):
            note_origins(self, model, shown)
        model.public_members = MemberList(shown)

    def _public_member(self, members: Any, index: int, columns: Any) -> Any:
        member = self._engine_member(self.estimator_)
        if columns is not None:
            member.set_params(**constraints_on(member, columns, self.n_features_in_))
        model = members.member(index, columns)
        model.is_shown = True  # Not stored, so a copy of the member is free of it.
        return member._adopt(model, self, columns, int(members.seeds[index]))

    def __len__(self) -> int:
        return len(self._fitted().members)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        member = self._given_member()
        if isinstance(member, BaseEstimator):
            theirs = get_tags(member)
            tags.target_tags.multi_output &= theirs.target_tags.multi_output
            if self._engine_member(member) is None:
                tags.input_tags.allow_nan = theirs.input_tags.allow_nan
                tags.input_tags.sparse = theirs.input_tags.sparse
        return tags
