"""Self-paced Ensemble beside its authors' figure, and the mean cost of each cost rule.

The first is the mean average precision of 10 unpruned trees, and of 10 default members,
on ten stratified 80/20 splits of optdigits_8. The second is the cost of a row when a
miss costs 20 and a false alarm 1, by the protocol of accuracy.py.

    python benchmarks/imbalance.py --data DIR
"""

import numpy as np
from _common import load_table, parser
from accuracy import load_tables, score
from sklearn.metrics import make_scorer
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score

import skensemble as se

AUTHORS, ALLOWED = 0.973, 0.02
MISS = 20


def mean_cost(y, predicted):
    return np.mean((y != predicted) * np.where(y == 1, MISS, 1))


def report_self_paced(data):
    _, X, y = load_table(data, "optdigits_8")
    splits = StratifiedShuffleSplit(10, test_size=0.2, random_state=0)
    members = {"unpruned trees": se.DecisionTreeClassifier(), "default members": None}
    for name, member in members.items():
        model = se.SelfPacedEnsembleClassifier(member, 10, random_state=0)
        found = cross_val_score(model, X, y, scoring="average_precision", cv=splits)
        verdict = "met" if found.mean() >= AUTHORS - ALLOWED else "MISSED"
        print(
            f"SelfPacedEnsemble, 10 {name}: {found.mean():.3f}, at least "
            f"{AUTHORS - ALLOWED:.3f}: {verdict}"
        )


def report_costs(data):
    tables, tree = load_tables(data), se.DecisionTreeClassifier(max_depth=3)
    models = {"AdaBoost, no costs": se.AdaBoostClassifier(tree)} | {
        rule: se.CostSensitiveBoostClassifier(
            tree, rule=rule, class_cost={0: 1, 1: MISS}
        )
        for rule in ("adauboost", "asymboost", "adacost", "adac2")
    }
    for name, model in models.items():
        model.set_params(random_state=0)
        cost = score(model, tables, make_scorer(mean_cost)).mean()
        print(f"{name:<20}cost {cost:.3f}  AP {score(model, tables).mean():.3f}")


if __name__ == "__main__":
    data = parser(__doc__, peers=False, cached=False, imbens=False).parse_args().data
    report_self_paced(data)
    report_costs(data)
