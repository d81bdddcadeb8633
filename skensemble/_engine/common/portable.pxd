from libc.stdint cimport int64_t, uint64_t


cdef extern from "portable.h" nogil:
    # The return type of a hot function that is built for each vector width.
    ctypedef void vectorized "VECTORIZED_VOID"

    int count_bits(uint64_t word)
    int lowest_bit(uint64_t word)
    void prefetch(const void* address)
    bint rarely(bint condition)
    void keep_loop_order()

    void relax(int64_t n_waits)
    void advise_huge_pages(void* start, size_t size)

    ctypedef struct Codes:
        pass

    ctypedef struct Sums:
        pass

    ctypedef struct Pair:
        pass

    Pair make_pair "make_pair_of"(int64_t first, int64_t second)
    Pair add_pairs(Pair first, Pair second)
    void add_pair_at(Pair* pairs, int64_t place, Pair pair)
    int64_t pair_at "sum_at"(Pair pair, int place)

    int64_t bits_of(double number)
    double from_bits(int64_t bits)
    int64_t to_whole(double number)
    double from_whole(int64_t whole)
    int64_t row_and_lane(int64_t row, int64_t lane)

    Codes to_codes(uint64_t word)
    uint64_t to_word(Codes codes)
    Codes least_codes(Codes first, Codes second)
    Codes greatest_codes(Codes first, Codes second)
    Sums make_sums(int64_t first, int64_t second, int64_t third, int64_t fourth)
    int64_t sum_at(Sums sums, int place)
    Sums add_where_below(Sums sums, uint64_t word, Sums limits, uint64_t amount)
