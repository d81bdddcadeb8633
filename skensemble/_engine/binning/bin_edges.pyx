"""Choosing bin edges from a sample."""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, isnan, nextafter
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix, MatrixView, dense_value

import numpy as np


cdef enum:
    COMMON_BINS = 8  # a value as frequent as 1 bin in this many gets its own bin
    TILE = 16  # columns that are read together
    INDEX_MASK = 0x1FFFF  # the low bits of a sort key, which hold the row's index


cdef union SortKey:
    double value
    uint64_t bits


@cython.final
cdef class EdgeFinder:
    """Finds bin edges from a sample of rows, in which row i occurs `counts[i]` times.

    On entry `bins.n_bins` holds each column's maximum. The public methods write the edges
    and the actual numbers of bins. They return a mask of the columns in which every sampled
    value has its own bin.
    """

    cdef double[::1] edges
    cdef const int64_t[::1] first_edges
    cdef int32_t[::1] n_bins
    cdef const int32_t[::1] counts
    cdef object sort_keys
    cdef SortKey* first_key
    cdef vector[pair[double, int32_t]] ranked
    cdef vector[double] distinct
    cdef vector[int32_t] starts

    def __init__(self, bins, counts):
        self.edges, self.first_edges = bins.edges, bins.starts
        self.n_bins, self.counts = bins.n_bins, counts
        self.sort_keys = np.empty(len(counts) + 1)
        cdef double[::1] sort_keys = self.sort_keys
        self.first_key = <SortKey*>&sort_keys[0]
        self.ranked.resize(len(counts) + 1)
        self.distinct.resize(len(counts) + 1)
        self.starts.resize(len(counts) + 2)

    def fit_dense(self, Matrix matrix, const int32_t[::1] rows, const int32_t[::1] columns):
        # Avoids cache aliasing.
        cdef double[:, ::1] tile = np.empty((TILE, rows.shape[0] | 8))
        cdef uint8_t[::1] few_values = np.empty(columns.shape[0], dtype=np.uint8)
        cdef MatrixView values = matrix.values
        cdef Py_ssize_t first, i, j, width
        for first from 0 <= first < columns.shape[0] by TILE:
            width = min(TILE, columns.shape[0] - first)
            for i in range(rows.shape[0]):
                for j in range(width):
                    tile[j, i] = dense_value(&values, rows[i], columns[first + j])
            for j in range(width):
                few_values[first + j] = self.fit_column(
                    columns[first + j], &tile[j, 0], &self.counts[0], rows.shape[0]
                )
        return few_values.base.view(bool)

    def fit_sparse(self, sample):
        """`sample` is the sampled rows as CSC."""
        cdef const int64_t[::1] starts = sample.indptr.astype(np.int64)
        cdef const int32_t[::1] rows = sample.indices.astype(np.int32)
        cdef const double[::1] data = sample.data.astype(np.float64)
        cdef double[::1] values = np.empty(self.counts.shape[0] + 1)
        cdef int32_t[::1] counts = np.empty(self.counts.shape[0] + 1, dtype=np.int32)
        cdef uint8_t[::1] few_values = np.empty(sample.shape[1], dtype=np.uint8)
        cdef Py_ssize_t column, i, n
        cdef int32_t total = np.sum(self.counts)
        for column in range(few_values.shape[0]):
            n = starts[column + 1] - starts[column]
            values[n], counts[n] = 0.0, total
            for i in range(n):
                values[i] = data[starts[column] + i]
                counts[i] = self.counts[rows[starts[column] + i]]
                counts[n] -= counts[i]
            few_values[column] = self.fit_column(
                column, &values[0], &counts[0], n + (counts[n] > 0)
            )
        return few_values.base.view(bool)

    cdef int fit_column(
        self, Py_ssize_t column, const double* values, const int32_t* counts, int size
    ) except -1:
        PyErr_CheckSignals()
        cdef int n = self.find_runs(self.sort_values(values, counts, size))
        cdef double* edges = &self.edges[self.first_edges[column]]
        if n <= self.n_bins[column]:
            self.n_bins[column] = max(n, 1)
            memcpy(edges, self.distinct.data(), max(n - 1, 0) * sizeof(double))
            return True
        self.n_bins[column] = 1 + quantile_edges(
            self.distinct.data(), self.starts.data(), n, self.n_bins[column], edges
        )
        return False

    cdef int sort_values(
        self, const double* values, const int32_t* counts, int size
    ) except -1:
        """Sort the non-missing values with their counts, and return their number."""
        # NumPy sorts floats many times faster than std::sort sorts pairs. So each value
        # carries its index in its lowest bits, and the rare misorder is repaired below.
        cdef SortKey* sort_keys = self.first_key
        cdef pair[double, int32_t]* ranked = self.ranked.data()
        cdef int i, index, n_misplaced = 0
        for i in range(size):
            sort_keys[i].value = NAN if isnan(values[i]) else values[i]
            sort_keys[i].bits = sort_keys[i].bits & ~<uint64_t>INDEX_MASK | i
        if size > 1:
            self.sort_keys[:size].sort()
        while size and isnan(sort_keys[size - 1].value):
            size -= 1
        for i in range(size):
            index = sort_keys[i].bits & INDEX_MASK
            ranked[i].first, ranked[i].second = values[index], counts[index]
            n_misplaced += i > 0 and ranked[i].first < ranked[i - 1].first
        if n_misplaced:
            sort(ranked, ranked + size)
        return size

    cdef int find_runs(self, int size) noexcept:
        """Write the distinct values and their cumulative counts. Return their number."""
        cdef const pair[double, int32_t]* ranked = self.ranked.data()
        cdef int i, last = 0, end = 0
        for i in range(size):
            last += i > 0 and ranked[i].first != ranked[i - 1].first
            end += ranked[i].second
            self.distinct[last], self.starts[last + 1] = ranked[i].first, end
        return last + 1 if size else 0


cdef int quantile_edges(
    const double* distinct, const int32_t* starts, int n, int max_bins, double* edges
) noexcept nogil:
    """Write quantile edges, and return their number.

    Counts are capped at the size of one bin, so that frequent values do not use up the
    quantiles.
    """
    cdef int i, count, n_edges = 0, cumulative = 0, total = 0, budget = max_bins - 1
    cdef int cap = starts[n] // max_bins
    cdef int common = starts[n] // max((max_bins + 1) // COMMON_BINS, 1)
    cdef int n_quantiles = 1
    for i in range(n):
        count = starts[i + 1] - starts[i]
        total += min(count, cap)
        budget -= 2 * (count > common)
    for i in range(n - 1):
        count = starts[i + 1] - starts[i]
        cumulative += min(count, cap)
        if count > common and i and (not n_edges or edges[n_edges - 1] < distinct[i - 1]):
            edges[n_edges] = nextafter(distinct[i], -INFINITY)
            n_edges += 1
        if count > common or cumulative * (budget + 1) >= total * n_quantiles:
            n_quantiles += count <= common
            edges[n_edges] = distinct[i]
            n_edges += 1
    return n_edges
