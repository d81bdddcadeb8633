"""Fitting members that are any scikit-learn estimator, and not engine trees."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline

from ..._data.containers import names
from ..._data.features import select
from ..._data.training_data import TrainingData
from ..._engine.sampling.random_draws import RandomStream
from ..._model.generic_members import GenericMembers
from ..._sampling.bag import Bag
from ..._sampling.seeding import seeded_clone
from ..._typing import Floats, Indices
from .estimator_adapter import EstimatorAdapter, draw_by_weight
from .fit_params import fit_keyword, per_row
from .member_constraints import constraints_on
from .protocols import source_of

_ROUTED_WEIGHTS = "skensemble_bag_weight"


@dataclass(eq=False)
class GenericLearner:
    template: Any
    # Plain bagging passes counts as weights, which is quicker. Balanced bags repeat
    # their rows, so that a member which counts its classes sees them balanced.
    counts_as_weights: bool = False
    # Boosting weights sum to 1. Rescale them to a mean of 1, or a member's penalty
    # would outweigh the data.
    rescales_weights: bool = False
    fit_params: dict[str, Any] = field(default_factory=dict)  # routed metadata
    groups_keyword: str | None = None  # under which `fit` gets its rows' group codes
    on_engine = False
    n_rounds = 1

    def trainer(self, data: TrainingData, n_columns: int) -> "GenericTrainer":
        return GenericTrainer(self, data)


class GenericTrainer:
    def __init__(self, learner: GenericLearner, data: TrainingData) -> None:
        self.template, self.data = learner.template, data
        self.weight_name = fit_keyword(self.template, "sample_weight")
        self.counts_as_weights = (
            learner.counts_as_weights and self.weight_name == "sample_weight"
        )
        self.rescales_weights = learner.rescales_weights
        self.fit_params, self.groups_keyword = (
            learner.fit_params,
            learner.groups_keyword,
        )
        self.adapter = EstimatorAdapter(data, learner.fit_params)
        self.members = GenericMembers(data.X.n_columns, data.classes, [], [], [])

    def fit(
        self, bag: Bag, stream: RandomStream, columns: Indices | None = None
    ) -> Bag:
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
        keywords = self._metadata(origins, data)
        if self.groups_keyword and data.groups is not None:
            groups = data.groups[origins]
            if np.ptp(groups):  # A bag of one group has none to hold out.
                keywords[self.groups_keyword] = groups
        if self.weight_name and (own.is_weighted or repeats.sum() < own.size):
            each = own.weights / repeats
            if self.rescales_weights:
                each *= own.size / own.weights.sum()
            name = _ask_for_weights(estimator) if self.fit_params else self.weight_name
            # A member may have asked for weights of its own, under an alias.
            keywords[name] = np.repeat(each, repeats) * keywords.get(name, 1)

        # We pass the weights ourselves, so the member need not request them.
        with config_context(enable_metadata_routing=bool(self.fit_params)):
            on_codes = self.adapter.fit(estimator, X, data, origins, keywords, columns)
        self.members.estimators.append(estimator)
        self.members.columns.append(columns)
        self.members.on_codes.append(on_codes)
        return bag

    def _metadata(self, rows: Indices, source: TrainingData) -> dict[str, Any]:
        if source is self.data:
            return self.adapter.keywords(rows)
        if by_row := per_row(self.fit_params, self.data):
            raise ValueError(
                f"{by_row[0]} has a value for each row, but the sampler makes new "
                "rows, which have none. Leave it out, or use a sampler that picks rows."
            )
        return dict(self.fit_params)

    def _cover_classes(self, bag: Bag, stream: RandomStream) -> Bag:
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

    def expect_biased_bags(self) -> None:
        """Another library's estimator has its own way with unseen values."""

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
