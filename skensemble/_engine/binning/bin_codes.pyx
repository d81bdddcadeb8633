"""Mapping values to bin codes. `bin_codes.pxd` describes the method."""
from libc.math cimport INFINITY, isnan
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from ..common.matrix cimport Matrix, MatrixView, address_of, dense_value
from ..common.portable cimport bits_of, prefetch, run_vectorized, unlikely

import numpy as np


cdef enum:
    BLOCK_ROWS = 128  # rows that are binned together, one column at a time
    CACHED_COLUMNS = 64  # the bins of about this many columns fit in the cache
    EARLY_ROWS = 8192  # before this row, bin ranges change too often for a branch to pay
    WRITE_SIZE = 32


cdef enum RangeUpdate:
    # How often values are expected to extend the ranges of their bins.
    NEVER
    SELDOM
    OFTEN  # too often for a branch to pay


cdef BinView view_bins(bins) except *:
    # Read-only views, since a worker may get the arrays from a memory map.
    cdef const double[::1] edges = bins.edges, lowest = bins.lowest, highest = bins.highest
    cdef const double[:, ::1] grids = bins.grids
    cdef const int64_t[::1] starts = bins.starts
    cdef const int32_t[::1] n_bins = bins.n_bins, grid_numbers = bins.grid_numbers
    cdef const uint8_t[::1] first_steps = bins.first_steps
    cdef const uint8_t[:, ::1] first_codes = bins.first_codes
    cdef BinView view
    view.starts = &starts[0]
    view.edges = <double*>&edges[0]
    view.lowest, view.highest = <double*>&lowest[0], <double*>&highest[0]
    view.n_bins, view.grid_numbers = &n_bins[0], &grid_numbers[0]
    view.grid_origins, view.grid_scales = <double*>&grids[0, 0], <double*>&grids[1, 0]
    view.first_steps = <uint8_t*>&first_steps[0]
    view.first_codes = <uint8_t*>&first_codes[0, 0]
    return view


def allocate_bins(bins, by_column):
    """Allocate the arrays of `bins`, with all bins empty.

    `by_column` is X as CSC, or None if X is dense.
    """
    cdef Py_ssize_t column, capacity, n_columns = len(bins.n_bins)
    cdef int64_t[::1] starts = np.zeros(n_columns + 1, dtype=np.int64)
    cdef int32_t[::1] grid_numbers = np.zeros(n_columns, dtype=np.int32)
    cdef int32_t n_grids = 1
    cdef bint is_sparse = by_column is not None
    cdef const int64_t[::1] firsts
    cdef const double[::1] data
    if is_sparse:
        firsts = by_column.indptr.astype(np.int64)
        data = by_column.data.astype(np.float64, copy=False)
    with nogil:
        for column in range(n_columns):
            capacity = N_CODES
            if is_sparse:
                capacity = capacity_for(
                    &data[firsts[column]], firsts[column + 1] - firsts[column]
                )
            starts[column + 1] = starts[column] + capacity
            if capacity == N_CODES:
                grid_numbers[column] = n_grids
                n_grids += 1
    bins.starts, bins.grid_numbers = starts.base, grid_numbers.base
    # The padding keeps the code of NaN in bounds in the last column.
    bins.edges = np.full(starts[n_columns] + N_CODES, np.inf)
    bins.lowest, bins.highest = bins.edges.copy(), -bins.edges
    bins.grids = np.zeros((2, n_columns))
    bins.first_steps = np.empty(n_columns, dtype=np.uint8)
    bins.first_codes = np.empty((n_grids, GRID_SIZE), dtype=np.uint8)
    bins.first_codes[0] = 0
    bins.first_codes[0, MISSING_SLOT] = MISSING


cdef int capacity_for(const double* data, Py_ssize_t n) noexcept nogil:
    """A power of two that covers zero and the distinct values, at most N_CODES."""
    cdef double[2 * N_CODES] seen  # a hash set, in which zero marks a free slot
    cdef Py_ssize_t i
    cdef int slot, n_slots = 2, n_distinct = 1, capacity = 1
    while n_slots < 2 * min(n, N_CODES):
        n_slots *= 2
    memset(seen, 0, n_slots * sizeof(double))
    for i in range(n):
        if data[i] == 0 or isnan(data[i]):
            continue
        slot = (<uint64_t>bits_of(data[i]) * 0x9E3779B97F4A7C15ULL >> 55) & (n_slots - 1)
        while seen[slot] != 0 and seen[slot] != data[i]:
            slot = (slot + 1) & (n_slots - 1)
        n_distinct += seen[slot] == 0
        seen[slot] = data[i]
        capacity *= 1 + (n_distinct > capacity)
        if capacity == N_CODES:
            break
    return capacity


def build_grids(bins, const int32_t[::1] columns):
    """Build the lookup grids of these columns from their current edges."""
    cdef BinView view = view_bins(bins)
    cdef Py_ssize_t j
    with nogil:
        for j in range(columns.shape[0]):
            if view.grid_numbers[columns[j]]:
                run_vectorized(build_grid, &view, columns[j])
            else:
                view.first_steps[columns[j]] = capacity_of(&view, columns[j]) // 2


