# Binning synthetic rows, mostly without computing their values.
#
# A value's *position* is a 16-bit integer in proportion to its place in the column's range.
# A synthetic row's positions are interpolated from those of its two parents, and a table
# turns them into codes. Only where rounding could cross an edge is the value computed.
from libc.math cimport fabs
from libc.stdint cimport UINT16_MAX, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset
from libcpp.vector cimport vector

from ..common.matrix cimport dense_value
from .bin_codes cimport N_CODES, BinView, code_of
from .dataset cimport DatasetView, synthetic_value


cdef enum:
    MAX_POSITION = 65000
    NO_POSITION = 65535  # for a level, a missing value, or one far outside the bins
    MAX_ROUNDING = 4  # an interpolated position is too low by less than this
    # A table has an entry for each 8 positions, and then each code as an entry.
    POSITION_SHIFT = 3
    FIRST_CODE_ENTRY = 65536 >> POSITION_SHIFT
    TABLE_SIZE = FIRST_CODE_ENTRY + N_CODES
    UNKNOWN = 255  # in a table. It is also MISSING, whose values are computed too.

    TILE_COLUMNS = 32
    TILE_ROWS = 512


cdef cppclass ParentPositions:
    vector[double] origins, scales  # of each column; a scale of 0 gives no positions
    vector[uint8_t] tables  # [column][TABLE_SIZE]
    # For each real row, its number in `rows`, or -1 if it has not been a parent yet.
    vector[int32_t] numbers
    vector[uint16_t] rows  # [parent][tile]: TILE_COLUMNS positions, then as many codes
    int32_t n_parents


cdef inline Py_ssize_t count_tiles(const DatasetView* dataset) noexcept nogil:
    return (dataset.n_columns + TILE_COLUMNS - 1) // TILE_COLUMNS


cdef inline int build_tables(
    ParentPositions* parents, const DatasetView* dataset
) except -1 nogil:
    cdef Py_ssize_t column
    parents.origins.resize(dataset.n_columns)
    parents.scales.resize(dataset.n_columns)
    parents.tables.resize(dataset.n_columns * TABLE_SIZE)
    parents.numbers.resize(dataset.values.n_rows, -1)
    parents.n_parents = 0
    for column in range(dataset.n_columns):
        if dataset.categories[column] < 0:
            choose_scale(parents, &dataset.bins, column)
        build_table(parents, &dataset.bins, column)
    return 0


cdef inline void choose_scale(
    ParentPositions* parents, const BinView* bins, Py_ssize_t column
) noexcept nogil:
    cdef Py_ssize_t first = bins.starts[column], last = first + bins.n_bins[column] - 1
    cdef double low = bins.lowest[first], high = bins.highest[last], span
    if last - first > 1:  # Far outliers would leave few positions for the other values.
        span = bins.edges[last - 1] - bins.edges[first]
        low = max(low, bins.edges[first] - span)
        high = min(high, bins.edges[last - 1] + span)
    cdef double scale = MAX_POSITION / (high - low)
    # The rounding of a float must stay far below one position.
    if 0 < scale < 1e300 and max(fabs(low), fabs(high)) * scale < 1e13:
        parents.origins[column], parents.scales[column] = low, scale


cdef inline void build_table(
    ParentPositions* parents, const BinView* bins, Py_ssize_t column
) noexcept nogil:
    """Give an entry a code if all values that can round to it lie in that bin."""
    cdef uint8_t* table = &parents.tables[column * TABLE_SIZE]
    cdef double origin = parents.origins[column], scale = parents.scales[column], edge
    cdef int code, start = 0, stop
    memset(table, UNKNOWN, FIRST_CODE_ENTRY)
    for code in range(bins.n_bins[column] if scale else 0):
        edge = (bins.edges[bins.starts[column] + code] - origin) * scale
        edge = min(max(edge, -1.0), <double>NO_POSITION)
        stop = <int>max(edge - MAX_ROUNDING + 0.75, 0.0) >> POSITION_SHIFT
        memset(table + start, code, max(stop - start, 0))
        start = <int>(edge + 0.25 + (1 << POSITION_SHIFT)) >> POSITION_SHIFT
    for code in range(N_CODES):
        table[FIRST_CODE_ENTRY + code] = code


