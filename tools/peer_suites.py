"""Run scikit-learn's and imbalanced-learn's test suites on our classes.

    python tools/peer_suites.py [pytest options, such as -k NAME or --tb=short]

The suites are those inside the installed packages, and our classes are swapped in by
name. The exit status is 1 unless each failure is listed in `peer_suites/*.toml`, and
fails in the way that is listed.
"""

import importlib
import importlib.util
import os
import sys
import tempfile
import tomllib
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import pytest

import skensemble
from skensemble._estimators.base import PublicEstimator

NAMESPACES = ("sklearn.tree", "sklearn.ensemble", "imblearn.ensemble")
_HISTOGRAM = "sklearn.ensemble._hist_gradient_boosting.tests"
SUITES = {
    "tree": "sklearn.tree.tests.test_tree",
    "monotonic tree": "sklearn.tree.tests.test_monotonic_tree",
    "tree export": "sklearn.tree.tests.test_export",
    "forest": "sklearn.ensemble.tests.test_forest",
    "bagging": "sklearn.ensemble.tests.test_bagging",
    "weight boosting": "sklearn.ensemble.tests.test_weight_boosting",
    "voting": "sklearn.ensemble.tests.test_voting",
    "stacking": "sklearn.ensemble.tests.test_stacking",
    "gradient boosting": "sklearn.ensemble.tests.test_gradient_boosting",
    "histogram boosting": f"{_HISTOGRAM}.test_gradient_boosting",
    "histogram warm start": f"{_HISTOGRAM}.test_warm_start",
    "histogram constraints": f"{_HISTOGRAM}.test_monotonic_constraints",
    "imblearn bagging": "imblearn.ensemble.tests.test_bagging",
    "imblearn easy ensemble": "imblearn.ensemble.tests.test_easy_ensemble",
    "imblearn forest": "imblearn.ensemble.tests.test_forest",
    "imblearn boosting": "imblearn.ensemble.tests.test_weight_boosting",
}
REASONS = ("private name", "random stream", "documented difference")
COLUMNS = ("passed", *REASONS, "unlisted", "skipped", "not ours")


def swap_classes() -> None:
    # All are imported first, so that the libraries' code keeps its own classes.
    for module in [importlib.import_module(name) for name in NAMESPACES]:
        for name in skensemble.__all__:
            if hasattr(module, name):
                setattr(module, name, getattr(skensemble, name))


class Expected(NamedTuple):
    reason: str
    failures: list[str]  # The description of a failure must contain one of them.


def read_listed() -> dict[tuple[str, str], Expected]:
    """By (suite, entry). `peer_suites/README.rst` gives the form of an entry."""
    listed = {}
    for file in sorted(Path(__file__).with_suffix("").glob("*.toml")):
        for group in tomllib.loads(file.read_text(encoding="utf-8"))["failures"]:
            reason, why = group.pop("reason"), group.pop("why")
            if reason not in REASONS or not why or not group.keys() <= SUITES.keys():
                raise ValueError(f"Unknown reason or suite in the group {why!r}.")
            for suite, entries in group.items():
                for entry, failures in entries.items():
                    failures = [failures] if isinstance(failures, str) else failures
                    listed[suite, entry] = Expected(reason, failures)
    return listed


def describe(error: pytest.ExceptionInfo[BaseException], test_file: Path) -> str:
    """The error and its message, then the statement of the test that met it."""
    frames = [frame for frame in error.traceback if frame.path == test_file]
    statement = str(frames[-1].statement) if frames else ""
    return " ".join(f"{error.typename}: {error.value} AT {statement}".split())


class Outcomes:
    """A pytest plugin that sorts each test into one of `COLUMNS`."""

    def __init__(self, suites: dict[str, str]) -> None:
        self.suites, self.listed = suites, read_listed()
        self.unused = set(self.listed)
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.unlisted: list[str] = []
        self.fits_ours = False

    @pytest.fixture(autouse=True)
    def watch_fits(self, monkeypatch: pytest.MonkeyPatch) -> None:
        """Many tests are of classes that we lack, and those prove nothing."""
        check, self.fits_ours = PublicEstimator._check_parameters, False

        def noting(estimator: PublicEstimator) -> None:
            self.fits_ours = True
            check(estimator)

        monkeypatch.setattr(PublicEstimator, "_check_parameters", noting)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Any:
        report = yield
        if report.when == "call" or not report.passed:
            suite = self.suites[str(item.path)]
            self.counts[suite][self.column(suite, item, call, report)] += 1
        return report

    def column(self, suite: str, item: Any, call: Any, report: Any) -> str:
        if report.skipped:
            return "skipped"
        if report.passed:
            return "passed" if self.fits_ours else "not ours"
        function, _, case = item.name.partition("[")
        failure = describe(call.excinfo, item.path)
        for (own_suite, entry), expected in self.listed.items():
            name, *words = entry.split()
            if (
                (own_suite, name) == (suite, function)
                and all(word in case for word in words)
                and any(text in failure for text in expected.failures)
            ):
                self.unused.discard((suite, entry))
                return expected.reason
        self.unlisted.append(f"{suite}: {item.name}: {failure}")
        return "unlisted"

    def print_counts(self) -> None:
        print(f"\n{'':24}" + "  ".join(COLUMNS))
        rows = {**self.counts, "total": sum(self.counts.values(), Counter())}
        for suite, counts in rows.items():
            print(f"{suite:24}" + "  ".join(f"{counts[c]:{len(c)}}" for c in COLUMNS))
        for failure in self.unlisted:
            print("UNLISTED", failure)


def main(options: list[str]) -> int:
    # Some of the tests fit without a seed, and must fail in the same way each time.
    os.environ.setdefault("SKLEARN_SEED", "0")
    swap_classes()
    files = {}
    for suite, module in SUITES.items():
        spec: Any = importlib.util.find_spec(module)
        files[spec.origin] = suite
    outcomes = Outcomes(files)
    # Some tests write files, and this project's pytest settings must not apply.
    with tempfile.TemporaryDirectory() as folder:
        start = Path.cwd()
        os.chdir(folder)
        quiet = ["-q", "--tb=no", "-rN", "--disable-warnings", "-pno:cacheprovider"]
        status = pytest.main([*files, *quiet, *options], plugins=[outcomes])
        os.chdir(start)
    outcomes.print_counts()
    if not options:
        for suite, entry in sorted(outcomes.unused):
            print(f"Listed, but did not fail: {suite}: {entry}")
    ran = status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    return 0 if ran and not outcomes.unlisted else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
