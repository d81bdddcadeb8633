"""The parameters that mean something else in scikit-learn's histogram classes."""

from . import boosting
from .validation import BOOL, NONE, Parameter, integer, number, one_of, share

_SHARED = boosting.PARAMETERS

PARAMETERS: dict[str, Parameter] = {
    "histogram classifier.loss": Parameter(one_of("log_loss"), "The loss to minimise."),
    "histogram regressor.loss": Parameter(
        one_of("squared_error", "absolute_error", "gamma", "poisson", "quantile"),
        """The loss to minimise. "poisson" needs targets that are not negative, and
        "gamma" positive ones. Both predict through a logarithmic link.""",
    ),
    "quantile": Parameter(
        number(0, 1, "()") | NONE,
        """For the "quantile" loss, the quantile to predict. Other losses refuse it.""",
    ),
    "max_iter": _SHARED["gradient.n_estimators"],
    "histogram.min_samples_leaf": Parameter(
        integer(1), "The minimum number of rows in a leaf."
    ),
    "histogram.max_features": Parameter(
        share(), "The share of the columns that each split tries, rounded up."
    ),
    "histogram.l2_regularization": Parameter(
        number(0),
        """The L2 penalty on leaf values. It is added to a leaf's sum of Hessians. For
        the Poisson loss it is multiplied by the mean initial Hessian, so that the
        target's unit does not matter.""",
    ),
    "early_stopping": Parameter(
        one_of("auto") | BOOL,
        """Whether to stop when the score stalls. "auto" does on more than 10,000
        rows.""",
    ),
    "histogram.n_iter_no_change": Parameter(
        integer(1),
        """Early stopping ends the fit when this many rounds in a row have not raised
        the score by `tol`.""",
    ),
    "histogram.scoring": Parameter(
        _SHARED["boosting.scoring"].constraint,
        """The score of early stopping: "loss", or a scikit-learn scorer or its name.
        None is the accuracy, or R2. Of a list or dict, all are recorded, and the first
        decides.""",
    ),
    "histogram.validation_fraction": Parameter(
        integer(1) | _SHARED["validation_fraction"].constraint | NONE,
        _SHARED["validation_fraction"].text
        + " An int is a number of rows. With None, the training rows are scored.",
    ),
}
