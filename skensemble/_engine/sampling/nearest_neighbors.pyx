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
from libcpp.algorithm cimport copy, max_element, sort
from libcpp.queue cimport priority_queue
from libcpp.vector cimport vector

from ..common.portable cimport prefetch, run_vectorized
from ..common.splitmix cimport next_below
from .point_blocks cimport (
    BLOCK, CAPPED_SQUARES, MANHATTAN, SQUARES, NeighborLists, PointBlock, clear,
    distance_of, key_of, measure, search_block, term, term_to_range,
)

import numpy as np

from ..common.cancellation import raise_if_cancelled

cdef uint64_t SIGN_BIT = <uint64_t>1 << 63


cdef enum:
    SPREAD_SAMPLE = 32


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


@cython.final
cdef class NeighborIndex:
    """Finite points, sorted into blocks. Nominal dimensions hold widely spaced levels."""

    cdef Py_ssize_t n_points, n_dimensions, n_blocks
    cdef vector[float] points, low, high, caps
    cdef vector[uint32_t] ranks, lowest_ranks
    cdef vector[Node] nodes
    # These serve to build the tree.
    cdef vector[uint64_t] order, scratch  # keys: a value, and then a point's rank
    cdef vector[float] node_low, node_high, sample

    def __init__(self, const float[:, ::1] points, is_nominal):
        cdef Py_ssize_t i
        self.n_points, self.n_dimensions = points.shape[0], points.shape[1]
        self.n_blocks = (self.n_points + BLOCK - 1) // BLOCK
        self.caps = np.where(is_nominal, 1.0, np.inf).tolist()
        with nogil:
            self.order.resize(self.n_points)
            self.scratch.resize(self.n_points)
            self.sample.resize(SPREAD_SAMPLE * self.n_dimensions)
            self.nodes.reserve(2 * self.n_blocks)
            self.node_low.resize(self.n_dimensions, -INFINITY)
            self.node_high.resize(self.n_dimensions, INFINITY)
            for i in range(self.n_points):
                self.order[i] = rank_of(i)
            self.build_tree(&points[0, 0], 0, self.n_points)
            self.ranks.resize(self.n_blocks * BLOCK)
            self.lowest_ranks.resize(self.n_blocks, UINT32_MAX)
            self.points.resize(self.n_blocks * BLOCK * self.n_dimensions)
            self.low.resize(self.n_blocks * self.n_dimensions, INFINITY)
            self.high.resize(self.n_blocks * self.n_dimensions, -INFINITY)
            for i in range(self.n_blocks):
                self.fill_block(&points[0, 0], i)

    cdef void fill_block(self, const float* points, Py_ssize_t block) noexcept nogil:
        """Copy a block's points, and find its bounding box. The last point pads it."""
        cdef Py_ssize_t i, dimension, n_dimensions = self.n_dimensions
        cdef float* out = &self.points[block * n_dimensions * BLOCK]
        cdef float* low = &self.low[block * n_dimensions]
        cdef float* high = &self.high[block * n_dimensions]
        cdef uint32_t* ranks = &self.ranks[block * BLOCK]
        cdef const float* point
        for i in range(BLOCK):
            ranks[i] = <uint32_t>self.order[min(block * BLOCK + i, self.n_points - 1)]
            self.lowest_ranks[block] = min(ranks[i], self.lowest_ranks[block])
            prefetch(points + row_of(ranks[i]) * n_dimensions)
        for i in range(BLOCK):
            point = points + row_of(ranks[i]) * n_dimensions
            for dimension in range(n_dimensions):
                low[dimension] = min(point[dimension], low[dimension])
                high[dimension] = max(point[dimension], high[dimension])
            for dimension in range(n_dimensions):
                out[dimension * BLOCK + i] = point[dimension]

    cdef void build_tree(
        self, const float* points, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        """Halve the points along their widest dimension, down to single blocks."""
        cdef Py_ssize_t i, widest, n = stop - start
        cdef uint32_t rank
        cdef Py_ssize_t middle = start + (n + BLOCK - 1) // BLOCK // 2 * BLOCK
        self.nodes.push_back(Node(-1, start // BLOCK, 0.0, 0.0, 0.0, 0.0))
        cdef Node* node = &self.nodes.back()  # Room for all nodes is reserved.
        if n <= BLOCK:
            return
        node.dimension = widest = self.widest_dimension(points, start, n)
        node.low, node.high = self.node_low[widest], self.node_high[widest]
        for i in range(start, stop):
            rank = <uint32_t>self.order[i]
            self.order[i] = signed_key(
                points[row_of(rank) * self.n_dimensions + widest], rank
            )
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
        cdef Py_ssize_t i, row, dimension, widest = 0, width = self.n_dimensions
        cdef float* sample = self.sample.data()
        cdef float value, greatest = -1.0
        for i in range(SPREAD_SAMPLE):
            row = row_of(<uint32_t>self.order[start + i * n // SPREAD_SAMPLE])
            copy(points + row * width, points + (row + 1) * width, sample + i * width)
        run_vectorized(sort_columns, sample, width)
        for dimension in range(width):
            # The width is mostly the interquartile range, because a split at the median
            # does not isolate outliers.
            sample = &self.sample[dimension]
            value = sample[SPREAD_SAMPLE * 3 // 4 * width]
            value -= sample[SPREAD_SAMPLE // 4 * width]
            value += 0.1 * (sample[(SPREAD_SAMPLE - 1) * width] - sample[0])
            value = min(value, self.caps[dimension])
            if value > greatest:
                greatest, widest = value, dimension
        return widest

    cdef void partition(
        self, Py_ssize_t start, Py_ssize_t middle, Py_ssize_t stop, Node* node
    ) noexcept nogil:
        """Move the lowest points before `middle`, and keep the order on each side."""
        cdef uint64_t* order = self.order.data()
        cdef uint64_t* scratch = self.scratch.data()
        cdef Py_ssize_t i, left = start, right = 0
        cdef uint64_t key, pivot, left_high = 0
        copy(order + start, order + stop, scratch)
        pivot = select_key(scratch, stop - start, middle - start)
        for i in range(start, stop):
            order[left] = scratch[right] = key = order[i]
            left += key < pivot
            right += key >= pivot
        copy(scratch, scratch + right, order + middle)
        for i in range(start, middle):
            left_high = max(left_high, order[i])
        node.left_high, node.right_low = signed_value(left_high), signed_value(pivot)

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
        cdef vector[uint64_t] visits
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
            visits.push_back(key_of(center_gap, index))
        sort(visits.begin(), visits.end())
        for i in range(self.n_blocks):
            index = <uint32_t>visits[i]
            if box_gaps[index] <= widest:
                found.upcoming = self.block(<uint32_t>visits[min(i + 1, last)]).points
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
        # Nodes, keyed by a lower bound on their distance.
        cdef priority_queue[uint64_t] waiting
        cdef const Node* node
        cdef uint32_t index, near, far
        cdef float bound, far_bound, radius, value, cap, counted, left, right
        cdef Py_ssize_t n_measured = 0
        waiting.push(nearest_on_top(0.0, 0))
        while not waiting.empty():
            bound, index = distance_of(~waiting.top()), <uint32_t>waiting.top()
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
                far = node.right - (node.right - index - 1) * (right < left)
                near = index + 1 + node.right - far
                far_bound = bound + (max(left, right) - counted)
                if far_bound <= radius:
                    waiting.push(nearest_on_top(far_bound, far))
                bound += min(left, right) - counted
                index, node = near, &self.nodes[near]
            run_vectorized(
                measure, queries, query, self.block(node.right), self.n_dimensions, found
            )
            n_measured += BLOCK
            if n_measured >= max_measured and found.radii[query] < INFINITY:
                break
        return 0


cdef inline uint64_t nearest_on_top(float bound, uint32_t node) noexcept nogil:
    """A key for a max-heap. Among equal bounds, the later node is on top."""
    return ~key_of(bound if bound > 0 else 0.0, ~node)


cdef inline uint64_t signed_key(float value, uint32_t rank) noexcept nogil:
    """Like `key_of`, for values of either sign."""
    cdef uint64_t key = key_of(fabs(value), rank)
    return key ^ (SIGN_BIT - (<uint64_t>(value < 0) << 32))


cdef inline float signed_value(uint64_t key) noexcept nogil:
    return distance_of(key ^ SIGN_BIT if key & SIGN_BIT else ~key)


cdef uint64_t select_key(uint64_t* keys, Py_ssize_t n, Py_ssize_t place) noexcept nogil:
    """The key at `place` in sorted order. Unlike nth_element, it seldom mispredicts."""
    cdef uint64_t key, pivot, state = 0
    cdef Py_ssize_t i, n_lower
    while n > 1:
        pivot, key = keys[next_below(&state, n)], keys[next_below(&state, n)]
        pivot = max(min(pivot, key), min(max(pivot, key), keys[n // 2]))
        n_lower = 0
        for i in range(n):
            key, keys[i] = keys[i], keys[n_lower]
            keys[n_lower] = key
            n_lower += key < pivot
        if place == n_lower:  # The keys are distinct.
            return pivot
        if place < n_lower:
            n = n_lower
        else:
            keys, n, place = keys + n_lower, n - n_lower, place - n_lower
    return keys[0]


cdef inline void sort_columns(float* sample, Py_ssize_t n_columns) noexcept nogil:
    """A bitonic sorting network on SPREAD_SAMPLE rows, which treats all columns at once."""
    cdef Py_ssize_t i, j, gap, size = 2
    cdef float* low
    cdef float* high
    while size <= SPREAD_SAMPLE:
        gap = size // 2
        while gap:
            for i in range(SPREAD_SAMPLE):
                if not i & gap:
                    low, high = sample + i * n_columns, sample + (i + gap) * n_columns
                    if i & size:
                        low, high = high, low
                    for j in range(n_columns):
                        low[j], high[j] = min(low[j], high[j]), max(low[j], high[j])
            gap //= 2
        size *= 2
