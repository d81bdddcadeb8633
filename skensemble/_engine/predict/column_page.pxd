# A page of rows, copied column by column as integers that compare as the values do.
#
# Only the columns that the trees read are copied; a column's place is its position among
# those. A missing number is the greatest key. If there are any, or categories, a second
# set of keys follows in which it is the least. A category's first key is a bit for its
# level, and its second the level itself.
from libc.math cimport isnan
from libc.stdint cimport INT64_MAX, INT64_MIN, int32_t, int64_t, uint8_t

from ..common.matrix cimport Values, dense_value
from ..common.portable cimport bits_of, from_bits


cdef enum:
    PAGE_ROWS = 512
    KEY_STRIDE = PAGE_ROWS + 8  # the padding keeps columns from aliasing in the cache
    OTHER_LEVEL = 63  # the bit of missing values, and of all levels from here on
    ROWS_AT_ONCE = 16


cdef struct Places:
    Py_ssize_t n
    const int32_t* columns
    const int32_t* of_columns  # or -1
    const uint8_t* is_category
    Py_ssize_t second  # how many places on the second set is; 0 if there is none


cdef inline int64_t key_of(double value) noexcept nogil:
    cdef int64_t bits = bits_of(value + 0.0)  # The sum makes -0 into 0.
    return bits ^ (bits >> 63 & INT64_MAX)


cdef inline void copy_values(
    const Values* values, const Places* places, Py_ssize_t start, Py_ssize_t n,
    int64_t* page,
) noexcept nogil:
    cdef Py_ssize_t first, place, i, cell
    if values.starts == NULL:
        for first from 0 <= first < n by ROWS_AT_ONCE:
            for place in range(places.n):
                for i in range(first, min(first + ROWS_AT_ONCE, n)):
                    page[place * KEY_STRIDE + i] = bits_of(dense_value(
                        values, start + i, places.columns[place])
                    )
        return
    for i in range(places.n * KEY_STRIDE):
        page[i] = 0
    for i in range(n):
        for cell in range(values.starts[start + i], values.starts[start + i + 1]):
            place = places.of_columns[values.indices[cell]]
            if place >= 0:
                page[place * KEY_STRIDE + i] = bits_of(dense_value(values, 0, cell))


cdef inline void make_keys(
    const Places* places, Py_ssize_t n, int64_t* page
) noexcept nogil:
    """In place of the copied values."""
    cdef Py_ssize_t place, i
    cdef int64_t* keys
    cdef int64_t* others
    cdef double value
    for place in range(places.n):
        keys = page + place * KEY_STRIDE
        others = keys + places.second * KEY_STRIDE
        if places.is_category[place]:
            for i in range(n):
                value = from_bits(keys[i])
                others[i] = <int64_t>value if 0 <= value < 2147483647.0 else 2147483647
                keys[i] = <int64_t>1 << min(others[i], OTHER_LEVEL)
        elif places.second:
            for i in range(n):
                value = from_bits(keys[i])
                others[i] = INT64_MIN if isnan(value) else key_of(value)
                keys[i] = INT64_MAX if isnan(value) else key_of(value)
        else:
            for i in range(n):
                keys[i] = key_of(from_bits(keys[i]))
