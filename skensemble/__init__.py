"""Fast scikit-learn ensembles for imbalanced data."""

from ._estimators.additive import LogitBoostClassifier
from ._estimators.bagging import (
    BaggingClassifier,
    BaggingRegressor,
    BalancedBaggingClassifier,
    OverBaggingClassifier,
    SMOTEBaggingClassifier,
)
from ._estimators.boosting import AdaBoostClassifier, AdaBoostRegressor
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
    RUSBoostClassifier,
    SMOTEBoostClassifier,
)
from ._estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor

__version__ = "0.1.0"

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "BalancedBaggingClassifier",
    "BalancedRandomForestClassifier",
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
    "SMOTEBaggingClassifier",
    "SMOTEBoostClassifier",
]
