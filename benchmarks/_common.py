"""Tables, model descriptions and measurements that the benchmarks share.

A library that cannot share our environment, such as imbalanced-ensemble with its older
scikit-learn, is measured in another interpreter. That interpreter runs this file and
imports the module of the measurement, so neither may import skensemble at the top.
"""

import argparse
import hashlib
import json
import pickle
import subprocess
import sys
import warnings
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import sklearn
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

CACHE = Path(__file__).parent / ".cache"
LIBRARIES = {  # by the name of their module
    "skensemble": "skensemble",
    "imblearn": "imbalanced-learn",
    "imbens": "imbalanced-ensemble",
    "sklearn": "scikit-learn",
    "sklearnex": "scikit-learn-intelex",
    "lightgbm": "LightGBM",
    "xgboost": "XGBoost",
}


class Table(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray


def as_numbers(frame):
    """Return a float64 array, with codes for categories and medians for gaps."""
    frame = frame.copy()
    for column in frame.select_dtypes(exclude=["number", "bool"]):
        codes = frame[column].astype("category").cat.codes
        frame[column] = codes.where(codes >= 0)
    frame = frame.astype(np.float64)
    return np.ascontiguousarray(frame.fillna(frame.median()).to_numpy())


@cache
def load_table(data, name):
    frame = pd.read_parquet(Path(data) / f"{name}.parquet")
    y = frame.pop("target")
    if not pd.api.types.is_numeric_dtype(y):
        y = y.astype("category").cat.codes
    return Table(name, as_numbers(frame), y.to_numpy())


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


def parser(doc, *, data=True, cached=True, imbens=True):
    """Return a command-line parser with the options that scripts have in common."""
    result = argparse.ArgumentParser(
        description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = result.add_argument
    if data:
        add("--data", required=True, metavar="DIR", help="folder of Parquet tables")
    if cached:
        add("--cache", default=CACHE, metavar="DIR", help="other libraries' scores")
    if imbens:
        add(
            "--imbens-python",
            metavar="PATH",
            help="interpreter that has imbalanced-ensemble 0.2.3",
        )
    return result


def interpreter(model, args):
    """Return the other interpreter that the command line gives for a model, if any."""
    option = {"imbens": "imbens_python", "sklearnex": "intelex_python"}
    return vars(args).get(option.get(model.library))


def measure(function, model, *args, python=None):
    """Call ``function(estimator, *args)`` on one thread, here or in ``python``."""
    if python:
        request = pickle.dumps((function, model, *args), protocol=5)
        reply = subprocess.check_output([python, __file__], input=request)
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


def library_version(estimator):
    """Return the version of the library that an estimator comes from."""
    module = type(estimator).__module__.partition(".")[0]
    if module == "sklearnex":  # whose __version__ is a placeholder
        return version(LIBRARIES[module])
    return import_module(module).__version__


def rst_table(rows):
    """Lay out dicts of text as a reStructuredText table, with their keys on top."""
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    rule = ["=" * width for width in widths]
    return "\n".join(
        "  ".join(map(str.ljust, line, widths)).rstrip()
        for line in [rule, lines[0], rule, *lines[1:], rule]
    )


if __name__ == "__main__":
    print(json.dumps(measure(*pickle.load(sys.stdin.buffer))))
