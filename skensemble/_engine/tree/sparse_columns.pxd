# Reading the columns of a sparse dataset. The statistics of the implicit zeros are the
# node's minus those of the stored values, so the model equals that of a dense copy.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..binning.dataset cimport DatasetView
from ..common.matrix cimport find_stored
from .histogram cimport (
    HISTOGRAM_SIZE, MASK_WORDS, ColumnCodes, WeightedSample, add_sample, set_bit,
)
from .search_state cimport NodeData, SearchState


cdef enum:
    LOOKUP_COST = 8  # of searching one row for a value, relative to one step along a column


cdef inline uint8_t sparse_code(
    const DatasetView* dataset, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    cdef Py_ssize_t index = find_stored(&dataset.values, row, column)
    return (
        dataset.sparse.zero_codes[column] if index < 0 else dataset.sparse.row_codes[index]
    )


cdef inline bint has_few_rows(
    const DatasetView* dataset, Py_ssize_t n, Py_ssize_t column
) noexcept nogil:
    return (
        n * LOOKUP_COST < dataset.sparse.starts[column + 1] - dataset.sparse.starts[column]
    )


cdef inline ColumnCodes column_of(
    SearchState* search, NodeData node, Py_ssize_t column
) noexcept nogil:
    """The node's codes in a column, dense or sparse. Valid until the next call."""
    cdef const DatasetView* dataset = &search.dataset
    cdef uint8_t* codes = search.expanded_codes
    cdef Py_ssize_t i
    if dataset.by_column:
        return ColumnCodes(dataset.by_column + column * dataset.n_rows, 1)
    if dataset.codes:
        return ColumnCodes(dataset.codes + column, dataset.n_columns)
    if has_few_rows(dataset, node.n, column):
        for i in range(node.n):
            codes[node.samples[i].row] = sparse_code(dataset, node.samples[i].row, column)
    else:
        for i in range(node.n):
            codes[node.samples[i].row] = dataset.sparse.zero_codes[column]
        for i in range(dataset.sparse.starts[column], dataset.sparse.starts[column + 1]):
            codes[dataset.sparse.row_indices[i]] = dataset.sparse.codes[i]
    return ColumnCodes(codes, 1)


cdef inline void index_node(SearchState* search, NodeData node) noexcept nogil:
    """Index the node's rows and, if they are few, the columns that they have values in."""
    cdef const int64_t* starts = search.dataset.values.starts
    cdef Py_ssize_t i, row, index
    for i in range(node.n):
        search.positions[node.samples[i].row] = i
        set_bit(search.in_node, node.samples[i].row)
    search.has_column_stamps = (
        node.n * search.dataset.n_columns < 4 * search.max_features * search.dataset.n_rows
    )
    search.stamp += 1
    if search.has_column_stamps:
        for i in range(node.n):
            row = node.samples[i].row
            for index in range(starts[row], starts[row + 1]):
                search.stamps[search.dataset.values.indices[index]] = search.stamp


cdef inline void clear_node_index(SearchState* search, NodeData node) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(node.n):
        search.in_node[node.samples[i].row >> 6] = 0


cdef inline int drop_zero_columns(
    const SearchState* search, const int32_t* columns, int width, int32_t* kept
) noexcept nogil:
    """Drop the columns known to be all zero in the node. Return how many are kept."""
    cdef int j, n = 0
    for j in range(width):
        kept[n] = columns[j]
        n += not search.has_column_stamps or search.stamps[columns[j]] == search.stamp
    return n


cdef inline void fill_sparse(
    SearchState* search, NodeData node, const int32_t* columns, int width
) noexcept nogil:
    """Fill the histograms and masks of some columns. Call `index_node` first."""
    cdef const DatasetView* dataset = &search.dataset
    cdef Py_ssize_t j, i, column, row, stride = search.histograms.stat_stride
    cdef int position, stat, code, zero_code
    cdef int64_t* sums
    cdef int64_t* stored = search.stored_sums
    cdef uint64_t* mask
    cdef const WeightedSample* sample
    for j in range(width):
        column, zero_code = columns[j], dataset.sparse.zero_codes[columns[j]]
        sums = search.histograms.sums + j * HISTOGRAM_SIZE
        mask = search.masks + j * MASK_WORDS
        if has_few_rows(dataset, node.n, column):
            for i in range(node.n):
                code = sparse_code(dataset, node.samples[i].row, column)
                add_sample(&node.samples[i], dataset, &search.stats, sums + code, stride)
                set_bit(mask, code)
            continue

        for position in range(search.scan.n_stats):
            stored[search.scan.stats[position]] = 0
        for i in range(dataset.sparse.starts[column], dataset.sparse.starts[column + 1]):
            row, code = dataset.sparse.row_indices[i], dataset.sparse.codes[i]
            if search.in_node[row >> 6] >> (row & 63) & 1:
                sample = &node.samples[search.positions[row]]
                add_sample(sample, dataset, &search.stats, stored, 1)
                add_sample(sample, dataset, &search.stats, sums + code, stride)
                set_bit(mask, code)
        for position in range(search.scan.n_stats):
            stat = search.scan.stats[position]
            sums[stat * stride + zero_code] += node.sums[stat] - stored[stat]
            if node.sums[stat] != stored[stat]:
                set_bit(mask, zero_code)
