"""Measure every figure of doc/benchmarks.rst and README.rst, and write them there.

    python benchmarks/run.py --data DIR --imbens-python PATH

The figures replace what stands between the comments ".. begin NAME" and ".. end NAME"
in those files. The page describes the protocol and the tables.
"""

import platform
import re
import textwrap
import time
from pathlib import Path

import accuracy
import large_tables
import speed
from _common import LIBRARIES, interpreter, library_version, measure, parser, rst_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "doc" / "benchmarks.rst", ROOT / "README.rst"]


def describe_setup(args):
    """Name the machine and each library's version. A missing library fails here."""
    models = {m.library: m for name in speed.MEMBERS for m in speed.contestants(name)}
    versions = []
    for module, model in models.items():
        found = measure(library_version, model, python=interpreter(model, args))
        versions.append(f"{LIBRARIES[module]} {found}")
    cpuinfo = Path("/proc/cpuinfo")
    found = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    processor = found[1] if found else platform.processor()
    return textwrap.fill(
        f"Measured on one core ({processor}, {platform.machine()}, "
        f"{platform.system()}), with Python {platform.python_version()}, "
        f"{', '.join(versions)}.",
        width=92,
        break_on_hyphens=False,
    )


def summarize(ranking, comparisons, n_tables, fit_ratios):
    """Return the README's table: each model beside its first comparison."""
    rows = []
    for ours in ranking:
        name = ours["Model"]
        if other := next((row for row in comparisons if row["Ours"] == name), None):
            library = other["Other library"]
            rows.append(
                {
                    "Model": name,
                    "Average precision": ours["Average precision"],
                    "Recall": ours["Recall"],
                    "Compared with": library,
                    "Its average precision": other["Its average precision"],
                    "We fit faster by": f"{fit_ratios[name, library]}x"
                    if (name, library) in fit_ratios
                    else "(slower)",
                }
            )
    return f"Means over {n_tables} imbalanced tables:\n\n{rst_table(rows)}"


def write(regions):
    """Put each region's text between its two comments, on whichever page has them."""
    for page in PAGES:
        page.write_text(
            re.sub(
                r"^\.\. begin (\w+)\n.*?^\.\. end \1$",
                lambda old: (
                    f".. begin {old[1]}\n\n{regions[old[1]]}\n\n.. end {old[1]}"
                    if old[1] in regions
                    else old[0]
                ),
                page.read_text("utf-8"),
                flags=re.MULTILINE | re.DOTALL,
            ),
            "utf-8",
        )


def run_part(module, args):
    """Run one part and print its tables, so that a later failure loses none."""
    start = time.perf_counter()
    regions, figures = module.run(args)
    took = f"({module.__name__}: {time.perf_counter() - start:.0f} s)"
    print(*regions.values(), took, sep="\n\n", end="\n\n", flush=True)
    return regions, figures


def main():
    options = parser(__doc__)
    add = options.add_argument
    add(
        "--intelex-python",
        metavar="PATH",
        help="interpreter that has scikit-learn-intelex, if this one does not",
    )
    add("--quick", action="store_true", help="try one table a part, and write nothing")
    args = options.parse_args()

    regions = {"setup": describe_setup(args)}
    print(regions["setup"], end="\n\n", flush=True)
    timings, fit_ratios = run_part(speed, args)
    scores, figures = run_part(accuracy, args)
    large, _ = run_part(large_tables, args)
    regions |= timings | scores | large | {"summary": summarize(*figures, fit_ratios)}
    print(regions["summary"])
    if not args.quick:
        write(regions)


if __name__ == "__main__":
    main()
