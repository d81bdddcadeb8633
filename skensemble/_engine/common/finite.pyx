"""The look for NaN and infinity: one pass, and no mask as large as X."""
from libc.math cimport INFINITY, fabs

from .matrix cimport Matrix, Values
from .portable cimport vectorized


cdef enum:
    HAS_NAN = 1
    HAS_INFINITY = 2


ctypedef fused Float:
    float
    double


def find_nan_and_infinity(Matrix matrix):
    cdef Values values = matrix.values
    cdef Py_ssize_t line, n_lines = values.n_rows, gap = values.row_stride
    cdef Py_ssize_t n = values.n_columns, step = values.column_stride
    cdef int found = 0
    if values.starts:
        n_lines, n = 1, values.starts[values.n_rows]
    elif n_lines > 1 and (n == 1 or abs(gap) < abs(step)):
        n_lines, gap, n, step = n, step, n_lines, gap
    if gap == n * step:
        n_lines, n = 1, n * n_lines
    with nogil:
        for line in range(n_lines):
            look_along(values.first + line * gap, n, step, values.is_single, &found)
    return found & HAS_NAN > 0, found & HAS_INFINITY > 0


cdef vectorized look_along(
    const char* first, Py_ssize_t n, Py_ssize_t step, bint is_single, int* found
) noexcept nogil:
    # A step that the compiler knows lets it vectorise.
    if is_single and step == sizeof(float):
        found[0] |= look(<const float*>first, n, sizeof(float))
    elif is_single:
        found[0] |= look(<const float*>first, n, step)
    elif step == sizeof(double):
        found[0] |= look(<const double*>first, n, sizeof(double))
    else:
        found[0] |= look(<const double*>first, n, step)


cdef inline int look(const Float* first, Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t i, found = 0
    cdef double value
    for i in range(n):
        value = (<const Float*>(<const char*>first + i * step))[0]
        found |= HAS_NAN if value != value else 0
        found |= HAS_INFINITY if fabs(value) == INFINITY else 0
    return found
