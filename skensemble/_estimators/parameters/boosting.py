"""The parameters of boosters."""

from ..._training.losses import CLASSIFICATION_LOSSES, REGRESSION_LOSSES
from . import sampling, trees
from .validation import (
    CALLABLE,
    JOBS,
    NONE,
    SCORERS,
    Parameter,
    having,
    instance,
    integer,
    number,
    one_of,
    share,
)


def _or_auto(name: str, text: str) -> Parameter:
    """A parameter of trees that also takes "auto", which `text` explains."""
    constraint, shared = trees.PARAMETERS[name]
    return Parameter(one_of("auto") | constraint, f"{shared} {text}")


_OWN_LOSS = """A function `loss(y_true, raw_score)` returns each row's gradient and
    Hessian, without sample weights. It may get any subset of the rows."""

PARAMETERS: dict[str, Parameter] = {
    "learning_rate": Parameter(
        number(0, 1e6, "(]"),
        """A factor on the contribution of each member. A lower rate needs more
        rounds.""",
    ),
    "loss": Parameter(
        one_of("linear", "square", "exponential"),
        """The function that turns a row's error, divided by the largest error, into the
        loss that updates its weight.""",
    ),
    "algorithm": Parameter(
        one_of("M2", "SAMME"),
        """"M2" is AdaBoost.M2, as published, which uses the members' probabilities.
        "SAMME" uses their labels, and suits stumps better. It starts from balanced
        class weights, and keeps each class's total weight the same through
        resampling.""",
    ),
    # Early stopping
    "n_iter_no_change": Parameter(
        integer(1) | NONE,
        """Stop when this many rounds in a row have not raised the validation score by
        `tol`, and keep the rounds up to the best. None turns early stopping off, and
        holds out no rows. With fewer than 30 rare validation rows (10 if the loss is
        scored) the score is noisy, so a minimum number of rounds is kept; the fewer the
        rows, the higher that minimum. A warm start holds out the same rows again, and
        never removes the rounds of an earlier fit. Counts in `sampling_strategy` refer
        to the rows that are not held out.""",
    ),
    "tol": Parameter(
        number(0),
        """The smallest rise in the validation score that counts as an improvement. If
        the score is a negative loss, this is a share of the initial loss. A scorer
        counts as a loss if its first score is negative.""",
    ),
    "validation_fraction": Parameter(
        number(0, 1, "()") | having("splitter", "split"),
        """The rows that early stopping holds out, unless `fit` gets `X_val`: a share of
        each class, or the last split of a splitter. With `groups`, it is a share of the
        groups. These rows are never resampled.""",
    ),
    "boosting.scoring": Parameter(
        instance("str", str) | CALLABLE | SCORERS | NONE,
        """The validation score: a scikit-learn scorer or its name. Of a list or dict,
        all are recorded, and the first decides early stopping. None is "neg_loss", the
        negative loss, in gradient boosting and LogitBoost, and elsewhere the area under
        the ROC curve, or R2.""",
    ),
    # Gradient boosting
    "gradient classifier.loss": Parameter(
        one_of(*CLASSIFICATION_LOSSES) | CALLABLE,
        f"""The loss to minimise. "exponential" and "focal" need two classes. "focal"
        gives easy rows less weight, which moves the probabilities towards one half.
        {_OWN_LOSS} `y_true` holds places in `classes_`. `raw_score` holds log odds, or
        with more than two classes, a column of softmax scores for each.""",
    ),
    "gradient regressor.loss": Parameter(
        one_of(*REGRESSION_LOSSES) | CALLABLE,
        f"""The loss to minimise. "poisson" and "tweedie" need targets that are not
        negative, and "gamma" positive ones. The raw score of these three is the
        logarithm of the prediction. {_OWN_LOSS} `predict` then returns the raw
        score.""",
    ),
    "gradient classifier.class_weight": sampling.PARAMETERS["balancing.class_weight"],
    "gamma": Parameter(
        number(0, 10, "[]") | NONE,
        """How strongly the "focal" loss discounts easy rows. None is 2. Other losses
        refuse it. For XGBoost's `gamma`, see `min_impurity_decrease`.""",
    ),
    "gradient regressor.power": Parameter(
        number(1, 2, "[]") | NONE,
        """For the "tweedie" loss, the power of the mean to which the variance is
        proportional: 1 is "poisson", and 2 is "gamma". None is 1.5. Other losses refuse
        it.""",
    ),
    "gradient regressor.alpha": Parameter(
        number(0, 1, "()"),
        """For the "quantile" loss, the quantile to predict. For "huber", the share of
        the residuals whose loss is squared; the larger ones count linearly. Other
        losses refuse any value but the default.""",
    ),
    "gradient.n_estimators": Parameter(
        integer(1),
        """The number of rounds. With more than two classes, a round fits one member for
        each class.""",
    ),
    "subsample": Parameter(
        one_of("auto") | number(0, 1, "(]"),
        """A number is the share of the rows that each round draws at random; a
        classifier draws it from each class. With "auto", a classifier on a large table
        with rare classes draws rows by their gradients, and weights them so that the
        probabilities stay calibrated. Otherwise it uses all rows, as 1.0 does.""",
    ),
    "gradient classifier.max_samples": Parameter(
        integer(1) | share() | NONE,
        """With `subsample="auto"`, the mean number or share of the rows to draw by
        gradient for each tree, on a table of any size. None follows the data.""",
    ),
    "gradient.sampling_strategy": Parameter(
        sampling.PARAMETERS["sampling_strategy"].constraint | NONE,
        sampling.PARAMETERS["sampling_strategy"].text
        + " Each round under-samples afresh. None leaves the classes as they are.",
    ),
    "gradient classifier.min_samples_leaf": _or_auto(
        "min_samples_leaf",
        """With "auto" it is 10. On a table of under 20,000 rows, it is at most a tenth
        of the tree's rows, and at most the size of the rarest class.""",
    ),
    "gradient regressor.min_samples_leaf": _or_auto(
        "min_samples_leaf",
        """With "auto" it is 10, but at most a tenth of the tree's rows, and at most the
        number of targets that differ from the median. For the "quantile" loss it is
        large enough for 4 rows beyond the quantile, up to a sixth of the rows, and
        leaves take a slightly more extreme quantile, so that `alpha` holds on new
        rows.""",
    ),
    "gradient classifier.max_features": _or_auto(
        "max_features",
        """With "auto" it is 0.3. On a table of under 20,000 rows, it is all columns if
        the rarest class has under 50 rows and one column separates it.""",
    ),
    "gradient regressor.max_features": _or_auto(
        "max_features",
        """With "auto" it is half of the columns, and at least 5. It is all of them if
        the target has a heavy tail, except for the absolute, quantile and Huber
        losses.""",
    ),
    "gradient.min_weight_fraction_leaf": Parameter(
        number(0, 0.5, "[]"),
        """The minimum share of a tree's total weight in a leaf. A row counts as its
        sample weight times its Hessian, which is 1 for the squared, absolute, quantile
        and Huber losses.""",
    ),
    "l1_regularization": Parameter(
        number(0),
        """The L1 penalty on leaf values. It shrinks a leaf's sum of gradients towards
        0.""",
    ),
    "l2_regularization": Parameter(
        one_of("auto") | number(0),
        """The L2 penalty on leaf values. It is added to a leaf's sum of Hessians. For
        the Poisson and Tweedie losses, both penalties are multiplied by the mean
        initial Hessian, so that the target's unit does not matter. "auto" is 5; for a
        classifier on under 20,000 rows, it is at most the size of the rarest class.
        For "gamma" and "tweedie", it is 30 divided by the share of positive targets, up
        to a quarter of the rows.""",
    ),
    "max_bins": Parameter(
        integer(2, 255)._replace(text="int from 2 to 255"),
        """The maximum number of bins for a numeric column. Missing values get one
        more.""",
    ),
    "init": Parameter(
        having("estimator", "fit", "predict") | one_of("zero") | NONE,
        """The initial predictions: those of this estimator, raw scores of zero, or with
        None the best constant.""",
    ),
    "gradient.n_jobs": Parameter(
        JOBS | NONE,
        """How many threads grow each tree; -1 uses all cores. It does not change the
        model.""",
    ),
    "logit.estimator": Parameter(
        having("estimator", "fit", "predict") | NONE,
        """The member: any regressor or pipeline, with or without `sample_weight`. None
        is the default member described above. Our decision trees, and scikit-learn's,
        are grown by the fast built-in engine.""",
    ),
    "max_response": Parameter(
        number(1),
        """The largest absolute value of the working response that a member is fitted
        to. A row whose response is clipped gets more weight, so that its gradient is
        unchanged.""",
    ),
}
