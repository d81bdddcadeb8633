"""The parameters of trees."""

import sys

from .validation import (
    ARRAY,
    NONE,
    Parameter,
    integer,
    number,
    one_of,
    share,
)

PARAMETERS: dict[str, Parameter] = {
    "criterion": Parameter(
        one_of("gini", "entropy", "log_loss", "hellinger"),
        """The impurity that a split lowers. "log_loss" is "entropy". "hellinger", the
        square root of the product of two class shares, does not depend on the class
        ratio; with more classes it adds up each class against the rest.""",
    ),
    "regressor.criterion": Parameter(
        one_of("squared_error", "absolute_error", "poisson"),
        """The impurity that a split lowers. "absolute_error" has medians in the
        leaves, and takes several times as long to fit. "poisson" is half the Poisson
        deviance, for targets that are not negative; no leaf holds zeros alone.""",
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
}
