# A column has at most 255 bins. A value's code is the number of edges below it.
#
# To find it, an even grid over the edges gives a code to start from, and a branch-free
# binary search of a step or two does the rest.
from libc.math cimport isnan
from libc.stdint cimport int32_t, uint8_t


cdef enum:
    MISSING = 255  # the code of NaN
    N_CODES = 256
    GRID_CELLS = 1024
    BLOCK_ROWS = 128  # coded together, one column at a time


cdef struct BinView:
    # N_CODES entries for each column. Spare edges are infinite.
    double* edges
    double* lowest
    double* highest
    # One for each column.
    const int32_t* n_bins
    double* grid_origins
    double* grid_scales
    uint8_t* first_steps
    # GRID_CELLS for each column.
    uint8_t* first_codes


cdef BinView view_bins(bins) except *


cdef inline int32_t grid_cell(
    const BinView* bins, Py_ssize_t column, double value
) noexcept nogil:
    cdef double place = (value - bins.grid_origins[column]) * bins.grid_scales[column]
    place = place if place > 0.0 else 0.0
    return <int32_t>(place if place < GRID_CELLS - 1.0 else GRID_CELLS - 1.0)


cdef inline void find_codes(
    const BinView* bins, Py_ssize_t column, const double* values, Py_ssize_t n,
    int32_t* codes,
) noexcept nogil:
    cdef const double* edges = bins.edges + column * N_CODES
    cdef const uint8_t* first_codes = bins.first_codes + column * GRID_CELLS
    cdef int32_t step = bins.first_steps[column]
    cdef Py_ssize_t i
    for i in range(n):
        codes[i] = grid_cell(bins, column, values[i])
    for i in range(n):
        codes[i] = first_codes[codes[i]]
    while step:
        for i in range(n):
            codes[i] += step & -<int32_t>(edges[codes[i] + step - 1] < values[i])
        step >>= 1
    for i in range(n):
        codes[i] = MISSING if isnan(values[i]) else codes[i]


cdef inline uint8_t code_of(
    const BinView* bins, Py_ssize_t column, double value
) noexcept nogil:
    cdef int32_t code
    find_codes(bins, column, &value, 1, &code)
    return code
