"""scikit-learn's own checks."""

from helpers import ALL, make
from sklearn.utils.estimator_checks import parametrize_with_checks


def expected_failures(estimator):
    """See `test_weights.py` for the statistical test that stands in for these."""
    name = type(estimator).__name__
    if name.startswith(("DecisionTree", "ExtraTrees")):
        return {}
    reason = "Drawing or boosting rows treats weights as repeats only on average."
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [make(cls) for cls in ALL], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
