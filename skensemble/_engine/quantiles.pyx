"""Weighted quantiles of groups of values."""
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

import numpy as np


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
            out[group] = weighted_quantile(
                ranked.data() + start, ends[group] - start, share * out[group], True
            )
            start = ends[group]
    return result


def row_medians(const double[:, ::1] values, const double[::1] weights):
    """The least value of each row at which the weights reach half their total."""
    cdef vector[Weighted] ranked
    cdef Py_ssize_t row, j
    cdef double half = 0.5 * np.sum(weights)
    result = np.empty(values.shape[0])
    cdef double[::1] out = result
    with nogil:
        ranked.resize(weights.shape[0])
        for row in range(values.shape[0]):
            for j in range(weights.shape[0]):
                ranked[j] = Weighted(values[row, j], weights[j])
            out[row] = weighted_quantile(ranked.data(), weights.shape[0], half, False)
    return result
