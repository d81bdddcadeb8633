"""Tables, model descriptions and measurements that the benchmarks share.

imbalanced-ensemble needs an older scikit-learn, so its models are measured in
another interpreter, which runs this file. Only NumPy and scikit-learn may be
imported at the top.
"""

import argparse
import hashlib
import json
import pickle
import subprocess
import sys
import time
import warnings
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import average_precision_score, get_scorer
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

CACHE = Path(__file__).parent / ".cache"


class Table(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray


@cache
def load_table(data, name):
    """Read a table as float64, with category codes and median fill."""
    import pandas as pd

    frame = pd.read_parquet(Path(data) / f"{name}.parquet")
    y = frame.pop("target")
    if not pd.api.types.is_numeric_dtype(y):
        y = y.astype("category").cat.codes
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        codes = frame[column].astype("category").cat.codes
        frame[column] = codes.where(codes >= 0)
    frame = frame.astype(np.float64)
    X = frame.fillna(frame.median()).to_numpy()
    return Table(name, np.ascontiguousarray(X), y.to_numpy())


class Model:
    """An estimator by import path and parameters; nothing is imported until built."""

    def __init__(self, path, **params):
        self.path, self.params = path, params
        self.library = path.partition(".")[0]

    def __repr__(self):
        return f"{self.path}({self.params})"

    def but(self, **params):
        """Return a copy with some parameters replaced."""
        return Model(self.path, **self.params | params)

    def build(self):
        """Return the estimator, seeded and on one thread unless told otherwise."""
        module, _, name = self.path.rpartition(".")
        cls = getattr(import_module(module), name)
        estimator = cls(
            **{
                key: value.build() if isinstance(value, Model) else value
                for key, value in self.params.items()
            }
        )
        unset = estimator.get_params(deep=False).keys() - self.params.keys()
        fixed = {"random_state": 0, "n_jobs": 1}
        return estimator.set_params(**{key: fixed[key] for key in unset & fixed.keys()})


def parser(doc, *, peers=True, data=True, cached=True, imbens=True):
    """Return a command-line parser with the options that scripts have in common."""
    result = argparse.ArgumentParser(
        description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = result.add_argument
    if peers:
        add("--peers-only", action="store_true", help="do not run skensemble")
    if data:
        add("--data", required=True, metavar="DIR", help="folder of Parquet tables")
    if cached:
        add("--cache", default=CACHE, metavar="DIR", help="folder of peers' scores")
    if imbens:
        add(
            "--imbens-python",
            metavar="PATH",
            help="interpreter that has imbalanced-ensemble 0.2.3",
        )
    return result


def skipped(name, peer, imbens_python):
    """Tell whether the peer cannot run, and if so print why."""
    skip = peer.library == "imbens" and not imbens_python
    if skip:
        print(f"{name}: skipped, its peer needs --imbens-python")
    return skip


def measure(function, model, *args, imbens_python=None):
    """Call ``function(estimator, *args)`` on one thread, where the model can run."""
    if model.library == "imbens" and imbens_python:
        request = pickle.dumps((function, model, *args), protocol=5)
        reply = subprocess.check_output([imbens_python, __file__], input=request)
        return json.loads(reply.splitlines()[-1])
    # Built first, because the limit reaches only the libraries already loaded.
    estimator = model.build()
    with threadpool_limits(1), warnings.catch_warnings():
        if model.library != "skensemble":
            warnings.simplefilter("ignore")
        return function(estimator, *args)


def cached(folder, estimator, table, setting, compute):
    """Return ``compute()``, stored by estimator, library versions, data and setting."""
    library = import_module(type(estimator).__module__.partition(".")[0])
    # The repr leaves out defaults, so spelling them out shares the same entry.
    described = " ".join(BaseEstimator.__repr__(estimator, N_CHAR_MAX=10**6).split())
    key = [library.__name__, library.__version__, sklearn.__version__, described]
    digest = hashlib.sha256(repr([*key, setting]).encode())
    digest.update(table.X.tobytes() + table.y.tobytes())
    path = Path(folder) / f"{table.name}-{digest.hexdigest()[:20]}.json"
    if not path.exists():
        result = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(result)
    return json.loads(path.read_text())


def fold_scores(estimator, table, metric, may_fail=False):
    """Score four shuffled folds; with ``may_fail``, a fit that raises gives NaN."""
    _, X, y = table
    splitter = KFold if metric == "r2" else StratifiedKFold
    # Ranking by probability is the same rule for every model.
    scorer = _average_precision if metric == "average_precision" else get_scorer(metric)
    scores = []
    for train, test in splitter(4, shuffle=True, random_state=0).split(X, y):
        try:
            fitted = clone(estimator).fit(X[train], y[train])
        except (ValueError, RuntimeError):
            if not may_fail:
                raise
            scores.append(np.nan)
        else:
            scores.append(scorer(fitted, X[test], y[test]))
    return scores


def _average_precision(estimator, X, y):
    return average_precision_score(y, estimator.predict_proba(X)[:, 1])


def peer_fold_scores(estimator, tables, metric, folder):
    """Return a peer's fold scores for each table, from the cache where possible."""
    compute = partial(fold_scores, estimator, metric=metric, may_fail=True)
    return [cached(folder, estimator, t, metric, partial(compute, t)) for t in tables]


def count_members(estimator):
    """Count the innermost members, so that a short booster in a bag shows too."""
    if hasattr(estimator, "steps"):
        estimator = estimator[-1]
    if not hasattr(estimator, "estimators_"):
        return 1
    return sum(map(count_members, estimator.estimators_))


def time_fit(estimator, table):
    """Time ``fit`` after a warm-up: the best of up to 5 runs, stopping after 2 s."""
    _, X, y = table
    few = np.concatenate([np.flatnonzero(y == label)[:100] for label in (0, 1)])
    clone(estimator).set_params(n_estimators=2).fit(X[few], y[few])
    times = []
    while len(times) < 5 and sum(times) < 2:
        fitted = clone(estimator)
        start = time.perf_counter()
        fitted.fit(X, y)
        times.append(time.perf_counter() - start)
    return {"seconds": min(times), "kept": count_members(fitted)}


if __name__ == "__main__":
    print(json.dumps(measure(*pickle.load(sys.stdin.buffer))))
