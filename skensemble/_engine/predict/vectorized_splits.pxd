# Applying the upper splits of a tree to all rows of a page, as operations on row sets.
#
# The nodes at which these splits end are numbered from left to right, and such a number is
# a row's *node id*. Split k lies between the ids k - 1 and k, and `from_id[k]` is the set
# of rows whose id is at least k. If the split's subtree spans first to stop - 1, then
#
#   from_id[k] = from_id[first] & goes_right | from_id[stop]
#
# Bit b of a row's id flips at each multiple of 2**b that the id reaches, so the rows that
# have this bit are an exclusive or of those sets.
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from ..binning.transpose cimport swap_squares
from ..common.portable cimport keep_scalar, lowest_bit
from .column_page cimport PAGE_ROWS
from .row_sets cimport SET_BYTES, SET_WORDS


cdef enum:
    ID_BITS = 12
    MAX_VECTOR_SPLITS = (1 << ID_BITS) - 1


cdef struct VectorSplit:
    # All are offsets in words. These are of a page's sets; see `row_sets.pxd`.
    int32_t[2] high  # for X without missing values, and with them
    int32_t low
    uint16_t own, first, stop  # in `from_id`


cdef inline void unite_levels(
    const int32_t* items, const int32_t* end, uint64_t* sets
) noexcept nogil:
    """Write the rows that each split on a category sends right.

    The items of a split are where to write, a number of sets, and their offsets.
    """
    cdef uint64_t[SET_WORDS] rows
    cdef Py_ssize_t k, i
    while items < end:
        for i in range(SET_WORDS):
            rows[i] = 0
        for k in range(items[1]):
            for i in range(SET_WORDS):
                rows[i] ^= (sets + items[2 + k])[i]
        for i in range(SET_WORDS):
            (sets + items[0])[i] = rows[i]
        items += 2 + items[1]


cdef inline void clear_sets(
    uint64_t* sets, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    while start < stop:
        memset(sets + start * SET_WORDS, 0, SET_BYTES)
        start += 1
        keep_scalar(start)  # or the loop becomes a slow string instruction


cdef inline void apply_splits(
    const VectorSplit* splits, Py_ssize_t n_splits, const uint64_t* sets, bint has_missing,
    uint64_t* from_id,
) noexcept nogil:
    cdef uint64_t[SET_WORDS] rows
    cdef const uint64_t* high
    cdef const uint64_t* low
    cdef Py_ssize_t k, i
    memset(from_id, 255, SET_BYTES)
    # `read_ids` takes eight sets at a time.
    clear_sets(from_id, n_splits + 1, (n_splits | 7) + 2)
    for k in range(n_splits):
        high, low = sets + splits[k].high[has_missing], sets + splits[k].low
        for i in range(SET_WORDS):
            rows[i] = (from_id + splits[k].stop)[i] | (from_id + splits[k].first)[i] & (
                high[SET_WORDS + i] | high[i] & low[i]
            )
        for i in range(SET_WORDS):
            (from_id + splits[k].own)[i] = rows[i]


cdef inline void read_ids(
    const uint64_t* from_id, Py_ssize_t n_splits, uint16_t* ids
) noexcept nogil:
    # At first `bits[b]` covers only the odd multiples of 2**b. The loops are over bytes,
    # because GCC unrolls those over words and then fails to vectorise them.
    cdef uint64_t[2 * 8 * SET_WORDS] words
    cdef uint8_t* bits = <uint8_t*>words
    cdef const uint8_t* sets
    cdef Py_ssize_t start, i, bit
    clear_sets(words, 0, 16 if n_splits >= 256 else 8)
    for start from 0 <= start < n_splits by 8:
        sets = <const uint8_t*>from_id + start * SET_BYTES
        bit = lowest_bit(start + 8)
        for i in range(SET_BYTES):
            bits[i] ^= (
                sets[SET_BYTES + i] ^ sets[3 * SET_BYTES + i] ^ sets[5 * SET_BYTES + i]
                ^ sets[7 * SET_BYTES + i]
            )
            bits[SET_BYTES + i] ^= sets[2 * SET_BYTES + i] ^ sets[6 * SET_BYTES + i]
            bits[2 * SET_BYTES + i] ^= sets[4 * SET_BYTES + i]
        for i in range(SET_BYTES):
            bits[bit * SET_BYTES + i] ^= sets[8 * SET_BYTES + i]
    for bit in range(ID_BITS - 2 if n_splits >= 256 else 6, -1, -1):
        for i in range(SET_BYTES):
            bits[bit * SET_BYTES + i] ^= bits[(bit + 1) * SET_BYTES + i]
    sets_to_bytes(words)
    if n_splits < 256:
        for i in range(PAGE_ROWS):
            ids[i] = bits[i]
    else:
        sets_to_bytes(words + 8 * SET_WORDS)
        for i in range(PAGE_ROWS):
            ids[i] = bits[i] | bits[PAGE_ROWS + i] << 8


cdef inline void sets_to_bytes(uint64_t* sets) noexcept nogil:
    """Turn eight sets into a byte for each row, with a bit for each set."""
    cdef uint64_t[8] words
    cdef int i, k
    for i in range(SET_WORDS):
        for k in range(8):
            words[k] = sets[k * SET_WORDS + i]
        swap_squares(words, 4, 4, 0x0F0F0F0F0F0F0F0FULL)
        swap_squares(words, 2, 2, 0x3333333333333333ULL)
        swap_squares(words, 1, 1, 0x5555555555555555ULL)
        for k in range(8):
            sets[k * SET_WORDS + i] = words[k]
