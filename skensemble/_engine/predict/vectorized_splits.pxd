# The splits that most rows reach are each applied to a whole page, with SIMD on bytes.
#
# code column  One byte for each row of a page. For a number, it counts how many of up
#              to 254 thresholds lie below the row's value. For a category, it has one
#              bit for each of up to 8 level sets. A column of X may need several.
# node id      One byte that says which node a row has reached. All rows start at 0.
#              Split k gives the id k + 1 to the rows that it sends right, and the rows
#              that go left keep theirs.
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t

from ..common.portable cimport keep_loop_order
from .column_page cimport PAGE_ROWS


cdef enum:
    THRESHOLDS_PER_CODE = 254


cdef struct VectorSplit:
    int32_t code_column
    uint8_t node_id, mask, threshold  # the node's rows go right if code & mask > threshold
    uint8_t missing_left


cdef struct ColumnCoding:
    # How to compute the code columns of one column of X.
    int32_t position, first_code_column
    int32_t first, n  # the offset and length of its thresholds, or of its table of levels


cdef inline void encode_numbers(
    const int64_t* int_values, const int64_t* thresholds, ColumnCoding coding, Py_ssize_t n,
    uint8_t* code_columns, Py_ssize_t second_offset,
) noexcept nogil:
    """Write the code columns of a number. `thresholds` is padded to a power of two.

    If `second_offset` is not 0, copies that send missing values left are written there.
    """
    cdef int32_t[PAGE_ROWS] ranks
    cdef Py_ssize_t i
    cdef int32_t first, half = 1
    while 2 * half <= coding.n:
        half *= 2
    for i in range(n):
        ranks[i] = half if thresholds[half - 1] < int_values[i] else 0
    while half > 1:
        half >>= 1
        for i in range(n):
            ranks[i] += half & -<int32_t>(thresholds[ranks[i] + half - 1] < int_values[i])
    for first from 0 <= first < coding.n by THRESHOLDS_PER_CODE:
        for i in range(n):
            code_columns[i] = min(max(ranks[i] - first, 0), THRESHOLDS_PER_CODE)
        if second_offset:
            for i in range(n):
                code_columns[second_offset + i] = (
                    0 if int_values[i] == INT64_MAX else code_columns[i]
                )
        code_columns += PAGE_ROWS


cdef inline void encode_levels(
    const int64_t* levels, const uint8_t* table, Py_ssize_t n, Py_ssize_t n_rows,
    uint8_t* code_column,
) noexcept nogil:
    """Write the code column of a category. Levels beyond the table use its last item."""
    cdef Py_ssize_t i
    for i in range(n_rows):
        code_column[i] = table[min(levels[i], n - 1)]


cdef inline void apply_splits(
    const VectorSplit* vector_splits, Py_ssize_t n_vectorized, const uint8_t* code_columns,
    Py_ssize_t second_offset, uint8_t* out,
) noexcept nogil:
    cdef uint8_t[PAGE_ROWS] node_ids
    cdef const uint8_t* codes
    cdef uint8_t own_id, mask, threshold, right_id, code, node_id, next_id
    cdef Py_ssize_t k, i
    for i in range(PAGE_ROWS):
        node_ids[i] = 0
    for k in range(n_vectorized):
        keep_loop_order()
        codes = (
            code_columns + vector_splits[k].code_column * PAGE_ROWS
            + vector_splits[k].missing_left * second_offset
        )
        own_id = vector_splits[k].node_id
        mask = vector_splits[k].mask
        threshold = vector_splits[k].threshold
        right_id = k + 1
        for i in range(PAGE_ROWS):
            code, node_id = codes[i] & mask, node_ids[i]
            next_id = right_id if code > threshold else own_id
            node_ids[i] = next_id if node_id == own_id else node_id
    for i in range(PAGE_ROWS):
        out[i] = node_ids[i]
