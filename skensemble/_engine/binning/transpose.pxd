# Transposing a matrix of bytes.
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy


cdef enum:
    TILE = 256


cdef inline void transpose_bytes(
    const uint8_t* source, Py_ssize_t n_rows, Py_ssize_t n_columns, uint8_t* target,
    int part, int n_parts,
) noexcept nogil:
    """Transpose one thread's share of the tiles."""
    cdef Py_ssize_t tile, top, left, row, column, bottom, right
    cdef Py_ssize_t n_across = (n_columns + TILE - 1) // TILE
    cdef Py_ssize_t n_tiles = (n_rows + TILE - 1) // TILE * n_across
    for tile in range(n_tiles * part // n_parts, n_tiles * (part + 1) // n_parts):
        top, left = tile // n_across * TILE, tile % n_across * TILE
        bottom, right = min(top + TILE, n_rows), min(left + TILE, n_columns)
        for column from left <= column < right & ~7 by 8:
            for row from top <= row < bottom & ~7 by 8:
                transpose_square(
                    source + row * n_columns + column, n_columns,
                    target + column * n_rows + row, n_rows,
                )
        for column in range(left, right):
            for row in range(bottom & ~7 if column < right & ~7 else top, bottom):
                target[column * n_rows + row] = source[row * n_columns + column]


cdef inline void transpose_square(
    const uint8_t* source, Py_ssize_t source_stride, uint8_t* target, Py_ssize_t stride
) noexcept nogil:
    """Transpose 8 by 8 bytes, by swapping squares of 4, 2 and 1 between words."""
    cdef uint64_t[8] words
    cdef int i
    for i in range(8):
        memcpy(&words[i], source + i * source_stride, 8)
    swap_squares(words, 4, 32, 0x00000000FFFFFFFFULL)
    swap_squares(words, 2, 16, 0x0000FFFF0000FFFFULL)
    swap_squares(words, 1, 8, 0x00FF00FF00FF00FFULL)
    for i in range(8):
        memcpy(target + i * stride, &words[i], 8)


cdef inline void swap_squares(
    uint64_t* words, int size, int shift, uint64_t mask
) noexcept nogil:
    cdef uint64_t swapped
    cdef int i
    for i in range(8):
        if not i & size:
            swapped = (words[i] >> shift ^ words[i + size]) & mask
            words[i] ^= swapped << shift
            words[i + size] ^= swapped
