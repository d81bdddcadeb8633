"""Run the peers' own test suites with our classes swapped in by name.

    python tools/peer_suites.py [pytest options, such as -k NAME or --tb=short]

The suites are those inside the installed scikit-learn and imbalanced-learn. A failure
that no `peer_suites*.toml` lists makes the exit status 1.
"""

import importlib
import importlib.util
import os
import sys
import tempfile
import tomllib
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pytest

import skensemble
from skensemble._estimators.base import PublicEstimator

NAMESPACES = ("sklearn.tree", "sklearn.ensemble", "imblearn.ensemble")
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
    "imblearn bagging": "imblearn.ensemble.tests.test_bagging",
    "imblearn easy ensemble": "imblearn.ensemble.tests.test_easy_ensemble",
    "imblearn forest": "imblearn.ensemble.tests.test_forest",
    "imblearn boosting": "imblearn.ensemble.tests.test_weight_boosting",
}
REASONS = ("private name", "random stream", "documented difference")
COLUMNS = ("passed", *REASONS, "unlisted", "skipped", "not ours")


def swap_classes() -> None:
    # All are imported first, so that the peers' own code keeps its own classes.
    for module in [importlib.import_module(name) for name in NAMESPACES]:
        for name in skensemble.__all__:
            if hasattr(module, name):
                setattr(module, name, getattr(skensemble, name))


def read_listed() -> dict[tuple[str, str], str]:
    """The reason for each (suite, entry). See the file for the form of an entry."""
    listed = {}
    files = sorted(Path(__file__).parent.glob("peer_suites*.toml"))
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    for group in tomllib.loads(text)["failures"]:
        reason, why = group.pop("reason"), group.pop("why")
        if reason not in REASONS or not why or not group.keys() <= SUITES.keys():
            raise ValueError(f"Unknown reason or suite in the group {why!r}.")
        for suite, entries in group.items():
            listed |= {(suite, entry): reason for entry in entries}
    return listed


class Tally:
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
    def pytest_runtest_makereport(self, item: Any) -> Any:
        report = yield
        if report.when == "call" or not report.passed:
            suite = self.suites[str(item.path)]
            self.counts[suite][self.column(suite, item.name, report)] += 1
        return report

    def column(self, suite: str, test: str, report: Any) -> str:
        if report.skipped:
            return "skipped"
        if report.passed:
            return "passed" if self.fits_ours else "not ours"
        function, _, case = test.partition("[")
        for (own_suite, entry), reason in self.listed.items():
            name, *words = entry.split()
            if (own_suite, name) == (suite, function) and all(w in case for w in words):
                self.unused.discard((suite, entry))
                return reason
        crash = getattr(report.longrepr, "reprcrash", None)
        message = " ".join(crash.message.split())[:200] if crash else ""
        self.unlisted.append(f"{suite}: {test}: {message}")
        return "unlisted"

    def print_counts(self) -> None:
        print(f"\n{'':24}" + "  ".join(COLUMNS))
        rows = {**self.counts, "total": sum(self.counts.values(), Counter())}
        for suite, counts in rows.items():
            print(f"{suite:24}" + "  ".join(f"{counts[c]:{len(c)}}" for c in COLUMNS))
        for failure in self.unlisted:
            print("UNLISTED", failure)


def main(options: list[str]) -> int:
    swap_classes()
    files = {}
    for suite, module in SUITES.items():
        spec: Any = importlib.util.find_spec(module)
        files[spec.origin] = suite
    tally = Tally(files)
    # Some tests write files, and this project's pytest settings must not apply.
    with tempfile.TemporaryDirectory() as folder:
        start = Path.cwd()
        os.chdir(folder)
        quiet = ["-q", "--tb=no", "-rN", "--disable-warnings", "-pno:cacheprovider"]
        status = pytest.main([*files, *quiet, *options], plugins=[tally])
        os.chdir(start)
    tally.print_counts()
    if not options:
        for suite, entry in sorted(tally.unused):
            print(f"Listed, but did not fail: {suite}: {entry}")
    ran = status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    return 0 if ran and not tally.unlisted else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
