"""Choosing bin edges from a sample."""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, isnan, nextafter
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix, Values, dense_value

import numpy as np


cdef enum:
    COMMON_BINS = 8  # a value as common as this many bins gets a bin to itself
    TILE = 16  # columns that are read together
    PLACE_BITS = 0x1FFFF  # of a sort key; enough for a row of each of the most classes


cdef union Key:
    double value
    uint64_t bits


@cython.final
cdef class Cutter:
    """Cuts columns by a sample, in which row i stands `counts[i]` times.

    `bins.n_bins` comes in as each column's limit. The methods write edges and bin counts,
    and tell the columns in which each sampled value has its own bin.
    """

    cdef double[::1] edges
    cdef const int64_t[::1] first_edges
    cdef int32_t[::1] n_bins
    cdef const int32_t[::1] counts
    cdef object keys
    cdef Key* first_key
    cdef vector[pair[double, int32_t]] ranked
    cdef vector[double] distinct
    cdef vector[int32_t] starts

    def __init__(self, bins, counts):
        self.edges, self.first_edges = bins.edges, bins.starts
        self.n_bins, self.counts = bins.n_bins, counts
        self.keys = np.empty(len(counts) + 1)
        cdef double[::1] keys = self.keys
        self.first_key = <Key*>&keys[0]
        self.ranked.resize(len(counts) + 1)
        self.distinct.resize(len(counts) + 1)
        self.starts.resize(len(counts) + 2)

    def cut_dense(self, Matrix matrix, const int32_t[::1] rows, const int32_t[::1] columns):
        cdef double[:, ::1] tile = np.empty((TILE, rows.shape[0] | 8))  # against aliasing
        cdef uint8_t[::1] few_values = np.empty(columns.shape[0], dtype=np.uint8)
        cdef Values values = matrix.values
        cdef Py_ssize_t first, i, j, width
        for first from 0 <= first < columns.shape[0] by TILE:
            width = min(TILE, columns.shape[0] - first)
            for i in range(rows.shape[0]):
                for j in range(width):
                    tile[j, i] = dense_value(&values, rows[i], columns[first + j])
            for j in range(width):
                few_values[first + j] = self.cut(
                    columns[first + j], &tile[j, 0], &self.counts[0], rows.shape[0]
                )
        return few_values.base.view(bool)

    def cut_sparse(self, sample):
        """`sample` is the sampled rows as CSC."""
        cdef const int64_t[::1] starts = sample.indptr.astype(np.int64)
        cdef const int32_t[::1] rows = sample.indices.astype(np.int32)
        cdef const double[::1] cells = sample.data.astype(np.float64)
        cdef double[::1] values = np.empty(self.counts.shape[0] + 1)
        cdef int32_t[::1] counts = np.empty(self.counts.shape[0] + 1, dtype=np.int32)
        cdef uint8_t[::1] few_values = np.empty(sample.shape[1], dtype=np.uint8)
        cdef Py_ssize_t column, i, n
        cdef int32_t total = np.sum(self.counts)
        for column in range(few_values.shape[0]):
            n = starts[column + 1] - starts[column]
            values[n], counts[n] = 0.0, total
            for i in range(n):
                values[i] = cells[starts[column] + i]
                counts[i] = self.counts[rows[starts[column] + i]]
                counts[n] -= counts[i]
            few_values[column] = self.cut(
                column, &values[0], &counts[0], n + (counts[n] > 0)
            )
        return few_values.base.view(bool)

    cdef int cut(
        self, Py_ssize_t column, const double* values, const int32_t* counts, int size
    ) except -1:
        PyErr_CheckSignals()
        cdef int n = self.find_runs(self.rank(values, counts, size))
        cdef double* edges = &self.edges[self.first_edges[column]]
        if n <= self.n_bins[column]:
            self.n_bins[column] = max(n, 1)
            memcpy(edges, self.distinct.data(), max(n - 1, 0) * sizeof(double))
            return True
        self.n_bins[column] = 1 + spread_edges(
            self.distinct.data(), self.starts.data(), n, self.n_bins[column], edges
        )
        return False

    cdef int rank(self, const double* values, const int32_t* counts, int size) except -1:
        """Put the values that are not NaN in order, with their counts. Tell how many."""
        # NumPy sorts floats many times faster than anything sorts pairs. So each value
        # carries its place in its last bits, which seldom decide the order.
        cdef Key* keys = self.first_key
        cdef pair[double, int32_t]* ranked = self.ranked.data()
        cdef int i, place, n_misplaced = 0
        for i in range(size):
            keys[i].value = NAN if isnan(values[i]) else values[i]
            keys[i].bits = keys[i].bits & ~<uint64_t>PLACE_BITS | i
        if size > 1:
            self.keys[:size].sort()
        while size and isnan(keys[size - 1].value):
            size -= 1
        for i in range(size):
            place = keys[i].bits & PLACE_BITS
            ranked[i].first, ranked[i].second = values[place], counts[place]
            n_misplaced += i > 0 and ranked[i].first < ranked[i - 1].first
        if n_misplaced:
            sort(ranked, ranked + size)
        return size

    cdef int find_runs(self, int size) noexcept:
        cdef const pair[double, int32_t]* ranked = self.ranked.data()
        cdef int i, last = 0, end = 0
        for i in range(size):
            last += i > 0 and ranked[i].first != ranked[i - 1].first
            end += ranked[i].second
            self.distinct[last], self.starts[last + 1] = ranked[i].first, end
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
