"""The columns of X as a linear model reads them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._storage import require, stored_as
from .._typing import Floats, Indices

FARTHEST = 1e6  # in spreads from the center
_LARGEST = np.finfo(np.float64).max


@stored_as("design")
@dataclass(eq=False)
class DesignMatrixBuilder:
    """Each column of X has consecutive terms, and each value sets one of them.

    The first term is 1 for a missing value. A number sets the second to
    `gain * asinh((x - center) / spread)`, which has no units and tames heavy tails. A
    category has a term for each level, and a new level sets none.
    """

    n_levels: Indices
    centers: Floats
    spreads: Floats
    gains: Floats
    reaches: Any = None  # the most spreads that a number counts as; None for FARTHEST

    def __post_init__(self) -> None:
        if self.reaches is None:
            self.reaches = np.full(self.spreads.shape, FARTHEST)

    def check(self) -> None:
        shapes = {part.shape for part in vars(self).values()}
        require(len(shapes) == 1, "the scales of a linear model are cut short")

    @property
    def starts(self) -> np.ndarray:
        """The first term of each column, and then the number of terms."""
        return np.append(0, np.cumsum(1 + self.n_levels.clip(1)))

    def __call__(self, values: Any) -> Any:
        """A CSR matrix of terms, the same for dense and sparse values."""
        cells, starts = _offsets(values, self.centers), self.starts
        columns, offsets = cells.indices, cells.data
        is_missing, is_level = np.isnan(offsets), self.n_levels[columns] > 0
        steps = np.where(is_missing, 0, np.where(is_level, offsets, 1)).astype(np.intp)
        squeezed = _squeezed(offsets, self.spreads[columns], self.reaches[columns])
        terms = self.gains[columns] * squeezed
        terms[is_missing | is_level] = 1
        is_new = steps > self.n_levels.clip(1)[columns]
        terms[is_new] = steps[is_new] = 0
        shape = cells.shape[0], starts[-1]
        return sparse.csr_array((terms, starts[columns] + steps, cells.indptr), shape)

    @classmethod
    def learn(cls, values: Any, n_levels: Indices) -> Self:
        n_rows, n_columns = values.shape
        cells = _offsets(values, np.zeros(n_columns))
        is_infinite = np.abs(cells.data) == _LARGEST
        infinite_columns = cells.indices[is_infinite]
        cells.data[is_infinite] = np.nan  # Infinity must not affect the scale.
        is_known = ~np.isnan(cells.data)
        n_known = n_rows - np.bincount(cells.indices[~is_known], minlength=n_columns)
        n_nonzero = np.bincount(cells.indices[is_known], minlength=n_columns)
        # A column of mostly zeros is centred there, so sparse values stay sparse.
        is_full = (2 * n_nonzero > n_known) & (n_levels == 0)
        ranked = np.sort(cells[:, np.flatnonzero(is_full)].toarray(), axis=0)
        centers = np.where(n_levels > 0, -1.0, 0.0)  # so that level 0 has a cell too
        centers[is_full] = ranked[n_known[is_full] // 2, np.arange(is_full.sum())]

        cells = _offsets(cells, centers)
        is_known = ~np.isnan(cells.data)
        columns, offsets = cells.indices[is_known], cells.data[is_known]

        n_cells = np.bincount(columns, minlength=n_columns)

        def mean(of_cells: Floats, counts: np.ndarray) -> Floats:
            return np.bincount(columns, of_cells, n_columns) / counts.clip(1)

        # A geometric mean, which a few wild values hardly move.
        typical = np.exp(mean(np.log(np.abs(offsets)), n_cells))
        spreads = 3 * typical.clip(max=_LARGEST / 4)
        terms = _squeezed(offsets, spreads[columns])
        variances = mean(terms**2, n_known) - mean(terms, n_known) ** 2
        deviations = np.sqrt(variances.clip(0))
        # A rare flag counts as a rare level does, and is not blown up to deviation 1.
        sizes = mean(np.abs(terms), n_cells)
        scales = np.maximum(deviations, sizes)
        # A median is some row's value, which a stored model must not hold. So it moves
        # by the mean of the clipped offsets, one step towards Huber's estimate.
        steps = offsets.clip(-spreads[columns], spreads[columns]) / spreads[columns]
        moved = centers + spreads * mean(steps, n_known)
        centers = np.where(is_full, np.where(scales > 0, moved, 0), centers)
        gains = 1 / np.where(scales > 0, scales, np.inf)
        # Infinity counts as just beyond the numbers, or its rows would set the slope.
        reaches = np.full(n_columns, FARTHEST)
        for_infinity = np.isin(columns, infinite_columns)
        reaches[infinite_columns] = 1
        beyond = np.ceil(np.sinh(np.abs(terms[for_infinity]))).clip(max=FARTHEST)
        np.maximum.at(reaches, columns[for_infinity], beyond)
        return cls(n_levels, centers, spreads, gains, reaches)


def _offsets(values: Any, centers: Floats) -> Any:
    """Values less their centers, as a CSR matrix without zeros."""
    if sparse.issparse(values):
        ones = sparse.csr_array(np.ones((values.shape[0], 1)))
        shifts = ones @ sparse.csr_array(centers[None])
        shifts.sort_indices()
        cells = values - shifts
    else:
        with np.errstate(over="ignore"):
            cells = sparse.csr_array(values - centers)
    cells.data = cells.data.clip(-_LARGEST, _LARGEST)
    return cells


def _squeezed(offsets: Floats, spreads: Floats, reaches: Any = FARTHEST) -> Floats:
    with np.errstate(over="ignore"):
        return np.arcsinh((offsets / spreads).clip(-reaches, reaches))
