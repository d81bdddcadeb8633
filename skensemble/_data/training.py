"""A checked training set."""

import zlib
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._engine.matrix import Matrix
from .._engine.table import Table
from .._typing import Floats, Indices
from .bins import Bins
from .features import Features

_LARGEST_TARGET = 1e150  # its square is finite
_WEIGHT_RANGE = 1e100


class TrainingData:
    """The rows of positive weight.

    Attributes
    ----------
    X : Features
    y : ndarray
        The user's labels or targets.
    targets : ndarray
        Class codes, or a matrix with a column for each target.
    classes : ndarray or None
    weights : ndarray or None
    kept : ndarray or None
        The rows' places in the user's X, if any were dropped.
    """

    def __init__(self, X: Features, y: Any, sample_weight: Any, classify: bool) -> None:
        y = _check_labels(y) if classify else _check_targets(y)
        if len(y) != X.n_rows:
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {X.n_rows} and {len(y)}."
            )
        weights = _check_weights(sample_weight, X.n_rows)
        self._given = X.given
        self.kept: Indices | None = None
        if weights is not None and not weights.all():
            self.kept = np.flatnonzero(weights).astype(np.int32)
            X = X.like(X.select(self.kept))
            y, weights = y[self.kept], weights[self.kept]
        self.X, self.y, self.n_rows = X, y, X.n_rows
        self.weights = None if weights is None else moderate(weights)
        self.classes: Any = None
        if classify:
            self.classes, self.targets = _encode_labels(y)
            self.n_outputs = len(self.classes)
        else:
            self.targets = y.reshape(len(y), -1)
            self.n_outputs = self.targets.shape[1]

    @property
    def given_X(self) -> Features:
        """With the rows of weight 0 too."""
        return self.X if self.kept is None else self.X.like(self._given)

    @property
    def labels(self) -> Indices | None:
        return None if self.classes is None else self.targets

    @cached_property
    def pools(self) -> list[Indices]:
        """The rows of each class; in regression, one pool of all rows."""
        return rows_by_class(self.labels, self.n_rows)

    @cached_property
    def class_sizes(self) -> np.ndarray:
        return np.array([len(pool) for pool in self.pools])

    @cached_property
    def bins(self) -> Bins:
        return Bins(self.X, self.pools, self.weights)

    @cached_property
    def digest(self) -> int:
        """Tells whether a later fit has the same rows in the same order."""
        rows = self.X.all_rows[:: max(self.n_rows // 64, 1)]
        sample = np.asarray(self.X.select(rows))
        is_numeric = sample.dtype.kind in "biuf"
        content = (
            sample.astype(float).tobytes()
            if is_numeric
            else str(sample.tolist()).encode()
        )
        return zlib.crc32(content, zlib.crc32(np.ascontiguousarray(self.targets)))

    def weigh_classes(self, class_weight: Any) -> None:
        """Fold class weights into the row weights. A class of weight 0 stays known."""
        factors = self.class_factors(class_weight)[self.targets]
        self.weights = factors if self.weights is None else factors * self.weights

    def class_factors(self, class_weight: Any) -> Floats:
        """A factor for each class, from "balanced" or a dict keyed by the user's labels."""
        if isinstance(class_weight, str):
            return balancing_factors(self.class_sizes)
        known = self.classes.tolist()
        # A fold may lack a class, so spare keys are an error only if they look misspelt.
        if any(label not in class_weight for label in known):
            for label in class_weight:
                self.class_index(label, "class_weight")
        given = [class_weight.get(label, 1) for label in known]
        factors = np.array([f if isinstance(f, Real) else np.nan for f in given], float)
        if not (np.isfinite(factors).all() and factors.min() >= 0 and factors.any()):
            raise ValueError(
                "class_weight must be finite numbers, not negative and not all zero. Got "
                f"{class_weight}."
            )
        return moderate(factors) * (factors > 0)

    def table(self) -> Table:
        return self._table(self.X.matrix, self.bins.codes, self.targets, self.n_rows)

    def sparse_table(self, rows: Indices, synthetic: Any) -> Table:
        """`Table.take` for a sparse X."""
        values, targets = self.X.values[rows], self.targets[rows]
        by_row, _, zero_codes = self.bins.codes
        codes = by_row[rows]
        if synthetic is not None:
            made = self.X.synthesize(synthetic)
            values = sparse.vstack([values, made], format="csr")
            made_codes = self.bins.code_cells(made.tocsc())[0]
            codes = sparse.vstack([codes, made_codes], format="csr")
            targets = np.concatenate([targets, self.targets[synthetic.seeds]])
        all_codes = codes, codes.tocsc(), zero_codes
        return self._table(Matrix(values), all_codes, targets, len(rows))

    def _table(self, matrix: Matrix, codes: Any, targets: Any, n_real: int) -> Table:
        return Table(matrix, self.bins, codes, targets, self.n_outputs, n_real)

    def resampled(self, X: Any, y: Any) -> "TrainingData":
        """Other rows, with the same class codes."""
        other = TrainingData(self.X.like(X), y, None, classify=True)
        other.targets = np.searchsorted(self.classes, other.y).astype(np.int32)
        other.classes, other.n_outputs = self.classes, self.n_outputs
        other.pools = [pool for pool in other.pools if len(pool)]
        return other

    def class_index(self, label: Any, parameter: str) -> int:
        known = self.classes.tolist()
        if label not in known:
            raise ValueError(
                f"{parameter} names the class {label!r}, but the classes in y are {known}."
            )
        return known.index(label)


def rows_by_class(labels: np.ndarray | None, n_rows: int) -> list[Indices]:
    if labels is None:
        return [np.arange(n_rows, dtype=np.int32)]
    n_classes = int(labels.max()) + 1
    if n_classes <= 4:
        return [np.flatnonzero(labels == c).astype(np.int32) for c in range(n_classes)]
    order = np.argsort(labels.astype(np.min_scalar_type(n_classes)), kind="stable")
    return np.split(order.astype(np.int32), np.cumsum(np.bincount(labels))[:-1])


def balancing_factors(class_sizes: np.ndarray) -> Floats:
    present = class_sizes > 0
    return class_sizes.sum() / present.sum() / np.where(present, class_sizes, 1)


def moderate(weights: Floats) -> Floats:
    """Rescale extreme weights so that no sum or product overflows or vanishes."""
    heaviest = weights.max()
    if not 1 / _WEIGHT_RANGE < heaviest < _WEIGHT_RANGE:
        weights, heaviest = weights / heaviest, 1.0
    return np.maximum(weights, heaviest / _WEIGHT_RANGE)


def _is_plain_vector(y: Any, kinds: str) -> bool:
    return type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in kinds


def _check_labels(y: Any) -> np.ndarray:
    if _is_plain_vector(y, "biu"):
        return y
    y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    if y.ndim == 2 and y.shape[1] > 1:
        raise ValueError(
            f"y has {y.shape[1]} columns, but a classifier takes one. Wrap it in "
            "sklearn.multioutput.MultiOutputClassifier to fit several."
        )
    y = column_or_1d(y, warn=True)
    check_classification_targets(y)
    return y


def _encode_labels(y: np.ndarray) -> tuple[np.ndarray, Indices]:
    if y.dtype.kind in "biu" and int(y.max()) - (low := int(y.min())) == 1:
        return np.array([low, low + 1], dtype=y.dtype), (y != low).astype(np.int32)
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y).astype(np.int32)


def _check_targets(y: Any) -> Floats:
    y = check_array(y, ensure_2d=False, dtype=np.float64, order="C", input_name="y")
    if np.abs(y).max() > _LARGEST_TARGET:
        raise ValueError(f"y holds values beyond {_LARGEST_TARGET:g}. Rescale it.")
    return column_or_1d(y, warn=True)


def _check_weights(sample_weight: Any, n_rows: int) -> Floats | None:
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
            "Negative values in data passed to `sample_weight`. Use 0 to leave a row out."
        )
    if not weights.any():
        raise ValueError(
            "sample_weight is zero for all rows. Give at least one a non-zero weight."
        )
    return weights
