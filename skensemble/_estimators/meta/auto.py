"""A blend of several ensembles and a linear model, with nothing to tune."""

import time
from dataclasses import KW_ONLY
from functools import reduce
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.utils import Bunch

from ..._data.features import Features
from ..._data.level_use import LevelUse, add_use
from ..._data.training_data import TrainingData
from ..._engine.sampling.random_draws import RandomStream
from ..._meta.blending import Blend, cross_blend
from ..._meta.cross_fitting import CrossFitter, HeldOut
from ..._meta.linear_model import LinearCandidate
from ..._meta.named_members import Candidate, NamedMember
from ..._meta.score_ties import with_final_ties
from ..._metrics import positive_code, ranking_scores
from ..._model.forest import to_shares
from ..._sampling.folds import Folds
from ..._sampling.seeding import with_seeds
from ..._training.learners.monotonic_constraints import signs_of
from ..._typing import Floats
from ..base_averaging import BaseAveraging
from ..decorators import public
from .auto_candidates import LARGE_TABLE, constrain, portfolio
from .auto_large import LargeTableFitter, is_booster
from .base_meta import BaseMetaEstimator
from .decision_mixin import DecisionMixin

_MIN_TO_SELECT = 20  # rare held-out rows or groups needed to learn weights
_BLEND_PARTS = 3
_RARE_FOR_THREE_FOLDS = 40


