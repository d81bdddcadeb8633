from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ..common.matrix cimport MatrixView, dense_value, interpolate, value_at
from .bin_codes cimport BinView, code_of


cdef struct SparseCodes:
    # The codes of a sparse dataset, in CSC form.
    const int64_t* starts
    const int32_t* row_indices
    const uint8_t* codes
    const uint8_t* row_codes  # the same codes in CSR order
    const uint8_t* zero_codes  # per column, the code of the values that are not stored


cdef struct DatasetView:
    Py_ssize_t n_rows, n_columns
    const uint8_t* codes  # row-major, or NULL if the dataset is sparse
    const uint8_t* by_column  # the same, column-major, if the dataset has them
    SparseCodes sparse
    const int32_t* labels  # NULL in regression
    const double* targets  # row-major
    int n_outputs  # the number of classes or of targets

    BinView bins
    const uint8_t* is_exact  # per column: no bin holds two distinct values
    const int32_t* n_levels  # per column; 0 for a numeric one
    Py_ssize_t n_categories, max_levels

    MatrixView values
    const double* weights  # the sample weight of each row of `values`, or NULL
    const int32_t* origins  # each row's index in `values`, or NULL if it is the same
    Py_ssize_t n_real  # later rows are synthetic, and their origins are their seeds
    const int32_t* partners  # NULL if the values hold the synthetic rows themselves
    const double* steps
    # For each column, the category of X that it stands for, or -1 to interpolate it.
    const int32_t* categories


cdef class BinnedDataset:
    cdef DatasetView view
    cdef object owners
    cdef BinnedDataset starts_with  # another dataset, if all its rows come first in this


cdef inline double synthetic_level(
    const DatasetView* dataset, Py_ssize_t synthetic, Py_ssize_t column
) noexcept nogil:
    """A synthetic row's level: the partner's with probability `step`, else the seed's.

    The draw hashes the step together with the category, so that it needs no random state
    and differs between categories.
    """
    cdef double step = dataset.steps[synthetic]
    cdef uint32_t odd = 2 * <uint32_t>dataset.categories[column] + 1
    cdef uint32_t chance = <uint32_t><int64_t>(step * 4294967296.0) * odd * 2654435761U
    cdef Py_ssize_t row = dataset.origins[dataset.n_real + synthetic]
    if chance < step * 4294967296.0:
        row = dataset.partners[synthetic]
    return dense_value(&dataset.values, row, column)


cdef inline double synthetic_value(
    const DatasetView* dataset, Py_ssize_t synthetic, Py_ssize_t column
) noexcept nogil:
    if dataset.categories[column] >= 0:
        return synthetic_level(dataset, synthetic, column)
    return interpolate(
        dense_value(&dataset.values, dataset.origins[dataset.n_real + synthetic], column),
        dense_value(&dataset.values, dataset.partners[synthetic], column),
        dataset.steps[synthetic],
    )


cdef inline double raw_value(
    const DatasetView* dataset, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    """The unbinned value of a real or synthetic row."""
    cdef Py_ssize_t index, synthetic = row - dataset.n_real
    cdef double value
    if synthetic >= 0 and dataset.partners:
        value = synthetic_value(dataset, synthetic, column)
    else:
        value = value_at(
            &dataset.values, dataset.origins[row] if dataset.origins else row, column
        )
    if synthetic < 0:
        return value
    # Clip a synthetic value to the range of its bin, so that the ranges stay valid.
    index = dataset.bins.starts[column] + code_of(&dataset.bins, column, value)
    return min(max(value, dataset.bins.lowest[index]), dataset.bins.highest[index])
