"""The Python handle on the raw values of X."""
import numpy as np


cdef class Matrix:
    """A view of float32 or float64 values: an aligned array, or canonical CSR."""

    def __init__(self, X):
        cdef const float[:, :] singles
        cdef const double[:, :] doubles
        cdef const int64_t[::1] starts
        cdef const int32_t[::1] indices
        self.values.n_rows, self.values.n_columns = X.shape
        self.owner = X
        if not isinstance(X, np.ndarray):
            starts = np.require(X.indptr, np.int64, ["A", "C"])
            indices = np.require(X.indices, np.int32, ["A", "C"])
            self.values.starts, self.values.indices = &starts[0], &indices[0]
            X = np.require(X.data, requirements="A").reshape(1, -1)
            self.owner = X, starts, indices
        self.values.row_stride, self.values.column_stride = X.strides
        self.values.is_float32 = X.dtype == np.float32
        if self.values.is_float32:
            singles = X
            self.values.first = <const char*>&singles[0, 0]
        else:
            doubles = X
            self.values.first = <const char*>&doubles[0, 0]

    def synthesize(
        self, const int32_t[::1] seeds, const int32_t[::1] partners,
        const double[::1] steps, Matrix synthetic,
    ):
        """Fill the float64 matrix `synthetic` with rows between seeds and partners."""
        cdef const MatrixView* out = &synthetic.values
        cdef double* data = <double*>out.first
        cdef Py_ssize_t i, index, column, first = 0, end
        with nogil:
            for i in range(out.n_rows):
                end = out.starts[i + 1] if out.starts else first + out.n_columns
                for index in range(first, end):
                    column = out.indices[index] if out.starts else index - first
                    data[index] = interpolate(
                        value_at(&self.values, seeds[i], column),
                        value_at(&self.values, partners[i], column), steps[i],
                    )
                first = end
