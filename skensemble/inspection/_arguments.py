"""Checks of what the functions here are given."""

from collections.abc import Sequence
from typing import Any

from sklearn.utils import check_random_state

from .._data.features import Features
from .._data.training_data import TrainingData
from .._estimators.parameters.validation import Constraint, ParameterError
from .._training.early_stopping import ValidationSet, given_rows


def check_arguments(**given: tuple[Any, Constraint]) -> None:
    for name, (value, constraint) in given.items():
        if not constraint.accepts(value):
            raise ParameterError(
                f"{name} must be {constraint.text}. Got {value!r} instead."
            )


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def labelled_rows(X: Features, y: Any, weights: Any, classes: Any) -> ValidationSet:
    """The rows of positive weight, with labels coded by a model's classes, if any."""
    rows = TrainingData(X, y, weights, classes is not None)
    return given_rows(classes, rows, "y")


def checked_names(parameter: str, names: Sequence[Any], count: int) -> list[str]:
    if isinstance(names, str) or len(names) != count:
        raise ValueError(f"{parameter} must hold {count} names. Got {names!r}.")
    return [str(name) for name in names]
