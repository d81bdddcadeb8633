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
SPLITS_TEXT = """An int is a number of folds, and a float is the share of the rows in
    one random test set. Both are stratified, and keep each of `groups` together. Any
    splitter or list of (train, test) indices also works. Rows that it never tests are
    left out, and a row that it tests several times gets the mean prediction."""
_CV_TEXT = f"""How the held-out predictions are made. None is five unshuffled folds, as
    in scikit-learn, and never uses out-of-bag predictions. "oob" uses those of a forest
    or bagger if they are reliable; other members then get five folds, which are
    shuffled unless rows are related. {SPLITS_TEXT}"""

PARAMETERS: dict[str, Parameter] = {
    "estimators": Parameter(
        instance("list of (str, estimator)", list, tuple),
        """The named members. "drop" in place of one leaves it out, and a
        FrozenEstimator is used as it is. `name__parameter` tunes a member.""",
    ),
    "meta.random_state": Parameter(
        SEED,
        """The seed of a random test set, and of each member whose own `random_state` is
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
        """How the members are combined. "hard" counts their labels, "soft" averages
        their probabilities, and "borda" adds the ranks that they give to each class.
        The other rules take the named statistic of their probabilities. A member
        without `predict_proba` gives its label a probability of 1. "borda" gives tied
        classes their mean rank, and "product" raises probabilities to at least
        1e-15.""",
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
        """The score that greedy weights maximise. None is the negative squared error of
        the predictions or probabilities.""",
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
        """The estimator that is fitted on the members' held-out outputs. None is the
        default described above. Give another stacking estimator to add a layer.""",
    ),
    "stacking.cv": Parameter(
        one_of("oob", "prefit") | SPLITS,
        f"""{_CV_TEXT} With `passthrough`, or a final estimator that is not linear,
        "oob" uses folds for all members. "prefit" uses the members as they are, already
        fitted.""",
    ),
    "refit": Parameter(
        one_of("auto") | BOOL,
        """Whether the members are refitted on all rows at the end. False needs a single
        split, and keeps the members fitted on it. "auto" is False only if `cv` is a
        float.""",
    ),
    "stack_method": Parameter(
        one_of("auto", "predict_proba", "decision_function", "predict"),
        """The method that is called on each member. "auto" takes the first of
        "predict_proba", "decision_function" and "predict" that the member has.""",
    ),
    "passthrough": Parameter(
        BOOL, "Whether the final estimator gets the columns of X after the outputs."
    ),
    "thresholds": Parameter(
        number(0, 1, "[]") | ARRAY | NONE,
        """For each stage but the last, the probability from which it predicts a row.
        None chooses them on held-out rows: to meet `error_rate` if that is given, and
        otherwise to lose at most 0.001 of accuracy against the last stage alone.""",
    ),
    "error_rate": Parameter(
        number(0, 1, "()") | NONE,
        """The highest error rate allowed among the rows that a stage predicts. It
        applies to the last stage only with `defer=True`.""",
    ),
    "defer": Parameter(
        BOOL | number(0, 1, "[]"),
        """The probability below which the last stage defers a row, or True to choose it
        for `error_rate`. `answer` tells which rows were deferred.""",
    ),
    "train_on": Parameter(
        one_of("all", "passed"),
        """With "all", every stage is fitted on all rows. With "passed", a stage is
        fitted on the rows that the stage before it got wrong or was not confident
        about, judged on held-out predictions; if those have fewer than 10 rows of some
        class, all rows are used. "passed" needs `thresholds` or `error_rate`.""",
    ),
}
