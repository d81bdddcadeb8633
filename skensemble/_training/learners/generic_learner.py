"""Members that are any scikit-learn estimator."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline

from ..._data.containers import names
from ..._data.features import Features, select
from ..._data.training_data import TrainingData
from ..._engine.sampling.random_draws import Stream
from ..._model.forest import one_hot, to_shares
from ..._sampling.bag import Bag
from ..._sampling.generic_sampler import seeded_clone
from ..._storage import stored_as
from ..._typing import Floats, Indices
from .fit_params import (
    cut_to_rows,
    draw_by_weight,
    fit_labels_or_codes,
    per_row,
    weight_parameter,
)
from .monotonic_constraints import constraints_on
from .protocols import add_outputs, source_of

_ROUTED_WEIGHTS = "skensemble_bag_weight"


@stored_as("outside members")
@dataclass(eq=False)
class GenericMembers:
    n_columns: int
    classes: Any  # None in regression
    estimators: list[Any]
    columns: list[Indices | None]
    on_codes: list[bool]  # the member refused the user's labels
    routed = ("", cast(Any, None))  # a method and its metadata; never stored

    def __len__(self) -> int:
        return len(self.estimators)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(
            parts[0].n_columns,
            parts[0].classes,
            [estimator for part in parts for estimator in part.estimators],
            [columns for part in parts for columns in part.columns],
            [on_codes for part in parts for on_codes in part.on_codes],
        )

    def calling(self, method: str, params: Any) -> Self:
        """The same members, to be asked through this method with this metadata."""
        bound = copy(self)
        bound.routed = method, params
        return bound

    def call(
        self, member: int, method: str, X: Features, rows: Indices | None = None
    ) -> np.ndarray:
        given = X.select(rows, self.columns[member])
        callee, params = self.routed
        answer = getattr(self.estimators[member], callee or method)
        result = np.asarray(answer(given, **(params or {})))
        return np.exp(result) if callee == "predict_log_proba" else result

    def _codes(self, member: int, labels: np.ndarray) -> np.ndarray:
        labels = np.ravel(labels)
        if self.on_codes[member]:
            return labels.astype(np.intp)
        return np.searchsorted(self.classes, labels)

    def output(self, member: int, X: Features, rows: Indices | None = None) -> Floats:
        estimator = self.estimators[member]
        if self.classes is None:
            predicted = self.call(member, "predict", X, rows)
            return predicted.astype(np.float64).reshape(len(predicted), -1)
        if not hasattr(estimator, "predict_proba"):
            return self.vote(member, X, rows)
        shares = self.call(member, "predict_proba", X, rows)
        aligned = np.zeros((len(shares), len(self.classes)))
        aligned[:, self._codes(member, estimator.classes_)] = shares
        return aligned

    def vote(self, member: int, X: Features, rows: Indices | None = None) -> Floats:
        predicted = self.call(member, "predict", X, rows)
        return one_hot(self._codes(member, predicted), len(self.classes))

    def decision(self, member: int, X: Features) -> Floats:
        return self.call(member, "decision_function", X)

    def total(
        self,
        X: Features,
        weights: Floats | None = None,
        votes: bool = False,
        n_threads: int = 1,
    ) -> Floats:
        return add_outputs(self, X, weights, votes, n_threads)

    def importances(self, weights: Floats | None = None) -> Floats:
        total = np.zeros(self.n_columns)
        for member, estimator in enumerate(self.estimators):
            if not hasattr(estimator, "feature_importances_"):
                raise AttributeError(
                    f"feature_importances_ needs members that have it, and "
                    f"{type(estimator).__name__} has none."
                )
            columns = self.columns[member]
            shares = to_shares(np.asarray(estimator.feature_importances_, dtype=float))
            np.add.at(
                total,
                np.arange(self.n_columns) if columns is None else columns,
                shares if weights is None else shares * weights[member],
            )
        return to_shares(total)


@dataclass(eq=False)
class GenericLearner:
    template: Any
    # Plain bagging passes counts as weights, which is quicker. Balanced bags repeat
    # their rows, so that a member which counts its classes sees them balanced.
    counts_as_weights: bool = False
    # Boosting weights have no natural scale, and a penalised model would feel it.
    rescales_weights: bool = False
    fit_params: dict[str, Any] = field(default_factory=dict)  # routed metadata
    on_engine = False

    def trainer(self, data: TrainingData, n_columns: int) -> "GenericTrainer":
        return GenericTrainer(self, data)


class GenericTrainer:
    def __init__(self, learner: GenericLearner, data: TrainingData) -> None:
        self.template, self.data = learner.template, data
        self.weight_name = weight_parameter(self.template)
        self.counts_as_weights = (
            learner.counts_as_weights and self.weight_name == "sample_weight"
        )
        self.rescales_weights = learner.rescales_weights
        self.fit_params = learner.fit_params
        self.members = GenericMembers(data.X.n_columns, data.classes, [], [], [])

    def fit(self, bag: Bag, stream: Stream, columns: Indices | None = None) -> Bag:
        if bag.replacement is None:
            if bag.is_weighted and self.weight_name is None:
                bag = draw_by_weight(bag, stream, self.data.n_rows)
            bag = self._cover_classes(bag, stream)
        data, own = source_of(bag, self.data)
        if own.is_weighted and self.weight_name is None:
            own = draw_by_weight(own, stream, data.n_rows)

        repeats = own.repeats()
        if self.counts_as_weights:
            repeats[:] = 1
        rows = np.repeat(own.rows, repeats[: len(own.rows)])
        if own.synthetic is None:
            X = data.X.select(rows, columns)
        else:
            X = select(data.X.with_synthetic_rows(rows, own.synthetic), None, columns)
        origins = np.repeat(own.origins(), repeats)
        estimator = seeded_clone(self.template, stream)
        if columns is not None:
            n_columns, known = data.X.n_columns, names(data.X.given)
            estimator.set_params(**constraints_on(estimator, columns, n_columns, known))
        X = self.data.X.for_member(estimator, X, columns)
        keywords = self._metadata(origins, data)
        if self.weight_name and (own.is_weighted or repeats.sum() < own.size):
            each = own.weights / repeats
            if self.rescales_weights:
                each *= own.size / own.weights.sum()
            name = _ask_for_weights(estimator) if self.fit_params else self.weight_name
            # A member may have asked for weights of its own, under an alias.
            keywords[name] = np.repeat(each, repeats) * keywords.get(name, 1)

        # The weights are ours, not metadata that the member must have asked for.
        with config_context(enable_metadata_routing=bool(self.fit_params)):
            on_codes = fit_labels_or_codes(estimator, X, data, origins, keywords)
        self.members.estimators.append(estimator)
        self.members.columns.append(columns)
        self.members.on_codes.append(on_codes)
        return bag

    def _metadata(self, rows: Indices, source: TrainingData) -> dict[str, Any]:
        if source is self.data:
            return cut_to_rows(self.fit_params, source, rows)
        if by_row := per_row(self.fit_params, self.data):
            raise ValueError(
                f"{by_row[0]} has a value for each row, but the sampler makes new "
                "rows, which have none. Leave it out, or use a sampler that picks rows."
            )
        return dict(self.fit_params)

    def _cover_classes(self, bag: Bag, stream: Stream) -> Bag:
        """Add a row of each class that the draw missed: many members need them all."""
        if self.data.labels is None:
            return bag
        sizes = np.bincount(self.data.labels[bag.origins()], None, self.data.n_outputs)
        if sizes.all():
            return bag
        added = [
            stream.draw(self.data.pools[c], 1, True) for c in np.flatnonzero(sizes == 0)
        ]
        rows = np.concatenate(added)
        rows.sort()
        places = np.searchsorted(bag.rows, rows)
        counts = bag.repeats()[: len(bag.rows)].astype(np.float64)
        return bag._replace(
            rows=np.insert(bag.rows, places, rows),
            weights=np.insert(bag.weights, places, bag.weights.sum() / bag.size),
            counts=np.insert(counts, places, 1),
            size=bag.size + len(rows),
            is_adaptive=True,
        )

    def last_outputs(self, votes: bool) -> tuple[Indices, Floats]:
        X, method = self.data.X, self.members.vote if votes else self.members.output
        return X.all_rows, method(-1, X)

    def drop_last(self) -> None:
        members = self.members
        del members.estimators[-1], members.columns[-1], members.on_codes[-1]

    def finish(self) -> GenericMembers:
        members = self.members
        self.members = replace(members, estimators=[], columns=[], on_codes=[])
        return members


def _ask_for_weights(estimator: Any) -> str:
    """With routing on, the name under which the final step alone gets row weights."""
    last = estimator
    while isinstance(last, Pipeline):
        last = last.steps[-1][1]
    if last is estimator:
        return "sample_weight"
    with config_context(enable_metadata_routing=True):
        last.set_fit_request(sample_weight=_ROUTED_WEIGHTS)
    return _ROUTED_WEIGHTS
