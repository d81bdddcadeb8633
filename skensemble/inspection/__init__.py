"""Seeing what a model has learnt, and why combining helps."""

from ._bars import BiasVarianceDisplay, ClassBalanceDisplay, ImportanceDisplay
from ._bias_variance import bias_variance
from ._columns import describe_columns
from ._contributions import Contributions, contributions
from ._curves import CostCurveDisplay, EnsembleSizeDisplay
from ._diversity import diversity
from ._evaluation import evaluate
from ._importance import oob_permutation_importance
from ._reasons import reasons
from ._report import Evaluation
from ._tree_drawing import export_graphviz, export_text, plot_tree

__all__ = [
    "BiasVarianceDisplay",
    "ClassBalanceDisplay",
    "Contributions",
    "CostCurveDisplay",
    "EnsembleSizeDisplay",
    "Evaluation",
    "ImportanceDisplay",
    "bias_variance",
    "contributions",
    "describe_columns",
    "diversity",
    "evaluate",
    "export_graphviz",
    "export_text",
    "oob_permutation_importance",
    "plot_tree",
    "reasons",
]
