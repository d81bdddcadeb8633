# Converting gradients to fixed point. In gradient boosting a sample's `weight` is its
# Hessian, and its `stat` field holds its negative gradient.
from libc.math cimport fabs, frexp, ldexp
from libc.stdint cimport int32_t, int64_t

from ..common.ordered_sums cimport ordered_sum
from ..common.portable cimport bits_of, from_bits, pack_row_and_stat, round_to_int
from ..common.thread_pool cimport CHUNK_ROWS
from ..tree.histogram cimport WeightedSample
from ..tree.search_state cimport SearchState
from .row_partition cimport RowPartition, sum_partition


cdef enum:
    GRADIENT_BITS = 30  # of one row
    SUM_BITS = 50


cdef struct BlockTotals:
    double neg_gradients, hessians, max_gradient


cdef struct GradientTask:
    const double* neg_gradients
    const double* hessians
    const int32_t* rows  # of the bag, or NULL for all
    const double* weights  # of the bag's rows, or NULL if all are 1
    Py_ssize_t n
    # Per block, so that sums do not depend on the number of threads.
    BlockTotals* block_totals
    double gradient_scale, hessian_scale
    RowPartition* partitions  # of the root
    const SearchState* search


cdef inline Py_ssize_t count_blocks(Py_ssize_t n_rows) noexcept nogil:
    return (n_rows + CHUNK_ROWS - 1) // CHUNK_ROWS


cdef inline const double* block_of(
    const GradientTask* gradients, const double* values, Py_ssize_t start, Py_ssize_t n,
    double* buffer,
) noexcept nogil:
    """The weighted values of some of the bag's rows."""
    cdef Py_ssize_t i
    cdef const double* result = values + start
    if gradients.rows:
        for i in range(n):
            buffer[i] = values[gradients.rows[start + i]]
        result = buffer
    if gradients.weights:
        for i in range(n):
            buffer[i] = result[i] * gradients.weights[start + i]
        result = buffer
    return result


cdef inline void sum_blocks(GradientTask* gradients, int part, int n_parts) noexcept nogil:
    cdef double[CHUNK_ROWS] buffer
    cdef const double* values
    cdef int64_t largest
    cdef Py_ssize_t block, start, i, n, n_blocks = count_blocks(gradients.n)
    for block from part <= block < n_blocks by n_parts:
        start = block * CHUNK_ROWS
        n, largest = min(CHUNK_ROWS, gradients.n - start), 0
        values = block_of(gradients, gradients.hessians, start, n, buffer)
        gradients.block_totals[block].hessians = ordered_sum(values, n)
        values = block_of(gradients, gradients.neg_gradients, start, n, buffer)
        for i in range(n):
            buffer[i] = fabs(values[i])
            largest = max(bits_of(buffer[i]), largest)
        gradients.block_totals[block].neg_gradients = ordered_sum(buffer, n)
        gradients.block_totals[block].max_gradient = from_bits(largest)


cdef inline double scale_to(int n_bits, double amount) noexcept nogil:
    """The largest power of two that keeps the amount within so many bits."""
    cdef int exponent
    frexp(amount, &exponent)
    return ldexp(1.0, min(n_bits - exponent, 1000))


cdef inline void choose_scales(GradientTask* gradients, int count_bits) noexcept nogil:
    """Choose the fixed-point scales. The Hessian must leave `count_bits` bits free."""
    cdef BlockTotals total = BlockTotals(0.0, 0.0, 0.0)
    cdef Py_ssize_t block
    for block in range(count_blocks(gradients.n)):
        total.neg_gradients += gradients.block_totals[block].neg_gradients
        total.hessians += gradients.block_totals[block].hessians
        total.max_gradient = max(
            total.max_gradient, gradients.block_totals[block].max_gradient
        )
    gradients.gradient_scale = min(
        scale_to(GRADIENT_BITS, total.max_gradient), scale_to(SUM_BITS, total.neg_gradients)
    )
    gradients.hessian_scale = scale_to(min(SUM_BITS, 62 - count_bits), total.hessians)


cdef inline void quantize_blocks(
    GradientTask* gradients, int part, int n_parts
) noexcept nogil:
    cdef double[CHUNK_ROWS] gradient_buffer, hessian_buffer
    cdef double gradient_scale = gradients.gradient_scale
    cdef double hessian_scale = gradients.hessian_scale
    cdef const double* neg_gradients
    cdef const double* hessians
    cdef WeightedSample* samples = gradients.partitions[part].samples
    cdef Py_ssize_t block, start, i, n, n_blocks = count_blocks(gradients.n)
    for block from part <= block < n_blocks by n_parts:
        start = block * CHUNK_ROWS
        n = min(CHUNK_ROWS, gradients.n - start)
        neg_gradients = block_of(
            gradients, gradients.neg_gradients, start, n, gradient_buffer
        )
        hessians = block_of(gradients, gradients.hessians, start, n, hessian_buffer)
        for i in range(n):
            (<int64_t*>samples)[2 * i] = max(round_to_int(hessians[i] * hessian_scale), 1)
            (<int64_t*>samples)[2 * i + 1] = pack_row_and_stat(
                start + i, round_to_int(neg_gradients[i] * gradient_scale)
            )
        if gradients.rows:
            for i in range(n):
                samples[i].row = gradients.rows[start + i]
        samples += n
    sum_partition(gradients.search, gradients.partitions + part)
