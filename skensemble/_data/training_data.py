"""The checked training set, with its encoded and binned forms."""

import zlib
from copy import copy
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from .._engine.binning.dataset import BinnedDataset
from .._engine.common.matrix import Matrix
from .._typing import Floats, Indices
from .bins import MAX_BINS, Bins
from .combinations import learn_combinations
from .date_parts import learn_date_parts
from .encoder import Encoder
from .features import Features
from .level_folds import Observed, weighted_and_unweighted
from .level_statistics import FOR_ENSEMBLES, LevelLimits, learn_encoder, out_of_fold
from .schema import Schema
from .targets import check_labels, check_targets, check_weights, encode_labels

_WEIGHT_RANGE = 1e50


class TrainingData:
    """The training rows of positive weight.

    Read its attributes, and change them only through its methods. Weights must be final
    before `bins` is first read or `make_bins` is called.

    Attributes
    ----------
    X : Features
    y : ndarray
        The user's labels or targets.
    targets : ndarray
        Class codes, or a matrix with a column for each target.
    classes : ndarray or None
    weights : ndarray or None
        None if all are 1.
    leaf_class_weight : ndarray, "balanced" or None
        The class weights that give leaves their pseudo-counts; "balanced" refers to
        each bag.
    kept : ndarray or None
        The rows' places in the user's X, if any were dropped.
    groups, given_groups : ndarray or None
        In a forest or bagger, the group codes of these rows and of all the user's.
    """

    def __init__(self, X: Features, y: Any, sample_weight: Any, classify: bool) -> None:
        y = check_labels(y) if classify else check_targets(y)
        if len(y) != X.n_rows:
            raise ValueError(
                "X and y have inconsistent numbers of samples: "
                f"{X.n_rows} and {len(y)}."
            )
        weights = check_weights(sample_weight, X.n_rows)
        self._given = X.given
        self.kept: Indices | None = None
        if weights is not None and not weights.all():
            self.kept = np.flatnonzero(weights).astype(np.int32)
            X = X.take(self.kept)
            y, weights = y[self.kept], weights[self.kept]
        self.X, self.y, self.n_rows = X, y, X.n_rows
        self.weights = None if weights is None else unless_ones(moderate(weights))
        self.leaf_class_weight: Any = None
        self.combines_categories = False
        self._original: TrainingData | None = None  # set if a sampler made these rows
        self.classes: Any = None
        self.targets: np.ndarray
        if classify:
            self.classes, self.targets = encode_labels(y)
            self.n_outputs = len(self.classes)
        else:
            self.targets = y.reshape(len(y), -1)
            self.n_outputs = self.targets.shape[1]
        # The user's own targets and weights, which class weights and boosting never
        # change.
        self.observed = Observed(self.targets, self.weights)
        self.given_groups: Indices | None = None
        self._for_encoder: Observed | None = None

    @property
    def groups(self) -> Indices | None:
        return self.observed.groups

    def set_groups(self, codes: Indices | None) -> None:
        """Make bags and target statistics respect the groups of the user's rows."""
        self.given_groups = codes
        if codes is not None and self.kept is not None:
            # Number them by first appearance, as if the dropped rows were never there.
            _, firsts, places = np.unique(
                codes[self.kept], return_index=True, return_inverse=True
            )
            codes = firsts.argsort().argsort().astype(np.int32)[places]
        self.observed = self.observed._replace(groups=codes)

    def set_offset(self, offset: Floats) -> None:
        self.X = self.X.with_offset(offset)

    def encode_for(self, remainders: Floats, weights: Floats | None) -> None:
        """Base the target statistics on what an offset leaves to learn."""
        self._for_encoder = self.observed._replace(
            remainders=remainders, weights=weights
        )

    @property
    def given_X(self) -> Features:
        """X as the user gave it, including the rows of weight 0."""
        return self.X if self.kept is None else self.X.like(self._given)

    @property
    def labels(self) -> Indices | None:
        """The class codes, or None in regression."""
        return None if self.classes is None else self.targets

    @cached_property
    def pools(self) -> list[Indices]:
        """The row indices of each class. In regression, all rows form one class."""
        return rows_by_class(self.labels, self.n_rows)

    @cached_property
    def class_sizes(self) -> np.ndarray:
        return np.array([len(pool) for pool in self.pools])

    @cached_property
    def class_totals(self) -> Floats | None:
        """The sum of the user's sample weights in each class."""
        if self.classes is None:
            return None
        if self.observed.weights is None:
            return self.class_sizes.astype(np.float64)
        return np.bincount(self.targets, self.observed.weights).astype(np.float64)

    @cached_property
    def encoder(self) -> Encoder | None:
        """The encoder of categories with many levels, or None if none needs one."""
        if self._original is not None:
            return self._original.encoder
        return self._learn_encoder(FOR_ENSEMBLES)

    def _learn_encoder(self, limits: LevelLimits) -> Encoder | None:
        X, added, observed = self.X, [], self._for_encoder or self.observed
        encoder = learn_encoder(X, observed, limits)
        if X.dates_with_parts or (self.combines_categories and X.schema.n_levels.any()):
            rows = weighted_and_unweighted(X, observed)[0]
            added = learn_date_parts(rows)
            if self.combines_categories:
                added += learn_combinations(rows, _combinable(X, encoder))
        return (
            (encoder or Encoder.identity(X.n_columns)).extended(added)
            if added
            else encoder
        )

    @cached_property
    def encoded(self) -> Features:
        """X after `encoder`, with out-of-fold target statistics. Trees grow on it."""
        if self.encoder is None:
            return self.X
        X = self.X
        if self._original is None:
            X = self.encoder.with_statistics(X, self.out_of_fold(self.encoder))
        return self.encoder.transform(X)

    def out_of_fold(self, encoder: Encoder) -> np.ndarray:
        return out_of_fold(encoder, self.X, self._for_encoder or self.observed)

    @cached_property
    def bins(self) -> Bins:
        """Made with the default settings, unless `make_bins` was called first."""
        self.make_bins()
        return self.bins

    def make_bins(
        self,
        max_bins: int = MAX_BINS,
        n_threads: int = 1,
        level_limits: LevelLimits | None = None,
        is_column_major: bool = False,
    ) -> None:
        """Encode the categories and bin the columns, under the present weights."""
        key = max_bins, level_limits, is_column_major, self.combines_categories
        if (shared := self.X.binnings) is not None and key in shared:
            self.encoder, self.encoded, self.bins = shared[key]
            return
        if level_limits is not None:
            self.encoder = self._learn_encoder(level_limits)
        self.bins = Bins(
            self.encoded, self.pools, self.weights, max_bins, n_threads, is_column_major
        )
        if shared is not None:
            shared[key] = self.encoder, self.encoded, self.bins

    def learn_schema(self) -> Schema:
        """Fix the types and levels of the columns, so that subsets share them."""
        return self.X.schema

    def read_values(self) -> Any:
        """Convert X for the engine now. That fixes the schema and refuses bad cells."""
        return self.X.values

    def set_fingerprint(self, fingerprint: int) -> None:
        """Base `digest` on this checksum of X, for an X that is not in memory."""
        self.digest = zlib.crc32(np.ascontiguousarray(self.targets).data, fingerprint)

    @cached_property
    def digest(self) -> int:
        """A checksum that tells whether a later fit has the same rows in order."""
        digest = zlib.crc32(np.ascontiguousarray(self.targets).data)
        if self.X.known_schema is None:  # X may be anything that a member reads.
            return digest
        X, step = self.X, max(self.n_rows // 64, 1)
        if sparse.issparse(X.given):  # whether or not the engine reads a dense copy
            sample = X.schema.encode(X.given[::step]).data
        else:
            sample = X.values[::step]
        return zlib.crc32(sample.astype(np.float64).tobytes(), digest)

    def keep_only(self, rows: Indices) -> None:
        """Drop the other rows, as if they weighed 0. No class may be lost."""
        for name in ("pools", "class_sizes", "class_totals"):
            vars(self).pop(name, None)
        self.kept = rows if self.kept is None else self.kept[rows]
        self.X, self.n_rows = self.X.take(rows), len(rows)
        self.y, self.targets = self.y[rows], self.targets[rows]
        self.weights = None if self.weights is None else self.weights[rows]
        self.observed = Observed(self.targets, self.weights)

    def for_regressors(self, y: np.ndarray | None = None) -> "TrainingData":
        """The same rows and bins with the target y, or with zeros to overwrite."""
        other = copy(self)
        other.pools, other.classes, other.n_outputs = self.pools, None, 1
        other.y = np.zeros(self.n_rows) if y is None else y
        other.targets, other.leaf_class_weight = other.y[:, None], None
        return other

    def set_weights(self, weights: Floats | None) -> None:
        """Replace the weights that members train on. `observed` keeps the user's."""
        self.weights = weights

    def combine_categories(self) -> None:
        """Let the encoder add pairs and triples of categories."""
        self.combines_categories = True

    def weigh_leaves(self, class_weight: Any) -> None:
        """Set `leaf_class_weight`, for class weights that a sampler applies to bags."""
        self.leaf_class_weight = class_weight

    def weigh_classes(self, class_weight: Any, in_leaves: bool = True) -> None:
        """Multiply the row weights by class weights. A class of weight 0 is kept.

        With `in_leaves`, the class weights also give the leaves pseudo-counts.
        """
        by_class = self.class_factors(class_weight)
        self.leaf_class_weight = by_class if in_leaves else None
        factors = by_class[self.targets]
        self.weights = unless_ones(
            factors if self.weights is None else factors * self.weights
        )

    def drop_constant_weights(self) -> None:
        """Drop weights that are all equal, for a model that ignores their scale."""
        if self.weights is not None and self.weights.min() == self.weights.max():
            self.weights = None
            self.observed = self.observed._replace(weights=None)
            vars(self).pop("class_totals", None)

    def class_factors(self, class_weight: Any, name: str = "class_weight") -> Floats:
        """A factor for each class, from "balanced" or a dict keyed by labels."""
        if isinstance(class_weight, str):
            return balancing_factors(self.class_sizes)
        known = self.classes.tolist()
        # A fold may lack a class, so an unknown key is an error only if some class also
        # has no key.
        if any(label not in class_weight for label in known):
            for label in class_weight:
                self.class_index(label, name)
        given = [class_weight.get(label, 1) for label in known]
        factors = np.array([f if isinstance(f, Real) else np.nan for f in given], float)
        if not (np.isfinite(factors).all() and factors.min() >= 0 and factors.any()):
            raise ValueError(
                f"{name} must be finite numbers, not negative and not all zero. "
                f"Got {class_weight}."
            )
        return moderate(factors) * (factors > 0)

    def table(self, by_column: np.ndarray | None = None) -> BinnedDataset:
        return self._table(
            self.encoded.matrix, self.bins.codes, slice(None), self.n_rows, by_column
        )

    def sparse_table(self, rows: Indices, synthetic: Any) -> BinnedDataset:
        """`BinnedDataset.take` for a sparse X."""
        values, origins = self.X.values[rows], rows
        by_row, _, zero_codes = self.bins.codes
        codes = by_row[rows]
        if synthetic is not None:
            made = self.X.synthesize(synthetic)
            values = sparse.vstack([values, made], format="csr")
            made_codes = self.bins.encode_sparse(made.tocsc())[0]
            codes = sparse.vstack([codes, made_codes], format="csr")
            origins = np.concatenate([rows, synthetic.seeds])
        all_codes = codes, codes.tocsc(), zero_codes
        return self._table(Matrix(values), all_codes, origins, len(rows))

    def _table(
        self,
        matrix: Matrix,
        codes: Any,
        origins: Any,
        n_real: int,
        by_column: Any = None,
    ) -> BinnedDataset:
        targets, weights = self.targets[origins], self.observed.weights
        weights = None if weights is None else np.ascontiguousarray(weights[origins])
        return BinnedDataset(
            matrix,
            self.bins,
            codes,
            targets,
            self.n_outputs,
            n_real,
            weights,
            by_column,
        )

    def resampled(self, X: Any, y: Any) -> "TrainingData":
        """The rows that a sampler made of these, with the same codes and encoder."""
        other = TrainingData(self.X.like(X), y, None, classify=True)
        other.targets = np.searchsorted(self.classes, other.y).astype(np.int32)
        other.classes, other.n_outputs = self.classes, self.n_outputs
        other.pools = [pool for pool in other.pools if len(pool)]
        other._original = self
        return other

    def class_index(self, label: Any, parameter: str) -> int:
        known = self.classes.tolist()
        if label not in known:
            raise ValueError(
                f"{parameter} names the class {label!r}, but y has only {known}."
            )
        return known.index(label)


def _combinable(X: Features, encoder: Encoder | None) -> list[int]:
    """The categories, less those in which the model must learn to expect new levels."""
    pairs = (
        zip(encoder.sources.tolist(), encoder.encodings, strict=True) if encoder else ()
    )
    masked = {source for source, own in pairs if own and own.is_masked}
    columns = np.flatnonzero(X.schema.n_levels > 1).tolist()
    return [column for column in columns if column not in masked.union(X.ignored)]


def rows_by_class(labels: np.ndarray | None, n_rows: int) -> list[Indices]:
    if labels is None:
        return [np.arange(n_rows, dtype=np.int32)]
    n_classes = int(labels.max()) + 1
    if n_classes <= 4:
        return [np.flatnonzero(labels == c).astype(np.int32) for c in range(n_classes)]
    order = np.argsort(labels.astype(np.min_scalar_type(n_classes)), kind="stable")
    return np.split(order.astype(np.int32), np.cumsum(np.bincount(labels))[:-1])


def balancing_factors(class_sizes: np.ndarray) -> Floats:
    """The class weights under which all present classes weigh the same."""
    present = class_sizes > 0
    return class_sizes.sum() / present.sum() / np.where(present, class_sizes, 1)


def weigh_rows(
    weights: Floats | None, labels: np.ndarray, class_factors: Floats | None
) -> Floats | None:
    """The row weights times the factor of each row's class."""
    if class_factors is None:
        return weights
    return class_factors[labels] * (1 if weights is None else weights)


def unless_ones(weights: Floats) -> Floats | None:
    return None if (weights == 1).all() else weights


def moderate(weights: Floats) -> Floats:
    """Rescale extreme weights so that no sum or product overflows or vanishes."""
    heaviest = weights.max()
    if not 1 / _WEIGHT_RANGE < heaviest < _WEIGHT_RANGE:
        weights, heaviest = weights / heaviest, 1.0
    return np.maximum(weights, heaviest / _WEIGHT_RANGE)
