"""The tables of the examples. data/README.rst credits their makers."""

from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).parent / "data"


def _read(name, target):
    # A copy of a training row among the test rows would flatter the scores.
    table = pd.read_csv(FOLDER / name).drop_duplicates()
    return table.drop(columns=target), table[target]


def wines():
    return _read("wine_quality_white.csv", "target")


def yeast():
    return _read("yeast.csv", "site")


def abalone():
    return _read("abalone.csv", "rings")


def flights():
    """X, X_test, y and y_test. Delays come in bad days, so whole days are held out."""
    X, y = _read("flights.csv.gz", "delayed")
    X["date"] = pd.to_datetime(X["date"])
    is_test = X["date"].dt.dayofyear % 4 == 0
    return X[~is_test], X[is_test], y[~is_test], y[is_test]
