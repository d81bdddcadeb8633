"""Choosing bin edges and coding values."""
from libc.math cimport INFINITY, nextafter
from libc.string cimport memset

from .matrix cimport Matrix, Values, address_of, midpoint, value_at
from .portable cimport prefetch, rarely, vectorized

import numpy as np


cdef enum:
    MOST_EDGES = MISSING - 1
    COMMON_SHARE = 32  # a value with 1/32 of the sample gets a bin to itself


def choose_edges(const double[:, ::1] samples):
    """Edges and bin counts from a sorted sample of each column, NaN last.

    Also tells the columns in which each sampled value has its own bin.
    """
    cdef Py_ssize_t column, n_columns = samples.shape[0]
    edges = np.full((n_columns, N_CODES), np.inf)
    n_bins = np.empty(n_columns, dtype=np.int32)
    few_values = np.empty(n_columns, dtype=np.uint8)
    cdef double[:, ::1] edges_view = edges
    cdef int32_t[::1] n_bins_view = n_bins
    cdef uint8_t[::1] few_view = few_values
    cdef double[::1] distinct = np.empty(samples.shape[1] + 1)
    cdef int32_t[::1] ends = np.zeros(samples.shape[1] + 1, dtype=np.int32)
    cdef int i, n
    with nogil:
        for column in range(n_columns):
            n = find_runs(&samples[column, 0], samples.shape[1], &distinct[0], &ends[1])
            few_view[column] = n <= MISSING
            if few_view[column]:
                n_bins_view[column] = max(n, 1)
                for i in range(n - 1):
                    edges_view[column, i] = distinct[i]
            else:
                n_bins_view[column] = 1 + spread_edges(
                    &distinct[0], &ends[0], n, &edges_view[column, 0]
                )
    return edges, n_bins, few_values.view(bool)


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
    const double* distinct, const int32_t* starts, int n, double* edges
) noexcept nogil:
    """Quantile edges, in which no value counts for more than one bin."""
    cdef int i, count, n_edges = 0, mass = 0, total = 0, budget = MOST_EDGES
    cdef int cap = starts[n] // MISSING, common = starts[n] // COMMON_SHARE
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
    cdef int32_t[BLOCK_ROWS] found
    cdef double* lowest = bins.lowest + column * N_CODES
    cdef double* highest = bins.highest + column * N_CODES
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = value_at(&source, start + i, column)
    find_codes(&bins, column, values, n, found)
    # The next block, a part for each column. Reading by column defeats the hardware.
    for i in range(0, n, 8):
        prefetch(address_of(&source, start + n + i + (column & 7), column))
    for i in range(n):
        codes[i * source.n_columns] = found[i]
        if rarely((values[i] < lowest[found[i]]) | (values[i] > highest[found[i]])):
            lowest[found[i]] = min(lowest[found[i]], values[i])
            highest[found[i]] = max(highest[found[i]], values[i])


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
