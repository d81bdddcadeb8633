"""scikit-learn's own checks."""

from helpers import ALL, BALANCED, make
from sklearn.utils.estimator_checks import parametrize_with_checks


def expected_failures(estimator):
    """`test_weights.py` and `test_class_weight.py` have the tests that stand in."""
    name, expected = type(estimator).__name__, {}
    if not name.startswith(("DecisionTree", "ExtraTrees", "AdaBoostClassifier")):
        reason = "Drawing or boosting rows treats weights as repeats only on average."
        for kind in ("dense", "sparse"):
            expected[f"check_sample_weight_equivalence_on_{kind}_data"] = reason
    if name in ("AdaBoostClassifier", "CostSensitiveBoostClassifier") or (
        type(estimator) in BALANCED and hasattr(estimator, "estimator")
    ):
        expected["check_class_weight_classifiers"] = (
            "Boosting, and deep trees on balanced bags, learn even the lightest class."
        )
    return expected


@parametrize_with_checks(
    [make(cls) for cls in ALL], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
