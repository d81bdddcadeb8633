"""Nearest neighbours, exact or approximate.

Points are sorted into the leaves of a k-d tree, called blocks. In the exact search, a
block of queries visits the blocks of points from near to far, skips those that its
bounding boxes rule out, and measures the rest with vector instructions. So it prunes
where the data has few dimensions, and costs no more than brute force where it has many.

The approximate search is best bin first (Beis and Lowe, 1997): each query visits the
blocks from near to far, and stops after a given number.

Equal values are ordered by their points' ranks, so no result depends on how a C++
library sorts. The ranks scramble the rows, or a sorted table would bias the ties.
"""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs
from libc.stdint cimport UINT32_MAX, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport copy, max_element, nth_element, sort
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue
from libcpp.vector cimport vector

from ..common.portable cimport VECTORIZES_OUTER_LOOPS, lowest_bit, prefetch, run_vectorized

import numpy as np

from ..common.cancellation import raise_if_cancelled

ctypedef pair[float, uint32_t] KeyedPoint


cdef enum:
    BLOCK = 64
    SPREAD_SAMPLE = 32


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


cdef inline uint32_t rank_of(uint32_t row) noexcept nogil:
    return row * 2654435761U  # Fibonacci hashing


cdef inline uint32_t row_of(uint32_t rank) noexcept nogil:
    return rank * 244002641U  # the inverse, modulo 2**32


def tie_ranks(uint32_t n_points):
    """Of two points at one distance, that of the lower rank counts as the nearer."""
    return np.arange(n_points, dtype=np.uint32) * np.uint32(rank_of(1))


cdef struct Node:
    # Nodes are numbered as they are made. A leaf has `dimension` -1 and its block in
    # `right`. The left child of any other node is the next node.
    int dimension
    uint32_t right
    float low, high  # the range that the splits above leave in this dimension
    float left_high, right_low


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


