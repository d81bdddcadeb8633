# Measuring a query against a block of points, and keeping its nearest ones.
from libc.math cimport INFINITY, fabs
from libc.stdint cimport UINT32_MAX, uint32_t, uint64_t
from libc.string cimport memcpy

from ..common.portable cimport VECTORIZES_OUTER_LOOPS, lowest_bit, prefetch


cdef enum:
    BLOCK = 64


cdef enum Metric:
    SQUARES
    CAPPED_SQUARES  # no dimension counts for more than its cap
    MANHATTAN


cdef inline float term(float gap, float cap, Metric metric) noexcept nogil:
    if metric == MANHATTAN:
        return fabs(gap)
    return min(gap * gap, cap) if metric == CAPPED_SQUARES else gap * gap


cdef inline float term_to_range(
    float value, float low, float high, float cap, Metric metric
) noexcept nogil:
    return term(value - min(max(value, low), high), cap, metric)


cdef struct PointBlock:
    const float* points  # [dimension][BLOCK]
    const uint32_t* ranks
    uint32_t lowest_rank
    const float* low
    const float* high
    int n


cdef struct NeighborLists:
    # For each query of a block, its k nearest so far, nearest first.
    uint64_t* keys  # a distance's bits, which sort as it does, and then the rank
    float[BLOCK] radii  # the distance of the last of the k
    uint32_t[BLOCK] last_ranks
    int k
    const float* caps
    Metric metric
    const float* upcoming  # the points of the next block, to prefetch


cdef inline void measure(
    PointBlock queries, Py_ssize_t query, PointBlock block, Py_ssize_t n_dimensions,
    NeighborLists* found,
) noexcept nogil:
    # Each call gets a constant metric, and so loops of its own.
    if found.metric == SQUARES:
        measure_by(queries, query, block, n_dimensions, found, SQUARES)
    elif found.metric == CAPPED_SQUARES:
        measure_by(queries, query, block, n_dimensions, found, CAPPED_SQUARES)
    else:
        measure_by(queries, query, block, n_dimensions, found, MANHATTAN)


cdef inline void search_block(
    PointBlock queries, PointBlock block, Py_ssize_t n_dimensions, NeighborLists* found
) noexcept nogil:
    if found.metric == SQUARES:
        search_block_by(queries, block, n_dimensions, found, SQUARES)
    elif found.metric == CAPPED_SQUARES:
        search_block_by(queries, block, n_dimensions, found, CAPPED_SQUARES)
    else:
        search_block_by(queries, block, n_dimensions, found, MANHATTAN)


cdef inline void search_block_by(
    PointBlock queries, PointBlock block, Py_ssize_t n_dimensions, NeighborLists* found,
    Metric metric,
) noexcept nogil:
    cdef const float* caps = found.caps
    cdef float[BLOCK] gaps
    cdef Py_ssize_t query, i, dimension
    cdef uint64_t near
    for i in range(BLOCK):
        gaps[i] = 0.0
    for dimension in range(n_dimensions):
        for i in range(BLOCK):
            gaps[i] += term_to_range(
                queries.points[dimension * BLOCK + i], block.low[dimension],
                block.high[dimension], caps[dimension], metric,
            )

    near = where_preceding_last(gaps, block.lowest_rank, found)
    while near:
        query = lowest_bit(near)
        near &= near - 1
        for i in range(0, n_dimensions, 16):
            prefetch(found.upcoming + query * n_dimensions + i)
        measure_by(queries, query, block, n_dimensions, found, metric)


cdef inline void measure_by(
    PointBlock queries, Py_ssize_t query, PointBlock block, Py_ssize_t n_dimensions,
    NeighborLists* found, Metric metric,
) noexcept nogil:
    """Enter a block's points in one query's list, if they are near enough."""
    cdef float[BLOCK] distances
    cdef uint64_t* keys = found.keys + query * found.k
    cdef uint64_t closer
    cdef Py_ssize_t i
    compute_distances(
        block.points, queries.points + query, n_dimensions, distances, found.caps, metric
    )
    if not any_within(distances, found.radii[query]):
        return
    closer = where_preceding(
        distances, block.ranks, found.radii[query], found.last_ranks[query]
    )
    closer &= ~<uint64_t>0 >> (BLOCK - block.n)
    while closer:
        i = lowest_bit(closer)
        closer &= closer - 1
        insert(keys, found.k, key_of(distances[i], block.ranks[i]))
    found.radii[query] = distance_of(keys[found.k - 1])
    found.last_ranks[query] = <uint32_t>keys[found.k - 1]


