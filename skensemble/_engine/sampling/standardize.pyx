"""Standardising columns, so that a row's neighbours do not depend on the units."""
from libc.math cimport INFINITY, isnan, sqrt
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix, value_at

import numpy as np


cdef struct ColumnScale:
    # A value is first mapped into [-1, 1], where sums cannot overflow.
    double low, high, middle, inverse_half_range
    double count, mean, square, inverse_std


cdef inline double to_unit_range(const ColumnScale* scale, double value) noexcept nogil:
    return (value - scale.middle) * scale.inverse_half_range


cdef class Standardizer:
    """Each column's mean and standard deviation over all rows."""

    cdef Matrix matrix
    cdef vector[ColumnScale] scales

    def __init__(self, Matrix matrix):
        cdef Py_ssize_t row, column, n_columns = matrix.values.n_columns
        cdef ColumnScale* scale
        cdef double value, spread
        self.matrix = matrix
        self.scales.resize(n_columns, ColumnScale(INFINITY, -INFINITY, 0, 0, 0, 0, 0, 0))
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
                    scale.inverse_half_range = 1.0 / spread
            for row in range(matrix.values.n_rows):
                for column in range(n_columns):
                    scale = &self.scales[column]
                    value = to_unit_range(scale, value_at(&matrix.values, row, column))
                    if not isnan(value):
                        scale.count += 1
                        scale.mean += value
                        scale.square += value * value
            for column in range(n_columns):
                scale = &self.scales[column]
                if scale.inverse_half_range:
                    scale.mean /= scale.count
                    spread = scale.square / scale.count - scale.mean * scale.mean
                    scale.inverse_std = 1.0 / sqrt(max(spread, 1e-20))

    def transform(self, const int32_t[::1] rows):
        """The rows in standard units. A missing value counts as the mean."""
        result = np.empty((rows.shape[0], self.scales.size()), dtype=np.float32)
        cdef float[:, ::1] out = result
        cdef Py_ssize_t i, column
        cdef ColumnScale* scale
        cdef double value
        with nogil:
            for i in range(out.shape[0]):
                for column in range(out.shape[1]):
                    scale = &self.scales[column]
                    value = to_unit_range(
                        scale, value_at(&self.matrix.values, rows[i], column)
                    )
                    value = (value - scale.mean) * scale.inverse_std
                    out[i, column] = 0.0 if isnan(value) else value
        return result
