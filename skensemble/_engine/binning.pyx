"""Choosing bin edges and coding values."""
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int64_t
from libc.string cimport memset

from .matrix cimport Matrix, Values, address_of, midpoint, dense_value
from .portable cimport prefetch, rarely, vectorized

import numpy as np


cdef enum:
    COMMON_BINS = 8  # a value as common as this many bins gets a bin to itself


def choose_edges(
    const double[:, ::1] samples, double[:, ::1] edges, int32_t[::1] n_bins,
    uint8_t[::1] few_values,
):
    """Write edges and bin counts from a sorted sample of each column, NaN last.

    `n_bins` comes in as each column's limit. `few_values` tells the columns in which
    each sampled value has its own bin.
    """
    cdef double[::1] distinct = np.empty(samples.shape[1] + 1)
    cdef int32_t[::1] ends = np.zeros(samples.shape[1] + 1, dtype=np.int32)
    cdef Py_ssize_t column
    cdef int i, n
    with nogil:
        for column in range(samples.shape[0]):
            n = find_runs(&samples[column, 0], samples.shape[1], &distinct[0], &ends[1])
            few_values[column] = n <= n_bins[column]
            if few_values[column]:
                n_bins[column] = max(n, 1)
                for i in range(n - 1):
                    edges[column, i] = distinct[i]
            else:
                n_bins[column] = 1 + spread_edges(
                    &distinct[0], &ends[0], n, n_bins[column], &edges[column, 0]
                )


cdef int find_runs(
    const double* sample, int size, double* distinct, int32_t* ends
) noexcept nogil:
    cdef int i, last = 0
    while size and isnan(sample[size - 1]):
        size -= 1
    for i in range(size):
        last += i > 0 and sample[i] != sample[i - 1]
        distinct[last] = sample[i]
        ends[last] = i + 1
    return last + 1 if size else 0


cdef int spread_edges(
    const double* distinct, const int32_t* starts, int n, int most_bins, double* edges
) noexcept nogil:
    """Quantile edges, in which no value counts for more than one bin."""
    cdef int i, count, n_edges = 0, mass = 0, total = 0, budget = most_bins - 1
    cdef int cap = starts[n] // most_bins
    cdef int common = starts[n] // max((most_bins + 1) // COMMON_BINS, 1)
    cdef int n_quantiles = 1
    for i in range(n):
        count = starts[i + 1] - starts[i]
        total += min(count, cap)
        budget -= 2 * (count > common)
    for i in range(n - 1):
        count = starts[i + 1] - starts[i]
        mass += min(count, cap)
        if count > common and i and (not n_edges or edges[n_edges - 1] < distinct[i - 1]):
            edges[n_edges] = nextafter(distinct[i], -INFINITY)
            n_edges += 1
        if count > common or mass * (budget + 1) >= total * n_quantiles:
            n_quantiles += count <= common
            edges[n_edges] = distinct[i]
            n_edges += 1
    return n_edges


cdef BinView view_bins(bins) except *:
    # Read-only views, since a worker may get the arrays from a memory map.
    cdef const double[:, ::1] edges = bins.edges, grids = bins.grids
    cdef const double[:, ::1] lowest = bins.lowest, highest = bins.highest
    cdef const int32_t[::1] n_bins = bins.n_bins
    cdef const uint8_t[::1] first_steps = bins.first_steps
    cdef const uint8_t[:, ::1] first_codes = bins.first_codes
    return BinView(
        <double*>&edges[0, 0], <double*>&lowest[0, 0], <double*>&highest[0, 0],
        &n_bins[0], <double*>&grids[0, 0], <double*>&grids[1, 0],
        <uint8_t*>&first_steps[0], <uint8_t*>&first_codes[0, 0],
    )


def lay_grids(bins):
    """Make the grids that lead into the current edges."""
    cdef Py_ssize_t column, n_columns = len(bins.n_bins)
    bins.grids = np.zeros((2, n_columns))
    bins.first_steps = np.empty(n_columns, dtype=np.uint8)
    bins.first_codes = None  # freed first, as it is large for a wide table
    bins.first_codes = np.empty((n_columns, GRID_CELLS), dtype=np.uint8)
    cdef BinView view = view_bins(bins)
    for column in range(n_columns):
        lay_grid(&view, column)


