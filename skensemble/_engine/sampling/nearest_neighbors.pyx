"""Exact nearest neighbours.

Points are sorted into the leaves of a k-d tree, called blocks. A block of queries
visits the blocks of points from near to far, skips those that its bounding boxes rule
out, and measures the rest with vector instructions. So the search prunes where the data
has few dimensions, and costs no more than brute force where it has many.
"""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libcpp.algorithm cimport max_element, nth_element, sort
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from ..common.portable cimport lowest_bit, prefetch, vectorized

import numpy as np

from ..common.cancellation import raise_if_cancelled

ctypedef pair[float, int32_t] KeyedPoint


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


cdef struct PointBlock:
    const float* points  # [dimension][BLOCK]
    const int32_t* indices
    const float* low
    const float* high
    int n


cdef struct NeighborLists:
    # For each query of a block, its k nearest so far, nearest first.
    float* distances
    int32_t* indices
    float[BLOCK] radii
    int k
    const float* caps
    Metric metric
    const float* upcoming  # the points of the next block, to prefetch


@cython.final
cdef class NeighborIndex:
    """Finite points, sorted into blocks. Nominal dimensions hold widely spaced levels."""

    cdef Py_ssize_t n_points, n_dimensions, n_blocks
    cdef vector[float] points, low, high, caps
    cdef vector[int32_t] indices
    cdef vector[KeyedPoint] order

    def __init__(self, const float[:, ::1] points, is_nominal):
        cdef Py_ssize_t i, block, dimension, offset
        cdef float value
        self.n_points, self.n_dimensions = points.shape[0], points.shape[1]
        self.n_blocks = (self.n_points + BLOCK - 1) // BLOCK
        self.caps = np.where(is_nominal, 1.0, np.inf).tolist()
        with nogil:
            self.order.resize(self.n_points)
            for i in range(self.n_points):
                self.order[i].second = i
            self.build_tree(&points[0, 0], 0, self.n_points)
            self.indices.resize(self.n_blocks * BLOCK)
            self.points.resize(self.n_blocks * BLOCK * self.n_dimensions)
            self.low.resize(self.n_blocks * self.n_dimensions, INFINITY)
            self.high.resize(self.n_blocks * self.n_dimensions, -INFINITY)
            for i in range(self.n_blocks * BLOCK):
                block = i // BLOCK
                self.indices[i] = self.order[min(i, self.n_points - 1)].second
                for dimension in range(self.n_dimensions):
                    offset = block * self.n_dimensions + dimension
                    value = points[self.indices[i], dimension]
                    self.points[offset * BLOCK + i % BLOCK] = value
                    self.low[offset] = min(value, self.low[offset])
                    self.high[offset] = max(value, self.high[offset])

    cdef void build_tree(
        self, const float* points, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        """Halve the points along their widest dimension, down to single blocks."""
        cdef Py_ssize_t i, row, dimension, widest = 0, n = stop - start
        cdef Py_ssize_t middle = start + (n + BLOCK - 1) // BLOCK // 2 * BLOCK
        cdef float[SPREAD_SAMPLE] sample
        cdef float value, greatest = -1.0
        if n <= BLOCK:
            return
        for dimension in range(self.n_dimensions):
            for i in range(SPREAD_SAMPLE):
                row = self.order[start + i * n // SPREAD_SAMPLE].second
                sample[i] = points[row * self.n_dimensions + dimension]
            sort(&sample[0], &sample[0] + SPREAD_SAMPLE)
            # The width is mostly the interquartile range, because a split at the median
            # does not isolate outliers.
            value = sample[SPREAD_SAMPLE * 3 // 4] - sample[SPREAD_SAMPLE // 4]
            value += 0.1 * (sample[SPREAD_SAMPLE - 1] - sample[0])
            value = min(value, self.caps[dimension])
            if value > greatest:
                greatest, widest = value, dimension
        for i in range(start, stop):
            self.order[i].first = points[self.order[i].second * self.n_dimensions + widest]
        nth_element(
            self.order.begin() + start, self.order.begin() + middle,
            self.order.begin() + stop,
        )
        self.build_tree(points, start, middle)
        self.build_tree(points, middle, stop)

    cdef PointBlock block(self, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t offset = index * self.n_dimensions
        return PointBlock(
            &self.points[offset * BLOCK], &self.indices[index * BLOCK], &self.low[offset],
            &self.high[offset], min(BLOCK, self.n_points - index * BLOCK),
        )

    def nearest(self, NeighborIndex queries, int k, float mismatch, bint is_manhattan):
        """The indices of each query's k nearest points, nearest first.

        A difference in a nominal dimension counts as a gap of `mismatch`.
        """
        if not 0 < k <= self.n_points or queries.n_dimensions != self.n_dimensions:
            raise ValueError(f"Cannot find {k} neighbours among these points.")
        indices = np.zeros((queries.n_blocks * BLOCK, k), dtype=np.int32)
        distances = np.full(indices.shape, np.inf, dtype=np.float32)
        positions = np.empty(queries.n_points, dtype=np.int32)
        cdef int32_t[:, ::1] indices_view = indices
        cdef float[:, ::1] distances_view = distances
        cdef int32_t[::1] positions_view = positions
        cdef Py_ssize_t i, index
        cdef NeighborLists found
        cdef vector[float] caps = self.caps
        found.k, found.caps = k, caps.data()
        found.metric = MANHATTAN if is_manhattan else SQUARES
        for i in range(self.n_dimensions):
            if caps[i] < INFINITY:
                caps[i], found.metric = mismatch * mismatch, CAPPED_SQUARES
        for index in range(queries.n_blocks):
            found.indices = &indices_view[index * BLOCK, 0]
            found.distances = &distances_view[index * BLOCK, 0]
            with nogil:
                self.search(queries.block(index), &found)
            PyErr_CheckSignals()
            raise_if_cancelled()
        for i in range(queries.n_points):
            positions_view[queries.indices[i]] = i
        return indices[positions]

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
        for i in range(BLOCK):
            found.radii[i] = INFINITY if i < queries.n else 0.0
        for i in range(self.n_blocks):
            index = visits[i].second
            if box_gaps[index] < widest:
                found.upcoming = self.block(visits[min(i + 1, last)].second).points
                search_block(queries, self.block(index), self.n_dimensions, found)
                if i % 8 == 0:
                    widest = max_element(&found.radii[0], &found.radii[0] + BLOCK)[0]
        return 0


cdef vectorized search_block(
    PointBlock queries, PointBlock block, Py_ssize_t n_dimensions, NeighborLists* found
) noexcept nogil:
    # Each call gets a constant metric, and so loops of its own.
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
    cdef float[BLOCK] gaps, distances
    cdef Py_ssize_t query, i, dimension
    cdef float gap, value
    cdef uint64_t near, closer
    for i in range(BLOCK):
        gaps[i] = 0.0
    for dimension in range(n_dimensions):
        for i in range(BLOCK):
            value = queries.points[dimension * BLOCK + i]
            gap = value - min(max(value, block.low[dimension]), block.high[dimension])
            gaps[i] += term(gap, caps[dimension], metric)
    for i in range(BLOCK):
        gaps[i] -= found.radii[i]

    near = where_below(gaps, 0.0)
    while near:
        query = lowest_bit(near)
        near &= near - 1
        for i in range(0, n_dimensions, 16):
            prefetch(found.upcoming + query * n_dimensions + i)
        compute_distances(
            block.points, queries.points + query, n_dimensions, distances, caps, metric
        )
        if not any_below(distances, found.radii[query]):
            continue
        closer = where_below(distances, found.radii[query])
        closer &= ~<uint64_t>0 >> (BLOCK - block.n)
        while closer:
            i = lowest_bit(closer)
            closer &= closer - 1
            if distances[i] < found.radii[query]:
                insert(found, query, distances[i], block.indices[i])


cdef inline bint any_below(const float* values, float limit) noexcept nogil:
    cdef int i, count = 0
    for i in range(BLOCK):
        count += values[i] < limit
    return count != 0


cdef inline uint64_t where_below(const float* values, float limit) noexcept nogil:
    """A bit for each of BLOCK values."""
    cdef uint32_t low = 0, high = 0
    cdef int i
    for i in range(32):
        low |= <uint32_t>(values[i] < limit) << i
        high |= <uint32_t>(values[32 + i] < limit) << i
    return <uint64_t>high << 32 | low


cdef inline void compute_distances(
    const float* points, const float* query, Py_ssize_t n_dimensions, float* distances,
    const float* caps, Metric metric,
) noexcept nogil:
    # Written so that the compiler vectorises over i, and keeps four sums in registers.
    cdef float[4] sums
    cdef Py_ssize_t i, dimension, quarter
    cdef float gap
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


cdef inline void insert(
    NeighborLists* found, Py_ssize_t query, float distance, int32_t index
) noexcept nogil:
    cdef float* distances = found.distances + query * found.k
    cdef int32_t* indices = found.indices + query * found.k
    cdef int place = found.k - 1
    while place and distances[place - 1] > distance:
        distances[place], indices[place] = distances[place - 1], indices[place - 1]
        place -= 1
    distances[place], indices[place] = distance, index
    found.radii[query] = distances[found.k - 1]
