# TreeSHAP in one tree.
#
# Along the path to a leaf, let z be the share of training weight that passes the splits
# on one column, and o be 1 if the row passes them all. With f(t) = z (1 - t) + o t for
# each column, the leaf gives a column its value times the integral from 0 to 1 of (o -
# z) / f times the product of all f. That is a polynomial, so a few Gauss-Legendre
# points give it exactly. Products are handed down the tree and their sums up, and each
# edge credits its column with the change in (o - z) / f since the column's previous
# edge.
#
# Every row visits every node, so rows are the lanes of the vectors.
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..common.routing cimport CATEGORICAL, MISSING_LEFT, level_goes_right, number_goes_right


cdef enum:
    LANES = 32


cdef struct Step:  # a node of the current path, and the edge into it
    int32_t node
    int32_t n_visited  # of its children
    double share  # z
    int64_t[LANES] passes  # o
    int64_t[LANES] goes_right


cdef struct Walk:
    # One tree.
    const int32_t* columns
    const double* thresholds
    const uint8_t* flags
    const int32_t* children
    const int32_t* level_sets
    const int32_t* previous
    const double* shares
    const double* values
    const double* points  # then their weights
    Py_ssize_t n_points, width, n_scores
    # One block. The last axis of each array is the lane.
    const double* cells  # by column
    double* credits  # by column and score
    Step* path
    double* products  # by depth and point
    double* sums  # by depth, place in a leaf's values, and point


cdef inline void visit_all(const Walk* walk, Py_ssize_t lanes) noexcept nogil:
    cdef Py_ssize_t i, depth = 0
    cdef Step* step = walk.path
    step.node, step.share = 0, 1.0
    for i in range(lanes):
        step.passes[i] = 1
    for i in range(walk.n_points * lanes):
        walk.products[i] = 1.0
    open_split(walk, 0, lanes)
    while depth or walk.path.n_visited < 2:
        step = walk.path + depth
        if step.node < 0 or step.n_visited == 2:
            go_up(walk, depth, lanes)
            depth -= 1
        else:
            depth += 1
            go_down(walk, depth, lanes)
            if walk.path[depth].node >= 0:
                open_split(walk, depth, lanes)


cdef inline void open_split(
    const Walk* walk, Py_ssize_t depth, Py_ssize_t lanes
) noexcept nogil:
    cdef Step* step = walk.path + depth
    cdef const double* cells = walk.cells + walk.columns[step.node] * lanes
    cdef double threshold = walk.thresholds[step.node]
    cdef bint missing_left = walk.flags[step.node] & MISSING_LEFT
    cdef Py_ssize_t i, size = walk.width * walk.n_points * lanes
    cdef double* sums = walk.sums + depth * size
    step.n_visited = 0
    if walk.flags[step.node] & CATEGORICAL:
        for i in range(lanes):
            step.goes_right[i] = level_goes_right(
                cells[i], walk.level_sets + <Py_ssize_t>threshold, missing_left
            )
    else:
        for i in range(lanes):
            step.goes_right[i] = number_goes_right(cells[i], threshold, missing_left)
    for i in range(size):
        sums[i] = 0.0


cdef inline void go_down(
    const Walk* walk, Py_ssize_t depth, Py_ssize_t lanes
) noexcept nogil:
    """Replace the column's factor in the products by that of the next child."""
    cdef Step* step = walk.path + depth
    cdef Step* parent = step - 1
    cdef const Step* before = walk.path + walk.previous[parent.node]
    cdef int64_t side = parent.n_visited
    cdef double share = walk.shares[2 * parent.node + side]
    cdef double* products = walk.products + depth * walk.n_points * lanes
    cdef const double* above = products - walk.n_points * lanes
    cdef double t, inverse, if_left_out
    cdef double[LANES] kept, passed, changed
    cdef Py_ssize_t i, point
    parent.n_visited += 1
    step.node, step.share = walk.children[2 * parent.node + side], before.share * share
    for i in range(lanes):
        step.passes[i] = before.passes[i] & (parent.goes_right[i] == side)
    for i in range(lanes):
        passed[i] = 1.0 if step.passes[i] else 0.0
        kept[i] = 1.0 if before.passes[i] else 0.0
    for point in range(walk.n_points):
        t = walk.points[point]
        inverse = 1 / (before.share * (1 - t) + t)
        if_left_out = step.share * (1 - t) * inverse
        t *= inverse
        for i in range(lanes):
            changed[i] = above[point * lanes + i] * (
                if_left_out + passed[i] * t if kept[i] else share
            )
        for i in range(lanes):
            products[point * lanes + i] = changed[i]


cdef inline void go_up(
    const Walk* walk, Py_ssize_t depth, Py_ssize_t lanes
) noexcept nogil:
    """Credit the column of the edge into a finished node, and hand its sums up."""
    cdef const Step* step = walk.path + depth
    cdef Py_ssize_t split = walk.path[depth - 1].node
    cdef const Step* before = walk.path + walk.previous[split]
    cdef Py_ssize_t i, k, point, size = walk.n_points * lanes
    cdef const double* below
    cdef double* above
    cdef double* credits
    cdef double t, weight, earlier, if_passed, if_not, value = 1.0
    cdef double[LANES] gains, terms
    for k in range(walk.width):
        above = walk.sums + ((depth - 1) * walk.width + k) * size
        below = above + walk.width * size
        if step.node < 0:
            value = walk.values[~step.node * walk.width + k]
            below = walk.products + depth * size
            if value == 0:
                continue
        for i in range(lanes):
            gains[i] = 0.0
        for point in range(walk.n_points):
            t, weight = walk.points[point], walk.points[walk.n_points + point]
            earlier = (1 - before.share) / (before.share * (1 - t) + t)
            if_passed = weight * ((1 - step.share) / (step.share * (1 - t) + t) - earlier)
            if_not = weight * (-1 / (1 - t) - earlier)
            for i in range(lanes):
                terms[i] = value * below[point * lanes + i]
                gains[i] += terms[i] * (if_passed if step.passes[i] else if_not)
            for i in range(lanes):
                above[point * lanes + i] += terms[i]
        credits = walk.credits + (walk.columns[split] * walk.n_scores + k) * lanes
        for i in range(lanes):
            gains[i] = gains[i] if before.passes[i] else 0.0
        for i in range(lanes):
            credits[i] += gains[i]