cdef inline void build_grid(BinView* bins, Py_ssize_t column) noexcept nogil:
    cdef const double* edges = bins.edges + bins.starts[column]
    cdef uint8_t[GRID_SIZE + WRITE_SIZE] first_codes
    cdef int[N_CODES] slots
    cdef int code, slot, n_shared = 0, max_shared = 0, step = 1
    cdef int n_edges = bins.n_bins[column] - 1
    cdef double scale = (MISSING_SLOT - 2) / (edges[max(n_edges - 1, 0)] - edges[0])
    bins.grid_origins[column] = edges[0] if 0 < scale < INFINITY else 0.0
    bins.grid_scales[column] = scale if 0 < scale < INFINITY else 0.0
    for code in range(n_edges):
        slots[code] = grid_slot(
            edges[code], bins.grid_origins[column], bins.grid_scales[column]
        )
    for code in range(1, n_edges):
        n_shared = (n_shared + 1) & -<int>(slots[code] == slots[code - 1])
        max_shared = max(max_shared, n_shared)
    while 2 * step <= max_shared + 1:
        step *= 2
    bins.first_steps[column] = step
    slots[n_edges] = MISSING_SLOT - 1
    slot = 0
    for code in range(n_edges + 1):
        # Fixed-size writes are fastest. The next code overwrites any excess.
        while True:
            # Starting lower than needed keeps the search inside the column's edges.
            memset(&first_codes[slot], min(code, N_CODES - 2 * step), WRITE_SIZE)
            slot += WRITE_SIZE
            if slot > slots[code]:
                break
        slot = slots[code] + 1
    first_codes[<int>MISSING_SLOT] = MISSING
    memcpy(grid_of(bins, column), first_codes, GRID_SIZE)


def encode(
    Matrix matrix, bins, Py_ssize_t start, Py_ssize_t stop, const int32_t[::1] columns
):
    """Bin the given rows and columns, and extend each bin's range to its values."""
    cdef BinView view = view_bins(bins)
    cdef uint8_t[:, :] codes = bins.codes
    cdef Py_ssize_t first, row, j
    with nogil:
        for first from 0 <= first < columns.shape[0] by CACHED_COLUMNS:
            for row from start <= row < stop by BLOCK_ROWS:
                for j in range(first, min(first + CACHED_COLUMNS, columns.shape[0])):
                    run_vectorized(
                        encode_block, matrix.values, view, row, min(BLOCK_ROWS, stop - row),
                        columns[j], &codes[row, columns[j]], codes.strides[0],
                    )


cdef inline void encode_block(
    MatrixView source, BinView bins, Py_ssize_t start, Py_ssize_t n, Py_ssize_t column,
    uint8_t* codes, Py_ssize_t stride,
) noexcept nogil:
    cdef double[BLOCK_ROWS] values
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = dense_value(&source, start + i, column)
    # Prefetch a part of the next block for each column, because the hardware prefetcher
    # does not follow column-wise reads.
    for i in range(0, n, 8):
        prefetch(address_of(&source, start + n + i + (column & 7), column))
    if start < EARLY_ROWS:  # Each call gets a constant, and so a loop of its own.
        encode_values(&bins, column, values, n, codes, stride, OFTEN)
    else:
        encode_values(&bins, column, values, n, codes, stride, SELDOM)


cdef inline void encode_values(
    BinView* bins, Py_ssize_t column, const double* values, Py_ssize_t n, uint8_t* codes,
    Py_ssize_t stride, RangeUpdate update,
) noexcept nogil:
    cdef int32_t[BLOCK_ROWS] slots
    cdef double origin = bins.grid_origins[column], scale = bins.grid_scales[column]
    cdef Py_ssize_t i, step = bins.first_steps[column]
    for i in range(n):
        slots[i] = grid_slot(values[i], origin, scale)
    # The usual cases get a constant step, and so no inner loop.
    if step == 1:
        write_codes(bins, column, values, slots, n, codes, stride, update, 1)
    elif step == 2:
        write_codes(bins, column, values, slots, n, codes, stride, update, 2)
    else:
        write_codes(bins, column, values, slots, n, codes, stride, update, step)


cdef inline void write_codes(
    const BinView* bins, Py_ssize_t column, const double* values, const int32_t* slots,
    Py_ssize_t n, uint8_t* codes, Py_ssize_t stride, RangeUpdate update, Py_ssize_t step,
) noexcept nogil:
    cdef const double* edges = bins.edges + bins.starts[column]
    cdef double* lowest = bins.lowest + bins.starts[column]
    cdef double* highest = bins.highest + bins.starts[column]
    cdef const uint8_t* first_codes = grid_of(bins, column)
    cdef Py_ssize_t i, code
    cdef double value
    for i in range(n):
        value = values[i]
        code = search_edges(edges, first_codes[slots[i]], step, value)
        codes[i * stride] = code
        if update == OFTEN or update == SELDOM and (
            unlikely(value < lowest[code]) or unlikely(value > highest[code])
        ):
            lowest[code] = min(lowest[code], value)
            highest[code] = max(highest[code], value)


def encode_csc(by_column, bins, bint updates_ranges):
    """The codes of a CSC matrix's stored values, and the code of zero in each column."""
    cdef BinView view = view_bins(bins)
    cdef const int64_t[::1] starts = by_column.indptr.astype(np.int64)
    cdef const double[::1] values = by_column.data.astype(np.float64, copy=False)
    cdef Py_ssize_t column, start, stop, n_rows = by_column.shape[0]
    cdef double zero = 0.0
    cdef RangeUpdate update = OFTEN if updates_ranges else NEVER
    codes = np.empty(values.shape[0], dtype=np.uint8)
    zero_codes = np.empty(starts.shape[0] - 1, dtype=np.uint8)
    cdef uint8_t[::1] out = codes, zero_out = zero_codes
    with nogil:
        for column in range(zero_out.shape[0]):
            stop = starts[column + 1]
            for start from starts[column] <= start < stop by BLOCK_ROWS:
                encode_values(
                    &view, column, &values[start], min(BLOCK_ROWS, stop - start),
                    &out[start], 1, update,
                )
            encode_values(
                &view, column, &zero, 1, &zero_out[column], 1,
                update if stop - starts[column] < n_rows else NEVER,
            )
    return codes, zero_codes
