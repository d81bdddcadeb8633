"""Every estimator of the benchmark matrix, with its baselines and its targets."""

from importlib.util import find_spec
from typing import NamedTuple

from _common import Model
from _pairs import (
    CLASSIFIERS,
    COST_BOOSTERS,
    REGRESSORS,
    SEQUENTIAL,
    STUMP,
    TREE,
    gradient_boosters,
    in_intelex,
)
from lightgbm import LGBMClassifier, LGBMRegressor

HAS_INTELEX = find_spec("sklearnex") is not None  # it exists only for x86

# Members on the tiny, mid, tall, wide and many-class table.
# There are few where the other library is slow.
DEEP = 10, 10, 3, 3, 10
UNDERSAMPLED = 10, 10, 10, 10, 10
OVERSAMPLED = 10, 4, 2, 4, 10
ROUNDS = 50, 30, 10, 10, 50


class Contest(NamedTuple):
    ours: Model
    baselines: list[Model]
    members: tuple[int | None, ...] = (None,) * 5
    extras: tuple[str, ...] = ()  # what the baselines take in a frame
    has_oob: bool = False
    does_the_work: bool = True  # unless both sides wrap the same members or sampler
    predict_target: int = 2

    def target(self, call, shape, baseline):
        """The least that the baseline's time over ours should be."""
        if not self.does_the_work:
            return 1
        if call == "row" and baseline == "imblearn":
            return 40
        if call == "predict":
            return self.predict_target
        is_balanced_forest = "BalancedRandomForest" in self.ours.path
        return 3 if is_balanced_forest and (call, shape) == ("fit", "wide") else 2


class _Converted:
    """LightGBM's trees in scikit-learn-intelex, which only predicts with them."""

    def fit(self, X, y):
        from daal4py.mb import convert_model

        self.converted_ = convert_model(super().fit(X, y).booster_)
        return self

    def predict(self, X):
        return self.converted_.predict(X)

    def predict_proba(self, X):
        return self.converted_.predict_proba(X)


class IntelexClassifier(_Converted, LGBMClassifier):
    pass


class IntelexRegressor(_Converted, LGBMRegressor):
    pass


def _pair(pair, *args, **options):
    ours, *baselines = pair
    return Contest(ours, baselines, *args, **options)


def _forest(pair, members):
    ours, baseline = pair
    baselines = [baseline, in_intelex(baseline)] if HAS_INTELEX else [baseline]
    return Contest(ours, baselines, members, ("missing",), has_oob=True)


def _gradient_boosting(task):
    ours, lightgbm, xgboost, sklearn = gradient_boosters(task)
    baselines = [lightgbm, xgboost.but(enable_categorical=True), sklearn]
    if HAS_INTELEX:
        baselines.append(Model(f"_contests.Intelex{task}", verbose=-1))
    return Contest(ours, baselines, (100, 100, 50, 10, 15), ("missing", "text"))


def _logit_boost():
    shared = {"learning_rate": 0.1, "n_estimators": 100}
    member = Model("sklearn.tree.DecisionTreeRegressor", max_depth=3)
    baselines = [
        Model("lightgbm.LGBMClassifier", min_child_samples=1, verbose=-1),
        Model("sklearn.ensemble.HistGradientBoostingClassifier", min_samples_leaf=1),
    ]
    return Contest(
        Model("skensemble.LogitBoostClassifier", estimator=member, **shared),
        [
            baselines[0].but(max_depth=3, **shared),
            baselines[1].but(max_depth=3, early_stopping=False),
        ],
        (100, 100, 50, 10, 15),
        ("missing", "text"),
    )


def _wrapping(name, baseline, **shared):
    ours, baseline = Model(f"skensemble.{name}", **shared), Model(baseline, **shared)
    return Contest(ours, [baseline], extras=("missing",), does_the_work=False)


def _composite(kind, task, baseline=None, **shared):
    models = {
        "boost": Model(f"skensemble.AdaBoost{task}", n_estimators=10),
        "forest": Model(f"skensemble.RandomForest{task}", n_estimators=10, max_depth=8),
    }
    members = [(name, model.build()) for name, model in models.items()]
    baseline = f"sklearn.ensemble.{baseline or kind}{task}"
    return _wrapping(kind + task, baseline, estimators=members, **shared)


