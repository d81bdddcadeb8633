"""Fast scikit-learn ensembles for imbalanced data."""

try:
    from ._engine.common import matrix as _matrix  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"The compiled engine of skensemble could not be loaded from {__path__[0]}. "
        "If that is a source folder, either start Python in another folder, so that it "
        "finds the installed package, or build the engine in place with "
        "`python setup.py build_ext --inplace`."
    ) from error

from ._estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
from ._estimators.bagging import (
    BaggingClassifier,
    BaggingRegressor,
    BalancedBaggingClassifier,
    OverBaggingClassifier,
    RoughlyBalancedBaggingClassifier,
    SMOTEBaggingClassifier,
)
from ._estimators.cost_boosting import CostSensitiveBoostClassifier
from ._estimators.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from ._estimators.easy_ensemble import EasyEnsembleClassifier
from ._estimators.forests import (
    BalancedRandomForestClassifier,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from ._estimators.gradient_boosting import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from ._estimators.hist_gradient_boosting import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from ._estimators.logit_boost import LogitBoostClassifier
from ._estimators.meta.auto import AutoEnsembleClassifier
from ._estimators.meta.calibrated import CalibratedEnsembleClassifier
from ._estimators.meta.cascade import CascadeClassifier
from ._estimators.meta.stacking import StackingClassifier, StackingRegressor
from ._estimators.meta.voting import VotingClassifier, VotingRegressor
from ._estimators.resampled_boosting import (
    RAMOBoostClassifier,
    ResampleBoostClassifier,
    RUSBoostClassifier,
    SMOTEBoostClassifier,
)
from ._estimators.sequential import (
    BalanceCascadeClassifier,
    SelfPacedEnsembleClassifier,
)

__version__ = "0.1.0"

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "AutoEnsembleClassifier",
    "BaggingClassifier",
    "BaggingRegressor",
    "BalanceCascadeClassifier",
    "BalancedBaggingClassifier",
    "BalancedRandomForestClassifier",
    "CalibratedEnsembleClassifier",
    "CascadeClassifier",
    "CostSensitiveBoostClassifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "EasyEnsembleClassifier",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "LogitBoostClassifier",
    "OverBaggingClassifier",
    "RAMOBoostClassifier",
    "RUSBoostClassifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "ResampleBoostClassifier",
    "RoughlyBalancedBaggingClassifier",
    "SMOTEBaggingClassifier",
    "SMOTEBoostClassifier",
    "SelfPacedEnsembleClassifier",
    "StackingClassifier",
    "StackingRegressor",
    "VotingClassifier",
    "VotingRegressor",
]
