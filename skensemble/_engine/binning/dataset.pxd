from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from .bin_codes cimport BinView, code_of
from ..common.matrix cimport Values, dense_value, interpolate, value_at


cdef struct Cells:
    # The codes of a sparse table, column after column.
    const int64_t* starts
    const int32_t* rows
    const uint8_t* codes
    const uint8_t* row_codes  # the same in the order of the values
    const uint8_t* zero_codes  # for each column, the code of cells that are not stored


cdef struct Rows:
    Py_ssize_t n_rows, n_columns
    const uint8_t* codes  # row after row, or NULL if the table is sparse
    Cells cells
    const int32_t* labels  # NULL in regression
    const double* targets  # row after row
    int n_outputs  # classes or targets

    BinView bins
    const uint8_t* is_exact  # no bin of the column holds two values
    const int32_t* n_levels  # of each column; 0 for a number
    Py_ssize_t n_categories, most_levels

    Values values
    const double* weights  # the user's, for each row of the values; or NULL
    const int32_t* origins  # each row's place among the values, or NULL if the same
    Py_ssize_t n_real  # later rows are synthetic, and their origins are their seeds
    const int32_t* partners  # NULL if the values hold the synthetic rows themselves
    const double* steps
    # For each column, the category of X that it stands for, or -1 to interpolate it.
    const int32_t* categories


cdef class Table:
    cdef Rows rows
    cdef object owners


cdef inline double synthetic_level(
    const Rows* rows, Py_ssize_t synthetic, Py_ssize_t column
) noexcept nogil:
    """The partner's with the chance `step`, and else the seed's.

    The step's low digits decide, in another way for each category.
    """
    cdef double step = rows.steps[synthetic]
    cdef uint32_t odd = 2 * <uint32_t>rows.categories[column] + 1
    cdef uint32_t chance = <uint32_t><int64_t>(step * 4294967296.0) * odd * 2654435761U
    cdef Py_ssize_t row = rows.origins[rows.n_real + synthetic]
    if chance < step * 4294967296.0:
        row = rows.partners[synthetic]
    return dense_value(&rows.values, row, column)


cdef inline double raw_value(
    const Rows* rows, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    cdef double value = value_at(
        &rows.values, rows.origins[row] if rows.origins else row, column
    )
    cdef Py_ssize_t cell, synthetic = row - rows.n_real
    if synthetic < 0:
        return value
    if rows.partners:
        if rows.categories[column] >= 0:
            return synthetic_level(rows, synthetic, column)
        value = interpolate(
            value, value_at(&rows.values, rows.partners[synthetic], column),
            rows.steps[synthetic],
        )
    # A synthetic value moves into the range of its bin, so that ranges stay true.
    cell = rows.bins.starts[column] + code_of(&rows.bins, column, value)
    return min(max(value, rows.bins.lowest[cell]), rows.bins.highest[cell])
