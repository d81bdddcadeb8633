"""Fast scikit-learn ensembles for imbalanced data."""

from ._estimators.additive import LogitBoostClassifier
from ._estimators.auto import AutoEnsembleClassifier
from ._estimators.bagging import (
    BaggingClassifier,
    BaggingRegressor,
    BalancedBaggingClassifier,
    OverBaggingClassifier,
    RoughlyBalancedBaggingClassifier,
    SMOTEBaggingClassifier,
)
from ._estimators.boosting import AdaBoostClassifier, AdaBoostRegressor
from ._estimators.calibrated import CalibratedEnsembleClassifier
from ._estimators.cascade import CascadeClassifier
from ._estimators.cost_boosting import CostSensitiveBoostClassifier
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
from ._estimators.hybrids import EasyEnsembleClassifier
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
from ._estimators.stacking import StackingClassifier, StackingRegressor
from ._estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor
from ._estimators.voting import VotingClassifier, VotingRegressor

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
