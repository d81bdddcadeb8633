"""Brute-force checks of constraints, on predictions and on the paths of trees."""

from itertools import combinations, product

import numpy as np
import pandas as pd
from helpers import fitted_members
from sklearn.base import is_classifier

NAMES = ["debt", "income", "age", "shop", "kind", "grade"]
GRADES = pd.CategoricalDtype(list("edcba"), ordered=True)


def loans(n_rows=1200, seed=0):
    """All columns interact, and no effect is monotonic. `shop` gets encodings."""
    rng = np.random.default_rng(seed)
    debt, income, age = rng.normal(size=(3, n_rows))
    shop, kind, grade = (rng.integers(size, size=n_rows) for size in (60, 3, 5))
    risk = debt - income + 1.5 * (np.sin(4 * debt) + np.sin(4 * income))
    risk += debt * age + income * age * (kind - 1) + 2 * (shop % 4 == 0) * (age > -1)
    risk += 0.4 * grade - 1.5 * (grade == 3) + rng.normal(0, 0.5, n_rows)
    debt[rng.random(n_rows) < 0.1] = np.nan
    shops, kinds = np.char.mod("s%d", shop), np.char.mod("k%d", kind)
    columns = debt, income, age, shops, kinds
    X = pd.DataFrame(dict(zip(NAMES, columns, strict=False)))
    return X.assign(grade=pd.Categorical.from_codes(grade, dtype=GRADES)), risk


def target_for(model, risk):
    return np.where(risk > 3.5, "risky", "fine") if is_classifier(model) else risk


def scores_of(model):
    """The function that is a sum of the trees."""
    if hasattr(model, "decision_function"):
        return model.decision_function
    if is_classifier(model):
        return lambda X: model.predict_proba(X)[:, 1]
    return model.predict


def steps_along(function, X, name):
    """The changes of the function as one column of some rows goes up its range."""
    if X[name].dtype == GRADES:
        grid = pd.Categorical(GRADES.categories, dtype=GRADES)
    else:
        grid = np.r_[-1e9, np.linspace(-3, 3, 120), 1e9]
    lines = X.iloc[np.arange(40).repeat(len(grid))].copy()
    lines[name] = grid[np.tile(np.arange(len(grid)), 40)]
    return np.diff(function(lines).reshape(40, -1))


def interaction(function, X, names):
    """The largest mixed difference in these columns: 0 if no term has them all."""
    rows, others, total = X[:150], X[150:300], 0
    for swaps in product([False, True], repeat=len(names)):
        swapped = {n: others[n].array for n, s in zip(names, swaps, strict=True) if s}
        total += (-1) ** sum(swaps) * function(rows.assign(**swapped))
    return np.abs(total).max()


def sets_of(constraint, names):
    """The constraint as scikit-learn spells it out."""
    if isinstance(constraint, str):
        size = 2 if constraint == "pairwise" else 1
        return [set(group) for group in combinations(range(len(names)), size)]
    sets = [{names.index(c) if c in names else c for c in own} for own in constraint]
    return [*sets, set(range(len(names))).difference(*sets)]


def paths_of(model):
    """The distinct sets of the user's columns above the leaves."""
    found = set()
    for tree in fitted_members(model) if hasattr(model, "estimators_") else [model]:
        stored = tree._model
        inputs = [{column} for column in stored.inputs.tolist()]
        for split, column in enumerate(stored.columns.tolist()):
            if stored.encoder and column in stored.encoder.derived:
                inputs[split] = set(stored.encoder.derived[column].columns.tolist())
        for split, children in enumerate(stored.children.tolist()):
            found.add(frozenset(inputs[split]))
            for child in children:
                if child >= 0:
                    inputs[child] |= inputs[split]
    return found


def obeys(model, sets):
    return all(any(path <= own for own in sets) for path in paths_of(model))
