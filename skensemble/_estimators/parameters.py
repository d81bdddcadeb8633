"""Every parameter, validated and documented in one place.

A key is a parameter's name, or "family.name" where the name means something else in the
classes that list that family in `_families`.
"""

import sys
from typing import NamedTuple

from .kinds import (
    ARRAY,
    BOOL,
    CALLABLE,
    DICT,
    JOBS,
    NONE,
    SEED,
    Kind,
    having,
    integer,
    number,
    one_of,
    share,
)


class Parameter(NamedTuple):
    kind: Kind
    text: str


_STRATEGIES = one_of(
    "auto", "all", "minority", "majority", "not minority", "not majority"
)
_CLASS_WEIGHTS = DICT | one_of("balanced") | NONE
_CLASS_WEIGHT = """A factor on the row weights of each class, keyed by its label.
"balanced" makes the classes weigh the same"""

PARAMETERS = {
    "categorical_features": Parameter(
        one_of("from_dtype") | ARRAY | NONE,
        """Columns of numbers to treat as categories, by place, name or mask. Columns
        of categories or text are categories in any case. A member that does not run on
        the engine gets X as it is, and needs a setting of its own.""",
    ),
    # Trees
    "criterion": Parameter(
        one_of("gini", "entropy", "log_loss", "hellinger"),
        """The impurity that a split lowers. "log_loss" is "entropy". "hellinger", the
        square root of the product of two class shares, does not depend on the class
        ratio; with more classes it adds up each class against the rest.""",
    ),
    "regressor.criterion": Parameter(
        one_of("squared_error", "absolute_error", "poisson"),
        """The impurity that a split lowers. "absolute_error" picks splits by the signs
        of the residuals, and has medians in the leaves. "poisson" is half the Poisson
        deviance, for targets that are not negative.""",
    ),
    "splitter": Parameter(
        one_of("best", "random"),
        "Try every threshold of a column, or one that is drawn at random.",
    ),
    "max_depth": Parameter(
        integer(1, sys.maxsize) | NONE, "The most splits between the root and a leaf."
    ),
    "min_samples_split": Parameter(
        integer(2) | share(),
        "The fewest distinct rows in a node that is split, or their share of the bag.",
    ),
    "min_samples_leaf": Parameter(
        integer(1) | share(ends="()"),
        "The fewest distinct rows in a leaf, or their share of the bag.",
    ),
    "min_weight_fraction_leaf": Parameter(
        number(0, 0.5, "[]"), "The least share of a tree's weight in a leaf."
    ),
    "max_features": Parameter(
        integer(1) | share() | one_of("sqrt", "log2") | NONE,
        """How many random columns to try at each split: a count, a share, a function of
        their number, or all. More are tried if all of these are constant.""",
    ),
    "max_leaf_nodes": Parameter(
        integer(2, sys.maxsize) | NONE,
        "Make the best splits first, and stop at this many leaves.",
    ),
    "min_impurity_decrease": Parameter(
        number(0),
        "The least fall in impurity, times the node's share of weight, for a split.",
    ),
    "ccp_alpha": Parameter(
        number(0),
        """Prune each branch that lowers the impurity, times its share of the weight, by
        no more than this for each of its splits.""",
    ),
    "monotonic_cst": Parameter(
        ARRAY | NONE,
        """For each column, 1 if the prediction may only rise with it, -1 if it may only
        fall, and 0 if it is free. It needs one target, or two classes, and then holds
        for the probability of the second.""",
    ),
    "class_weight": Parameter(_CLASS_WEIGHTS, f"{_CLASS_WEIGHT}."),
    "balancing.class_weight": Parameter(
        _CLASS_WEIGHTS,
        f"""{_CLASS_WEIGHT}. It applies to the rows that resampling gave, so imbalance
        is not corrected twice.""",
    ),
    "forest.class_weight": Parameter(
        DICT | one_of("balanced", "balanced_subsample") | NONE,
        f"""{_CLASS_WEIGHT} in the data, and "balanced_subsample" in each bag. A
        balanced forest takes both to mean each bag, so nothing is corrected twice.""",
    ),
    # Members
    "estimator": Parameter(
        having("estimator", "fit", "predict") | NONE,
        """The member: any estimator or pipeline, with or without `sample_weight`. None
        is the member named above. Decision trees run on the engine.""",
    ),
    "n_estimators": Parameter(integer(1), "The number of members."),
    "learning_rate": Parameter(
        number(0, 1e6, "(]"), "A factor on each member's weight and on its update."
    ),
    "loss": Parameter(
        one_of("linear", "square", "exponential"),
        "How a row's error, as a share of the largest error, becomes its loss.",
    ),
    # Rows and columns
    "bootstrap": Parameter(BOOL, "Whether a member's rows are drawn with replacement."),
    "balanced forest.bootstrap": Parameter(
        BOOL, "Whether to bootstrap each class again, after the balanced draw."
    ),
    "over-bagging.bootstrap": Parameter(
        BOOL,
        """Whether to bootstrap a small class before it is over-sampled, as
        imbalanced-learn's bagging does. A member then misses a third of its rows.""",
    ),
    "algorithm": Parameter(
        one_of("M2", "SAMME"),
        """"M2" is the published rule, on the members' probabilities. "SAMME" suits
        stumps better: it counts labels, starts from balanced class weights, and lets
        no resampling change a class's total weight.""",
    ),
    "max_samples": Parameter(
        integer(1) | share(float("inf"), "()") | NONE,
        "The size of that draw, as a count or a share of the rows. None is all rows.",
    ),
    "bagging.max_features": Parameter(
        integer(1) | share(), "How many columns a member sees, as a count or a share."
    ),
    "bootstrap_features": Parameter(
        BOOL, "Whether a member's columns are drawn with replacement."
    ),
    "sampling_strategy": Parameter(
        number(0, 1, "(]") | _STRATEGIES | DICT | CALLABLE,
        """The class sizes that a member sees. A float is the ratio of the smallest to
        the largest; classes that meet it are left alone. A string names the classes to
        resample, and "auto" makes all equal. A dict gives the number of rows for each
        label, and a callable makes such a dict from y.""",
    ),
    "replacement": Parameter(BOOL, "Whether under-sampling draws with replacement."),
    "sampler": Parameter(
        having("sampler", "fit_resample") | NONE,
        """An imbalanced-learn sampler to apply to each bag, in place of random
        under-sampling. It keeps its settings, unless `sampling_strategy` is set.""",
    ),
    "k_neighbors": Parameter(
        integer(1),
        """A synthetic row lies between a row and one of this many nearest rows of its
        class, measured on standardised columns. Small classes use all they have.""",
    ),
    "m_neighbors": Parameter(
        integer(1), "How many nearest rows, of any class, tell how hard a row is."
    ),
    "alpha": Parameter(
        number(0), "How strongly hard rows are preferred as seeds. 0 ignores hardness."
    ),
    # Running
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
