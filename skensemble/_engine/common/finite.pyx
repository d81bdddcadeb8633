"""Finding NaN and infinity in one pass, without a mask as large as X."""
from libc.math cimport INFINITY, fabs

from .matrix cimport Matrix, MatrixView
from .portable cimport run_vectorized


cdef enum:
    HAS_NAN = 1
    HAS_INFINITY = 2


ctypedef fused Float:
    float
    double


def find_nan_and_infinity(Matrix matrix):
    """Return (has_nan, has_infinity). The values are read in memory order."""
    cdef MatrixView values = matrix.values
    cdef Py_ssize_t line, n_lines = values.n_rows, line_stride = values.row_stride
    cdef Py_ssize_t n = values.n_columns, stride = values.column_stride
    cdef int found = 0
    if values.starts:
        n_lines, n = 1, values.starts[values.n_rows]
    elif n_lines > 1 and (n == 1 or abs(line_stride) < abs(stride)):
        n_lines, line_stride, n, stride = n, stride, n_lines, line_stride
    if line_stride == n * stride:
        n_lines, n = 1, n * n_lines
    with nogil:
        for line in range(n_lines):
            run_vectorized(
                scan_line, values.first + line * line_stride, n, stride, values.is_float32,
                &found,
            )
    return found & HAS_NAN > 0, found & HAS_INFINITY > 0


cdef inline void scan_line(
    const char* first, Py_ssize_t n, Py_ssize_t stride, bint is_float32, int* found
) noexcept nogil:
    # A constant stride lets the compiler vectorise the loop.
    if is_float32 and stride == sizeof(float):
        found[0] |= scan_values(<const float*>first, n, sizeof(float))
    elif is_float32:
        found[0] |= scan_values(<const float*>first, n, stride)
    elif stride == sizeof(double):
        found[0] |= scan_values(<const double*>first, n, sizeof(double))
    else:
        found[0] |= scan_values(<const double*>first, n, stride)


cdef inline int scan_values(
    const Float* first, Py_ssize_t n, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t i, found = 0
    cdef double value
    for i in range(n):
        value = (<const Float*>(<const char*>first + i * stride))[0]
        found |= HAS_NAN if value != value else 0
        found |= HAS_INFINITY if fabs(value) == INFINITY else 0
    return found
