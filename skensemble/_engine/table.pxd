from libc.stdint cimport int32_t, uint8_t

from .binning cimport N_CODES, BinView
from .matrix cimport Values, interpolate, value_at


cdef struct Rows:
    Py_ssize_t n_rows, n_columns
    const uint8_t* codes  # row after row
    const int32_t* labels  # NULL in regression
    const double* targets  # row after row
    int n_outputs  # classes or targets

    BinView bins
    const uint8_t* is_exact  # no bin of the column holds two values

    Values values
    const int32_t* origins  # each row's place among the values, or NULL if the same
    Py_ssize_t n_real  # later rows are synthetic, and their origins are their seeds
    const int32_t* partners
    const double* steps


cdef class Table:
    cdef Rows rows
    cdef object owners


cdef inline double raw_value(
    const Rows* rows, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    cdef double value = value_at(
        &rows.values, rows.origins[row] if rows.origins else row, column
    )
    cdef Py_ssize_t cell, synthetic = row - rows.n_real
    if synthetic < 0:
        return value
    value = interpolate(
        value, value_at(&rows.values, rows.partners[synthetic], column),
        rows.steps[synthetic],
    )
    # A synthetic value moves into the range of its bin, so that ranges stay true.
    cell = column * N_CODES + rows.codes[row * rows.n_columns + column]
    return min(max(value, rows.bins.lowest[cell]), rows.bins.highest[cell])
