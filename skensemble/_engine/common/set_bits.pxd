# Listing the set bits of a bit mask.
from libc.stdint cimport int32_t, uint8_t, uint64_t

from .portable cimport count_set_bits, lowest_bit

ctypedef fused Position:
    uint8_t
    int32_t


cdef enum:
    BITS_AT_ONCE = 4  # a list needs room for this many more positions than it will hold


cdef inline Py_ssize_t list_set_bits(
    const uint64_t* words, Py_ssize_t n_words, Position* positions
) noexcept nogil:
    """Write the positions of the set bits in ascending order, and return their number."""
    cdef Py_ssize_t index, j, n = 0
    cdef Position* out
    cdef uint64_t word
    for index in range(n_words):
        word, out = words[index], positions + n
        n += count_set_bits(word)
        # Writing a few positions too many is cheaper than mispredicting the last one.
        while True:
            for j in range(BITS_AT_ONCE):
                out[j] = 64 * index + lowest_bit(word | <uint64_t>1 << 63)
                word &= word - 1
            out += BITS_AT_ONCE
            if not word:
                break
    return n
