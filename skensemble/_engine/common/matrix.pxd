# Reading X without a copy: float32 or float64, dense in any memory order, or CSR.
from libc.math cimport fabs, isnan
from libc.stdint cimport int32_t, int64_t


cdef struct MatrixView:
    const char* first
    Py_ssize_t n_rows, n_columns, row_stride, column_stride
    bint is_float32
    # The CSR `indptr` and `indices`, or NULL if X is dense.
    const int64_t* starts
    const int32_t* indices


cdef class Matrix:
    cdef MatrixView values
    cdef object owner


cdef inline const char* address_of(
    const MatrixView* values, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    return values.first + row * values.row_stride + column * values.column_stride


cdef inline double dense_value(
    const MatrixView* values, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    cdef const char* address = address_of(values, row, column)
    if values.is_float32:
        return (<const float*>address)[0]
    return (<const double*>address)[0]


cdef inline Py_ssize_t find_stored(
    const MatrixView* values, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    """The index of a value in the CSR data, or -1 if it is not stored."""
    cdef Py_ssize_t half, index = values.starts[row], n = values.starts[row + 1] - index
    while n > 1:
        half = n >> 1
        index += half & -<Py_ssize_t>(values.indices[index + half] <= column)
        n -= half
    return index if n and values.indices[index] == column else -1


cdef inline double value_at(
    const MatrixView* values, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    if values.starts == NULL:
        return dense_value(values, row, column)
    cdef Py_ssize_t index = find_stored(values, row, column)
    return 0.0 if index < 0 else dense_value(values, 0, index)


cdef inline double interpolate(double seed, double partner, double step) noexcept nogil:
    """A SMOTE value between two rows. It is NaN only if the seed's value is."""
    # Halving first keeps the difference from overflowing.
    cdef double half_way = step * (0.5 * partner - 0.5 * seed)
    return seed if isnan(half_way) else seed + half_way + half_way


cdef inline double midpoint(double low, double high) noexcept nogil:
    """A threshold t with low <= t < high."""
    # A value exactly half-way must go left however the column is scaled, so the threshold
    # is raised by a few ulps.
    cdef double middle = 0.5 * low + 0.5 * high + 1e-15 * max(fabs(low), fabs(high))
    return middle if low <= middle < high else low
