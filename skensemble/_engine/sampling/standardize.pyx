"""Putting columns on one scale, so that units cannot choose a row's neighbours."""
from libc.math cimport INFINITY, isnan, sqrt
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix, value_at

import numpy as np


cdef struct Scale:
    # A value is first mapped into [-1, 1], where sums cannot overflow.
    double low, high, middle, per_reach
    double count, mean, square, per_deviation


cdef inline double reduced(const Scale* scale, double value) noexcept nogil:
    return (value - scale.middle) * scale.per_reach


cdef class Standardizer:
    """Each column's mean and standard deviation over all rows."""

    cdef Matrix matrix
    cdef vector[Scale] scales

    def __init__(self, Matrix matrix):
        cdef Py_ssize_t row, column, n_columns = matrix.values.n_columns
        cdef Scale* scale
        cdef double value, spread
        self.matrix = matrix
        self.scales.resize(n_columns, Scale(INFINITY, -INFINITY, 0, 0, 0, 0, 0, 0))
        with nogil:
            for row in range(matrix.values.n_rows):
                for column in range(n_columns):
                    scale = &self.scales[column]
                    value = value_at(&matrix.values, row, column)
                    scale.low, scale.high = min(scale.low, value), max(scale.high, value)
            for column in range(n_columns):
                scale = &self.scales[column]
                spread = 0.5 * scale.high - 0.5 * scale.low
                if spread > 1e-308:
                    scale.middle = 0.5 * scale.low + 0.5 * scale.high
                    scale.per_reach = 1.0 / spread
            for row in range(matrix.values.n_rows):
                for column in range(n_columns):
                    scale = &self.scales[column]
                    value = reduced(scale, value_at(&matrix.values, row, column))
                    if not isnan(value):
                        scale.count += 1
                        scale.mean += value
                        scale.square += value * value
            for column in range(n_columns):
                scale = &self.scales[column]
                if scale.per_reach:
                    scale.mean /= scale.count
                    spread = scale.square / scale.count - scale.mean * scale.mean
                    scale.per_deviation = 1.0 / sqrt(max(spread, 1e-20))

    def transform(self, const int32_t[::1] rows):
        """The rows in standard units. A missing value counts as the mean."""
        result = np.empty((rows.shape[0], self.scales.size()), dtype=np.float32)
        cdef float[:, ::1] out = result
        cdef Py_ssize_t i, column
        cdef Scale* scale
        cdef double value
        with nogil:
            for i in range(out.shape[0]):
                for column in range(out.shape[1]):
                    scale = &self.scales[column]
                    value = reduced(scale, value_at(&self.matrix.values, rows[i], column))
                    value = (value - scale.mean) * scale.per_deviation
                    out[i, column] = 0.0 if isnan(value) else value
        return result
