"""The parameters of boosters."""

from ..._training.losses import CLASSIFICATION_LOSSES, REGRESSION_LOSSES
from . import sampling
from .validation import (
    CALLABLE,
    JOBS,
    NONE,
    Parameter,
    having,
    instance,
    integer,
    number,
    one_of,
)

PARAMETERS: dict[str, Parameter] = {
    "learning_rate": Parameter(
        number(0, 1e6, "(]"), "A factor on each member's weight and on its update."
    ),
    "loss": Parameter(
        one_of("linear", "square", "exponential"),
        "How a row's error, as a share of the largest error, becomes its loss.",
    ),
    "algorithm": Parameter(
        one_of("M2", "SAMME"),
        """"M2" is the published rule, on the members' probabilities. "SAMME" suits
        stumps better: it counts labels, starts from balanced class weights, and lets
        no resampling change a class's total weight.""",
    ),
    # Early stopping
    "n_iter_no_change": Parameter(
        integer(1) | NONE,
        """Stop once this many rounds in a row have not raised the validation score by
        `tol`, and keep the rounds up to the best. With few rare validation rows,
        a least number of rounds is kept. None runs all rounds on all rows.""",
    ),
    "tol": Parameter(
        number(0),
        """The least rise in the validation score that counts. Where that score is
        minus a loss, it is a share of the starting loss.""",
    ),
    "validation_fraction": Parameter(
        number(0, 1, "()") | having("splitter", "split"),
        """The rows that early stopping holds out, unless `fit` gets `X_val`: a share of
        each class, or the last split of a splitter. With `groups`, it is a share of the
        groups. These rows are never resampled.""",
    ),
    "boosting.scoring": Parameter(
        instance("str", str) | CALLABLE | NONE,
        """The validation score: a scikit-learn scorer or its name. None is the negative
        loss in gradient boosting and LogitBoost, and elsewhere the area under the ROC
        curve, or R2.""",
    ),
    # Gradient boosting
    "gradient classifier.loss": Parameter(
        one_of(*CLASSIFICATION_LOSSES),
        """What the rounds lower. The last two need two classes. "focal" discounts easy
        rows, and so draws the probabilities towards one half.""",
    ),
    "gradient regressor.loss": Parameter(
        one_of(*REGRESSION_LOSSES),
        """What the rounds lower. "poisson" is for targets that are not negative.""",
    ),
    "gradient classifier.class_weight": sampling.PARAMETERS["balancing.class_weight"],
    "gamma": Parameter(
        number(0, 10, "[]"), "How strongly the focal loss discounts easy rows."
    ),
    "gradient regressor.alpha": Parameter(
        number(0, 1, "()"),
        """The quantile to predict, or for "huber" the share of the residuals that count
        as squared.""",
    ),
    "gradient.n_estimators": Parameter(
        integer(1), "The number of rounds. Of many classes, each gets a member a round."
    ),
    "subsample": Parameter(
        number(0, 1, "(]"), "The share of the rows, class by class, that a round sees."
    ),
    "gradient.sampling_strategy": Parameter(
        sampling.PARAMETERS["sampling_strategy"].constraint | NONE,
        sampling.PARAMETERS["sampling_strategy"].text
        + " Each round under-samples afresh. None leaves the classes as they are.",
    ),
    "gradient.min_weight_fraction_leaf": Parameter(
        number(0, 0.5, "[]"),
        """The least share of a tree's weight in a leaf. A row weighs its weight times
        the curvature of its loss, which is 1 for all regression losses but Poisson.""",
    ),
    "l1_regularization": Parameter(
        number(0), "What is taken off the size of a leaf's summed gradient."
    ),
    "l2_regularization": Parameter(
        number(0),
        "What is added to a leaf's summed curvature, which shortens its step.",
    ),
    "max_bins": Parameter(
        integer(2, 255)._replace(text="int from 2 to 255"),
        "The most bins of a column of numbers. Missing values have one more.",
    ),
    "init": Parameter(
        having("estimator", "fit", "predict") | one_of("zero") | NONE,
        """Where the scores start: at this estimator's predictions, at zero, or at the
        best constant.""",
    ),
    "gradient.n_jobs": Parameter(
        JOBS | NONE,
        "How many threads grow each tree; -1 uses all cores. The model is the same.",
    ),
    "logit.estimator": Parameter(
        having("estimator", "fit", "predict") | NONE,
        """The member: any regressor or pipeline, with or without `sample_weight`. None
        is the member named above. Decision trees run on the engine.""",
    ),
    "max_response": Parameter(
        number(1),
        """The largest size of the working response that a member is fitted to. A row
        whose response is cut gains weight, and so pulls as hard as before.""",
    ),
}
