# A page of rows, copied column by column as integers that compare as the values do.
#
# Only the columns that the trees use are copied, and a column's *position* is its index
# among them. If there are missing values or categories, a second copy of all columns
# follows the first:
#
#                   first copy                 second copy
#   missing number  INT64_MAX, so goes right   INT64_MIN, so goes left
#   category        the bit 1 << level         the level itself
from libc.math cimport isnan
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint8_t

from ..common.matrix cimport MatrixView, address_of, dense_value
from ..common.portable cimport bits_of, from_bits, prefetch


cdef enum:
    PAGE_ROWS = 512
    COLUMN_STRIDE = PAGE_ROWS + 8  # padded against cache aliasing
    OTHER_LEVEL = 63  # the bit of missing values, and of all levels from here on
    ROWS_AT_ONCE = 16


cdef struct UsedColumns:
    Py_ssize_t n
    const int32_t* columns
    const int32_t* positions  # of each column of X, or -1 if it is not used
    const uint8_t* is_category
    Py_ssize_t second_offset  # in columns, to the second copy; 0 if there is none


cdef inline int64_t to_ordered_int(double value) noexcept nogil:
    cdef int64_t bits = bits_of(value + 0.0)  # The sum makes -0 into 0.
    return bits ^ (bits >> 63 & INT64_MAX)


cdef inline void copy_values(
    const MatrixView* values, const UsedColumns* used, Py_ssize_t start, Py_ssize_t n,
    int64_t* page,
) noexcept nogil:
    cdef Py_ssize_t first, position, i, index
    if values.starts == NULL:
        for first from 0 <= first < n by ROWS_AT_ONCE:
            for position in range(used.n):
                # The hardware prefetcher does not follow column-wise reads.
                for i in range(first + (position & 7), first + ROWS_AT_ONCE, 8):
                    prefetch(address_of(
                        values, start + i + 4 * ROWS_AT_ONCE, used.columns[position]
                    ))
                for i in range(first, min(first + ROWS_AT_ONCE, n)):
                    page[position * COLUMN_STRIDE + i] = bits_of(dense_value(
                        values, start + i, used.columns[position])
                    )
        return
    for i in range(used.n * COLUMN_STRIDE):
        page[i] = 0
    for i in range(n):
        for index in range(values.starts[start + i], values.starts[start + i + 1]):
            position = used.positions[values.indices[index]]
            if position >= 0:
                page[position * COLUMN_STRIDE + i] = bits_of(dense_value(values, 0, index))


cdef inline void convert_values(
    const UsedColumns* used, Py_ssize_t n, int64_t* page
) noexcept nogil:
    """Convert the copied values to ordered integers, in place."""
    cdef Py_ssize_t position, i
    cdef int64_t* int_values
    cdef int64_t* second_copy
    cdef double value
    for position in range(used.n):
        int_values = page + position * COLUMN_STRIDE
        second_copy = int_values + used.second_offset * COLUMN_STRIDE
        if used.is_category[position]:
            for i in range(n):
                value = from_bits(int_values[i])
                second_copy[i] = <int64_t>value if 0 <= value < 2147483647.0 else 2147483647
                int_values[i] = <int64_t>1 << min(second_copy[i], OTHER_LEVEL)
            continue
        for i in range(n):
            value = from_bits(int_values[i])
            int_values[i] = INT64_MAX if isnan(value) else to_ordered_int(value)
        if used.second_offset:
            for i in range(n):
                second_copy[i] = INT64_MIN if int_values[i] == INT64_MAX else int_values[i]
