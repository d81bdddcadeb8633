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
_CLASS_WEIGHT = """A factor on the row weights of each class, keyed by its label.
More weight on a class raises its recall, also where leaves are pure. "balanced" makes
the classes weigh the same"""

PARAMETERS: dict[str, Parameter] = {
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
        """"uniform" gives each member the class sizes of `sampling_strategy`.
        "progressive" gives the first member the data's own, and moves to those in equal
        steps. It rules out warm starts and early stopping.""",
    ),
    "k_bins": Parameter(
        integer(1, 2**16), "Into how many bins of equal width the hardness is cut."
    ),
    "costs.rule": Parameter(
        one_of("adac2", "adacost", "adauboost", "asymboost"),
        """How costs enter the row weights. "asymboost" spreads them over the rounds.
        "adauboost" and "adacost" start from them, and let a costly row lose weight more
        slowly. "adac2" multiplies by them in every round, so it needs few rounds or
        mild costs, or it predicts the costliest class everywhere.""",
    ),
    "class_cost": Parameter(
        DICT | one_of("auto", "balanced"),
        """The cost of an error on a row of each class, keyed by its label. "balanced"
        is 1 over the class's share of the rows. So is "auto", unless there is a
        `sample_cost` or `class_weight` is "balanced": then it is 1.""",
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
}
