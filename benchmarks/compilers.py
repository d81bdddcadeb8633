"""One build's time over another's, such as clang's over GCC's, to fit and to predict.

Each argument is a folder that holds a built skensemble. tools/platforms.sh leaves
them in its cache, as "clang" and "gcc".
"""

import os
import sys
from statistics import geometric_mean

import numpy as np
from _calls import Case, time_cases
from _common import measure, parser, rst_table
from _pairs import BALANCED, CLASSIFIERS, gradient_boosters

MODELS = {
    name: CLASSIFIERS[name][0] for name in [*BALANCED, "RandomForest", "ExtraTrees"]
} | {"GradientBoosting": gradient_boosters("Classifier")[0]}
CALLS = ("fit", "predict")
CASES = {
    "10,000 x 24": Case("mid", "array", (), None, CALLS, seed=0),
    "as a frame": Case("mid", "pandas", ("missing", "text"), None, CALLS, seed=0),
    "100,000 x 10": Case("tall", "array", (), 10, CALLS, seed=0),
}


def time_build(folder, model):
    """Return, for each of CASES, the processor seconds of each of CALLS."""
    os.environ["PYTHONPATH"] = folder
    cases = list(CASES.values())
    # The first case runs twice, because a first fit also pays for set-up.
    _, *times = measure(
        time_cases, model, [cases[0], *cases], False, python=sys.executable
    )
    return [[seconds[call] for call in CALLS] for seconds in times]


def main():
    command_line = parser(__doc__, data=False, cached=False, imbens=False)
    command_line.add_argument("build")
    command_line.add_argument("reference")
    args = command_line.parse_args()

    rows, ratios = [], []
    for name, model in MODELS.items():
        rows.append({"Fit, predict": name})
        # The builds take turns twice, so that a busy moment does not decide a ratio.
        runs = [
            time_build(folder, model) for folder in [args.build, args.reference] * 2
        ]
        own, reference = np.min(runs[::2], axis=0), np.min(runs[1::2], axis=0)
        for title, cell in zip(CASES, own / reference, strict=True):
            rows[-1][title] = ", ".join(f"{ratio:.2f}" for ratio in cell)
            ratios.extend(cell)
    print(rst_table(rows))
    print(f"Geometric mean {geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
