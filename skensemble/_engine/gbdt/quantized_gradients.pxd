# The entries of a Newton tree. An entry's weight is its row's Hessian, and in place of a
# lane it holds the row's pull, which is the negative gradient. Both are in fixed point.
from libc.math cimport fabs, frexp, ldexp
from libc.stdint cimport int32_t, int64_t

from ..tree.histogram cimport Entry
from ..common.portable cimport bits_of, from_bits, row_and_lane, to_whole
from ..tree.search_state cimport Search
from .row_partition cimport Shard, sum_shard
from ..common.ordered_sums cimport ordered_sum
from ..common.thread_pool cimport OWNED_ROWS


cdef enum:
    PULL_BITS = 30  # of one row
    SUM_BITS = 50


cdef struct Extent:
    double pulls, curvatures, largest_pull


cdef struct Gradients:
    const double* pulls
    const double* curvatures
    const int32_t* rows  # of the bag, or NULL for all
    const double* weights  # of the bag's rows, or NULL if all are 1
    Py_ssize_t n
    Extent* extents  # of each block, so that threads cannot change a sum
    double pull_scale, curvature_scale
    Shard* shards  # of the root
    const Search* search


cdef inline Py_ssize_t count_blocks(Py_ssize_t n_rows) noexcept nogil:
    return (n_rows + OWNED_ROWS - 1) // OWNED_ROWS


cdef inline const double* block_of(
    const Gradients* bag, const double* values, Py_ssize_t start, Py_ssize_t n,
    double* room,
) noexcept nogil:
    """The weighted values of some of the bag's rows."""
    cdef Py_ssize_t i
    cdef const double* own = values + start
    if bag.rows:
        for i in range(n):
            room[i] = values[bag.rows[start + i]]
        own = room
    if bag.weights:
        for i in range(n):
            room[i] = own[i] * bag.weights[start + i]
        own = room
    return own


cdef inline void measure_blocks(Gradients* bag, int part, int n_parts) noexcept nogil:
    cdef double[OWNED_ROWS] room
    cdef const double* values
    cdef int64_t largest
    cdef Py_ssize_t block, start, i, n, n_blocks = count_blocks(bag.n)
    for block from part <= block < n_blocks by n_parts:
        start = block * OWNED_ROWS
        n, largest = min(OWNED_ROWS, bag.n - start), 0
        values = block_of(bag, bag.curvatures, start, n, room)
        bag.extents[block].curvatures = ordered_sum(values, n)
        values = block_of(bag, bag.pulls, start, n, room)
        for i in range(n):
            room[i] = fabs(values[i])
            largest = max(bits_of(room[i]), largest)
        bag.extents[block].pulls = ordered_sum(room, n)
        bag.extents[block].largest_pull = from_bits(largest)


cdef inline double scale_to(int n_bits, double amount) noexcept nogil:
    """The largest power of two that keeps the amount within so many bits."""
    cdef int exponent
    frexp(amount, &exponent)
    return ldexp(1.0, min(n_bits - exponent, 1000))


cdef inline void choose_scales(Gradients* bag, int count_bits) noexcept nogil:
    """The sum of the weights must leave room in its word for the count of the rows."""
    cdef Extent whole = Extent(0.0, 0.0, 0.0)
    cdef Py_ssize_t block
    for block in range(count_blocks(bag.n)):
        whole.pulls += bag.extents[block].pulls
        whole.curvatures += bag.extents[block].curvatures
        whole.largest_pull = max(whole.largest_pull, bag.extents[block].largest_pull)
    bag.pull_scale = min(
        scale_to(PULL_BITS, whole.largest_pull), scale_to(SUM_BITS, whole.pulls)
    )
    bag.curvature_scale = scale_to(min(SUM_BITS, 62 - count_bits), whole.curvatures)


cdef inline void write_blocks(Gradients* bag, int part, int n_parts) noexcept nogil:
    cdef double[OWNED_ROWS] pull_room, curvature_room
    cdef double pull_scale = bag.pull_scale, curvature_scale = bag.curvature_scale
    cdef const double* pulls
    cdef const double* curvatures
    cdef Entry* entries = bag.shards[part].entries
    cdef Py_ssize_t block, start, i, n, n_blocks = count_blocks(bag.n)
    for block from part <= block < n_blocks by n_parts:
        start = block * OWNED_ROWS
        n = min(OWNED_ROWS, bag.n - start)
        pulls = block_of(bag, bag.pulls, start, n, pull_room)
        curvatures = block_of(bag, bag.curvatures, start, n, curvature_room)
        for i in range(n):
            (<int64_t*>entries)[2 * i] = max(to_whole(curvatures[i] * curvature_scale), 1)
            (<int64_t*>entries)[2 * i + 1] = row_and_lane(
                start + i, to_whole(pulls[i] * pull_scale)
            )
        for i in range(n if bag.rows else 0):
            entries[i].row = bag.rows[start + i]
        entries += n
    sum_shard(bag.search, bag.shards + part)
