"""What all ensembles share: the choice of member, warm start and `estimators_`."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, replace
from numbers import Integral
from typing import Any, ClassVar, TypeVar

import joblib
import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils import Tags, get_tags

from .._data.features import Features
from .._data.training_data import TrainingData
from .._model.boosted_model import BoostedMembers
from .._model.forest import Forest
from .._model.generic_members import GenericMembers
from .._model.members import EnsembleModel
from .._sampling.history import DrawHistory
from .._training.learners.generic_learner import GenericLearner
from .._training.learners.member_constraints import constraints_on
from .._training.learners.protocols import Learner
from .._typing import Floats
from .base import PublicEstimator
from .decision_tree import BaseDecisionTree
from .decorators import parameters
from .engine_trees import engine_tree, marks_categories
from .member_list import MemberList
from .parameters.validation import ParameterError

Model = TypeVar("Model", bound=EnsembleModel)


@parameters
class BaseEnsemble(PublicEstimator[Model]):
    """The base of ensembles whose members are all copies of one estimator."""

    _listed_first: ClassVar[tuple[str, ...]] = (
        "categorical_features",
        "balancing_schedule",
    )
    _has_regressors: ClassVar[bool] = False  # as members, even in a classifier
    _has_warm_start: ClassVar[bool] = False  # it has the parameter `warm_start`
    _constrains_members: ClassVar[bool] = False  # they get its `monotonic_cst`
    _uses_smote: ClassVar[bool] = False  # SMOTE reads the column types
    _attributes = """
        estimator_ : estimator
            The unfitted member.
        estimators_ : list of estimators
            The fitted members. A forest or bagger takes another list by assignment.
        feature_importances_ : ndarray
            Each column's share of the total decrease in impurity, or the members'
            own measure.
        """

    _: KW_ONLY
    categorical_features: Any = "from_dtype"
    random_state: Any = None
    verbose: int = 0

    def _default_member(self) -> Any:
        raise NotImplementedError

    def _given_member(self) -> Any:
        return self.estimator

    def _member(self) -> Any:
        """The unfitted member: the user's `estimator`, or else the default."""
        given = self._given_member()
        return self._default_member() if given is None else given

    def _constrained(self, member: Any) -> Any:
        """A copy of the member under this ensemble's `monotonic_cst`, if it has one.

        Means, votes and medians of monotonic members are monotonic, since no member has
        a negative weight.
        """
        if not self._constrains_members or self.monotonic_cst is None:
            return member
        name, ours = type(self).__name__, self._engine_member(member)
        if ours is None:
            raise ParameterError(
                f"monotonic_cst of {name} cannot be guaranteed for {member!r}, which "
                "does not run on the engine. Give a decision tree as estimator, or set "
                "the member's own constraints instead."
            )
        for key, value in ours.get_params().items():
            if key.endswith("monotonic_cst") and value is not None:
                raise ParameterError(
                    f"{name} has both monotonic_cst and estimator__{key}. Set one of "
                    "them to None."
                )
        return ours.set_params(monotonic_cst=self.monotonic_cst)

    def _engine_member(self, member: Any) -> Any:
        """The member as one of our estimators, if it can run on the shared bins."""
        return engine_tree(member)

    def _generic_learner(self, member: Any) -> GenericLearner:
        """The learner for a member that does not run on the engine."""
        raise NotImplementedError

    def _choose_member(self, fit_params: dict[str, Any] | None = None) -> Learner:
        """Set `estimator_`, and return the learner that fits copies of it."""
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
        self.estimator_ = self._constrained(clone(member) if is_given else member)
        ours = None if fit_params else self._engine_member(self.estimator_)
        if ours is not None:
            return ours._learner()
        # Only the engine and SMOTE read the column types.
        if marks_categories(self) and not self._uses_smote:
            raise ParameterError(
                f"categorical_features of {type(self).__name__} cannot reach "
                f"{member!r}, which is fitted on X as it is. Set it on the member "
                "alone."
            )
        learner = self._generic_learner(self.estimator_)
        return replace(learner, fit_params=fit_params) if fit_params else learner

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in ("monotonic_cst", "interaction_cst") if self._is_warm() else ():
            now, before = (getattr(e, name, None) for e in (self, self.estimator_))
            if now is not None and joblib.hash(now) != joblib.hash(before):
                raise ParameterError(
                    f"warm_start keeps members that were fitted with {name}="
                    f"{before!r}, so {now!r} cannot be guaranteed. Restore it, or set "
                    "warm_start=False to start anew."
                )

    def _check_targets(self, data: TrainingData) -> None:
        super()._check_targets(data)
        member = self._given_member()
        if isinstance(member, BaseDecisionTree | BaseEnsemble):
            member._check_targets(data)

    def _given_sampler(self) -> Any:
        """The user's imbalanced-learn sampler, in a class that takes one."""
        return None

    def _schedule_length(self) -> int | None:
        """The number of members that a progressive `balancing_schedule` spans."""
        if self.balancing_schedule == "uniform":
            return None
        if advice := self._conflict_with_schedule():
            raise ParameterError(
                "balancing_schedule='progressive' needs exactly n_estimators "
                f"members, fitted at once. Set {advice}."
            )
        return self.n_estimators

    def _conflict_with_schedule(self) -> str | None:
        """The setting that would fix the number of members, if it is not fixed."""
        return "warm_start=False" if self._has_warm_start and self.warm_start else None

    def _is_warm(self) -> bool:
        return self._has_warm_start and self.warm_start and self.__sklearn_is_fitted__()

    def _earlier_seed(self) -> int:
        raise NotImplementedError

    def _draw_seed(self) -> int:
        """A warm start continues the earlier seed, which only an int gives again."""
        if self._is_warm() and not isinstance(self.random_state, Integral):
            return self._earlier_seed()
        return super()._draw_seed()

    def _size_names(self) -> tuple[str, str]:
        """What scikit-learn calls the numbers of wanted and of fitted members."""
        return "n_estimators", "len(estimators_)"

    def _check_warm_start(self, data: TrainingData) -> None:
        if self.n_estimators < len(self):
            wanted, fitted = self._size_names()
            raise ValueError(
                f"{wanted}={self.n_estimators} must be larger or equal to "
                f"{fitted}={len(self)} when warm_start==True"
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

    def _staged_outputs(self, X: Features) -> Iterator[Floats]:
        """The outputs of the first member, of the first two, and so on."""
        members, total = self._model.members, np.zeros(1)
        for member in range(len(members)):
            total = total + members.output(member, X)
            yield total / (member + 1)

    def _histories(self) -> list[DrawHistory]:
        """The record of the bags, in a class that has `estimators_samples_`."""
        return []

    @property
    def estimators_(self) -> Any:
        return self._public_members()

    @estimators_.setter
    def estimators_(self, members: Iterable[Any]) -> None:
        self._assign_members(list(members))

    def _public_members(self) -> Any:
        model = self._fitted()
        if model.public_members is None:
            self._cache_members([None] * len(model.members))
        return model.public_members

    def _assign_members(self, members: list[Any]) -> None:
        self._fitted()
        raise AttributeError(
            f"estimators_ of {type(self).__name__} cannot be set: each member "
            "builds on the earlier ones. Fit it again with other parameters."
        )

    def _cache_members(self, known: list[Any]) -> MemberList:
        """`known` has None for each member that is not yet a public estimator."""
        model = self._model
        if isinstance(model.members, GenericMembers):
            known = model.members.estimators
        model.public_members = MemberList(
            self._public_member(index) if member is None else member
            for index, member in enumerate(known)
        )
        return model.public_members

    def _public_member(self, index: int) -> Any:
        """Wrap one of the engine's members in a fitted public estimator."""
        members, columns = self._model.members, self._model.columns_of(index)
        assert isinstance(members, Forest | BoostedMembers)
        member = self._engine_member(self.estimator_)
        if columns is not None:
            names = list(vars(self).get("feature_names_in_", ())) or None
            cut = constraints_on(member, columns, self.n_features_in_, names)
            member.set_params(**cut)
        model = members.member(index, columns)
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
