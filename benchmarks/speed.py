"""The time of each call beside other libraries', with equal settings on both sides."""

from statistics import geometric_mean

import numpy as np
from _calls import best_time, make_calls, with_members
from _common import LIBRARIES, Table, interpreter, load_table, measure, rst_table
from _pairs import CLASSIFIERS, SEQUENTIAL, gradient_boosters, in_intelex

TABLES = ["mammography", "satimage", "adult", "covertype_4v2", "internet_ads"]
CALLS = {"fit": "Fit", "predict": "Predict", "row": "One row", "pickle": "Pickle"}
PREDICTED_ROWS = 10_000

# The members on each of TABLES: the other library's default, or fewer where it is slow.
MEMBERS = {
    "BalancedRandomForest": (100, 100, 100, 100, 100),
    "EasyEnsemble": (10, 10, 4, 10, 4),
    "OverBagging": (10, 5, 5, 2, 3),
    "SMOTEBagging": (10, 3, 4, 2, 3),
    "RUSBoost": (50, 50, 50, 50, 50),
    "SMOTEBoost": (50, 30, 20, 5, 15),
    "RAMOBoost": (50, 30, 20, 5, 15),
    "SelfPacedEnsemble": (50, 50, 20, 20, 15),
    "AdaBoost": (50, 50, 50, 10, 25),
    "RandomForest": (100, 100, 50, 10, 100),
    "ExtraTrees": (100, 100, 50, 10, 50),
    "DecisionTree": (None,) * 5,
    "GradientBoosting": (100, 100, 100, 100, 100),
}


def contestants(name):
    """Return our model, and then those of the other libraries."""
    if name == "GradientBoosting":
        return gradient_boosters("Classifier")
    ours, other = (CLASSIFIERS | SEQUENTIAL)[name]
    if name in ("RandomForest", "ExtraTrees"):
        return ours, other, in_intelex(other)
    return ours, other


def time_calls(estimator, tables, members):
    """Return, for each table, the processor seconds of each of CALLS."""
    # A first fit also pays for imports and set-up, so that one is not timed.
    _, X, y = tables[0]
    few = np.concatenate([np.flatnonzero(y == label)[:100] for label in (0, 1)])
    with_members(estimator, members[0] and 2).fit(X[few], y[few])

    times = []
    for (_, X, y), n_members in zip(tables, members, strict=True):
        rows = np.random.default_rng(0).integers(len(y), size=PREDICTED_ROWS)
        calls = make_calls(with_members(estimator, n_members), X, y, X[rows])
        times.append({name: best_time(calls[name], seconds=0.02) for name in CALLS})
    return times


def _number(ratio):
    return f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.{1 if ratio >= 1 else 2}f}"


def run(args):
    """Return the page's tables, and each pair's mean ratio of the times to fit."""
    tables = [load_table(args.data, name) for name in TABLES]
    if args.quick:
        tables = [Table(name, X[::4], y[::4]) for name, X, y in tables[:1]]

    rows, slower, fit_ratios, timed = [], [], {}, {}
    for name, members in MEMBERS.items():
        members = members[: len(tables)]
        ours, *others = contestants(name)
        our_times = measure(time_calls, ours, tables, members)
        for model in others:
            key = repr(model), members  # RAMOBoost is compared with SMOTEBoost too
            if key not in timed:
                python = interpreter(model, args)
                timed[key] = measure(time_calls, model, tables, members, python=python)
            library = LIBRARIES[model.library]
            row = {"Model": name, "Other library": library}
            for call, title in CALLS.items():
                ratios = {
                    table.name: theirs[call] / own[call]
                    for table, theirs, own in zip(
                        tables, timed[key], our_times, strict=True
                    )
                }
                mean, lowest = geometric_mean(ratios.values()), min(ratios.values())
                row[title] = f"{_number(mean)} ({_number(lowest)})"
                if call == "fit":
                    fit_ratios[name, library] = _number(mean)
                if lowest < 1:
                    where = ", ".join(each for each in ratios if ratios[each] < 1)
                    slower.append(
                        f"* {name} beside {library}, {title.lower()}: {where}"
                    )
            rows.append(row)

    regions = {
        "speed": rst_table(rows),
        "slower": "\n".join(slower) or "None.",
    }
    return regions, fit_ratios
