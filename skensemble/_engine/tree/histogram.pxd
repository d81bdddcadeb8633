# Summing a node's rows by bucket.
#
# entry   A row of the bag, with its weight in fixed point.
# lane    One of the sums kept for a set of rows. An entry adds its weight to its own
#         lane (its class, or lane 0 in regression), and an amount to each extra lane
#         (weight times target, or 1 to count rows).
# bucket  The rows of a node that share a code in one column.
# plane   One lane's sums for all buckets of one column.
#
# All sums are integers, so no order of adding or subtracting can change them.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from ..binning.bin_codes cimport MISSING, N_CODES
from ..common.portable cimport lowest_bit
from ..binning.dataset cimport Rows


cdef enum:
    PLANE = N_CODES + 8  # the padding keeps planes from aliasing in the cache
    GROUP = 8  # columns filled in one pass over the rows
    MASK_WORDS = N_CODES // 64
    WEIGHT_BITS = 52  # of the total weight, so that sums are exact as doubles too


cdef struct Entry:
    int64_t weight
    int32_t row
    int32_t lane


cdef struct Column:
    const uint8_t* codes
    Py_ssize_t stride


cdef struct Lanes:
    int n_own, n_extra
    int count  # the lane that counts rows, or -1
    int64_t* extras  # for each extra lane, an amount for each row of the table
    # If not 0, entries are those of `gradients.pxd`. The lanes are then weight, pull, its
    # square shifted down by so many bits, and count.
    int count_bits


cdef struct Planes:
    int64_t* sums  # [lane][column][PLANE]
    Py_ssize_t lane_stride


cdef struct Buckets:
    # The occupied buckets of one column, in the order in which they may be cut.
    Planes planes
    uint8_t[N_CODES] order
    int n  # not counting the missing values
    bint has_missing
    const double* lowest
    const double* highest


cdef inline int code_in(Column column, const Entry* entry) noexcept nogil:
    return column.codes[entry.row * column.stride]


cdef inline void mark(uint64_t* mask, Py_ssize_t code) noexcept nogil:
    mask[code >> 6] |= <uint64_t>1 << (code & 63)


cdef inline void add_rows(
    const Entry* entries, Py_ssize_t n, const Rows* rows, const int32_t* columns,
    Planes planes, int64_t sign, int64_t own_sign, const int64_t* amounts,
    int64_t* extra, uint64_t* masks, int width, bint has_extra, bint has_masks,
) noexcept nogil:
    """The innermost loop. Its last three arguments are constants once inlined."""
    cdef const uint8_t* table = rows.codes
    cdef const uint8_t* codes
    cdef Py_ssize_t[GROUP] offsets
    cdef Py_ssize_t i, code, stride = rows.n_columns
    cdef int64_t weight, amount = 0
    cdef int64_t* own
    cdef int j
    for j in range(width):
        offsets[j] = columns[j]
    for i in range(n):
        codes = table + entries[i].row * stride
        own = planes.sums + entries[i].lane * planes.lane_stride
        weight = entries[i].weight * own_sign
        if has_extra:
            amount = amounts[entries[i].row] * sign
        for j in range(width):
            code = codes[offsets[j]]
            own[j * PLANE + code] += weight
            if has_extra:
                extra[j * PLANE + code] += amount
            if has_masks:
                mark(masks + j * MASK_WORDS, code)


cdef inline void add_lanes(
    const Entry* entries, Py_ssize_t n, const Rows* rows, const Lanes* lanes,
    const int32_t* columns, Planes planes, int64_t sign, uint64_t* masks, int width,
    bint has_masks,
) noexcept nogil:
    cdef int lane
    if lanes.n_extra == 0:
        add_rows(
            entries, n, rows, columns, planes, sign, sign, NULL, NULL, masks,
            width, False, has_masks,
        )
    for lane in range(lanes.n_extra):
        add_rows(
            entries, n, rows, columns, planes, sign, sign if lane == 0 else 0,
            lanes.extras + lane * rows.n_rows,
            planes.sums + (lanes.n_own + lane) * planes.lane_stride, masks,
            width, True, has_masks,
        )


cdef inline void fill(
    const Entry* entries, Py_ssize_t n, const Rows* rows, const Lanes* lanes,
    const int32_t* columns, int width, Planes planes, int64_t sign, uint64_t* masks,
    bint has_masks,
) noexcept nogil:
    """Add (or with sign -1 remove) rows in up to GROUP columns, and mark buckets."""
    if width == 1:
        add_lanes(entries, n, rows, lanes, columns, planes, sign, masks, 1, has_masks)
    elif width == 2:
        add_lanes(entries, n, rows, lanes, columns, planes, sign, masks, 2, has_masks)
    elif width == 3:
        add_lanes(entries, n, rows, lanes, columns, planes, sign, masks, 3, has_masks)
    elif width == 4:
        add_lanes(entries, n, rows, lanes, columns, planes, sign, masks, 4, has_masks)
    elif width == 5:
        add_lanes(entries, n, rows, lanes, columns, planes, sign, masks, 5, has_masks)
    elif width == 6:
        add_lanes(entries, n, rows, lanes, columns, planes, sign, masks, 6, has_masks)
    elif width == 7:
        add_lanes(entries, n, rows, lanes, columns, planes, sign, masks, 7, has_masks)
    else:
        add_lanes(entries, n, rows, lanes, columns, planes, sign, masks, 8, has_masks)


cdef inline void add_entry(
    const Entry* entry, const Rows* rows, const Lanes* lanes, int64_t* sums,
    Py_ssize_t lane_stride,
) noexcept nogil:
    cdef int lane
    sums[entry.lane * lane_stride] += entry.weight
    for lane in range(lanes.n_extra):
        sums[(lanes.n_own + lane) * lane_stride] += (
            lanes.extras[lane * rows.n_rows + entry.row]
        )


cdef inline void list_marked(Buckets* buckets, uint64_t* mask) noexcept nogil:
    """List the buckets of a mask, and clear it."""
    cdef uint64_t word
    cdef int block, n = 0
    buckets.has_missing = mask[MASK_WORDS - 1] >> 63
    for block in range(MASK_WORDS):
        word = mask[block]
        mask[block] = 0
        while word:
            buckets.order[n] = 64 * block + lowest_bit(word)
            n += 1
            word &= word - 1
    buckets.n = n - buckets.has_missing


cdef inline void list_filled(
    Buckets* buckets, int n_bins, const int32_t* own_lanes, int n_own
) noexcept nogil:
    """List the buckets that hold any weight. For many rows this beats marking."""
    cdef int64_t[N_CODES] merged
    cdef const int64_t* filled = NULL
    cdef const int64_t* plane
    cdef int lane, code, n = 0
    buckets.has_missing = False
    for lane in range(n_own):
        plane = buckets.planes.sums + own_lanes[lane] * buckets.planes.lane_stride
        buckets.has_missing |= plane[MISSING] != 0
        if filled:
            for code in range(n_bins):
                merged[code] = filled[code] | plane[code]
            plane = merged
        filled = plane
    for code in range(n_bins):
        buckets.order[n] = code
        n += filled[code] != 0
    buckets.n = n
