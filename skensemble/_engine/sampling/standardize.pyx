"""Standardising columns, so that a row's neighbours do not depend on the units."""
from libc.math cimport isnan
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from ..common.matrix cimport Matrix, MatrixView, address_of, value_at
from ..common.portable cimport run_vectorized

import numpy as np


cdef class Standardizer:
    """Each column's mean and standard deviation over all rows."""

    cdef Matrix matrix
    # A value is first mapped into [-1, 1], where sums cannot overflow.
    cdef double[::1] middles, factors, means, inverse_stds

    def __init__(self, Matrix matrix):
        cdef Py_ssize_t n_columns = matrix.values.n_columns
        cdef vector[double] row = vector[double](n_columns)
        cdef double[:, ::1] ends = np.repeat([[np.inf], [-np.inf]], n_columns, axis=1)
        cdef double[:, ::1] sums = np.zeros((3, n_columns))
        self.matrix = matrix
        with nogil:
            run_vectorized(find_ranges, matrix.values, row.data(), &ends[0, 0], &ends[1, 0])
        low, high = 0.5 * ends.base
        varies = high > low
        varies[varies] = high[varies] - low[varies] > 1e-308
        low, high = np.where(varies, (low, high), 0.0)
        self.middles = low + high
        self.factors = np.divide(1.0, high - low, out=np.zeros(n_columns), where=varies)
        with nogil:
            run_vectorized(
                sum_powers, matrix.values, row.data(), &self.middles[0], &self.factors[0],
                &sums[0, 0],
            )
        means, squares = sums.base[1:] / np.maximum(sums.base[0], 1)
        self.means = means
        self.inverse_stds = varies / np.sqrt(np.maximum(squares - means * means, 1e-20))

    def transform(self, const int32_t[::1] rows):
        """The rows in standard units. A missing value counts as the mean."""
        result = np.empty((rows.shape[0], self.means.shape[0]), dtype=np.float32)
        cdef float[:, ::1] out = result
        cdef vector[double] row = vector[double](out.shape[1])
        with nogil:
            run_vectorized(
                standardize, self.matrix.values, &rows[0], rows.shape[0], row.data(),
                &self.middles[0], &self.factors[0], &self.means[0], &self.inverse_stds[0],
                &out[0, 0],
            )
        return result


cdef inline const double* read_row(
    const MatrixView* X, Py_ssize_t row, double* scratch
) noexcept nogil:
    cdef Py_ssize_t column
    if not X.starts and not X.is_float32 and X.column_stride == sizeof(double):
        return <const double*>address_of(X, row, 0)
    for column in range(X.n_columns):
        scratch[column] = value_at(X, row, column)
    return scratch


cdef inline void find_ranges(
    MatrixView X, double* scratch, double* low, double* high
) noexcept nogil:
    cdef Py_ssize_t row, j
    cdef const double* values
    for row in range(X.n_rows):
        values = read_row(&X, row, scratch)
        for j in range(X.n_columns):
            low[j], high[j] = min(low[j], values[j]), max(high[j], values[j])


cdef inline void sum_powers(
    MatrixView X, double* scratch, const double* middles, const double* factors,
    double* sums,
) noexcept nogil:
    """For each column, sum the values that are present to the powers 0, 1 and 2."""
    cdef Py_ssize_t row, j, n = X.n_columns
    cdef const double* values
    cdef double value
    for row in range(X.n_rows):
        values = read_row(&X, row, scratch)
        for j in range(n):
            scratch[j] = (values[j] - middles[j]) * factors[j]
        for j in range(n):
            sums[j] += 0.0 if isnan(scratch[j]) else 1.0
        for j in range(n):
            value = 0.0 if isnan(scratch[j]) else scratch[j]
            sums[n + j] += value
            sums[2 * n + j] += value * value


cdef inline void standardize(
    MatrixView X, const int32_t* rows, Py_ssize_t n_rows, double* scratch,
    const double* middles, const double* factors, const double* means,
    const double* inverse_stds, float* out,
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef const double* values
    cdef double value
    for i in range(n_rows):
        values = read_row(&X, rows[i], scratch)
        for j in range(X.n_columns):
            value = ((values[j] - middles[j]) * factors[j] - means[j]) * inverse_stds[j]
            out[i * X.n_columns + j] = 0.0 if isnan(value) else value
