"""Weighted quantiles of an array, of groups within one, and of each row of a matrix."""
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from .portable cimport run_vectorized

import numpy as np


cdef enum:
    BLOCK_ROWS = 32  # rows whose medians are computed together


def weighted_quantile(
    const double[::1] values, const double[::1] weights, double quantile, bint average=True
):
    """The smallest value at which the cumulative weight reaches this quantile.

    If the weight divides exactly there, `average` gives the midpoint to the next value,
    as NumPy's "averaged_inverted_cdf" does. `weights` may be None.
    """
    cdef vector[WeightedValue] items
    cdef Py_ssize_t i, n = values.shape[0]
    cdef double result, total = 0.0
    if n == 0 or weights is not None and weights.shape[0] != n:
        raise ValueError("A quantile needs at least one value, and a weight for each.")
    with nogil:
        items.resize(n)
        for i in range(n):
            items[i] = WeightedValue(values[i], 1.0 if weights is None else weights[i])
            total += items[i].second
        result = select_quantile(items.data(), n, quantile * total, average)
    return result


def group_quantiles(
    const double[::1] values, const double[::1] weights, const int32_t[::1] groups,
    Py_ssize_t n_groups, double quantile,
):
    """`weighted_quantile` for each group. No group may be empty."""
    cdef vector[WeightedValue] items
    cdef vector[Py_ssize_t] ends
    cdef Py_ssize_t i, group, start = 0
    cdef double weight
    result = np.zeros(n_groups)
    cdef double[::1] out = result
    with nogil:
        items.resize(values.shape[0])
        ends.resize(n_groups + 1)
        for i in range(values.shape[0]):
            ends[groups[i] + 1] += 1
        for group in range(n_groups):
            ends[group + 1] += ends[group]
        for i in range(values.shape[0]):
            weight = 1.0 if weights is None else weights[i]
            items[ends[groups[i]]] = WeightedValue(values[i], weight)
            ends[groups[i]] += 1
            out[groups[i]] += weight
        for group in range(n_groups):
            out[group] = select_quantile(
                items.data() + start, ends[group] - start, quantile * out[group], True
            )
            start = ends[group]
    return result


def row_medians(const double[:, ::1] values, const double[::1] weights):
    """The lower weighted median of each row, with one weight for each column.

    This equals `weighted_quantile(row, weights, 0.5, False)`, but is vectorised across rows
    because AdaBoostRegressor predicts with it.
    """
    cdef Py_ssize_t first, i, j, n = weights.shape[0], n_rows = values.shape[0]
    cdef double half = 0.5 * np.sum(weights)
    result = np.empty(n_rows + BLOCK_ROWS)
    cdef double[::1] out = result
    cdef vector[double] block
    with nogil:
        block.resize(n * BLOCK_ROWS)
        for first from 0 <= first < n_rows by BLOCK_ROWS:
            for i in range(BLOCK_ROWS):
                for j in range(n):
                    block[j * BLOCK_ROWS + i] = values[min(first + i, n_rows - 1), j]
            run_vectorized(bisect_medians, block.data(), &weights[0], n, half, &out[first])
    return result[:n_rows]


cdef inline void bisect_medians(
    const double* block, const double* weights, Py_ssize_t n, double half, double* medians
) noexcept nogil:
    """Bisect each row's range. Both ends always move to actual values of the row."""
    cdef double[BLOCK_ROWS] low, high, middle, weight, below, above
    cdef double value, lesser, greater, added
    cdef Py_ssize_t i, j, _, n_unresolved
    for i in range(BLOCK_ROWS):
        low[i] = high[i] = block[i]
    for j in range(n):
        for i in range(BLOCK_ROWS):
            value = block[j * BLOCK_ROWS + i]
            low[i], high[i] = min(low[i], value), max(high[i], value)
    for _ in range(n):
        n_unresolved = 0
        for i in range(BLOCK_ROWS):
            n_unresolved += low[i] < high[i]
            value = 0.5 * low[i] + 0.5 * high[i]
            middle[i] = value if (low[i] < value) & (value < high[i]) else low[i]
            weight[i], below[i], above[i] = 0.0, low[i], high[i]
        if not n_unresolved:
            break
        for j in range(n):
            added = weights[j]
            for i in range(BLOCK_ROWS):
                value = block[j * BLOCK_ROWS + i]
                weight[i] += added if value <= middle[i] else 0.0
                lesser = value if value <= middle[i] else -INFINITY
                greater = INFINITY if value <= middle[i] else value
                below[i], above[i] = max(below[i], lesser), min(above[i], greater)
        for i in range(BLOCK_ROWS):
            high[i] = below[i] if weight[i] >= half else high[i]
            low[i] = low[i] if weight[i] >= half else above[i]
    for i in range(BLOCK_ROWS):
        medians[i] = low[i]