cdef inline int add_parents(
    ParentPositions* parents, const DatasetView* dataset, const uint8_t* real_codes,
    const int32_t* rows, Py_ssize_t n,
) except -1 nogil:
    """Find the positions of those of the rows that lack them."""
    cdef Py_ssize_t i, row, column, size = 2 * TILE_COLUMNS * count_tiles(dataset)
    cdef uint16_t* out
    cdef double position
    for i in range(n):
        row = rows[i]
        if parents.numbers[row] >= 0:
            continue
        parents.numbers[row] = parents.n_parents
        parents.n_parents += 1
        parents.rows.resize(parents.n_parents * size)
        for column in range(dataset.n_columns):
            out = &parents.rows[parents.numbers[row] * size + column]
            out += column // TILE_COLUMNS * TILE_COLUMNS
            position = dense_value(&dataset.values, row, column) - parents.origins[column]
            position *= parents.scales[column]
            out[0] = NO_POSITION
            if parents.scales[column] and 0 <= position <= MAX_POSITION + 1:
                out[0] = <uint16_t>position
            out[<int>TILE_COLUMNS] = real_codes[row * dataset.n_columns + column]
    return 0


cdef inline void code_synthetic_rows(
    DatasetView dataset, const ParentPositions* parents, uint8_t* out
) noexcept nogil:
    cdef uint16_t[TILE_ROWS * TILE_COLUMNS] entries
    cdef Py_ssize_t start, n, first, column, n_synthetic = dataset.n_rows - dataset.n_real
    for first from 0 <= first < dataset.n_columns by TILE_COLUMNS:
        for start from 0 <= start < n_synthetic by TILE_ROWS:
            n = min(TILE_ROWS, n_synthetic - start)
            find_entries(&dataset, parents, start, n, first, entries)
            for column in range(first, min(first + TILE_COLUMNS, dataset.n_columns)):
                code_column(
                    dataset, parents.tables.const_data() + column * TABLE_SIZE, start, n,
                    column, entries + column - first,
                    out + start * dataset.n_columns + column,
                )


cdef inline void find_entries(
    const DatasetView* dataset, const ParentPositions* parents, Py_ssize_t start,
    Py_ssize_t n, Py_ssize_t first_column, uint16_t* entries,
) noexcept nogil:
    """For a tile of synthetic rows, write each value's entry in its column's table."""
    cdef const uint16_t* rows = parents.rows.const_data() + 2 * first_column
    cdef const int32_t* numbers = parents.numbers.const_data()
    cdef const uint16_t* seed
    cdef const uint16_t* partner
    cdef Py_ssize_t i, j, size = 2 * TILE_COLUMNS * count_tiles(dataset)
    cdef uint16_t step, rest, position, code
    for i in range(n):
        seed = rows + numbers[dataset.origins[dataset.n_real + start + i]] * size
        partner = rows + numbers[dataset.partners[start + i]] * size
        step = <uint16_t>(dataset.steps[start + i] * 65536)
        rest = UINT16_MAX - step
        for j in range(TILE_COLUMNS):
            position = share_of(seed[j], rest) + share_of(partner[j], step)
            position |= -<uint16_t>(max(seed[j], partner[j]) == NO_POSITION)
            # Parents in one bin have their child in it too.
            code = seed[TILE_COLUMNS + j]
            entries[i * TILE_COLUMNS + j] = (
                <uint16_t>(FIRST_CODE_ENTRY + code) if code == partner[TILE_COLUMNS + j]
                else <uint16_t>(position >> POSITION_SHIFT)
            )


cdef inline uint16_t share_of(uint16_t position, uint16_t share) noexcept nogil:
    return <uint32_t>position * share >> 16


cdef inline void code_column(
    DatasetView dataset, const uint8_t* table, Py_ssize_t start, Py_ssize_t n,
    Py_ssize_t column, const uint16_t* entries, uint8_t* out,
) noexcept nogil:
    cdef int32_t[TILE_ROWS] unknown
    cdef double[TILE_ROWS] values
    cdef Py_ssize_t i, code, n_unknown = 0
    for i in range(n):
        code = table[entries[i * TILE_COLUMNS]]
        out[i * dataset.n_columns] = code
        unknown[n_unknown] = i
        n_unknown += (code + 1) >> 8
    # A loop of its own lets the cache misses overlap.
    for i in range(n_unknown):
        values[i] = synthetic_value(&dataset, start + unknown[i], column)
    for i in range(n_unknown):
        out[unknown[i] * dataset.n_columns] = code_of(&dataset.bins, column, values[i])
