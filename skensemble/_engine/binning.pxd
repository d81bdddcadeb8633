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
    TILE_COLUMNS = 64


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


cdef inline uint8_t search_from(
    const BinView* bins, Py_ssize_t column, Py_ssize_t cell, double value
) noexcept nogil:
    cdef const double* edges = bins.edges + column * N_CODES
    cdef Py_ssize_t code = bins.first_codes[column * GRID_CELLS + cell]
    cdef Py_ssize_t step = bins.first_steps[column]
    while step > 1:
        code += step & -<Py_ssize_t>(edges[code + step - 1] < value)
        step >>= 1
    return MISSING if isnan(value) else code + (edges[code] < value)


cdef inline uint8_t code_of(
    const BinView* bins, Py_ssize_t column, double value
) noexcept nogil:
    return search_from(bins, column, grid_cell(bins, column, value), value)


cdef inline void code_tile(
    const BinView* bins, Py_ssize_t first, Py_ssize_t n, const double* values,
    uint8_t* codes,
) noexcept nogil:
    """Code one row's values in up to TILE_COLUMNS columns, from `first` on."""
    cdef int32_t[TILE_COLUMNS] cells
    cdef Py_ssize_t j
    for j in range(n):
        cells[j] = grid_cell(bins, first + j, values[j])
    for j in range(n):
        codes[j] = search_from(bins, first + j, cells[j], values[j])
