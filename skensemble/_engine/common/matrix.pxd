# The user's values, read where they lie: float32 or float64, in any memory order, or
# as the stored cells of sparse rows.
from libc.math cimport fabs, isnan
from libc.stdint cimport int32_t, int64_t


cdef struct Values:
    const char* first
    Py_ssize_t n_rows, n_columns, row_stride, column_stride
    bint is_single
    # Only if sparse: where each row's cells start, and their ascending columns.
    const int64_t* starts
    const int32_t* indices


cdef class Matrix:
    cdef Values values
    cdef object owner


cdef inline const char* address_of(
    const Values* values, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    return values.first + row * values.row_stride + column * values.column_stride


cdef inline double dense_value(
    const Values* values, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    cdef const char* address = address_of(values, row, column)
    if values.is_single:
        return (<const float*>address)[0]
    return (<const double*>address)[0]


cdef inline Py_ssize_t find_cell(
    const Values* values, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    """The place of a sparse matrix's cell, or -1 if it is not stored."""
    cdef Py_ssize_t half, cell = values.starts[row], n = values.starts[row + 1] - cell
    while n > 1:
        half = n >> 1
        cell += half & -<Py_ssize_t>(values.indices[cell + half] <= column)
        n -= half
    return cell if n and values.indices[cell] == column else -1


cdef inline double value_at(
    const Values* values, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    if values.starts == NULL:
        return dense_value(values, row, column)
    cdef Py_ssize_t cell = find_cell(values, row, column)
    return 0.0 if cell < 0 else dense_value(values, 0, cell)


cdef inline double interpolate(double seed, double partner, double step) noexcept nogil:
    """A synthetic value. It is missing only where its seed is."""
    # Halves cannot overflow.
    cdef double half_way = step * (0.5 * partner - 0.5 * seed)
    return seed if isnan(half_way) else seed + half_way + half_way


cdef inline double midpoint(double low, double high) noexcept nogil:
    """A threshold t with low <= t < high."""
    # A value that lies just half-way must go left in any units. A few ulps see to it.
    cdef double middle = 0.5 * low + 0.5 * high + 1e-15 * max(fabs(low), fabs(high))
    return middle if low <= middle < high else low