def _calibrated():
    contest = _wrapping(
        "CalibratedEnsembleClassifier",
        "sklearn.calibration.CalibratedClassifierCV",
        estimator=Model("skensemble.BalancedRandomForestClassifier", n_estimators=50),
    )
    return contest._replace(baselines=[contest.baselines[0].but(ensemble=False)])


def _variants():
    """Contests with constraints, with identifiers, and under scikit-learn's name."""
    boosting = _gradient_boosting("Classifier")
    ours, (lightgbm, xgboost, sklearn, *_) = boosting.ours, boosting.baselines
    sets = [[0, 1, 2, 3], [3, 4, 5], [6, 7]]
    histogram = Model("skensemble.HistGradientBoostingClassifier", **sklearn.params)
    return {
        "HistGradientBoosting": boosting._replace(ours=histogram),
        "GradientBoosting/ids": boosting._replace(
            baselines=[lightgbm, xgboost], extras=("missing", "text", "ids")
        ),
        "GradientBoosting/sets": boosting._replace(
            ours=ours.but(interaction_cst=sets),
            baselines=[sklearn.but(interaction_cst=sets)],
        ),
        "GradientBoosting/rare": boosting._replace(ours=ours.but(subsample="auto")),
    }


_NAN = {"extras": ("missing",)}
_BAGGED = _NAN | {"has_oob": True}
_ROUGH = (
    Model("skensemble.RoughlyBalancedBaggingClassifier", estimator=TREE),
    CLASSIFIERS["BalancedBagging"][1].but(replacement=True, bootstrap=False),
)
_OVER_BOOST = (
    Model(
        "skensemble.ResampleBoostClassifier",
        estimator=STUMP,
        sampler=Model("imblearn.over_sampling.RandomOverSampler"),
    ),
    Model("imbens.ensemble.OverBoostClassifier", estimator=STUMP),
)

_ALL = [
    _pair(
        CLASSIFIERS["BalancedRandomForest"],
        (100, 100, 30, 100, 50),
        predict_target=8,
        **_BAGGED,
    ),
    _pair(CLASSIFIERS["EasyEnsemble"], (10, 4, 2, 2, 3), predict_target=50),
    _pair(CLASSIFIERS["BalancedBagging"], UNDERSAMPLED, **_BAGGED),
    _pair(_ROUGH, UNDERSAMPLED, **_NAN),
    _pair(CLASSIFIERS["OverBagging"], OVERSAMPLED, **_NAN),
    _pair(CLASSIFIERS["SMOTEBagging"], OVERSAMPLED),
    # imbalanced-learn's is no baseline: it gives up after a few of the rounds.
    _pair(CLASSIFIERS["RUSBoost"], (50, 50, 15, 20, 30)),
    _pair(CLASSIFIERS["SMOTEBoost"], (50, 8, 3, 3, 8)),
    _pair(CLASSIFIERS["RAMOBoost"], (50, 8, 3, 3, 8)),
    _pair(_OVER_BOOST, (50, 8, 3, 3, 8), does_the_work=False),
    _pair(COST_BOOSTERS["AdaUBoost"], ROUNDS),
    *(_pair(pair, UNDERSAMPLED) for pair in SEQUENTIAL.values()),
    *(_pair(pairs["DecisionTree"], **_NAN) for pairs in (CLASSIFIERS, REGRESSORS)),
    _forest(CLASSIFIERS["RandomForest"], (100, 20, 5, 30, 30)),
    _forest(REGRESSORS["RandomForest"], (100, 5, 2, 2, 15)),
    _forest(CLASSIFIERS["ExtraTrees"], (100, 50, 10, 50, 30)),
    _forest(REGRESSORS["ExtraTrees"], (100, 8, 2, 2, 15)),
    *(_pair(pairs["Bagging"], DEEP, **_BAGGED) for pairs in (CLASSIFIERS, REGRESSORS)),
    *(_pair(pairs["AdaBoost"], ROUNDS) for pairs in (CLASSIFIERS, REGRESSORS)),
    _logit_boost(),
    *map(_gradient_boosting, ("Classifier", "Regressor")),
    _composite("Voting", "Classifier", voting="soft"),
    _composite("Voting", "Regressor"),
    _composite("Stacking", "Classifier", cv=3),
    _composite("Stacking", "Regressor", cv=3),
    _composite("Cascade", "Classifier", baseline="Stacking", cv=3),
    _calibrated(),
]
CONTESTS = {
    contest.ours.path.partition(".")[2].removesuffix("Classifier"): contest
    for contest in _ALL
} | _variants()
