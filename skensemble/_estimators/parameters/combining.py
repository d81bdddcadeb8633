"""The parameters of voting, stacking and cascades."""

import math
from collections.abc import Iterable

from sklearn.metrics import get_scorer_names

from .validation import (
    ARRAY,
    BOOL,
    CALLABLE,
    NONE,
    SEED,
    Constraint,
    Parameter,
    having,
    instance,
    integer,
    number,
    one_of,
    share,
)

SCORING = (
    Constraint("scorer name", lambda v: isinstance(v, str) and v in get_scorer_names())
    | CALLABLE
    | NONE
)
SPLITS = (
    integer(2)
    | share(ends="()")
    | having("splitter", "split", "get_n_splits")
    | Constraint(
        "iterable", lambda v: isinstance(v, Iterable) and not isinstance(v, str)
    )
    | NONE
)
SPLITS_TEXT = """An int is a number of folds, and a float the share of one random
    hold-out part; both keep the classes' ratio, and keep `groups` whole. Any splitter
    or list of (train, test) rows works: rows that it never tests are left out, and a
    row that it tests several times gets the mean."""
_CV_TEXT = f"""Which rows are held out. {SPLITS_TEXT} None is five folds in order.
    "oob" fits a member just once if it has honest out-of-bag predictions and there are
    no `groups`, and gives any other five shuffled folds."""

PARAMETERS: dict[str, Parameter] = {
    "estimators": Parameter(
        instance("list of (str, estimator)", list, tuple),
        """The named members. "drop" in place of one leaves it out, and a
        FrozenEstimator is used as it is. `name__parameter` tunes a member.""",
    ),
    "meta.random_state": Parameter(
        SEED,
        """The seed of a hold-out part, and of each member whose own `random_state` is
        None. An int gives the same model each time.""",
    ),
    "cv": Parameter(one_of("oob") | SPLITS, _CV_TEXT),
    "voting": Parameter(
        one_of(
            "hard",
            "soft",
            "borda",
            "median",
            "min",
            "max",
            "product",
            "trimmed",
            "power",
        ),
        """How the members' support for a class is joined: by counting their labels, by
        the mean of their probabilities, by adding their ranks, or by the named
        statistic of their probabilities. One that has none gives 1 to its label.""",
    ),
    "regressor.voting": Parameter(
        one_of("mean", "median", "min", "max", "trimmed"),
        "The statistic of the members' predictions.",
    ),
    "weights": Parameter(
        one_of("greedy") | ARRAY | NONE,
        """A weight for each member, or "greedy" to learn them by forward selection on
        held-out rows. Only means and counts take weights: the rules "median", "min",
        "max", "product" and "trimmed" refuse them.""",
    ),
    "voting.scoring": Parameter(
        SCORING,
        """What greedy weights maximise. None is minus the squared error of the values
        or probabilities.""",
    ),
    "trim": Parameter(
        number(0, 0.5),
        """The share of members that "trimmed" drops at each end, rounded down.""",
    ),
    "power": Parameter(
        number(-math.inf, ends="()"),
        """The exponent of "power": -1 is the harmonic mean, 0 the geometric one and 1
        the plain one.""",
    ),
    "flatten_transform": Parameter(
        BOOL,
        "Whether `transform` puts the members' probabilities side by side in a matrix.",
    ),
    "final_estimator": Parameter(
        having("estimator", "fit") | NONE,
        """What learns from the members' held-out outputs. None is the model named
        above. Another stack here adds a layer.""",
    ),
    "stacking.cv": Parameter(
        one_of("oob", "prefit") | SPLITS,
        f"""{_CV_TEXT} With `passthrough`, or a final model that is not linear, "oob"
        gives those folds to all members. "prefit" treats every member as frozen.""",
    ),
    "refit": Parameter(
        one_of("auto") | BOOL,
        """Whether the members are finally fitted on all rows. False needs a single
        split, and keeps its members. "auto" is False only if `cv` is a float.""",
    ),
    "stack_method": Parameter(
        one_of("auto", "predict_proba", "decision_function", "predict"),
        """How members are asked. "auto" is the first of the three that each has.""",
    ),
    "passthrough": Parameter(
        BOOL, "Whether the final estimator gets the columns of X after the outputs."
    ),
    "thresholds": Parameter(
        number(0, 1, "[]") | ARRAY | NONE,
        """For each stage but the last, the probability at which it answers. None
        chooses them on held-out rows: for `error_rate` if that is given, and otherwise
        so that there it loses at most 0.001 of the last stage's accuracy.""",
    ),
    "error_rate": Parameter(
        number(0, 1, "()") | NONE,
        """The highest rate of errors among the rows that a stage answers. It binds the
        last stage only with `defer=True`.""",
    ),
    "defer": Parameter(
        BOOL | number(0, 1, "[]"),
        """The probability below which the last stage defers a row, or True to choose it
        for `error_rate`. `answer` tells which rows were deferred.""",
    ),
    "train_on": Parameter(
        one_of("all", "passed"),
        """"passed" fits a stage only on the rows that the one before, held out, was
        unsure or wrong about, if they hold enough of each class. It needs `thresholds`
        or `error_rate`.""",
    ),
}
