"""TreeSHAP for any model that is made of sums of trees."""

from dataclasses import replace
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.pipeline import Pipeline

from .._data.features import Features
from .._engine.explain.tree_shap import TreeShap
from .._estimators.interface import (
    BaseDecisionTree,
    BaseEnsemble,
    BaseMetaEstimator,
    fitted_model,
    tree_sums,
)
from .._model.forest import Forest
from .._model.links import MEDIAN
from .._model.tree_sum import TreeSum
from .._parallel import count_jobs, map_threads
from .._typing import Floats

_VISITS_IN_A_TASK = 10_000_000  # rows times leaves; Ctrl-C acts between tasks
_BLOCK_ROWS = 32  # as in the engine


class TreeExplainer:
    """Explains the mean of the scores of some sums of trees."""

    def __init__(self, parts: list[TreeSum]) -> None:
        trees = Forest.join(
            [
                replace(p.trees, values=p.trees.values / (p.divisor * len(parts)))
                for p in parts
            ]
        )
        used, firsts = np.unique(trees.columns, return_index=True)
        self.encoder, players = trees.encoder, trees.inputs[firsts]
        # A combination plays as one further column, and its members share its value.
        self.combinations: list[list[int]] = []
        for place, column in enumerate(used.tolist()):
            derived = self.encoder.derived.get(column) if self.encoder else None
            if derived and len(members := derived.columns.tolist()) > 1:
                if members not in self.combinations:
                    self.combinations.append(members)
                players[place] = trees.n_inputs + self.combinations.index(members)
        self.shapley = TreeShap(
            replace(trees, encoder=None).on_columns(used), used, players
        )
        self.most_rows = _VISITS_IN_A_TASK // len(trees.values)
        self.base = np.mean([_expected_scores(part) for part in parts], axis=0)
        self.link = parts[0].link
        self.output = "mean " * (len(parts) > 1) + self.link.score_name

    def shap_values(self, X: Features, n_jobs: int | None) -> Floats:
        """The SHAP values, by row, column and score."""
        n_columns = X.n_columns
        values = np.zeros(
            (X.n_rows, n_columns + len(self.combinations), len(self.base))
        )
        self._explain(self.encoder.transform(X) if self.encoder else X, values, n_jobs)
        for player, members in enumerate(self.combinations, n_columns):
            values[:, members] += values[:, [player]] / len(members)
        return values[:, :n_columns]

    def _explain(self, X: Features, values: Floats, n_jobs: int | None) -> None:
        if X.n_rows <= _BLOCK_ROWS:
            self.shapley.explain(X.matrix, 0, values)
            return
        n_threads = count_jobs(n_jobs)
        size = min(self.most_rows, X.n_rows // n_threads)
        size = _BLOCK_ROWS * (size // _BLOCK_ROWS + 1)
        starts = range(0, X.n_rows, size)
        tasks = ((X.matrix, start, values[start : start + size]) for start in starts)
        list(map_threads(self.shapley.explain, tasks, n_threads))


# A cache by fitted state, which each fit replaces. Building an explainer costs as much
# as explaining a few rows.
_EXPLAINERS: WeakKeyDictionary[Any, dict[bool, list[TreeExplainer]]] = (
    WeakKeyDictionary()
)


def check_explainable(model: Any) -> None:
    if isinstance(model, Pipeline):
        _refuse(model, "transforms X first. Pass its last step, and the transformed X")
    if isinstance(model, BaseMetaEstimator):
        _refuse(
            model, "works on the answers of whole models. Explain each of its members"
        )
    if not isinstance(model, BaseDecisionTree | BaseEnsemble):
        tree_sums(model)  # which raises the error for any other object


def explainers_of(model: Any, joined: bool) -> list[TreeExplainer]:
    """One for each of the model's sums of trees, or if `joined`, one for their mean."""
    check_explainable(model)
    known = _EXPLAINERS.setdefault(fitted_model(model), {})
    if joined not in known:
        parts = tree_sums(model)
        if parts[0].link is MEDIAN:
            _refuse(
                model, "takes a weighted median. Use shap.Explainer(model.predict, X)"
            )
        groups = [parts] if joined else [[part] for part in parts]
        known[joined] = list(map(TreeExplainer, groups))
    return known[joined]


def _refuse(model: Any, why: str) -> NoReturn:
    raise ValueError(
        f"TreeSHAP explains a sum of trees, but this {type(model).__name__} {why}."
    )


def _expected_scores(part: TreeSum) -> Floats:
    weights = part.trees.leaf_weights[:, None]
    means = np.add.reduceat(weights * part.trees.values, part.leaf_starts)
    means /= np.add.reduceat(weights, part.leaf_starts)
    return part.base + part.by_score(means) / part.divisor
