"""Fast scikit-learn ensembles for imbalanced data."""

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
