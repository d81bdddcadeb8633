"""Cost matrices that are given by name, so that the order of the classes is no trap."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_ERRORS = {"miss", "false_alarm"}


def as_matrix(given: Any, classes: np.ndarray, positive: int) -> Any:
    """Turn a dict of costs into nested lists. Any other value is returned as it is.

    An error that the dict does not name costs 1, and a right answer 0.
    """
    if not isinstance(given, Mapping):
        return given
    known = classes.tolist()
    if given.keys() == _ERRORS and not _ERRORS.issubset(known):
        if len(known) != 2:
            raise ValueError(
                f'cost_matrix with "miss" and "false_alarm" needs two classes, but y '
                f"has {len(known)}. Key it by labels."
            )
        given = {
            known[positive]: given["miss"],
            known[1 - positive]: given["false_alarm"],
        }

    def index(label: Any) -> int:
        if label not in known:
            raise ValueError(
                f"cost_matrix names the class {label!r}, but y has only {known}. Key "
                'it by labels, or by both "miss" and "false_alarm".'
            )
        return known.index(label)

    matrix = (1 - np.eye(len(known))).tolist()
    for true, costs in given.items():
        row = matrix[index(true)]
        if not isinstance(costs, Mapping):
            costs = {label: costs for label in known if label != true}
        for predicted, cost in costs.items():
            row[index(predicted)] = cost
    return matrix
