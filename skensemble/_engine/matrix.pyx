"""Access to raw values."""
from libc.stdint cimport int32_t

import numpy as np


cdef class Matrix:
    """A view of an aligned two-dimensional array of float32 or float64."""

    def __init__(self, X):
        cdef const float[:, :] singles
        cdef const double[:, :] doubles
        self.owner = X
        self.values.n_rows, self.values.n_columns = X.shape
        self.values.row_stride, self.values.column_stride = X.strides
        self.values.is_single = X.dtype == np.float32
        if self.values.is_single:
            singles = X
            self.values.first = <const char*>&singles[0, 0]
        else:
            doubles = X
            self.values.first = <const char*>&doubles[0, 0]

    def synthesize(
        self, const int32_t[::1] seeds, const int32_t[::1] partners,
        const double[::1] steps,
    ):
        """Rows that lie `steps` of the way from their seeds to their partners."""
        result = np.empty((seeds.shape[0], self.values.n_columns))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t i, column
        with nogil:
            for i in range(out.shape[0]):
                for column in range(out.shape[1]):
                    out[i, column] = interpolate(
                        value_at(&self.values, seeds[i], column),
                        value_at(&self.values, partners[i], column),
                        steps[i],
                    )
        return result
