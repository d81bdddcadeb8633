"""Refining the bin edges, once the range of values in each bin is known."""
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy
from libcpp.algorithm cimport binary_search, sort, unique

from ..common.matrix cimport Matrix, dense_value, midpoint
from .bin_codes cimport MISSING, N_CODES, BinView, capacity_of, view_bins

import numpy as np


def add_edges(Matrix matrix, by_column, bins, const int32_t[::1] columns):
    """Use the spare bins of these columns for values that the sample missed.

    The bins' ranges are reset, so the columns must be binned again. `by_column` is X as
    CSC, or None if X is dense.
    """
    cdef BinView view = view_bins(bins)
    cdef int32_t[::1] n_bins = bins.n_bins
    cdef const int32_t[::1] max_bins = bins.max_bins
    cdef const uint8_t[:, :] codes
    cdef const uint8_t[::1] stored_codes, zero_codes
    cdef const int64_t[::1] starts
    cdef const double[::1] data
    if by_column is None:
        codes = bins.codes
    else:
        stored_codes, zero_codes = bins.codes[1].data, bins.codes[2]
        starts = by_column.indptr.astype(np.int64)
        data = by_column.data.astype(np.float64, copy=False)
    cdef Py_ssize_t column, i, j, n, n_rows = matrix.values.n_rows
    cdef uint8_t[N_CODES] is_mixed
    cdef double* lowest
    cdef double* highest
    cdef double* edges
    found = np.empty(n_rows + N_CODES)
    cdef double[::1] values = found
    is_mixed[MISSING] = False
    for j in range(columns.shape[0]):
        column, n = columns[j], 0
        lowest = view.lowest + view.starts[column]
        highest = view.highest + view.starts[column]
        edges = view.edges + view.starts[column]
        for i in range(n_bins[column]):
            is_mixed[i], values[n] = lowest[i] < highest[i], lowest[i]
            n += lowest[i] == highest[i]
            lowest[i], highest[i] = INFINITY, -INFINITY
        if by_column is None:
            for i in range(n_rows):
                if is_mixed[codes[i, column]]:
                    values[n] = dense_value(&matrix.values, i, column)
                    n += 1
        else:
            for i in range(starts[column], starts[column + 1]):
                values[n] = data[i]
                n += is_mixed[stored_codes[i]]
            if starts[column + 1] - starts[column] < n_rows:
                values[n] = 0.0
                n += is_mixed[zero_codes[column]]
        found[:n].sort()  # NumPy's is many times faster than std::sort
        n_bins[column] = 1 + fill_spare_edges(
            &values[0], unique(&values[0], &values[n]) - &values[0],
            edges, n_bins[column] - 1, max_bins[column],
        )
        for i in range(n_bins[column] - 1, capacity_of(&view, column)):
            edges[i] = INFINITY


cdef int fill_spare_edges(
    double* distinct, Py_ssize_t n, double* edges, int n_edges, int max_bins
) noexcept nogil:
    """Add edges among the distinct values, and return the new number of edges."""
    cdef int i, n_spare = max_bins - n_edges - 3
    cdef double step = (n - 1.0) / max(n_spare + 1, 1)
    if n <= max_bins:
        n_edges = n - 1
        memcpy(edges, distinct, n_edges * sizeof(double))
    elif n_spare >= 0:
        for i in range(n_spare):
            edges[n_edges + i] = distinct[<Py_ssize_t>((i + 1) * step)]
        n_edges += n_spare
        # Zero gets its own bin. Otherwise every node of a sparse tree would read raw
        # values.
        if binary_search(distinct, distinct + n, 0.0):
            edges[n_edges], edges[n_edges + 1] = nextafter(0.0, -1.0), 0.0
            n_edges += 2
        sort(edges, edges + n_edges)
        n_edges = unique(edges, edges + n_edges) - edges
    return n_edges


def find_exact(bins):
    """For each column, whether no bin holds two distinct values."""
    cdef BinView view = view_bins(bins)
    cdef uint8_t[::1] is_exact = np.ones(len(bins.n_bins), dtype=np.uint8)
    cdef Py_ssize_t column, index
    for column in range(is_exact.shape[0]):
        for index in range(view.starts[column], view.starts[column] + view.n_bins[column]):
            if view.lowest[index] < view.highest[index]:
                is_exact[column] = False
                break
    return is_exact.base.view(bool)


def center_edges(bins):
    """Move each edge half-way between its bins, so new values join the nearer one.

    No value is coded into an empty bin afterwards.
    """
    cdef BinView view = view_bins(bins)
    cdef Py_ssize_t column
    cdef int code, previous, between
    cdef double edge
    cdef double* edges
    cdef const double* lowest
    cdef const double* highest
    for column in range(len(bins.n_bins)):
        edges, previous = view.edges + view.starts[column], -1
        lowest = view.lowest + view.starts[column]
        highest = view.highest + view.starts[column]
        for code in range(view.n_bins[column]):
            edges[code] = INFINITY
            if lowest[code] > highest[code]:
                continue
            edge = -INFINITY
            if previous >= 0:
                edge = midpoint(highest[previous], lowest[code])
            for between in range(max(previous, 0), code):
                edges[between] = edge
            previous = code
