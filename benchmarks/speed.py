"""Time ``fit`` beside each peer, and hold the ratios against their targets.

Both sides run on one thread, on the same float64 array (a whole table), with the
same criterion, members and tree sizes. Validation and binning are timed. After a
warm-up on 200 rows, the best of up to five fits counts; no new fit starts after
two seconds. Where the peer would take over about 20 s, both sides get fewer
members (``FEWER``). Synthetic tables have 30 columns and 2% rare rows.

A target is the geometric mean of peer time over our time. It is met if no input
falls below half of it and we kept every member. A side that kept fewer members
than it was asked for is marked.

    python benchmarks/speed.py --data DIR --imbens-python PATH
"""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean

from _common import Model, Table, load_table, measure, parser, skipped, time_fit
from _pairs import CLASSIFIERS, COST_BOOSTERS, SEQUENTIAL, TREE
from sklearn.datasets import make_classification

REAL = ["mammography", "satimage", "adult", "covertype_4v2", "flights_delay"]
SYNTHETIC = {"synthetic_2k": 2_000, "synthetic_50k": 50_000, "synthetic_500k": 500_000}
INPUTS = [*REAL, *SYNTHETIC]

PAIRS = CLASSIFIERS | SEQUENTIAL | COST_BOOSTERS
TARGETS = {
    "BalancedRandomForest": 15,
    "EasyEnsemble": 50,
    "OverBagging": 30,
    "SMOTEBagging": 30,
    "RUSBoost": 25,
    "SMOTEBoost": 50,
    "RAMOBoost": 25,
    "AdaBoost": 80,
    "RandomForest": 50,
    "ExtraTrees": 15,
    **dict.fromkeys(SEQUENTIAL, 15),
    **dict.fromkeys(COST_BOOSTERS, 50),
}
SMALL_ROWS, SMALL_TARGETS = 12_000, {"BalancedRandomForest": 20}

_SMOTE_ROUNDS = {"covertype_4v2": 20, "flights_delay": 10, "synthetic_500k": 10}
FEWER = {
    "EasyEnsemble": {"synthetic_500k": 4},
    "OverBagging": {"flights_delay": 4, "synthetic_500k": 2},
    "SMOTEBagging": {
        "covertype_4v2": 4,
        "flights_delay": 2,
        "synthetic_50k": 4,
        "synthetic_500k": 2,
    },
    "SMOTEBoost": _SMOTE_ROUNDS | {"synthetic_50k": 30},
    "AdaBoost": {"synthetic_500k": 10},
    "RandomForest": {"synthetic_500k": 50},
    "ExtraTrees": {"synthetic_500k": 50},
}
FEWER["RAMOBoost"] = FEWER["SMOTEBoost"]
FEWER |= {name: {"synthetic_500k": 20} for name in SEQUENTIAL}
FEWER |= dict.fromkeys(COST_BOOSTERS, FEWER["AdaBoost"])

# scikit-learn-intelex has the fastest forests, but exists only for x86.
for name, target in {"RandomForest": 4, "ExtraTrees": 3}.items():
    if find_spec("sklearnex"):
        ours, peer = PAIRS[name]
        PAIRS[name] = ours, Model(f"sklearnex.ensemble.{name}Classifier", **peer.params)
        TARGETS[name] = target
    else:
        FEWER[name] = {"flights_delay": 20, "synthetic_500k": 5}

# Without a target, and run only when named.
EXTRAS = {"RUSBoost-depth4": "RUSBoost", "SMOTEBoost-depth4": "SMOTEBoost"}
for name, base in EXTRAS.items():
    PAIRS[name] = [model.but(estimator=TREE.but(max_depth=4)) for model in PAIRS[base]]
FEWER["SMOTEBoost-depth4"] = dict.fromkeys(FEWER["SMOTEBoost"], 10)


@cache
def load_input(data, name):
    if name in REAL:
        return load_table(data, name)
    X, y = make_classification(
        SYNTHETIC[name], 30, n_informative=10, weights=[0.98], flip_y=0, random_state=0
    )
    return Table(name, X, y)


def time_pair(name, table, args, peer_times):
    """Time both sides on one table; rows with the same peer share its timing."""
    members = FEWER.get(name, {}).get(table.name, PAIRS[name][0].params["n_estimators"])
    ours, peer = (model.but(n_estimators=members) for model in PAIRS[name])
    member = ours.params.get("estimator", TREE)
    asked = members * member.params.get("n_estimators", 1)
    key = repr(peer), table.name
    if key not in peer_times:
        peer_times[key] = measure(
            time_fit, peer, table, imbens_python=args.imbens_python
        )
    row = {"rows": len(table.y), "members": members, "asked": asked}
    row["peer"] = peer_times[key]
    if not args.peers_only:
        row["ours"] = measure(time_fit, ours, table)
        row["ratio"] = row["peer"]["seconds"] / row["ours"]["seconds"]
    return row


def describe(row):
    text, notes = f"{row['members']:>4} members", ""
    for side in ("ours", "peer"):
        if side in row:
            text += f"  {side} {row[side]['seconds']:9.4f} s"
            if row[side]["kept"] != row["asked"]:
                notes += f"  ({side} kept {row[side]['kept']} of {row['asked']})"
    if "ratio" in row:
        text += f"  ratio {row['ratio']:7.1f}"
    return text + notes


def summarize(label, rows, target):
    ratios = [row["ratio"] for row in rows]
    mean, lowest = geometric_mean(ratios), min(ratios)
    text = f"{label:<30}geometric mean {mean:6.1f}  lowest {lowest:6.1f}"
    if target is None:
        return text
    whole = all(row["ours"]["kept"] == row["asked"] for row in rows)
    met = whole and mean >= target and lowest >= target / 2
    verdict = "met" if met else "MISSED" if whole else "MISSED (members lost)"
    return f"{text}  target {target:3}  {verdict}"


def main():
    options = parser(__doc__, cached=False)
    add = options.add_argument
    add("--only", nargs="+", choices=[*TARGETS, *EXTRAS], default=list(TARGETS))
    add("--inputs", nargs="+", choices=INPUTS, default=INPUTS)
    add("--json", type=Path, metavar="FILE", help="write all timings here")
    args = options.parse_args()

    results, peer_times = {}, {}
    for name in args.only:
        peer = PAIRS[name][1]
        if skipped(name, peer, args.imbens_python):
            continue
        print(f"{name} against {peer.path}")
        results[name] = {}
        for source in args.inputs:
            row = time_pair(name, load_input(args.data, source), args, peer_times)
            results[name][source] = row
            print(f"  {source:<16}{describe(row)}", flush=True)
            if args.json:
                args.json.write_text(json.dumps(results, indent=2))
    if args.peers_only:
        return

    print()
    for name, rows in results.items():
        print(summarize(name, rows.values(), TARGETS.get(name)))
        small = [row for row in rows.values() if row["rows"] <= SMALL_ROWS]
        if small and name in SMALL_TARGETS:
            print(summarize(f"  up to {SMALL_ROWS:,} rows", small, SMALL_TARGETS[name]))


if __name__ == "__main__":
    main()
