"""Every estimator, call, table shape and container, beside the fastest baseline.

    python benchmarks/matrix.py --imbens-python PATH

A cell is the fastest baseline's CPU time over ours, on one thread and a synthetic
table; each --seed gives new tables. The calls are:

fit      with validation and binning
predict  predict_proba, or a regressor's predict, on as many new rows
row      the same on one row
oob      fit with oob_score=True
staged   predict after every round
pickle   dumps, then loads
cv       cross_val_score on two folds
grid     GridSearchCV of two candidates on two folds, with its refit

The default is a rotation, in which each estimator meets each call, shape and container,
and both sides have fewer members where a baseline is slow; fixed costs then weigh more
in "row" and "pickle". --full, which takes hours, runs every combination with the
baselines' default numbers of members. --shapes or --containers runs every combination
of those.

Frames hold integers, flags and floats, and in pandas a category. Where the baselines
take them, values are missing and the category holds text. imbalanced-ensemble and
LightGBM get pandas in place of polars. Votes, stacks, cascades and calibration wrap our
members on both sides, and ResampleBoost an outside sampler, so their target is 1.
Gradient boosting also runs with a column of identifiers in pandas ("ids"), with
interaction constraints ("sets"), and with its draw by gradient ("rare").
"""

import json
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from _calls import CALLS, CONTAINERS, SHAPES, Case, time_cases
from _common import interpreter, measure, parser, rst_table
from _contests import CONTESTS

REFITTING = ["oob", "cv", "grid"]  # the rotation gives each of them one case


class Cell(NamedTuple):
    estimator: str
    call: str
    shape: str
    container: str
    members: int | None
    baseline: str
    theirs: float
    ours: float
    target: int

    @property
    def ratio(self):
        return self.theirs / self.ours

    def __str__(self):
        return (
            f"{self.estimator:<26}{self.call:<8}{self.shape:<8}{self.container:<7}"
            f"{self.members or '':>4}  {self.baseline:<10}{self.theirs * 1e3:10.3f}"
            f"{self.ours * 1e3:10.3f}{self.ratio:8.2f}{self.target:4}"
            f"{'  MISS' * (self.ratio < self.target)}"
        )


def choose_cases(name, args):
    contest, turn = CONTESTS[name], list(CONTESTS).index(name) + args.seed
    calls = [call for call in CALLS if call in args.calls]
    calls = [call for call in calls if call != "oob" or contest.has_oob]
    is_rotation = not (args.full or args.shapes or args.containers)
    for (i, shape), (j, container) in product(enumerate(SHAPES), enumerate(CONTAINERS)):
        chosen = calls
        if is_rotation:
            left_out = {
                call
                for k, call in enumerate(REFITTING)
                if (turn + k) % len(SHAPES) != i
            }
            chosen = [call for call in calls if call not in left_out]
            is_run = j == (turn + i) % len(CONTAINERS)
        else:
            is_run = shape in (args.shapes or SHAPES)
            is_run &= container in (args.containers or CONTAINERS)
        if is_run and chosen:
            members = contest.members[0 if args.full else i]
            yield Case(
                shape, container, contest.extras, members, tuple(chosen), args.seed
            )


def time_baseline(baseline, cases, args):
    """Return the baseline's name, and its times for each case."""
    name = baseline.library
    # One lacks polars, and LightGBM ends the process on a category in it.
    if name in ("imbens", "lightgbm", "_contests"):
        cases = [
            case._replace(container="pandas") if case.container == "polars" else case
            for case in cases
        ]
    if name == "_contests":
        name = "sklearnex"
        cases = [
            case._replace(calls=tuple(c for c in case.calls if c in ("predict", "row")))
            for case in cases
        ]
    return name, measure(
        time_cases, baseline, cases, True, python=interpreter(baseline, args)
    )


def run_contest(name, args):
    contest, cases = CONTESTS[name], list(choose_cases(name, args))
    baselines = [
        p for p in contest.baselines if p.library != "imbens" or args.imbens_python
    ]
    if not baselines:
        print(f"{name}: skipped, its baseline needs --imbens-python")
        return
    theirs = dict(time_baseline(baseline, cases, args) for baseline in baselines)
    ours = measure(time_cases, contest.ours, cases, False)
    for place, case in enumerate(cases):
        times = {baseline: each[place] for baseline, each in theirs.items()}
        where = case.shape, case.container
        for baseline, found in times.items():
            if "refusal" in found:
                print(
                    f"{name}, {' '.join(where)}: {baseline} raised {found['refusal']}"
                )
        for call, seconds in ours[place].items():
            rivals = [(t[call], baseline) for baseline, t in times.items() if call in t]
            if rivals:
                best, baseline = min(rivals)
                target = contest.target(call, case.shape, baseline)
                yield Cell(
                    name, call, *where, case.members, baseline, best, seconds, target
                )


def summary(cells):
    """A reStructuredText table: the geometric mean, and the lowest, of each call."""

    def figure(ratio):
        return f"{ratio:.{ratio < 9.95:d}f}"

    def entry(name, call):
        found = [cell for cell in cells if (cell.estimator, cell.call) == (name, call)]
        ratios = [cell.ratio for cell in found]
        if not found:
            return ""
        text = figure(geometric_mean(ratios))
        text += f" ({figure(min(ratios))})" * (len(ratios) > 1)
        return f"**{text}**" if any(c.ratio < c.target for c in found) else text

    calls = [call for call in CALLS if any(cell.call == call for cell in cells)]
    names = dict.fromkeys(cell.estimator for cell in cells)
    return rst_table(
        [{"Estimator": n} | {call: entry(n, call) for call in calls} for n in names]
    )


def main():
    options = parser(__doc__, data=False, cached=False)
    add = options.add_argument
    add("--only", nargs="+", choices=CONTESTS, default=list(CONTESTS), metavar="NAME")
    add("--calls", nargs="+", choices=CALLS, default=CALLS)
    add("--shapes", nargs="+", choices=SHAPES)
    add("--containers", nargs="+", choices=CONTAINERS)
    add("--full", action="store_true", help="every combination, with all members")
    add("--seed", type=int, default=0, help="of the tables and the rotation")
    add("--json", type=Path, metavar="FILE", help="write all timings here")
    args = options.parse_args()

    cells = [cell for name in args.only for cell in run_contest(name, args)]
    if args.json:
        args.json.write_text(json.dumps([cell._asdict() for cell in cells], indent=1))
    print(f"\n{'members':>53}  baseline  {'its ms':>10}{'our ms':>10}   ratio target")
    print(*sorted(cells, key=lambda cell: cell.ratio / cell.target), sep="\n")
    n_missed = sum(cell.ratio < cell.target for cell in cells)
    n_slower = sum(cell.ratio < 1 for cell in cells)
    print(f"\n{len(cells)} cells: {n_missed} miss their target, {n_slower} are slower.")
    print("Geometric mean (lowest); bold where a cell misses its target.\n")
    print(summary(cells))


if __name__ == "__main__":
    main()
