"""Weighted quantiles of groups of values."""
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from .portable cimport vectorized

import numpy as np


cdef enum:
    ABREAST = 32  # rows whose medians are sought together


def weighted_quantile(
    const double[::1] values, const double[::1] weights, double share, bint averages=True
):
    """The smallest value at which the cumulative weight reaches this quantile.

    If the weight divides exactly there, `average` gives the midpoint to the next value,
    as NumPy's "averaged_inverted_cdf" does. `weights` may be None.
    """
    cdef vector[Weighted] ranked
    cdef Py_ssize_t i, n = values.shape[0]
    cdef double result, total = 0.0
    if n == 0 or weights is not None and weights.shape[0] != n:
        raise ValueError("A quantile needs at least one value, and a weight for each.")
    with nogil:
        ranked.resize(n)
        for i in range(n):
            ranked[i] = Weighted(values[i], 1.0 if weights is None else weights[i])
            total += ranked[i].second
        result = select_quantile(ranked.data(), n, share * total, averages)
    return result


def group_quantiles(
    const double[::1] values, const double[::1] weights, const int32_t[::1] groups,
    Py_ssize_t n_groups, double share,
):
    """The quantile of each group, none of which is empty. No weights are all 1."""
    cdef vector[Weighted] ranked
    cdef vector[Py_ssize_t] ends
    cdef Py_ssize_t i, group, start = 0
    cdef double weight
    result = np.zeros(n_groups)
    cdef double[::1] out = result
    with nogil:
        ranked.resize(values.shape[0])
        ends.resize(n_groups + 1)
        for i in range(values.shape[0]):
            ends[groups[i] + 1] += 1
        for group in range(n_groups):
            ends[group + 1] += ends[group]
        for i in range(values.shape[0]):
            weight = 1.0 if weights is None else weights[i]
            ranked[ends[groups[i]]] = Weighted(values[i], weight)
            ends[groups[i]] += 1
            out[groups[i]] += weight
        for group in range(n_groups):
            out[group] = select_quantile(
                ranked.data() + start, ends[group] - start, share * out[group], True
            )
            start = ends[group]
    return result


def row_medians(const double[:, ::1] values, const double[::1] weights):
    """The least value of each row at which the weights reach half their total."""
    cdef Py_ssize_t first, i, j, n = weights.shape[0], n_rows = values.shape[0]
    cdef double half = 0.5 * np.sum(weights)
    result = np.empty(n_rows + ABREAST)
    cdef double[::1] out = result
    cdef vector[double] block
    with nogil:
        block.resize(n * ABREAST)
        for first from 0 <= first < n_rows by ABREAST:
            for i in range(ABREAST):
                for j in range(n):
                    block[j * ABREAST + i] = values[min(first + i, n_rows - 1), j]
            bisect_medians(block.data(), &weights[0], n, half, &out[first])
    return result[:n_rows]


cdef vectorized bisect_medians(
    const double* block, const double* weights, Py_ssize_t n, double half, double* medians
) noexcept nogil:
    """Halve each row's range of values. Its ends are always values of the row."""
    cdef double[ABREAST] low, high, middle, weight, below, above
    cdef double value, lesser, greater, added
    cdef Py_ssize_t i, j, _, n_open
    for i in range(ABREAST):
        low[i] = high[i] = block[i]
    for j in range(n):
        for i in range(ABREAST):
            value = block[j * ABREAST + i]
            low[i], high[i] = min(low[i], value), max(high[i], value)
    for _ in range(n):
        n_open = 0
        for i in range(ABREAST):
            n_open += low[i] < high[i]
            value = 0.5 * low[i] + 0.5 * high[i]
            middle[i] = value if (low[i] < value) & (value < high[i]) else low[i]
            weight[i], below[i], above[i] = 0.0, low[i], high[i]
        if not n_open:
            break
        for j in range(n):
            added = weights[j]
            for i in range(ABREAST):
                value = block[j * ABREAST + i]
                weight[i] += added if value <= middle[i] else 0.0
                lesser = value if value <= middle[i] else -INFINITY
                greater = INFINITY if value <= middle[i] else value
                below[i], above[i] = max(below[i], lesser), min(above[i], greater)
        for i in range(ABREAST):
            high[i] = below[i] if weight[i] >= half else high[i]
            low[i] = low[i] if weight[i] >= half else above[i]
    for i in range(ABREAST):
        medians[i] = low[i]
