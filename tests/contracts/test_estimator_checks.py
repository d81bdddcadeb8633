"""scikit-learn's own checks."""

from helpers import ALL, make
from sklearn.utils.estimator_checks import parametrize_with_checks

# On the check's data, these treat a weight exactly as a number of repeats.
EXACT_WEIGHTS = (
    "AdaBoostClassifier",
    "CascadeClassifier",
    "CostSensitiveBoost",
    "DecisionTree",
    "ExtraTrees",
)
LEARN_LIGHT_CLASSES = (
    "AdaBoostClassifier",
    "BalancedBagging",
    "CostSensitiveBoost",
    "OverBagging",
    "RoughlyBalancedBagging",
    "SelfPacedEnsemble",
    "SMOTEBagging",
    "SMOTEBoost",
)


def expected_failures(estimator):
    """`test_weights.py` and `test_class_weight.py` have the tests that stand in."""
    name, expected = type(estimator).__name__, {}
    if not name.startswith(EXACT_WEIGHTS):
        reason = "Drawing or boosting rows treats weights as repeats only on average."
        for kind in ("dense", "sparse"):
            expected[f"check_sample_weight_equivalence_on_{kind}_data"] = reason
    if name.startswith(LEARN_LIGHT_CLASSES):
        expected["check_class_weight_classifiers"] = (
            "Boosting, and deep trees on balanced bags, learn even the lightest class."
        )
    return expected


@parametrize_with_checks(
    [make(cls) for cls in ALL], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
