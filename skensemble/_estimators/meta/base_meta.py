"""The bases of meta-estimators, whose members are whole estimators."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch, Tags, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)

from ..._data.features import Features
from ..._data.passthrough import PassthroughFeatures
from ..._engine.sampling.random_draws import RandomStream
from ..._meta.cross_fitting import CrossFitter
from ..._meta.named_members import Candidate, NamedMember
from ..._sampling.folds import Folds, groups_of
from ..._sampling.seeding import with_seeds
from ..._training.learners.fit_params import fit_keyword
from ..base import Model, PublicEstimator
from ..base_averaging import BaseAveraging
from ..decorators import parameters
from ..member_list import MemberList
from ..metadata_routing import is_routing, request_groups, requests_of, require_routing
from ..parameters.validation import ParameterError


@parameters
class BaseMetaEstimator(PublicEstimator[Model]):
    """A subclass implements `_templates`, `_method` and `_combine`."""

    _families = ("meta",)
    _takes_several_targets = False
    _mixes_tasks: ClassVar[bool] = False  # a classifier may have regressors as members
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    _attributes = """
        holdout_ : str
            How rows were held out, and why.
        """

    _: KW_ONLY
    cv: Any = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    def _templates(self) -> dict[str, Any]:
        """The unfitted members by name."""
        raise NotImplementedError

    def _method(self, name: str, template: Any) -> str:
        """The name of the method that gives the member's outputs."""
        raise NotImplementedError

    def _combine(self, fitter: CrossFitter, candidates: list[Candidate]) -> None:
        """Fit the members and whatever combines them, and set `_model`."""
        raise NotImplementedError

    def _is_frozen(self, template: Any) -> bool:
        return isinstance(template, FrozenEstimator)

    def _splitting(self) -> Any:
        """The value of `cv` that `Folds` gets."""
        return self.cv

    def _finds_related_rows(self) -> bool:
        """Whether to look in X for periods and copies to hold out whole."""
        return True

    def _read(self, X: Any, schema: Any) -> Features:
        return PassthroughFeatures(X)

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
        X : whatever the members take, with n_samples rows
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            A weight acts as a number of copies of its row, and 0 drops the row. A
            member that takes no weights gets rows drawn in proportion to them.
        groups : array-like of shape (n_samples,), default=None
            Rows that belong together, such as one customer's, are held out together.
        **fit_params
            With metadata routing on, the metadata that the members have requested. They
            must then also set a request for `sample_weight`.

        Returns
        -------
        self
        """
        require_routing(self, "fit", fit_params)
        with self._training(X, y, sample_weight, groups=groups) as data:
            seed = self._draw_seed()
            codes = groups_of(data, groups, self.cv)
            given = {"sample_weight": sample_weight, "groups": groups, **fit_params}
            routed = process_routing(self, "fit", **given) if is_routing() else None
            folds = Folds(data, self._splitting(), codes, seed)
            folds.finds_related_rows = self._finds_related_rows()
            candidates = self._candidates(folds, routed)
            with self._progress(len(candidates)) as on_member:
                fitter = CrossFitter(folds, self.n_jobs, on_member or (lambda: None))
                self._combine(fitter, candidates)
            self.holdout_ = " ".join(fitter.notes) or "No rows were held out."
        return self

    def _candidates(self, folds: Folds, routed: Any) -> list[Candidate]:
        return [
            self._candidate(
                *pair, RandomStream(folds.seed, place), folds.groups, routed
            )
            for place, pair in enumerate(self._templates().items())
        ]

    def _candidate(
        self,
        name: str,
        template: Any,
        stream: RandomStream,
        groups: Any,
        routed: Any = None,
    ) -> Candidate:
        method = self._method(name, template)
        if self._is_frozen(template):
            return Candidate(name, template, method, 0, is_frozen=True)
        if self.random_state is not None:
            template = with_seeds(template, stream)
        candidate = Candidate(name, template, method, stream.seed())
        candidate.is_bagger = isinstance(template, BaseAveraging)
        if routed is not None:
            candidate.is_weighted = False
            asked = routed[name]["fit"].items()
            candidate.params = {key: value for key, value in asked if value is not None}
        elif groups is not None and (keyword := fit_keyword(template, "groups")):
            candidate.params = {keyword: groups}
        return candidate

    def _check_task(self, parameter: str, template: Any) -> None:
        task = "classifier" if is_classifier(self) else "regressor"
        is_other = is_regressor if is_classifier(self) else is_classifier
        if isinstance(template, BaseEstimator) and is_other(template):
            raise ParameterError(
                f"In {type(self).__name__}, {parameter} should be a {task}. Got "
                f"{template!r}."
            )

    def get_metadata_routing(self) -> MetadataRouter:
        """The metadata that this estimator takes, for itself and for its members."""
        router = MetadataRouter(owner=type(self).__name__)
        router.add_self_request(super().get_metadata_routing())
        mapping = MethodMapping().add(caller="fit", callee="fit")
        for name, template in self._templates().items():
            requests = requests_of(None if self._is_frozen(template) else template)
            router.add(method_mapping=mapping, **{name: request_groups(requests)})
        return router

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        for template in self._templates().values():
            if isinstance(template, BaseEstimator):
                theirs = get_tags(template).input_tags
                tags.input_tags.allow_nan &= theirs.allow_nan
                tags.input_tags.sparse &= theirs.sparse
        return tags


@parameters
class BaseHeterogeneousEnsemble(BaseMetaEstimator[list[NamedMember]]):
    """A meta-estimator with a list of named members in `estimators`."""

    _attributes = """
        estimators_ : list of estimators
            The fitted members, without the dropped ones.
        named_estimators_ : Bunch
            The same by name, with "drop" for the dropped ones.
        """

    estimators: Any

    def _finds_related_rows(self) -> bool:
        # None and an int keep the meaning that they have in scikit-learn's stacking.
        return isinstance(self.cv, str)

    def _pairs(self) -> list[tuple[str, Any]]:
        """`estimators`, or an empty list if it is malformed. Only `fit` may raise."""
        pairs = self.estimators if isinstance(self.estimators, list | tuple) else []
        is_named = all(
            isinstance(pair, list | tuple)
            and len(pair) == 2
            and isinstance(pair[0], str)
            for pair in pairs
        )
        return list(pairs) if is_named else []

    def _templates(self) -> dict[str, Any]:
        return {name: member for name, member in self._pairs() if member != "drop"}

    def _check_parameters(self) -> None:
        super()._check_parameters()
        names = [name for name, _ in self._pairs()]
        if not names:
            raise ParameterError(
                "Invalid 'estimators' attribute, 'estimators' should be a non-empty "
                f"list of (name, estimator) pairs. Got {self.estimators!r}."
            )
        taken = self.get_params(deep=False)
        for name in names:
            if names.count(name) > 1 or "__" in name or name in taken:
                raise ParameterError(
                    f"'estimators' cannot use the name {name!r}: names must be unique, "
                    "hold no double underscore, and differ from those of parameters."
                )
        if not self._templates():
            raise ParameterError(
                "All estimators are dropped. At least one is required in 'estimators'."
            )
        for name, template in self._templates().items():
            if isinstance(template, type) or not hasattr(template, "fit"):
                raise ParameterError(
                    f"{name!r} in 'estimators' must be an estimator or \"drop\". Got "
                    f"{template!r}."
                )
            if not self._mixes_tasks:
                self._check_task(f"{name!r} in 'estimators'", template)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; with `deep`, each member and its parameters too."""
        params = super().get_params(deep)
        for name, member in self._pairs() if deep else []:
            params[name] = member
            if hasattr(member, "get_params") and not isinstance(member, type):
                params |= {f"{name}__{k}": v for k, v in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `name` replaces a member, and `name__parameter` tunes it."""
        self.estimators = params.pop("estimators", self.estimators)
        if any(name in params for name, _ in self._pairs()):
            self.estimators = [(n, params.pop(n, old)) for n, old in self._pairs()]
        return super().set_params(**params)

    def _members(self) -> list[NamedMember]:
        return self._fitted()

    @property
    def named_estimators(self) -> Bunch:
        """The unfitted members by name."""
        return Bunch(**dict(self.estimators))

    @property
    def estimators_(self) -> list[Any]:
        return MemberList(member.estimator for member in self._members())

    @property
    def named_estimators_(self) -> Bunch:
        fitted = {member.name: member.estimator for member in self._members()}
        return Bunch(**{name: "drop" for name, _ in self._pairs()} | fitted)

    def _output_names(self, widths: list[int]) -> list[str]:
        """The names of the output columns, given how many each member has."""
        return [
            f"{type(self).__name__.lower()}_{member.name}{column if width > 1 else ''}"
            for member, width in zip(self._members(), widths, strict=True)
            for column in range(width)
        ]

    def _input_names(self, given: Any) -> list[str]:
        """The names of the columns of X, with a check of those that the user gave."""
        self._fitted()
        known = getattr(self, "feature_names_in_", None)
        n_columns = getattr(self, "n_features_in_", 0)
        if given is None:
            return [f"x{i}" for i in range(n_columns)] if known is None else list(known)
        if known is not None and not np.array_equal(known, given):
            raise ValueError("input_features is not equal to feature_names_in_.")
        if n_columns and len(given) != n_columns:
            raise ValueError(
                "input_features should have length equal to number of features "
                f"({n_columns}), got {len(given)}."
            )
        return list(given)
