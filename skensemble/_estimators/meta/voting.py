"""Voting: a fixed rule that combines the outputs of different estimators."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Tags

from ..._data.features import Features
from ..._meta.cross_fitting import CrossFitter
from ..._meta.named_members import VOTE, Candidate, NamedMember
from ..._meta.voting_rules import MEAN_RULES, WEIGHTED_RULES, VotingRule, greedy_weights
from ..._metrics import make_score, positive_code
from ..._typing import Floats
from ..decorators import parameters, public
from ..mixins import ClassificationMixin, RegressionMixin
from ..parameters.validation import ParameterError
from .base_meta import BaseHeterogeneousEnsemble


@parameters
class BaseVoting(TransformerMixin, BaseHeterogeneousEnsemble):
    _families = ("voting",)
    _attributes = """
        weights_ : ndarray or None
            The weight of each of `estimators_`. A member of weight 0 is not used to
            predict.
        held_out_scores_ : ndarray
            With greedy weights, each member's own `scoring` on the held-out rows.
        """

    _: KW_ONLY
    weights: Any = None
    scoring: Any = None
    trim: float = 0.25
    verbose: int = False

    def _voting_rule(self) -> VotingRule:
        return VotingRule(self.voting, self.trim)

    def _join(self, outputs: Floats, weights: Floats | None) -> Floats:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        super()._check_parameters()
        is_greedy = isinstance(self.weights, str)
        if not is_greedy and not (self.scoring is None and self.cv is None):
            raise ParameterError(
                "scoring and cv serve only to learn weights. Set weights='greedy', or "
                "leave them at None."
            )
        self._given_weights()

    def _given_weights(self) -> Floats | None:
        if self.weights is not None and self.voting not in WEIGHTED_RULES:
            raise ParameterError(
                f"voting={self.voting!r} defines no weights. Set weights=None, or "
                "choose a rule that takes a mean or a count."
            )
        if self.weights is None or isinstance(self.weights, str):
            return None
        if len(self.weights) != len(self.estimators):
            raise ParameterError(
                "Number of `estimators` and weights must be equal; got "
                f"{len(self.weights)} weights for {len(self.estimators)} estimators."
            )
        is_used = [member != "drop" for _, member in self.estimators]
        weights = np.asarray(self.weights)[is_used]
        is_finite = weights.dtype.kind in "biuf" and np.isfinite(weights).all()
        if not (is_finite and weights.min() >= 0 and weights.any()):
            raise ParameterError(
                "weights must be finite numbers, not negative and not all zero. Got "
                f"{self.weights!r}."
            )
        return weights.astype(np.float64)

    def _combine(self, fitter: CrossFitter, candidates: list[Candidate]) -> None:
        self._learnt_weights = None
        self.__dict__.pop("held_out_scores_", None)
        if not isinstance(self.weights, str):
            self._model = fitter.fit(candidates)
            return
        data = fitter.folds.data
        self._model, held = fitter.hold_out(candidates)
        positive = positive_code(data.classes, data.class_sizes)
        score = make_score(
            self.scoring, data.classes, held.targets, held.weights, positive
        )
        self.held_out_scores_ = np.array([score(output) for output in held.outputs])
        join = None if self.voting in MEAN_RULES else self._join
        self._learnt_weights = greedy_weights(np.array(held.outputs), score, join)

    @property
    def weights_(self) -> Floats | None:
        self._fitted()
        given = self._given_weights()
        if not isinstance(self.weights, str):
            return given
        if self._learnt_weights is None:
            raise ValueError("weights='greedy' was set after the fit. Fit again.")
        return self._learnt_weights

    def _ask(self, members: list[NamedMember], X: Features) -> Floats:
        # The rule is read now, so that it can change without a refit.
        return np.array(
            [m.output(X.given, self._method(m.name, m.estimator)) for m in members]
        )

    def _voters(self) -> tuple[list[NamedMember], Floats | None]:
        """The members of positive weight, and their weights."""
        members, weights = self._members(), self.weights_
        if weights is None:
            return members, None
        places = np.flatnonzero(weights)
        return [members[place] for place in places], weights[places]

    def _outputs(self, X: Features) -> Floats:
        members, weights = self._voters()
        return self._join(self._ask(members, X), weights)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of `transform`."""
        self._input_names(input_features)
        widths = [self._transform_width()] * len(self._members())
        return np.array(self._output_names(widths), dtype=object)

    def _transform_width(self) -> int:
        return 1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


@public
class VotingClassifier(ClassificationMixin, BaseVoting):
    """A vote among different classifiers, by one of nine rules.

    `predict_proba` is available under every rule. It is each class's share of the
    combined votes, ranks or probabilities. `voting`, and weights that you give, can be
    changed without a refit.

    References
    ----------
    Kittler, Hatef, Duin and Matas, "On combining classifiers", 1998.
    """

    _attributes = """
        le_ : LabelEncoder
            Turns the codes that `transform` gives under hard voting into labels.
        """

    _: KW_ONLY
    voting: str = "hard"
    power: float = 2.0
    flatten_transform: bool = True

    def _method(self, name: str, template: Any) -> str:
        is_soft = self.voting != "hard" and hasattr(template, "predict_proba")
        return "predict_proba" if is_soft else VOTE

    def _join(self, outputs: Floats, weights: Floats | None) -> Floats:
        return self._voting_rule().shares(outputs, weights)

    def _voting_rule(self) -> VotingRule:
        return VotingRule(self.voting, self.trim, self.power)

    @property
    def le_(self) -> LabelEncoder:
        return LabelEncoder().fit(self.classes_)

    def transform(self, X: Any) -> np.ndarray:
        """Each member's probabilities, or under hard voting its class code."""
        outputs = self._ask(self._members(), self._features(X))
        if self.voting == "hard":
            return outputs.argmax(axis=2).T
        return np.hstack(list(outputs)) if self.flatten_transform else outputs

    def _transform_width(self) -> int:
        if self.voting != "hard" and not self.flatten_transform:
            raise ValueError(
                f"get_feature_names_out is not supported when `voting={self.voting!r}` "
                "and `flatten_transform=False`, as `transform` then gives no matrix."
            )
        return 1 if self.voting == "hard" else self.n_classes_


@public
class VotingRegressor(RegressionMixin, BaseVoting):
    """The mean, or another statistic, of the predictions of unlike regressors."""

    _: KW_ONLY
    voting: str = "mean"

    def _method(self, name: str, template: Any) -> str:
        return "predict"

    def _join(self, outputs: Floats, weights: Floats | None) -> Floats:
        return self._voting_rule().values(outputs, weights)

    def transform(self, X: Any) -> Floats:
        """Each member's predictions, side by side."""
        return self._ask(self._members(), self._features(X))[:, :, 0].T
