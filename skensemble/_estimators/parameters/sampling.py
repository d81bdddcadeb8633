"""The parameters that choose and weigh rows and columns."""

from .validation import (
    BOOL,
    CALLABLE,
    DICT,
    NONE,
    Parameter,
    having,
    integer,
    number,
    one_of,
    share,
)

_STRATEGIES = one_of(
    "auto", "all", "minority", "majority", "not minority", "not majority"
)
_SAMPLER = having("sampler", "fit_resample") | NONE
_CLASS_WEIGHTS = DICT | one_of("balanced") | NONE
_CLASS_WEIGHT = """A factor on the sample weights of each class, keyed by its label.
More weight on a class raises its recall, even in trees with pure leaves. "balanced"
gives all classes the same total weight"""

PARAMETERS: dict[str, Parameter] = {
    "class_weight": Parameter(_CLASS_WEIGHTS, f"{_CLASS_WEIGHT}."),
    "balancing.class_weight": Parameter(
        _CLASS_WEIGHTS,
        f"""{_CLASS_WEIGHT}. The weights apply after resampling, so the imbalance is not
        corrected twice.""",
    ),
    "forest.class_weight": Parameter(
        DICT | one_of("balanced", "balanced_subsample") | NONE,
        f"""{_CLASS_WEIGHT} in the data, and "balanced_subsample" in each bag. A
        balanced forest takes both to mean each bag, so nothing is corrected twice.""",
    ),
    "bootstrap": Parameter(BOOL, "Whether a member's rows are drawn with replacement."),
    "balanced forest.bootstrap": Parameter(
        BOOL, "Whether to bootstrap each class again, after the balanced draw."
    ),
    "over-bagging.bootstrap": Parameter(
        BOOL,
        """Whether to bootstrap a small class before it is over-sampled, as
        imbalanced-learn's bagging does. A member then misses a third of its rows.""",
    ),
    "max_samples": Parameter(
        integer(1) | share(float("inf"), "()") | NONE,
        """The number of rows to draw for each member, as a count or as a share of the
        rows. None draws as many as there are.""",
    ),
    "bagging.max_features": Parameter(
        integer(1) | share(), "How many columns a member sees, as a count or a share."
    ),
    "bootstrap_features": Parameter(
        BOOL, "Whether a member's columns are drawn with replacement."
    ),
    "sampling_strategy": Parameter(
        number(0, 1, "(]") | _STRATEGIES | DICT | CALLABLE,
        """The class sizes that a member sees, as in imbalanced-learn. A float is the
        wanted ratio of the smallest class to the largest; classes that already meet it
        are not resampled. A string names the classes to resample, and "auto" makes all
        equal. A dict gives the number of rows for each label, and a callable makes such
        a dict from y.""",
    ),
    "replacement": Parameter(BOOL, "Whether under-sampling draws with replacement."),
    "sampler": Parameter(
        _SAMPLER,
        """An imbalanced-learn sampler to apply to each bag, in place of random
        under-sampling. It keeps its settings, unless `sampling_strategy` is set.""",
    ),
    "resample boost.sampler": Parameter(
        _SAMPLER,
        """An imbalanced-learn sampler, such as ADASYN or KMeansSMOTE. It keeps its
        settings, unless `sampling_strategy` is set. None is random over-sampling.""",
    ),
    "balancing_schedule": Parameter(
        one_of("uniform", "progressive"),
        """With "uniform", every member gets the class sizes of `sampling_strategy`.
        With "progressive", the first member gets the class sizes of the data, the last
        those of `sampling_strategy`, and the sizes change in equal steps between them.
        It cannot be used with a warm start or early stopping.""",
    ),
    "k_bins": Parameter(
        integer(1, 2**16),
        """The number of equal-width bins into which rows are put by their hardness.""",
    ),
    "costs.rule": Parameter(
        one_of("adac2", "adacost", "adauboost", "asymboost"),
        """How the costs change the row weights. "adauboost" and "adacost" start with
        weights in proportion to the costs, and reduce a costly row's weight less when
        it is classified correctly. "asymboost" applies an equal part of the costs in
        each round, and cannot stop early. "adac2" multiplies the weights by the costs
        in every round; use few rounds or mild costs, or it predicts the costliest class
        everywhere.""",
    ),
    "class_cost": Parameter(
        DICT | one_of("auto", "balanced"),
        """The cost of an error on a row of each class, keyed by its label. "balanced"
        makes it inversely proportional to the size of the class. "auto" is "balanced",
        unless `sample_cost` is given or `class_weight` is "balanced"; then every class
        costs 1.""",
    ),
    "k_neighbors": Parameter(
        integer(1),
        """A synthetic row lies between a row and one of this many nearest rows of its
        class, measured on standardised columns. A smaller class uses all its other
        rows, and a class of one row is copied.""",
    ),
    "m_neighbors": Parameter(
        integer(1),
        """The number of nearest rows, of any class, used to judge how hard a row
        is.""",
    ),
    "alpha": Parameter(
        number(0), "How strongly hard rows are preferred as seeds. 0 ignores hardness."
    ),
}