cdef inline bint precedes(
    float value, uint32_t rank, float other, uint32_t other_rank
) noexcept nogil:
    return (value < other) | ((value == other) & (rank < other_rank))


cdef inline bint any_within(const float* values, float limit) noexcept nogil:
    cdef int i, count = 0
    for i in range(BLOCK):
        count += values[i] <= limit
    return count != 0


cdef inline uint64_t where_preceding(
    const float* values, const uint32_t* ranks, float limit, uint32_t rank
) noexcept nogil:
    """A bit for each point of a block."""
    cdef uint32_t[BLOCK] flags
    cdef int i
    for i in range(BLOCK):
        flags[i] = precedes(values[i], ranks[i], limit, rank)
    return to_bits(flags)


cdef inline uint64_t where_preceding_last(
    const float* gaps, uint32_t rank, const NeighborLists* found
) noexcept nogil:
    """A bit for each query whose list a point at that gap, of that rank, would enter."""
    cdef uint32_t[BLOCK] flags
    cdef int i
    for i in range(BLOCK):
        flags[i] = precedes(gaps[i], rank, found.radii[i], found.last_ranks[i])
    return to_bits(flags)


cdef inline uint64_t to_bits(const uint32_t* flags) noexcept nogil:
    cdef uint32_t low = 0, high = 0
    cdef int i
    for i in range(32):
        low |= flags[i] << i
        high |= flags[32 + i] << i
    return <uint64_t>high << 32 | low


cdef inline void compute_distances(
    const float* points, const float* query, Py_ssize_t n_dimensions, float* distances,
    const float* caps, Metric metric,
) noexcept nogil:
    # Two orders of the same sums. In each, a compiler vectorises over i, and keeps the
    # sums in registers.
    cdef float[4] sums
    cdef float[BLOCK] all_sums
    cdef Py_ssize_t i, dimension, quarter
    cdef float gap
    if not VECTORIZES_OUTER_LOOPS:
        for i in range(BLOCK):
            all_sums[i] = 0.0
        for dimension in range(n_dimensions):
            for i in range(BLOCK):
                gap = points[dimension * BLOCK + i] - query[dimension * BLOCK]
                all_sums[i] += term(gap, caps[dimension], metric)
        for i in range(BLOCK):
            distances[i] = all_sums[i]
        return
    for i in range(BLOCK // 4):
        for quarter in range(4):
            sums[quarter] = 0.0
        dimension = 0
        while True:
            for quarter in range(4):
                gap = (
                    points[dimension * BLOCK + quarter * (BLOCK // 4) + i]
                    - query[dimension * BLOCK]
                )
                sums[quarter] += term(gap, caps[dimension], metric)
            dimension += 1
            if dimension >= n_dimensions:
                break
        for quarter in range(4):
            distances[quarter * (BLOCK // 4) + i] = sums[quarter]


cdef inline void clear(NeighborLists* found, int n_queries) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(<Py_ssize_t>n_queries * found.k):
        found.keys[i] = key_of(INFINITY, UINT32_MAX)
    for i in range(BLOCK):
        found.radii[i] = INFINITY if i < n_queries else -1.0
        found.last_ranks[i] = UINT32_MAX


cdef inline uint64_t key_of(float distance, uint32_t rank) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &distance, sizeof(float))
    return <uint64_t>bits << 32 | rank


cdef inline float distance_of(uint64_t key) noexcept nogil:
    cdef uint32_t bits = key >> 32
    cdef float distance
    memcpy(&distance, &bits, sizeof(float))
    return distance


cdef inline void insert(uint64_t* keys, int k, uint64_t key) noexcept nogil:
    cdef int place = k - 1
    if key >= keys[place]:
        return
    while place and keys[place - 1] > key:
        keys[place] = keys[place - 1]
        place -= 1
    keys[place] = key
