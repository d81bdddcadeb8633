# Reading the columns of a sparse table. The rows that a column does not list are found
# by subtraction, so the model is the same as on a dense copy.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .histogram cimport MASK_WORDS, PLANE, Column, Entry, add_entry, mark
from ..common.matrix cimport find_cell
from .search_state cimport Search, Span
from ..binning.dataset cimport Rows


cdef enum:
    LOOKUP_COST = 8  # of finding one row's cell, in steps along a column


cdef inline uint8_t sparse_code(
    const Rows* rows, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    cdef Py_ssize_t cell = find_cell(&rows.values, row, column)
    return rows.cells.zero_codes[column] if cell < 0 else rows.cells.row_codes[cell]


cdef inline bint has_few_rows(
    const Rows* rows, Py_ssize_t n, Py_ssize_t column
) noexcept nogil:
    return n * LOOKUP_COST < rows.cells.starts[column + 1] - rows.cells.starts[column]


cdef inline Column column_of(Search* search, Span node, Py_ssize_t column) noexcept nogil:
    """The node's codes in a column of any table. Good until the next call."""
    cdef const Rows* rows = &search.rows
    cdef uint8_t* codes = search.spread_codes
    cdef Py_ssize_t i
    if search.by_column:
        return Column(search.by_column + column * rows.n_rows, 1)
    if rows.codes:
        return Column(rows.codes + column, rows.n_columns)
    if has_few_rows(rows, node.n, column):
        for i in range(node.n):
            codes[node.entries[i].row] = sparse_code(rows, node.entries[i].row, column)
    else:
        for i in range(node.n):
            codes[node.entries[i].row] = rows.cells.zero_codes[column]
        for i in range(rows.cells.starts[column], rows.cells.starts[column + 1]):
            codes[rows.cells.rows[i]] = rows.cells.codes[i]
    return Column(codes, 1)


cdef inline void index_node(Search* search, Span node) noexcept nogil:
    """Note where the node's rows are and, if they are few, which columns they touch."""
    cdef const int64_t* starts = search.rows.values.starts
    cdef Py_ssize_t i, row, cell
    for i in range(node.n):
        search.places[node.entries[i].row] = i
        mark(search.members, node.entries[i].row)
    search.knows_columns = (
        node.n * search.rows.n_columns < 4 * search.max_features * search.rows.n_rows
    )
    search.stamp += 1
    for i in range(node.n * search.knows_columns):
        row = node.entries[i].row
        for cell in range(starts[row], starts[row + 1]):
            search.stamps[search.rows.values.indices[cell]] = search.stamp


cdef inline void forget_node(Search* search, Span node) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(node.n):
        search.members[node.entries[i].row >> 6] = 0


cdef inline int keep_touched(
    const Search* search, const int32_t* columns, int width, int32_t* kept
) noexcept nogil:
    """Leave out the columns known to be all zero in the node. Count the rest."""
    cdef int j, n = 0
    for j in range(width):
        kept[n] = columns[j]
        n += not search.knows_columns or search.stamps[columns[j]] == search.stamp
    return n


cdef inline void fill_sparse(
    Search* search, Span node, const int32_t* columns, int width
) noexcept nogil:
    """Fill and mark the buckets of some columns. The node must have been indexed."""
    cdef const Rows* rows = &search.rows
    cdef Py_ssize_t j, i, column, row, stride = search.planes.lane_stride
    cdef int position, lane, code, zero_code
    cdef int64_t* sums
    cdef int64_t* listed = search.listed_sums
    cdef uint64_t* mask
    cdef const Entry* entry
    for j in range(width):
        column, zero_code = columns[j], rows.cells.zero_codes[columns[j]]
        sums, mask = search.planes.sums + j * PLANE, search.masks + j * MASK_WORDS
        if has_few_rows(rows, node.n, column):
            for i in range(node.n):
                code = sparse_code(rows, node.entries[i].row, column)
                add_entry(&node.entries[i], rows, &search.lanes, sums + code, stride)
                mark(mask, code)
            continue

        for position in range(search.scan.n_lanes):
            listed[search.scan.lanes[position]] = 0
        for i in range(rows.cells.starts[column], rows.cells.starts[column + 1]):
            row, code = rows.cells.rows[i], rows.cells.codes[i]
            if search.members[row >> 6] >> (row & 63) & 1:
                entry = &node.entries[search.places[row]]
                add_entry(entry, rows, &search.lanes, listed, 1)
                add_entry(entry, rows, &search.lanes, sums + code, stride)
                mark(mask, code)
        for position in range(search.scan.n_lanes):
            lane = search.scan.lanes[position]
            sums[lane * stride + zero_code] += node.sums[lane] - listed[lane]
            if node.sums[lane] != listed[lane]:
                mark(mask, zero_code)
