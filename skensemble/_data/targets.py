"""Labels, regression targets and weights."""

import warnings
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from scipy import sparse
from sklearn.utils import check_array, column_or_1d

from .._typing import Floats, Indices
from .column_values import factorize, is_missing
from .containers import is_frame

MAX_CLASSES = 2**16
_LARGEST_TARGET = 1e100  # weighted squares neither overflow nor vanish


def check_labels(y: Any) -> np.ndarray:
    """A vector of the user's labels, none of them missing."""
    if _is_plain_vector(y, "biu"):
        return y
    y = _as_array(y)
    if y.ndim == 2 and y.shape[1] > 1:
        raise ValueError(
            f"y has {y.shape[1]} columns, but a classifier takes one. Wrap it in "
            "sklearn.multioutput.MultiOutputClassifier to fit several."
        )
    y = column_or_1d(y, warn=True) if y.ndim != 1 or y.dtype.kind == "c" else y
    if y.dtype.kind in "OT":
        y = _narrowed(y)
    if y.dtype.kind in "fmM":
        _refuse_missing(np.isnan(y))
    if y.dtype.kind == "f":
        if np.isinf(y).any():
            raise ValueError("Input y contains infinity. Give those rows a label.")
        if (y != np.floor(y)).any():
            raise ValueError(
                "Unknown label type: continuous. y holds fractions, but a classifier "
                "needs classes. Use a regressor, or convert the labels to text."
            )
    return y


def encode_labels(y: np.ndarray) -> tuple[np.ndarray, Indices]:
    """The classes in order, and the place of each label among them."""
    if y.dtype.kind in "biu" and int(y.max()) - (low := int(y.min())) == 1:
        return np.array([low, low + 1], dtype=y.dtype), (y != low).astype(np.int32)
    if y.dtype != object:
        classes = np.unique(y)
        _limit_classes(len(classes))
        return classes, np.searchsorted(classes, y).astype(np.int32)
    # Sorting every row of an object array would take longer than many a fit.
    distinct, codes = factorize(y.tolist())
    _limit_classes(len(distinct))
    try:
        classes, ranks = np.unique(np.fromiter(distinct, object), return_inverse=True)
    except TypeError:
        raise _unknown_labels(set(map(type, distinct))) from None
    return classes, ranks.astype(np.int32)[codes]


def check_targets(y: Any) -> Floats:
    """A vector, or a C-ordered matrix if there are several targets."""
    y = _as_array(y)
    if y.dtype.kind in "mM":
        raise ValueError("y holds dates or durations. Convert them to numbers.")
    if y.dtype.kind in "OSUT":
        _refuse_missing(np.vectorize(is_missing, otypes=[bool])(y))
        try:
            y = y.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"A regressor needs numbers in y ({error}). Convert them, or use a "
                "classifier."
            ) from None
    y = check_array(y, ensure_2d=False, dtype=np.float64, order="C", input_name="y")
    y = np.require(y, requirements="A")
    largest = np.abs(y).max()
    if largest and not 1 / _LARGEST_TARGET <= largest <= _LARGEST_TARGET:
        raise ValueError(
            f"The largest magnitude in y is {largest:g}, but must lie between "
            f"{1 / _LARGEST_TARGET:g} and {_LARGEST_TARGET:g}. Rescale y."
        )
    return y if y.ndim == 1 or y.shape[1] > 1 else column_or_1d(y, warn=True)


def check_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight.shape == {weights.shape}, expected ({n_rows},): give one "
            "weight for each row."
        )
    if weights.min() < 0:
        raise ValueError(
            "Negative values in data passed to `sample_weight`. Use 0 to leave a row "
            "out."
        )
    if not weights.any():
        raise ValueError(
            "sample_weight is zero for all rows. Give at least one a non-zero weight."
        )
    return weights


def warn_of_other_order(**arguments: Any) -> None:
    """Rows are paired by position, which pandas indexes may show to be a mistake."""
    indexes = [
        (name, given.index)
        for name, given in arguments.items()
        if dependencies.is_pandas_series(given)
        or dependencies.is_pandas_dataframe(given)
    ]
    if not indexes:
        return
    first, labels = indexes[0]
    if others := [name for name, index in indexes[1:] if _is_reordered(index, labels)]:
        warnings.warn(
            f"The index of {' and '.join(others)} holds the same labels as that of "
            f"{first} in another order, as if only one was sorted or shuffled. Rows "
            "are paired by position. To pair them by label, pass "
            f"{others[0]}.loc[{first}.index]; if the positions are right, pass "
            f"{others[0]}.to_numpy().",
            UserWarning,
            stacklevel=5,
        )


def _is_reordered(index: Any, other: Any) -> bool:
    return (
        (len(index), index.nlevels) == (len(other), other.nlevels)
        and not index.equals(other)
        and index.isin(other).all()
        and other.isin(index).all()
        # Indexes of different dtypes may be unequal with the same labels in place.
        and index.tolist() != other.tolist()
    )


def _is_plain_vector(y: Any, kinds: str) -> bool:
    return type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in kinds


def _as_array(y: Any) -> np.ndarray:
    if sparse.issparse(y):
        raise TypeError("y is sparse, but must be dense. Call its toarray method.")
    if isinstance(y, np.ma.MaskedArray):
        _refuse_missing(np.ma.getmaskarray(y))
    if is_frame(y) and not dependencies.is_pandas_dataframe(y):
        return np.column_stack(
            [_as_array(c.to_native()) for c in nw.from_native(y).iter_columns()]
        )
    if dependencies.is_pyarrow_chunked_array(y):
        # pyarrow gives NumPy some level in place of a dictionary's missing cell.
        _refuse_missing(np.asarray(y.is_null()))
    array = np.asarray(y)
    if array.ndim == 0:
        raise ValueError(f"y must hold a value for each row. Got {y!r}.")
    if array.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy makes text of a NaN that stands among text.
        objects = np.array(y, dtype=object)
        if not all(issubclass(cls, str) for cls in set(map(type, objects.flat))):
            _refuse_missing(np.vectorize(is_missing, otypes=[bool])(objects))
    return array


def _narrowed(y: np.ndarray) -> np.ndarray:
    """Objects that are all numbers, in a dtype for numbers."""
    labels = y.tolist()
    types = set(map(type, labels))
    if types != {str}:
        if any(cls.__hash__ is None or cls is tuple for cls in types):
            raise _unknown_labels(types)
        _refuse_missing(np.array([is_missing(label) for label in labels]))
        if all(issubclass(cls, Real | np.bool_) for cls in types):
            return np.array(labels)
    return y.astype(object, copy=False)


def _refuse_missing(is_absent: np.ndarray) -> None:
    if is_absent.any():
        raise ValueError(
            "Input y contains NaN or another missing value, first in row "
            f"{np.nonzero(is_absent)[0][0]}. Drop the rows that have no target."
        )


def _limit_classes(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"y has {n_classes} classes, but a classifier takes at most {MAX_CLASSES}. "
            "Use a regressor if y is a quantity, or merge rare classes."
        )


def _unknown_labels(types: set[type]) -> ValueError:
    listed = " and ".join(sorted(cls.__name__ for cls in types))
    return ValueError(
        f"Unknown label type: y holds {listed}. Convert the labels to all text or all "
        "integers."
    )
