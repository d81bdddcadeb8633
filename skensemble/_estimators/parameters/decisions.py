"""The parameters of calibration, of decision rules and of the automatic ensemble."""

from numbers import Real

import numpy as np

from . import general
from .combining import SCORING, SPLITS, SPLITS_TEXT
from .validation import NONE, SEED, Constraint, Parameter, having, number, one_of

_RATE = number(0, 1, "(]") | NONE

PARAMETERS: dict[str, Parameter] = {
    "calibrated.estimator": Parameter(
        having("estimator", "fit"),
        """Any classifier with `predict_proba` or `decision_function`. A FrozenEstimator
        is calibrated on the rows given, which it must not have been fitted on.""",
    ),
    "calibrated.method": Parameter(
        one_of("sigmoid", "isotonic", "prior"),
        """"sigmoid" is smooth and suits few rare rows. "isotonic" is any rising curve,
        and needs hundreds. "prior" undoes the class shares of the bags by a formula,
        and is only for forests and baggers that draw rows by class alone.""",
    ),
    "calibrated.cv": Parameter(
        SPLITS,
        f"""Which rows are held out. None takes out-of-bag predictions from one fit if
        there are honest ones and no `groups`, and otherwise five shuffled folds.
        {SPLITS_TEXT} The estimator is finally fitted on all rows.""",
    ),
    "auto.cv": Parameter(
        SPLITS,
        f"""Which rows are held out. None takes the forests' out-of-bag predictions if
        there are no `groups`, and otherwise five folds. {SPLITS_TEXT} The members are
        finally fitted on all rows.""",
    ),
    "auto.random_state": Parameter(
        SEED, "The seed. Without `time_budget`, an int gives the same model each time."
    ),
    "auto.categorical_features": Parameter(
        general.PARAMETERS["categorical_features"].constraint,
        """Columns of numbers to treat as categories, by place, name or mask. Columns
        of categories or text are categories in any case.""",
    ),
    "time_budget": Parameter(
        number(0, ends="()") | NONE,
        """Seconds for `fit`. A candidate that is not expected to end in time is left
        out. The first is always fitted, and none is cut short.""",
    ),
    "deciding.cost_matrix": Parameter(
        one_of("balanced")
        | Constraint("array-like", lambda v: hasattr(v, "__len__"))
        | NONE,
        """The cost of each prediction (columns) for each truth (rows), in the order of
        `classes_`. "balanced" makes an error on a class cost 1 over its prevalence, and
        None makes all errors cost the same. Each of the rules below replaces it.""",
    ),
    "deciding.scoring": Parameter(
        SCORING,
        "For two classes, take the threshold that is best by this score of labels.",
    ),
    "min_precision": Parameter(
        _RATE, "For two classes, take the most recall with at least this precision."
    ),
    "min_recall": Parameter(
        _RATE, "For two classes, take the best precision with at least this recall."
    ),
    "alert_rate": Parameter(
        _RATE, "For two classes, call at most this share of the rows positive."
    ),
    "pos_label": Parameter(
        Constraint("label", lambda value: isinstance(value, Real | str | np.generic))
        | NONE,
        """The class that a threshold is for. None is 1 if the other label is 0 or -1,
        and otherwise the rarer class.""",
    ),
}
