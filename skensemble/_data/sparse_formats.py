"""Checking the structure of a sparse matrix.

SciPy's conversions and the engine both trust the indices, and read or write out of
bounds if they are wrong. SciPy's own check covers few formats and changes the matrix.
"""

from itertools import chain
from typing import Any

import numpy as np


def checked_csr(X: Any) -> Any:
    """A sparse matrix of any format as CSR, if it is well formed."""
    # SciPy checks the keys of the one other format, DOK, as it converts them.
    if X.format in _CHECKS:
        _CHECKS[X.format](X)
    return X.tocsr()


def _check_compressed(X: Any) -> None:
    n_lines, width = X.shape[::-1] if X.format == "csc" else X.shape
    _require(X.data.ndim == (3 if X.format == "bsr" else 1), "data has the wrong shape")
    if X.format == "bsr":
        high, wide = X.data.shape[1:]
        is_tiled = high and wide and not n_lines % high and not width % wide
        _require(is_tiled, "its blocks do not tile its shape")
        n_lines, width = n_lines // high, width // wide
    starts = X.indptr
    _require(
        _are_indices(X.indices, len(X.data)), "indices must hold an integer per value"
    )
    _require(
        _are_indices(starts, n_lines + 1)
        and starts[0] == 0
        and starts[-1] <= len(X.data)
        and not np.count_nonzero(starts[1:] < starts[:-1]),
        "indptr must fit the shape, and rise from 0 to the number of values",
    )
    _check_range(X.indices[: starts[-1]], width)


def _check_coordinates(X: Any) -> None:
    for indices, size in zip((X.row, X.col), X.shape, strict=True):
        is_paired = X.data.ndim == 1 and _are_indices(indices, len(X.data))
        _require(is_paired, "row and col must hold an integer per value")
        _check_range(indices, size)


def _check_lists(X: Any) -> None:
    lengths = list(map(len, X.rows))
    _require(
        len(lengths) == X.shape[0] and lengths == list(map(len, X.data)),
        "rows and data must hold lists of the same lengths, one for each row",
    )
    _check_range(np.fromiter(chain.from_iterable(X.rows), np.int64), X.shape[1])


def _check_diagonals(X: Any) -> None:
    _require(
        X.data.ndim == 2
        and _are_indices(X.offsets, len(X.data))
        and len(np.unique(X.offsets)) == len(X.offsets),
        "offsets must hold a different integer for each diagonal",
    )


_CHECKS = {
    **dict.fromkeys(["csr", "csc", "bsr"], _check_compressed),
    **{"coo": _check_coordinates, "lil": _check_lists, "dia": _check_diagonals},
}


def _are_indices(array: np.ndarray, length: int) -> bool:
    return array.shape == (length,) and array.dtype.kind in "iu"


def _check_range(indices: np.ndarray, size: int) -> None:
    # Read as unsigned, a negative index is a huge one, so one pass finds both.
    unsigned = indices.view(indices.dtype.str.replace("i", "u"))
    _require(not len(indices) or unsigned.max() < size, "an index is outside its shape")


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(
            f"X is a malformed sparse matrix: {fault}. Build it again from its values "
            "and their rows and columns, with a shape that holds them all."
        )
