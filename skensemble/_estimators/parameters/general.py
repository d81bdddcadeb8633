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
    "categorical_features": Parameter(
        one_of("from_dtype") | ARRAY | NONE,
        """Columns of numbers to treat as categories, by place, name or mask. Columns
        of categories or text are categories in any case. A member that does not run on
        the engine gets X as it is, and needs a setting of its own.""",
    ),
    "estimator": Parameter(
        having("estimator", "fit", "predict") | NONE,
        """The member: any estimator or pipeline, with or without `sample_weight`. None
        is the member named above. Decision trees run on the engine.""",
    ),
    "n_estimators": Parameter(integer(1), "The number of members."),
    "oob_score": Parameter(
        BOOL | CALLABLE,
        """Whether to predict each row with the members that never saw it, and score
        that by accuracy, R2 or the given `metric(y_true, y_pred)`. It is refused if
        members see nearly all rows of some class.""",
    ),
    "warm_start": Parameter(
        BOOL, "Whether `fit` keeps the members that it has, and adds the missing ones."
    ),
    "n_jobs": Parameter(
        JOBS | NONE,
        "How many members to fit at once; -1 uses all cores. The model is the same.",
    ),
    "random_state": Parameter(SEED, "The seed. An int gives the same model each time."),
    "verbose": Parameter(integer(0) | BOOL, "Whether to show a progress bar."),
}
