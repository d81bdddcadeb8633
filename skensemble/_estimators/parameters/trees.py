"""The parameters of trees."""

import sys

import numpy as np

from ..._training.learners.interaction_constraints import LIMITS
from .validation import (
    ARRAY,
    DICT,
    NONE,
    Parameter,
    instance,
    integer,
    number,
    one_of,
    share,
)

PARAMETERS: dict[str, Parameter] = {
    "criterion": Parameter(
        one_of("gini", "entropy", "log_loss", "hellinger"),
        """The impurity that a split reduces. "log_loss" is the same as "entropy".
        "hellinger" is the square root of the product of two class shares, and its best
        split does not depend on the class ratio. With more classes it is summed over
        each class against the rest.""",
    ),
    "regressor.criterion": Parameter(
        one_of("squared_error", "absolute_error", "poisson"),
        """The impurity that a split reduces. "absolute_error" puts medians in the
        leaves, and takes several times as long to fit. "poisson" is half the Poisson
        deviance; it needs targets that are not negative, and makes no leaf whose
        targets are all zero.""",
    ),
    "splitter": Parameter(
        one_of("best", "random"),
        """"best" tries every threshold of a column, and "random" draws one at
        random.""",
    ),
    "max_depth": Parameter(
        integer(1, sys.maxsize) | NONE,
        """The maximum number of splits between the root and a leaf. None sets no
        limit.""",
    ),
    "min_samples_split": Parameter(
        integer(2) | share(),
        """The minimum number of distinct rows needed to split a node. A float is a
        share of the rows that the tree is given.""",
    ),
    "min_samples_leaf": Parameter(
        integer(1) | share(ends="()"),
        """The minimum number of distinct rows in a leaf. A float is a share of the rows
        that the tree is given.""",
    ),
    "min_weight_fraction_leaf": Parameter(
        number(0, 0.5, "[]"),
        """The minimum share of the tree's total sample weight in a leaf.""",
    ),
    "max_features": Parameter(
        integer(1) | share() | one_of("sqrt", "log2") | NONE,
        """The number of random columns to try at each split: a count, a share, "sqrt"
        or "log2" of their number, or None for all. More are tried if all of those are
        constant in the node.""",
    ),
    "max_leaf_nodes": Parameter(
        integer(2, sys.maxsize) | NONE,
        """The maximum number of leaves. If it is set, the best splits are made
        first.""",
    ),
    "min_impurity_decrease": Parameter(
        number(0),
        """A node is split only if the decrease in impurity, times the node's share of
        the sample weight, is at least this.""",
    ),
    "ccp_alpha": Parameter(
        number(0),
        """The parameter of minimal cost-complexity pruning. A branch is pruned if its
        weighted decrease in impurity is at most this for each of its splits.""",
    ),
    "monotonic_cst": Parameter(
        DICT | ARRAY | NONE,
        """For each column, 1 if the prediction may only rise with it, -1 if it may only
        fall, and 0 for no constraint. A dict by column name may leave out the zeros. An
        unordered category must have 0. It needs one target or two classes, and then
        applies to the probability of the second class.""",
    ),
    "interaction_cst": Parameter(
        one_of(*LIMITS) | instance("sequence of sets", list, tuple, np.ndarray) | NONE,
        """The sets of columns that may interact, by name or by place: the splits above
        a leaf all use columns of one set. The columns that no set lists form one more.
        "pairwise" allows any two columns, and "no_interactions" only one.""",
    ),
    "auto.monotonic_cst": Parameter(
        DICT | ARRAY | NONE,
        """For each column, 1 if the probability of `pos_label_` may only rise with it,
        -1 if it may only fall, and 0 for no constraint. A dict by column name may leave
        out the zeros. It needs two classes. An unordered category must have 0.""",
    ),
}
