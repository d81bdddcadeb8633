# Finding the bin of a value.
#
# A column has at most 255 bins. A value's *code* is the index of its bin, which is the
# number of edges below it. A uniform grid over the range of the edges gives a first guess,
# and one or two steps of a branch-free binary search correct it.
#
# A sparse column with few distinct values stores only that many bins, rounded up to a power
# of two. It has no grid, and its binary search covers all of its bins.
from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..common.portable cimport keep_scalar


cpdef enum:
    MISSING = 255  # the code of NaN, which follows that of the last possible bin


cdef enum:
    N_CODES = 256
    GRID_SIZE = 2048
    MISSING_SLOT = GRID_SIZE - 1


cdef struct BinView:
    # Per bin, column after column: the upper edge (infinite if unused), and the smallest
    # and largest training value.
    double* edges
    double* lowest
    double* highest
    const int64_t* starts  # each column's offset in those, then the end
    # Per column.
    const int32_t* n_bins
    double* grid_origins
    double* grid_scales
    uint8_t* first_steps
    const int32_t* grid_numbers  # 0, an all-zero grid, if the column has none
    # Per grid, GRID_SIZE codes at which to start the search.
    uint8_t* first_codes


cdef BinView view_bins(bins) except *


cdef inline int capacity_of(const BinView* bins, Py_ssize_t column) noexcept nogil:
    return bins.starts[column + 1] - bins.starts[column]


cdef inline uint8_t* grid_of(const BinView* bins, Py_ssize_t column) noexcept nogil:
    return bins.first_codes + bins.grid_numbers[column] * <Py_ssize_t>GRID_SIZE


cdef inline int32_t grid_slot(double value, double origin, double scale) noexcept nogil:
    cdef double slot = (value - origin) * scale
    slot = slot if slot > 0.0 else 0.0
    slot = slot if slot < MISSING_SLOT - 1.0 else MISSING_SLOT - 1.0
    return <int32_t>(<double>MISSING_SLOT if isnan(value) else slot)


cdef inline Py_ssize_t search_edges(
    const double* edges, Py_ssize_t code, Py_ssize_t step, double value
) noexcept nogil:
    keep_scalar(code)
    while step:
        code += step * (edges[code + step - 1] < value)
        step >>= 1
    return code


cdef inline uint8_t code_of(
    const BinView* bins, Py_ssize_t column, double value
) noexcept nogil:
    cdef int32_t slot = grid_slot(
        value, bins.grid_origins[column], bins.grid_scales[column]
    )
    return search_edges(
        bins.edges + bins.starts[column], grid_of(bins, column)[slot],
        bins.first_steps[column], value,
    )
