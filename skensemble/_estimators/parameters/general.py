"""The parameters that most families have."""

from .validation import (
    ARRAY,
    BOOL,
    CALLABLE,
    JOBS,
    NONE,
    SEED,
    Parameter,
    having,
    integer,
    one_of,
)

PARAMETERS: dict[str, Parameter] = {
    "combine_categories": Parameter(
        BOOL,
        """Whether to add target statistics of pairs and triples of categories, chosen
        by their out-of-fold gain. Such a model exports to ONNX, not to treelite.""",
    ),
    "categorical_features": Parameter(
        one_of("from_dtype") | ARRAY | NONE,
        """Numeric columns to treat as categories, as indices, names or a mask. Columns
        with a category or text dtype are always categories. A member from another
        library gets X unchanged, so set this on that member instead.""",
    ),
    "estimator": Parameter(
        having("estimator", "fit", "predict") | NONE,
        """The member: any estimator or pipeline, with or without `sample_weight`. None
        is the default member described above. Our decision trees, and scikit-learn's,
        are grown by the fast built-in engine.""",
    ),
    "n_estimators": Parameter(integer(1), "The number of members."),
    "oob_score": Parameter(
        BOOL | CALLABLE,
        """Whether to predict each row with the members that never saw it, and score
        these predictions by accuracy, R2 or the given `metric(y_true, y_pred)`. `fit`
        raises an error if the members see over 95% of some class.""",
    ),
    "warm_start": Parameter(
        BOOL,
        """Whether `fit` keeps the fitted members, and adds new ones up to
        `n_estimators`. The classes must be the same as in the first fit.""",
    ),
    "n_jobs": Parameter(
        JOBS | NONE,
        """How many members to fit at once; -1 uses all cores. It does not change the
        model.""",
    ),
    "random_state": Parameter(SEED, "The seed. An int gives the same model each time."),
    "verbose": Parameter(integer(0) | BOOL, "Whether to show a progress bar."),
}