@public
class AutoEnsembleClassifier(DecisionMixin, BaseMetaEstimator[list[NamedMember]]):
    """Forests, boosters and a linear model, weighted by their held-out performance.

    It takes a raw table, and `predict_proba` is calibrated. `predict` returns the class
    of least expected cost, or applies a threshold chosen on held-out rows, so it is not
    always the most probable class.

    If rows share a customer, give `groups` or a splitter as `cv`. With fewer than 20
    rare rows, or groups that have one, all candidates get the same weight. Of two
    classes, each needs at least two rows or groups.

    References
    ----------
    Caruana, Niculescu-Mizil, Crew and Ksikes, "Ensemble selection from libraries of
    models", 2004.
    """

    _families = ("auto",)
    _attributes = """
        leaderboard_ : dict of ndarray
            Columns for a data frame: "name", the held-out "average_precision" and
            "roc_auc", "weight", "fit_seconds", and the names of the "dropped" columns.
            The first row is the "blend", scored on rows that were not used to choose
            its weights. The candidates follow, best first, and last comes "chance".
        named_estimators_ : Bunch
            The members of positive weight, fitted on all rows. "linear" has only
            `predict`, `predict_proba` and `feature_importances_`.
        weights_ : ndarray
            Their weights.
        feature_importances_ : ndarray
            The weighted mean of the members' importances. It sums to 1.
        """

    _: KW_ONLY
    time_budget: float | None = None
    categorical_features: Any = "from_dtype"
    monotonic_cst: Any = None

    def _templates(self) -> dict[str, Any]:
        return {}  # Our own members change no tags and request no metadata.

    def _splitting(self) -> Any:
        return "oob" if self.cv is None else self.cv

    def _read(self, X: Any, schema: Any) -> Features:
        return Features(X, schema, self.categorical_features)

    def _candidates(self, folds: Folds, routed: Any) -> list[Candidate]:
        candidates: list[Candidate] = []
        signs = self._signs(folds.data)
        for place, (name, (template, _)) in enumerate(portfolio(folds.data).items()):
            if template is None:
                linear = LinearCandidate(name, None, "predict_proba", 0)
                linear.signs = signs
                candidates.append(linear)
                continue
            # The blend is monotonic only if every member is.
            if signs is not None and not constrain(template, signs.tolist()):
                continue
            template.set_params(categorical_features=self.categorical_features)
            template = with_seeds(template, RandomStream(folds.seed, place))
            candidate = Candidate(name, template, "predict_proba", 0)
            candidate.is_bagger = isinstance(template, BaseAveraging)
            candidates.append(candidate)
        return candidates

    def _signs(self, data: TrainingData) -> np.ndarray | None:
        """`monotonic_cst` as the members take it, which is for the second class."""
        if (signs := signs_of(self.monotonic_cst, data)) is None or not signs.any():
            return None
        sizes = np.bincount(data.targets, data.weights)
        return signs if positive_code(data.classes, sizes, self.pos_label) else -signs

    def _combine(self, fitter: CrossFitter, candidates: list[Candidate]) -> None:
        start, folds, data = time.perf_counter(), fitter.folds, fitter.folds.data
        self._check_rule(data)
        data.read_values()  # Refuse bad cells now, and fix the schema for all members.
        data.drop_constant_weights()
        if data.weights is not None:  # The penalties assume a mean weight of 1.
            data.set_weights(data.weights / data.weights.mean())
        # A weekday would make the probability rise and fall with a constrained date.
        signs, dates = self._signs(data), data.X.schema.date_columns
        data.X.dates_with_parts = tuple(
            column for column in dates if signs is None or not signs[column]
        )
        entries = portfolio(data)
        efforts = [entries[candidate.name].effort for candidate in candidates]
        deadline = start + (self.time_budget or np.inf)
        with parallel_config(prefer="threads"):
            fit = self._fit_large if data.n_rows >= LARGE_TABLE else self._fit_small
            names, held, prior = fit(fitter, candidates, efforts, deadline)
        blend, selects = self._blend, _selects(folds, held)
        rates = blend(blend.keep(held.outputs))
        if data.n_outputs == 2:
            second = with_final_ties(
                rates[:, 1],
                held.targets == 1,
                held.weights,
                lambda at: self._outputs(data.X.like(data.X.select(held.rows[at])))[
                    :, 1
                ],
            )
            rates = np.column_stack([1 - second, second])
        self._learn_rule(folds, held, rates)
        unseen = cross_blend(held, folds.parts(held.rows, _BLEND_PARTS), selects, prior)
        dropped = [data.X.column_name(column) for column in sorted(data.X.ignored)]
        self._rank(names, held, unseen, ", ".join(map(str, dropped)))

    def _fit_small(
        self,
        fitter: CrossFitter,
        candidates: list[Candidate],
        efforts: list[float],
        deadline: float,
    ) -> tuple[list[str], HeldOut, Floats | None]:
        """Set the blend and its members. Return names, outputs and prior weights."""
        folds = fitter.folds
        # With few rare rows, a fold's model would lack too many of them.
        n_rare = folds.data.n_rows - folds.data.class_sizes.max()
        is_in_time = folds.found is not None and folds.found.is_in_time
        if n_rare >= _RARE_FOR_THREE_FOLDS and not is_in_time:
            folds.n_default = 3
        groups = folds.groups if folds.groups is not None else folds.bag_by_copies()
        for candidate in candidates:
            if candidate.is_bagger and groups is not None:
                candidate.params = {"groups": groups}
        if deadline == np.inf:
            members, held = fitter.hold_out(candidates)
        else:
            members, held = fitter.hold_out_until(deadline, candidates, efforts)
        self._blend = Blend.fit(held, _selects(fitter.folds, held))
        self._model = self._blend.keep(members)
        return [member.name for member in members], held, None

    def _fit_large(
        self,
        fitter: CrossFitter,
        candidates: list[Candidate],
        efforts: list[float],
        deadline: float,
    ) -> tuple[list[str], HeldOut, Floats | None]:
        large = LargeTableFitter(fitter, deadline)
        large.drop_what_does_not_last(candidates[0])
        candidates, held = large.hold_out(candidates, efforts)
        # One split tells little between boosters, whose mean is better than any one.
        prior = to_shares(np.array([is_booster(each) for each in candidates], float))
        self._blend = Blend.fit(held, _selects(fitter.folds, held), prior)
        self._model = list(map(large.refit, self._blend.keep(candidates)))
        held.seconds = list(large.seconds.values())
        return [candidate.name for candidate in candidates], held, prior

    def _rank(
        self, names: list[str], held: HeldOut, blended: Floats, dropped: str
    ) -> None:
        """Set `leaderboard_`."""
        is_binary = blended.shape[1] == 2
        codes = [self._binary_positive()] if is_binary else np.unique(held.targets)
        scores = np.array(
            [
                ranking_scores(outputs, held.targets, held.weights, codes)
                for outputs in (blended, *held.outputs, np.zeros_like(blended))
            ]
        )
        order = [0, *1 + np.argsort(-scores[1:-1, 0], kind="stable"), -1]
        columns = {
            "name": ["blend", *names, "chance"],
            "average_precision": scores[:, 0],
            "roc_auc": scores[:, 1],
            "weight": [1, *self._blend.weights, 0],
            "fit_seconds": [sum(held.seconds), *held.seconds, 0],
            "dropped": [*[dropped] * (1 + len(names)), ""],
        }
        self.leaderboard_ = {key: np.array(v)[order] for key, v in columns.items()}

    def _level_use(self) -> LevelUse:
        return reduce(
            add_use, (member.estimator._level_use() for member in self._model)
        )

    def _outputs(self, X: Features) -> Floats:
        # All members saw the same rows, so they can share one reading of X.
        return self._blend([member.output(X) for member in self._model])

    @property
    def named_estimators_(self) -> Bunch:
        return Bunch(**{member.name: member.estimator for member in self._fitted()})

    @property
    def weights_(self) -> Floats:
        self._fitted()
        return self._blend.weights[self._blend.weights > 0]

    @property
    def feature_importances_(self) -> Floats:
        each = [member.estimator.feature_importances_ for member in self._fitted()]
        return to_shares(self.weights_ @ np.array(each))


def _selects(folds: Folds, held: HeldOut) -> bool:
    return folds.count_rare(held.rows) >= _MIN_TO_SELECT