@cython.final
cdef class NeighborIndex:
    """Finite points, sorted into blocks. Nominal dimensions hold widely spaced levels."""

    cdef Py_ssize_t n_points, n_dimensions, n_blocks
    cdef vector[float] points, low, high, caps
    cdef vector[uint32_t] ranks, lowest_ranks
    cdef vector[Node] nodes
    # These serve to build the tree.
    cdef vector[KeyedPoint] order, scratch
    cdef vector[float] node_low, node_high

    def __init__(self, const float[:, ::1] points, is_nominal):
        cdef Py_ssize_t i, block, dimension, offset
        cdef float value
        self.n_points, self.n_dimensions = points.shape[0], points.shape[1]
        self.n_blocks = (self.n_points + BLOCK - 1) // BLOCK
        self.caps = np.where(is_nominal, 1.0, np.inf).tolist()
        with nogil:
            self.order.resize(self.n_points)
            self.scratch.resize(self.n_points)
            self.nodes.reserve(2 * self.n_blocks)
            self.node_low.resize(self.n_dimensions, -INFINITY)
            self.node_high.resize(self.n_dimensions, INFINITY)
            for i in range(self.n_points):
                self.order[i].second = rank_of(i)
            self.build_tree(&points[0, 0], 0, self.n_points)
            self.ranks.resize(self.n_blocks * BLOCK)
            self.lowest_ranks.resize(self.n_blocks, UINT32_MAX)
            self.points.resize(self.n_blocks * BLOCK * self.n_dimensions)
            self.low.resize(self.n_blocks * self.n_dimensions, INFINITY)
            self.high.resize(self.n_blocks * self.n_dimensions, -INFINITY)
            for i in range(self.n_blocks * BLOCK):
                block = i // BLOCK
                self.ranks[i] = self.order[min(i, self.n_points - 1)].second
                self.lowest_ranks[block] = min(self.ranks[i], self.lowest_ranks[block])
                for dimension in range(self.n_dimensions):
                    offset = block * self.n_dimensions + dimension
                    value = points[row_of(self.ranks[i]), dimension]
                    self.points[offset * BLOCK + i % BLOCK] = value
                    self.low[offset] = min(value, self.low[offset])
                    self.high[offset] = max(value, self.high[offset])

    cdef void build_tree(
        self, const float* points, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        """Halve the points along their widest dimension, down to single blocks."""
        cdef Py_ssize_t i, row, widest, n = stop - start
        cdef Py_ssize_t middle = start + (n + BLOCK - 1) // BLOCK // 2 * BLOCK
        self.nodes.push_back(Node(-1, start // BLOCK, 0.0, 0.0, 0.0, 0.0))
        cdef Node* node = &self.nodes.back()  # Room for all nodes is reserved.
        if n <= BLOCK:
            return
        node.dimension = widest = self.widest_dimension(points, start, n)
        node.low, node.high = self.node_low[widest], self.node_high[widest]
        for i in range(start, stop):
            row = row_of(self.order[i].second)
            self.order[i].first = points[row * self.n_dimensions + widest]
        self.partition(start, middle, stop, node)

        self.node_high[widest] = node.left_high
        self.build_tree(points, start, middle)
        self.node_low[widest], self.node_high[widest] = node.right_low, node.high
        node.right = self.nodes.size()
        self.build_tree(points, middle, stop)
        self.node_low[widest] = node.low

    cdef Py_ssize_t widest_dimension(
        self, const float* points, Py_ssize_t start, Py_ssize_t n
    ) noexcept nogil:
        cdef Py_ssize_t i, row, dimension, widest = 0
        cdef float[SPREAD_SAMPLE] sample
        cdef float value, greatest = -1.0
        for dimension in range(self.n_dimensions):
            for i in range(SPREAD_SAMPLE):
                row = row_of(self.order[start + i * n // SPREAD_SAMPLE].second)
                sample[i] = points[row * self.n_dimensions + dimension]
            sort(&sample[0], &sample[0] + SPREAD_SAMPLE)
            # The width is mostly the interquartile range, because a split at the median
            # does not isolate outliers.
            value = sample[SPREAD_SAMPLE * 3 // 4] - sample[SPREAD_SAMPLE // 4]
            value += 0.1 * (sample[SPREAD_SAMPLE - 1] - sample[0])
            value = min(value, self.caps[dimension])
            if value > greatest:
                greatest, widest = value, dimension
        return widest

    cdef void partition(
        self, Py_ssize_t start, Py_ssize_t middle, Py_ssize_t stop, Node* node
    ) noexcept nogil:
        """Move the lowest points before `middle`, and keep the order on each side.

        The order decides the next samples, and nth_element leaves it unspecified.
        """
        cdef KeyedPoint* order = self.order.data()
        cdef KeyedPoint* scratch = self.scratch.data()
        cdef Py_ssize_t i, left = start, right = 0
        cdef KeyedPoint point, pivot
        cdef bint goes_left
        copy(order + start, order + stop, scratch + start)
        nth_element(scratch + start, scratch + middle, scratch + stop)
        pivot = scratch[middle]
        node.left_high = max_element(scratch + start, scratch + middle)[0].first
        node.right_low = pivot.first
        for i in range(start, stop):
            order[left] = scratch[right] = point = order[i]
            goes_left = precedes(point.first, point.second, pivot.first, pivot.second)
            left += goes_left
            right += not goes_left
        copy(scratch, scratch + right, order + middle)

    cdef PointBlock block(self, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t offset = index * self.n_dimensions
        return PointBlock(
            &self.points[offset * BLOCK], &self.ranks[index * BLOCK],
            self.lowest_ranks[index], &self.low[offset], &self.high[offset],
            min(BLOCK, self.n_points - index * BLOCK),
        )

    def nearest(
        self, NeighborIndex queries, int k, float mismatch, bint is_manhattan,
        Py_ssize_t max_measured=0,
    ):
        """The indices of each query's k nearest points, nearest first.

        A difference in a nominal dimension counts as a gap of `mismatch`. With
        `max_measured`, a query stops once it has measured that many points and found k.
        """
        if not 0 < k <= self.n_points or queries.n_dimensions != self.n_dimensions:
            raise ValueError(f"Cannot find {k} neighbours among these points.")
        indices = np.empty((queries.n_points, k), dtype=np.int32)
        cdef int[:, ::1] indices_view = indices
        cdef vector[uint64_t] keys = vector[uint64_t](<size_t>BLOCK * k)
        cdef PointBlock block
        cdef Py_ssize_t i, index, place
        cdef NeighborLists found
        cdef vector[float] caps = self.caps
        found.k, found.keys, found.caps = k, keys.data(), caps.data()
        found.metric = MANHATTAN if is_manhattan else SQUARES
        for i in range(self.n_dimensions):
            if caps[i] < INFINITY:
                caps[i], found.metric = mismatch * mismatch, CAPPED_SQUARES
        for index in range(queries.n_blocks):
            with nogil:
                block = queries.block(index)
                clear(&found, block.n)
                if max_measured:
                    for i in range(block.n):
                        self.search_best_first(block, i, max_measured, &found)
                else:
                    self.search(block, &found)
                for i in range(block.n):
                    for place in range(k):
                        indices_view[row_of(block.ranks[i]), place] = row_of(
                            <uint32_t>keys[i * k + place]
                        )
            PyErr_CheckSignals()
            raise_if_cancelled()
        return indices

    cdef int search(self, PointBlock queries, NeighborLists* found) except -1 nogil:
        cdef vector[KeyedPoint] visits
        cdef vector[float] box_gaps
        cdef Py_ssize_t i, index, dimension, last = self.n_blocks - 1
        cdef PointBlock block
        cdef float gap, box_gap, center_gap, widest = INFINITY
        for index in range(self.n_blocks):
            block = self.block(index)
            box_gap = center_gap = 0.0
            for dimension in range(self.n_dimensions):
                gap = max(
                    block.low[dimension] - queries.high[dimension],
                    queries.low[dimension] - block.high[dimension], <float>0.0,
                )
                box_gap += term(gap, found.caps[dimension], found.metric)
                gap = (block.low[dimension] + block.high[dimension]) - (
                    queries.low[dimension] + queries.high[dimension]
                )
                center_gap += term(0.5 * gap, found.caps[dimension], found.metric)
            box_gaps.push_back(box_gap)
            visits.push_back(KeyedPoint(center_gap, index))
        sort(visits.begin(), visits.end())
        for i in range(self.n_blocks):
            index = visits[i].second
            if box_gaps[index] <= widest:
                found.upcoming = self.block(visits[min(i + 1, last)].second).points
                run_vectorized(
                    search_block, queries, self.block(index), self.n_dimensions, found
                )
                if i % 8 == 0:
                    widest = max_element(&found.radii[0], &found.radii[0] + BLOCK)[0]
        return 0

    cdef int search_best_first(
        self, PointBlock queries, Py_ssize_t query, Py_ssize_t max_measured,
        NeighborLists* found,
    ) except -1 nogil:
        # Nodes, keyed by minus a lower bound on their distance from the query.
        cdef priority_queue[KeyedPoint] waiting
        cdef const Node* node
        cdef uint32_t index, near, far
        cdef float bound, far_bound, radius, value, cap, counted, left, right
        cdef Py_ssize_t n_measured = 0
        waiting.push(KeyedPoint(0.0, 0))
        while not waiting.empty():
            bound, index = -waiting.top().first, waiting.top().second
            waiting.pop()
            radius = 1.0001 * found.radii[query]  # with room for the bounds' rounding
            if bound > radius:
                break
            node = &self.nodes[index]
            while node.dimension >= 0:
                value = queries.points[node.dimension * BLOCK + query]
                cap = found.caps[node.dimension]
                counted = term_to_range(value, node.low, node.high, cap, found.metric)
                left = term_to_range(value, node.low, node.left_high, cap, found.metric)
                right = term_to_range(value, node.right_low, node.high, cap, found.metric)
                near, far = index + 1, node.right
                if right < left:
                    near, far = far, near
                far_bound = bound + (max(left, right) - counted)
                if far_bound <= radius:
                    waiting.push(KeyedPoint(-far_bound, far))
                bound += min(left, right) - counted
                index, node = near, &self.nodes[near]
            run_vectorized(
                measure, queries, query, self.block(node.right), self.n_dimensions, found
            )
            n_measured += BLOCK
            if n_measured >= max_measured and found.radii[query] < INFINITY:
                break
        return 0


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
    cdef uint32_t bits = keys[found.k - 1] >> 32
    memcpy(&found.radii[query], &bits, sizeof(float))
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


cdef inline void insert(uint64_t* keys, int k, uint64_t key) noexcept nogil:
    cdef int place = k - 1
    if key >= keys[place]:
        return
    while place and keys[place - 1] > key:
        keys[place] = keys[place - 1]
        place -= 1
    keys[place] = key
