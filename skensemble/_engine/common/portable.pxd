from libc.stdint cimport int64_t, uint64_t
from libcpp.atomic cimport atomic

ctypedef void (*TaskFunction)(void* job, int part, int n_parts) noexcept nogil


cdef extern from "portable.h" nogil:
    # `run_vectorized(function, *arguments)` calls an inline function that returns void,
    # compiled for the widest vectors that the processor has. C++ checks the arguments.
    void run_vectorized "RUN_VECTORIZED"(...)
    TaskFunction vectorized "VECTORIZED"(TaskFunction task)  # the same for a thread pool

    const bint VECTORIZES_OUTER_LOOPS

    int count_set_bits(uint64_t word)
    int lowest_bit(uint64_t word)
    void prefetch(const void* address)
    bint unlikely "UNLIKELY"(bint condition)
    void keep_scalar(int64_t integer)

    void advise_huge_pages(void* start, size_t size)

    cdef cppclass Waiters:
        void wait(const atomic[int]& counter, int seen, int64_t n_waits)
        void wake()

    ctypedef struct CodeVector:
        pass

    ctypedef struct SumVector:
        pass

    ctypedef struct SumPair:
        pass

    SumPair make_pair "make_pair_of"(int64_t first, int64_t second)
    SumPair add_pairs(SumPair first, SumPair second)
    void add_pair_at(SumPair* pairs, int64_t index, SumPair pair)
    int64_t pair_at "sum_at"(SumPair pair, int index)

    int64_t bits_of(double number)
    double from_bits(int64_t bits)
    int64_t round_to_int(double number)
    double int_to_double(int64_t integer)
    int64_t pack_row_and_stat(int64_t row, int64_t stat)

    CodeVector to_codes(uint64_t word)
    uint64_t to_word(CodeVector codes)
    CodeVector min_codes(CodeVector first, CodeVector second)
    CodeVector max_codes(CodeVector first, CodeVector second)
    SumVector make_sums(int64_t first, int64_t second, int64_t third, int64_t fourth)
    int64_t sum_at(SumVector sums, int index)
    SumVector add_where_below(
        SumVector sums, uint64_t word, SumVector limits, uint64_t amount
    )
