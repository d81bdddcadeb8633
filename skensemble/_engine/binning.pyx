"""Choosing bin edges and coding values."""
from libc.math cimport INFINITY, isnan, nextafter
from libc.stdint cimport int32_t, uint8_t

from .matrix cimport Matrix, Values, midpoint, value_at
from .portable cimport vectorized

import numpy as np


cdef enum:
    MOST_EDGES = MISSING - 1
    COMMON_SHARE = 32  # a value with 1/32 of the sample gets a bin to itself
    BLOCK_ROWS = 256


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


def encode(
    Matrix matrix, const int32_t[::1] columns, Py_ssize_t start, Py_ssize_t stop,
    const double[:, ::1] edges, const int32_t[::1] n_bins,
    uint8_t[:, ::1] codes, double[:, ::1] lowest, double[:, ::1] highest,
):
    """Code the given rows and columns, and widen each bin's range to hold them."""
    cdef Py_ssize_t i, column
    with nogil:
        while start < stop:
            for i in range(columns.shape[0]):
                column = columns[i]
                encode_block(
                    matrix.values, column, start, min(start + BLOCK_ROWS, stop),
                    &edges[column, 0], n_bins[column], &codes[0, column],
                    &lowest[column, 0], &highest[column, 0],
                )
            start += BLOCK_ROWS


cdef vectorized encode_block(
    Values source, Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop,
    const double* edges, int n_bins, uint8_t* codes, double* lowest, double* highest,
) noexcept nogil:
    cdef double[IN_FLIGHT] values
    cdef uint8_t[IN_FLIGHT] found
    cdef Py_ssize_t[IN_FLIGHT] rows
    cdef int i
    while start < stop:
        for i in range(IN_FLIGHT):
            rows[i] = min(start + i, stop - 1)
            values[i] = value_at(&source, rows[i], column)
        find_codes(edges, n_bins, values, found, IN_FLIGHT)
        for i in range(IN_FLIGHT):
            codes[rows[i] * source.n_columns] = found[i]
            lowest[found[i]] = min(values[i], lowest[found[i]])
            highest[found[i]] = max(values[i], highest[found[i]])
        start += IN_FLIGHT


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
