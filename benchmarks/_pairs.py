"""Each of our classes beside another library's, with equal settings spelled out."""

from _common import Model

TREE = Model("sklearn.tree.DecisionTreeClassifier", criterion="gini")
STUMP = TREE.but(max_depth=1)
REGRESSION_TREE = Model("sklearn.tree.DecisionTreeRegressor", criterion="squared_error")

_GROWN = {"max_depth": None, "min_samples_leaf": 1}
_CLASSIFY = _GROWN | {"criterion": "gini"}
_REGRESS = _GROWN | {"criterion": "squared_error"}
_FOREST = _CLASSIFY | {"n_estimators": 100, "max_features": "sqrt"}
_REGRESSION_FOREST = _REGRESS | {"n_estimators": 100, "max_features": 1.0}
_BAG = {"estimator": TREE, "n_estimators": 10}
_BOOST = {"estimator": STUMP, "n_estimators": 50, "learning_rate": 1.0}


def _namesakes(module, name, **settings):
    ours = Model(f"skensemble.{name}", **settings)
    return ours, Model(f"{module}.{name}", **settings)


def _over_bagging(name, sampler, **settings):
    shared = _BAG | {"sampling_strategy": "auto", "bootstrap": True}
    # Unseeded, as by default: the bagger seeds each member's sampler itself.
    sampler = Model(f"imblearn.over_sampling.{sampler}", random_state=None, **settings)
    baseline = Model("imblearn.ensemble.BalancedBaggingClassifier", sampler=sampler)
    return Model(f"skensemble.{name}", **shared, **settings), baseline.but(**shared)


def _resampled_boosting(name, baseline, **settings):
    ours = Model(f"skensemble.{name}", sampling_strategy="auto")
    baseline = Model(f"imbens.ensemble.{baseline}")
    return ours.but(**_BOOST, **settings), baseline.but(**_BOOST, **settings)


def _sequential(name, **settings):
    return _namesakes(
        "imbens.ensemble",
        name,
        estimator=TREE,
        n_estimators=50,
        replacement=True,
        **settings,
    )


def _cost_boosting(rule, baseline, **own):
    """Unless told otherwise, both take costs inverse to the class sizes."""
    ours = Model("skensemble.CostSensitiveBoostClassifier", rule=rule, **own, **_BOOST)
    return ours, Model(f"imbens.ensemble.{baseline}Classifier", **_BOOST)


def _easy_ensemble():
    pair = _namesakes(
        "imblearn.ensemble",
        "EasyEnsembleClassifier",
        n_estimators=10,
        sampling_strategy="auto",
        replacement=False,
    )
    members = _namesakes("sklearn.ensemble", "AdaBoostClassifier", **_BOOST)
    return tuple(
        model.but(estimator=member) for model, member in zip(pair, members, strict=True)
    )


CLASSIFIERS = {
    "BalancedRandomForest": _namesakes(
        "imblearn.ensemble",
        "BalancedRandomForestClassifier",
        sampling_strategy="all",
        replacement=True,
        bootstrap=False,
        **_FOREST,
    ),
    "EasyEnsemble": _easy_ensemble(),
    "OverBagging": _over_bagging("OverBaggingClassifier", "RandomOverSampler"),
    "SMOTEBagging": _over_bagging("SMOTEBaggingClassifier", "SMOTE", k_neighbors=5),
    "RUSBoost": _resampled_boosting(
        "RUSBoostClassifier", "RUSBoostClassifier", replacement=False
    ),
    "SMOTEBoost": _resampled_boosting(
        "SMOTEBoostClassifier", "SMOTEBoostClassifier", k_neighbors=5
    ),
    "RAMOBoost": _resampled_boosting(
        "RAMOBoostClassifier", "SMOTEBoostClassifier", k_neighbors=5
    ),
    "RUSBoost/imblearn": _namesakes(
        "imblearn.ensemble",
        "RUSBoostClassifier",
        sampling_strategy="auto",
        replacement=False,
        **_BOOST,
    ),
    "BalancedBagging": _namesakes(
        "imblearn.ensemble",
        "BalancedBaggingClassifier",
        sampling_strategy="auto",
        replacement=False,
        **_BAG,
    ),
    "DecisionTree": _namesakes("sklearn.tree", "DecisionTreeClassifier", **_CLASSIFY),
    "RandomForest": _namesakes("sklearn.ensemble", "RandomForestClassifier", **_FOREST),
    "ExtraTrees": _namesakes("sklearn.ensemble", "ExtraTreesClassifier", **_FOREST),
    "Bagging": _namesakes("sklearn.ensemble", "BaggingClassifier", **_BAG),
    "AdaBoost": _namesakes("sklearn.ensemble", "AdaBoostClassifier", **_BOOST),
}

SEQUENTIAL = {
    "SelfPacedEnsemble": _sequential("SelfPacedEnsembleClassifier", k_bins=5),
    "BalanceCascade": _sequential("BalanceCascadeClassifier"),
}

COST_BOOSTERS = {
    # imbalanced-ensemble has no AdaC2. Its costs compound, so they must be mild.
    "AdaC2": _cost_boosting("adac2", "AdaCost", class_cost={0: 0.9, 1: 1}),
    "AdaCost": _cost_boosting("adacost", "AdaCost"),
    "AdaUBoost": _cost_boosting("adauboost", "AdaUBoost"),
    "AsymBoost": _cost_boosting("asymboost", "AsymBoost"),
}

REGRESSORS = {
    "DecisionTree": _namesakes("sklearn.tree", "DecisionTreeRegressor", **_REGRESS),
    "RandomForest": _namesakes(
        "sklearn.ensemble", "RandomForestRegressor", **_REGRESSION_FOREST
    ),
    "ExtraTrees": _namesakes(
        "sklearn.ensemble", "ExtraTreesRegressor", **_REGRESSION_FOREST
    ),
    "Bagging": _namesakes(
        "sklearn.ensemble", "BaggingRegressor", **_BAG | {"estimator": REGRESSION_TREE}
    ),
    "AdaBoost": _namesakes(
        "sklearn.ensemble",
        "AdaBoostRegressor",
        loss="linear",
        **_BOOST | {"estimator": REGRESSION_TREE.but(max_depth=3)},
    ),
}

BALANCED = list(CLASSIFIERS)[:7]  # the best-known ensembles for imbalanced data


def gradient_boosters(task):
    """Ours, LightGBM, XGBoost and scikit-learn's, all at LightGBM's defaults."""
    ours = Model(
        f"skensemble.GradientBoosting{task}",
        n_estimators=100,
        learning_rate=0.1,
        max_depth=None,
        max_leaf_nodes=31,
        min_samples_leaf=20,
        max_features=None,
        subsample=1.0,
        l2_regularization=0.0,
    )
    xgboost = Model(
        f"xgboost.XGB{task}",
        learning_rate=0.1,
        max_depth=0,
        max_leaves=31,
        grow_policy="lossguide",
        max_bin=255,
        reg_lambda=0,
        # XGBoost limits a leaf's summed Hessian, which counts rows only in regression.
        min_child_weight=1e-3 if task == "Classifier" else 20,
    )
    return (
        ours,
        Model(f"lightgbm.LGBM{task}", verbose=-1),
        xgboost,
        Model(f"sklearn.ensemble.HistGradientBoosting{task}", early_stopping=False),
    )


def in_intelex(forest):
    """The same scikit-learn forest in scikit-learn-intelex."""
    return Model(forest.path.replace("sklearn", "sklearnex"), **forest.params)