cdef void lay_grid(BinView* bins, Py_ssize_t column) noexcept nogil:
    cdef const double* edges = bins.edges + column * N_CODES
    cdef uint8_t* first_codes = bins.first_codes + column * GRID_CELLS
    cdef int[N_CODES] cells
    cdef int code, cell, crowd = 0, step = 1, n_edges = bins.n_bins[column] - 1
    cdef double scale = (GRID_CELLS - 2) / (edges[max(n_edges - 1, 0)] - edges[0])
    if 0 < scale < INFINITY:
        bins.grid_origins[column], bins.grid_scales[column] = edges[0], scale
    for code in range(n_edges):
        cells[code] = grid_cell(bins, column, edges[code])
        crowd = crowd + 1 if code and cells[code] == cells[code - 1] else 1
        while 2 * step <= crowd:
            step *= 2
    bins.first_steps[column] = step
    cells[n_edges] = GRID_CELLS - 1
    cell = 0
    for code in range(n_edges + 1):
        # Starting lower than needed keeps the search inside the column's edges.
        memset(first_codes + cell, min(code, N_CODES - 2 * step), cells[code] + 1 - cell)
        cell = cells[code] + 1


def encode(
    Matrix matrix, bins, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t first_column,
    Py_ssize_t end_column,
):
    """Code the given rows and columns, and widen each bin's range to hold them."""
    cdef BinView view = view_bins(bins)
    cdef uint8_t[:, ::1] codes = bins.codes
    cdef Py_ssize_t row, column
    with nogil:
        for row from start <= row < stop by BLOCK_ROWS:
            for column in range(first_column, end_column):
                encode_block(
                    matrix.values, view, row, min(BLOCK_ROWS, stop - row), column,
                    &codes[row, column],
                )


cdef vectorized encode_block(
    Values source, BinView bins, Py_ssize_t start, Py_ssize_t n, Py_ssize_t column,
    uint8_t* codes,
) noexcept nogil:
    cdef double[BLOCK_ROWS] values
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = dense_value(&source, start + i, column)
    # The next block, a part for each column. Reading by column defeats the hardware.
    for i in range(0, n, 8):
        prefetch(address_of(&source, start + n + i + (column & 7), column))
    code_and_widen(&bins, column, values, n, codes, source.n_columns, True)


cdef inline void code_and_widen(
    BinView* bins, Py_ssize_t column, const double* values, Py_ssize_t n, uint8_t* codes,
    Py_ssize_t stride, bint widens,
) noexcept nogil:
    cdef int32_t[BLOCK_ROWS] found
    cdef double* lowest = bins.lowest + column * N_CODES
    cdef double* highest = bins.highest + column * N_CODES
    cdef Py_ssize_t i
    find_codes(bins, column, values, n, found)
    for i in range(n):
        codes[i * stride] = found[i]
        if widens and rarely(
            (values[i] < lowest[found[i]]) | (values[i] > highest[found[i]])
        ):
            lowest[found[i]] = min(lowest[found[i]], values[i])
            highest[found[i]] = max(highest[found[i]], values[i])


def encode_cells(by_column, bins, bint widens):
    """The codes of a CSC matrix's cells, and of zero in each column."""
    cdef BinView view = view_bins(bins)
    cdef const int64_t[::1] starts = by_column.indptr.astype(np.int64)
    cdef const double[::1] values = by_column.data.astype(np.float64, copy=False)
    cdef Py_ssize_t column, start, stop, n_rows = by_column.shape[0]
    cdef double zero = 0.0
    codes = np.empty(values.shape[0], dtype=np.uint8)
    zero_codes = np.empty(starts.shape[0] - 1, dtype=np.uint8)
    cdef uint8_t[::1] out = codes, zero_out = zero_codes
    with nogil:
        for column in range(zero_out.shape[0]):
            stop = starts[column + 1]
            for start from starts[column] <= start < stop by BLOCK_ROWS:
                code_and_widen(
                    &view, column, &values[start], min(BLOCK_ROWS, stop - start),
                    &out[start], 1, widens,
                )
            code_and_widen(
                &view, column, &zero, 1, &zero_out[column], 1,
                widens and stop - starts[column] < n_rows,
            )
    return codes, zero_codes


def center_edges(
    double[:, ::1] edges, const int32_t[::1] n_bins,
    const double[:, ::1] lowest, const double[:, ::1] highest,
):
    """Move each edge half-way between its bins, so new values join the nearer one.

    No value is coded into an empty bin afterwards.
    """
    cdef Py_ssize_t column
    cdef int code, previous, between
    cdef double edge
    for column in range(edges.shape[0]):
        previous = -1
        for code in range(n_bins[column]):
            edges[column, code] = INFINITY
            if lowest[column, code] > highest[column, code]:
                continue
            edge = -INFINITY
            if previous >= 0:
                edge = midpoint(highest[column, previous], lowest[column, code])
            for between in range(max(previous, 0), code):
                edges[column, between] = edge
            previous = code
