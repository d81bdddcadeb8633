from libc.stdint cimport int64_t, uint64_t


cdef extern from "portable.h" nogil:
    # The return type of a hot function that is built for each vector width.
    ctypedef void vectorized "VECTORIZED_VOID"

    int count_bits(uint64_t word)
    int lowest_bit(uint64_t word)
    void prefetch(const void* address)
    bint rarely(bint condition)

    ctypedef struct EightSums:
        pass

    void add_where_below(
        EightSums* sums, uint64_t word, const int64_t* limits, uint64_t amount
    )
