"""From a Dask collection to blocks of whole rows, and back to one table."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.sizeof import sizeof
from narwhals import dependencies
from scipy import sparse

from .._data.schema import is_frame

_FAN_IN = 8
# Dask makes its workers return freed memory at once, so each larger temporary array
# would cost more in page faults than the work on it.
ROWS_AT_ONCE = 2**12
# Row numbers travel in the graph, from which the work of a lost worker is redone.
_LARGE_GRAPHS = {"distributed.admin.large-graph-warning-threshold": "1 PB"}


def check_table(X: Any) -> None:
    is_array = isinstance(X, da.Array)
    if not is_array and not dependencies.is_dask_dataframe(X):
        raise TypeError(
            f"X must be a Dask array or frame. Got {type(X).__name__}. For data in "
            "memory, call the estimator's own method."
        )
    if is_array and (X.ndim != 2 or np.isnan(X.shape[1])):
        raise ValueError(
            f"X has shape {X.shape}, but needs two dimensions and a known number of "
            "columns. Reshape it, or call its compute_chunk_sizes method."
        )


def blocks(collection: Any) -> list[Any]:
    """A delayed block for each run of rows."""
    if not isinstance(collection, da.Array):
        return collection.to_delayed()
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return whole_rows.to_delayed().ravel().tolist()


def task(function: Callable[..., Any], *bound: Any) -> Callable[..., Any]:
    """A delayed function. Dask does not search or rebuild its bound arguments."""
    return dask.delayed(partial(function, *bound), pure=False)


def shared(value: Any) -> Any:
    """An argument of many tasks, which each worker gets once."""
    return dask.delayed(value, traverse=False, pure=False)


def compute(tasks: list[Any]) -> list[Any]:
    with dask.config.set(_LARGE_GRAPHS):
        return list(dask.compute(*tasks))


def persist(tasks: list[Any]) -> list[Any]:
    """Start the tasks, whose results stay on the workers while they are referred to.

    Dask computes a lost result again from its inputs, so no task may change one.
    """
    with dask.config.set(_LARGE_GRAPHS):
        return list(dask.persist(*tasks))


class Sized:
    """Tells Dask the size of its arrays, by which tasks are placed and data spilled."""

    def __sizeof__(self) -> int:
        return sum(map(sizeof, vars(self).values()))


def fold(merge: Callable[..., Any], tasks: list[Any]) -> Any:
    """Merge the tasks' results in a tree, so that no worker holds many of them."""
    while len(tasks) > 1:
        starts = range(0, len(tasks), _FAN_IN)
        tasks = [merge(*tasks[start : start + _FAN_IN]) for start in starts]
    return compute(tasks)[0]


def runs_of(n_rows: int) -> list[slice]:
    return [slice(row, row + ROWS_AT_ONCE) for row in range(0, n_rows, ROWS_AT_ONCE)]


def rows_of(block: Any) -> Any:
    """The object that indexes a block's rows by position."""
    return block.iloc if is_frame(block) else block


def fetch(values: Any) -> Any:
    """Targets or weights, in this process. No worker ever holds them all."""
    if not dask.is_dask_collection(values):
        return values
    parts = compute(blocks(values))
    return stack([part for part in parts if len(part)] or parts)


def stack(parts: list[Any]) -> Any:
    """The rows of all parts. A category stays one, with the levels of all parts."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if sparse.issparse(first):
        return sparse.vstack(parts, format="csr")
    if isinstance(first, np.ndarray):
        is_masked = any(isinstance(part, np.ma.MaskedArray) for part in parts)
        return np.ma.concatenate(parts) if is_masked else np.concatenate(parts)
    pd = dependencies.get_pandas()
    joint = {}
    for name, dtype in first.dtypes.items() if first.ndim == 2 else ():
        if isinstance(dtype, pd.CategoricalDtype):
            each = [part[name].astype("category").cat.categories for part in parts]
            each = [levels for levels in each if len(levels)] or each
            levels = each[0].append(each[1:]).unique()
            # Partitions that declare different levels give no one order.
            is_ordered = all(
                getattr(part[name].dtype, "ordered", False)
                for part in parts
                if len(part)
            ) and all(levels.equals(own) for own in each)
            joint[name] = pd.CategoricalDtype(levels, is_ordered)
    parts = [part.astype(joint) for part in parts] if joint else parts
    return pd.concat(parts, ignore_index=True)
