# Sets of a page's rows, with one bit for each row, so that one SIMD instruction acts on
# hundreds of rows. Row i is bit i // SET_BYTES of byte i % SET_BYTES.
#
# A number's *rank* counts the thresholds of its column that lie below it. A set for each
# threshold would not fit the cache, so ranks are compared digit by digit. A column has
#
#   low sets    low[d] holds the rows whose low digit is above d
#   high sets   high[d] holds the rows whose high digit is at least d
#
# and the rows above threshold (h, l) are high[h + 1] | high[h] & low[l]. Missing values
# have the greatest rank. A second copy of the high sets lacks them, to send them left.
#
# A category has a set for each level, and a last one for all other levels.
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset

from ..common.portable cimport keep_scalar
from .column_page cimport PAGE_ROWS


cdef enum:
    SET_BYTES = PAGE_ROWS // 8
    SET_WORDS = PAGE_ROWS // 64
    # The first two sets of a page.
    ALL_ROWS = 0
    NO_ROWS = SET_WORDS
    INTERLEAVED_SEARCHES = 8
    COUNTED_LEVELS = 3  # of a search tree, where SIMD comparisons beat a descent


cdef struct ColumnSets:
    int32_t position  # of the column in a page
    int32_t first  # the offset of its sets in a page, in words
    int32_t n_low, n_high  # for a category, its number of sets and 0
    int32_t low_bits
    # Its thresholds are a complete binary search tree: node k has the children 2k and
    # 2k + 1, and the root is 1.
    int32_t first_threshold, depth


cdef inline void count_lower_nodes(
    const int64_t* tree, int first_below, const int64_t* values, Py_ssize_t n,
    int64_t* nodes,
) noexcept nogil:
    """Find the node that each value reaches in the level that starts at `first_below`."""
    cdef Py_ssize_t i, node
    cdef int64_t reached
    for i in range(n):
        reached = first_below
        for node in range(1, first_below):
            reached += tree[node] < values[i]
        nodes[i] = reached


cdef inline void find_ranks(
    const int64_t* tree, int depth, const int64_t* values, Py_ssize_t n, int32_t* ranks
) noexcept nogil:
    """Rank up to PAGE_ROWS values. Their number is rounded up to a multiple of 8."""
    cdef int64_t[PAGE_ROWS] nodes
    cdef int64_t[INTERLEAVED_SEARCHES] reached
    cdef Py_ssize_t i, j, _
    n = (n + 7) & ~7
    # Each call gets a constant number of nodes, and so an unrolled loop.
    if depth == 1:
        count_lower_nodes(tree, 2, values, n, nodes)
    elif depth == 2:
        count_lower_nodes(tree, 4, values, n, nodes)
    else:
        count_lower_nodes(tree, 1 << COUNTED_LEVELS, values, n, nodes)
    if depth > COUNTED_LEVELS:
        for i from 0 <= i < n by INTERLEAVED_SEARCHES:
            for j in range(INTERLEAVED_SEARCHES):
                reached[j] = nodes[i + j]
            for _ in range(COUNTED_LEVELS, depth):
                for j in range(INTERLEAVED_SEARCHES):
                    reached[j] = 2 * reached[j] + (tree[reached[j]] < values[i + j])
                    keep_scalar(reached[j])
            for j in range(INTERLEAVED_SEARCHES):
                nodes[i + j] = reached[j]
    for i in range(n):
        ranks[i] = nodes[i] - (1 << depth)


cdef inline void write_rows_above(
    const uint8_t* digits, uint8_t limit, uint64_t* row_set
) noexcept nogil:
    cdef uint8_t bits
    cdef int i, bit
    for i in range(SET_BYTES):
        bits = 0
        for bit in range(8):
            bits |= <uint8_t>(1 << bit) if digits[bit * SET_BYTES + i] > limit else 0
        (<uint8_t*>row_set)[i] = bits


cdef inline void write_number_sets(
    ColumnSets column, const int64_t* tree, const int64_t* values, Py_ssize_t n,
    bint has_missing, uint64_t* sets,
) noexcept nogil:
    cdef int32_t[PAGE_ROWS] ranks
    cdef uint8_t[PAGE_ROWS] digits
    cdef uint64_t[SET_WORDS] missing
    cdef int32_t i, digit, first
    find_ranks(tree, column.depth, values, n, ranks)
    for i in range(n, PAGE_ROWS):
        ranks[i] = 0
    for i in range(PAGE_ROWS):
        digits[i] = ranks[i] & (column.n_low - 1)
    for digit in range(column.n_low):
        write_rows_above(digits, digit, sets + digit * SET_WORDS)

    sets += column.n_low * SET_WORDS
    memset(sets, 255, SET_BYTES)
    for first from 0 <= first < column.n_high - 1 by 255:  # as many as a byte tells apart
        for i in range(PAGE_ROWS):
            digits[i] = min(max((ranks[i] >> column.low_bits) - first, 0), 255)
        for digit in range(min(column.n_high - 1 - first, 255)):
            write_rows_above(digits, digit, sets + (1 + first + digit) * SET_WORDS)

    if has_missing:
        for i in range(n):
            digits[i] = values[i] == INT64_MAX
        write_rows_above(digits, 0, missing)
        for digit in range(column.n_high):
            for i in range(SET_WORDS):
                sets[(column.n_high + digit) * SET_WORDS + i] = (
                    sets[digit * SET_WORDS + i] & ~missing[i]
                )


cdef inline void write_level_sets(
    ColumnSets column, const int64_t* levels, Py_ssize_t n, uint64_t* sets
) noexcept nogil:
    cdef size_t i
    memset(sets, 0, column.n_low * SET_BYTES)
    for i in range(<size_t>n):
        (<uint8_t*>sets)[min(levels[i], column.n_low - 1) * SET_BYTES + i % SET_BYTES] |= (
            1 << i // SET_BYTES
        )
