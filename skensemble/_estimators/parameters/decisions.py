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
        """"sigmoid" fits a smooth curve, and works with few rare rows. "isotonic" fits
        any increasing curve, and needs hundreds. "prior" corrects for the class shares
        of the bags by a formula; it is only for our forests and baggers that draw rows
        at random within each class, and not for unpruned trees with `class_weight` or
        over-sampling. It holds out rows only for a target or a given `cv`. No method
        gives exactly 0 or 1, except "prior".""",
    ),
    "deciding.cv": Parameter(
        SPLITS,
        f"""How the held-out predictions are made. None uses a forest's or bagger's
        out-of-bag predictions if they are reliable, and otherwise five shuffled folds.
        (In voting and stacking, that is `cv="oob"`.) {SPLITS_TEXT} Without a splitter
        or `groups`, copies of a row stay together, and so do the periods of a date in
        which the labels cluster; see `holdout_`. The final fit uses all rows.""",
    ),
    "auto.cv": Parameter(
        SPLITS,
        f"""How the held-out predictions are made. None uses the forests' out-of-bag
        predictions and three to five folds, or from 20,000 rows on, as few folds as
        test enough rare rows. It keeps related rows together; see `holdout_`.
        {SPLITS_TEXT} The final fit uses all rows.""",
    ),
    "auto.random_state": Parameter(
        SEED, "The seed. Without `time_budget`, an int gives the same model each time."
    ),
    "auto.categorical_features": Parameter(
        general.PARAMETERS["categorical_features"].constraint,
        """Numeric columns to treat as categories, as indices, names or a mask. Columns
        with a category or text dtype are always categories.""",
    ),
    "time_budget": Parameter(
        number(0, ends="()") | NONE,
        """The time allowed for `fit`, in seconds. A candidate that is not expected to
        finish in time is skipped, or on a large table gets fewer rounds. The first is
        always fitted, so `fit` takes at least that long.""",
    ),
    "deciding.cost_matrix": Parameter(
        one_of("balanced")
        | Constraint("dict or array-like", lambda v: hasattr(v, "__len__"))
        | NONE,
        """The costs of errors. For two classes, `{"miss": 19, "false_alarm": 1}` refers
        to `pos_label_`. A dict by true label gives the cost of any error on that class,
        or a dict by predicted label; errors that it leaves out cost 1. An array has a
        row for each true class and a column for each prediction, in the order of
        `classes_`. "balanced" makes an error on a class cost 1 over its
        prevalence, and None makes all errors cost the same. Setting `scoring`,
        `min_precision`, `min_recall`, `min_specificity`, `alert_rate` or `threshold`
        replaces the costs; set at most one of them. With more than two classes,
        "balanced" takes a prevalence to be at least the class's mean held-out
        probability plus one row. Otherwise a class of one or two rows could be the
        cheapest answer everywhere.""",
    ),
    "deciding.scoring": Parameter(
        SCORING,
        """For two classes, choose the threshold that maximises this score. It must be a
        score of labels, such as "f1". Accuracy, balanced accuracy and F1 try every
        threshold, and other scorers search from coarse to fine.""",
    ),
    "min_precision": Parameter(
        _RATE,
        """For two classes, choose the threshold with the highest recall that has at
        least this precision. If none has, `fit` warns and takes the highest
        precision.""",
    ),
    "min_recall": Parameter(
        _RATE,
        """For two classes, choose the threshold with the highest precision that has at
        least this recall.""",
    ),
    "min_specificity": Parameter(
        _RATE,
        """For two classes, choose the threshold with the highest recall that leaves at
        least this share of the negative rows unflagged.""",
    ),
    "threshold": Parameter(
        number(0, 1, "[]") | NONE,
        "For two classes, predict `pos_label_` from this calibrated probability up.",
    ),
    "confidence": Parameter(
        number(0.5, 1, "[)") | NONE,
        """The probability with which `min_recall`, `min_precision` or `min_specificity`
        must hold on new rows like the held-out ones. None meets the target on the
        held-out rows, so new rows fall short about half of the time. If no threshold
        has enough evidence, `fit` warns, and flags all rows for `min_recall` and none
        for the others.""",
    ),
    "alert_rate": Parameter(
        _RATE,
        """For two classes, choose the threshold that labels at most this share of the
        rows positive.""",
    ),
    "pos_label": Parameter(
        Constraint("label", lambda value: isinstance(value, Real | str | np.generic))
        | NONE,
        """The positive class, which the threshold applies to. None is 1 if the other
        label is 0 or -1, and otherwise the rarer class.""",
    ),
}
