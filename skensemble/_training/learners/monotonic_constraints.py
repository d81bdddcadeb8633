"""Monotonic constraints for a member that sees only some of the user's columns."""

from typing import Any

import numpy as np

from ..._typing import Indices

# The second name is LightGBM's and XGBoost's.
_NAMES = "monotonic_cst", "monotone_constraints"


def constraints_on(
    member: Any, columns: Indices, n_columns: int, names: Any = None
) -> dict[str, Any]:
    """Parameters that cut the member's constraints, nested ones too, to these columns.

    Constraints of another length are left alone, since they refer to the output of a
    pipeline's transformers.
    """
    cut: dict[str, Any] = {}
    for key, given in member.get_params().items():
        if key.rpartition("__")[2] not in _NAMES:
            continue
        if isinstance(given, dict) and names is not None:
            unseen = set(names) - {names[column] for column in columns}
            cut[key] = {
                name: sign for name, sign in given.items() if name not in unseen
            }
        elif np.shape(given) == (n_columns,):
            signs = np.asarray(given)[columns].tolist()
            cut[key] = tuple(signs) if isinstance(given, tuple) else signs
    return cut
