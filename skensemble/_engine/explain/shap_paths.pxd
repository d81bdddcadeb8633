# TreeSHAP in one tree.
#
# Along the path to a leaf, let z (the zero fraction) be the share of training weight that
# passes the splits on one column. Let o (the one fraction) be 1 if the row passes them all,
# and 0 otherwise. With f(t) = z (1 - t) + o t for each column, the leaf contributes to a
# column its value times the integral over [0, 1] of (o - z) / f times the product of all f.
# That is a polynomial, so a few Gauss-Legendre points give it exactly.
#
# The products are passed down the tree, and their sums back up. Each edge adds to its
# column the change in (o - z) / f since the previous edge on that column. Every row visits
# every node, so the loops are vectorised across rows.
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..common.routing cimport CATEGORICAL, MISSING_LEFT, level_goes_right, number_goes_right


cdef enum:
    BLOCK_ROWS = 32


cdef struct PathElement:  # a node of the current path, and the edge into it
    int32_t node
    int32_t n_visited  # of its children
    double zero_fraction  # z
    int64_t[BLOCK_ROWS] one_fraction  # o
    int64_t[BLOCK_ROWS] goes_right


cdef struct ShapState:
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
    # One block of rows. The last axis of each array is the row.
    const double* x  # by column
    double* contributions  # by column and score
    PathElement* path
    double* products  # by depth and point
    double* sums  # by depth, output and point


cdef inline void visit_all(const ShapState* state, Py_ssize_t n_rows) noexcept nogil:
    cdef Py_ssize_t i, depth = 0
    cdef PathElement* element = state.path
    element.node, element.zero_fraction = 0, 1.0
    for i in range(n_rows):
        element.one_fraction[i] = 1
    for i in range(state.n_points * n_rows):
        state.products[i] = 1.0
    open_split(state, 0, n_rows)
    while depth or state.path.n_visited < 2:
        element = state.path + depth
        if element.node < 0 or element.n_visited == 2:
            go_up(state, depth, n_rows)
            depth -= 1
        else:
            depth += 1
            go_down(state, depth, n_rows)
            if state.path[depth].node >= 0:
                open_split(state, depth, n_rows)


cdef inline void open_split(
    const ShapState* state, Py_ssize_t depth, Py_ssize_t n_rows
) noexcept nogil:
    cdef PathElement* element = state.path + depth
    cdef const double* x = state.x + state.columns[element.node] * n_rows
    cdef double threshold = state.thresholds[element.node]
    cdef bint missing_left = state.flags[element.node] & MISSING_LEFT
    cdef Py_ssize_t i, size = state.width * state.n_points * n_rows
    cdef double* sums = state.sums + depth * size
    element.n_visited = 0
    if state.flags[element.node] & CATEGORICAL:
        for i in range(n_rows):
            element.goes_right[i] = level_goes_right(
                x[i], state.level_sets + <Py_ssize_t>threshold, missing_left
            )
    else:
        for i in range(n_rows):
            element.goes_right[i] = number_goes_right(x[i], threshold, missing_left)
    for i in range(size):
        sums[i] = 0.0


cdef inline void go_down(
    const ShapState* state, Py_ssize_t depth, Py_ssize_t n_rows
) noexcept nogil:
    """Replace the column's factor in the products by that of the next child."""
    cdef PathElement* element = state.path + depth
    cdef PathElement* parent = element - 1
    cdef const PathElement* before = state.path + state.previous[parent.node]
    cdef int64_t side = parent.n_visited
    cdef double edge_share = state.shares[2 * parent.node + side]
    cdef double* products = state.products + depth * state.n_points * n_rows
    cdef const double* above = products - state.n_points * n_rows
    cdef double t, inverse, if_left_out
    cdef double[BLOCK_ROWS] kept, passed, changed
    cdef Py_ssize_t i, point
    parent.n_visited += 1
    element.node = state.children[2 * parent.node + side]
    element.zero_fraction = before.zero_fraction * edge_share
    for i in range(n_rows):
        element.one_fraction[i] = before.one_fraction[i] & (parent.goes_right[i] == side)
    for i in range(n_rows):
        passed[i] = 1.0 if element.one_fraction[i] else 0.0
        kept[i] = 1.0 if before.one_fraction[i] else 0.0
    for point in range(state.n_points):
        t = state.points[point]
        inverse = 1 / (before.zero_fraction * (1 - t) + t)
        if_left_out = element.zero_fraction * (1 - t) * inverse
        t *= inverse
        for i in range(n_rows):
            changed[i] = above[point * n_rows + i] * (
                if_left_out + passed[i] * t if kept[i] else edge_share
            )
        for i in range(n_rows):
            products[point * n_rows + i] = changed[i]


cdef inline void go_up(
    const ShapState* state, Py_ssize_t depth, Py_ssize_t n_rows
) noexcept nogil:
    """Add a finished node's contribution to its edge's column, and pass its sums up."""
    cdef const PathElement* element = state.path + depth
    cdef Py_ssize_t split = state.path[depth - 1].node
    cdef const PathElement* before = state.path + state.previous[split]
    cdef Py_ssize_t i, k, point, size = state.n_points * n_rows
    cdef const double* below
    cdef double* above
    cdef double* contributions
    cdef double t, weight, earlier, if_passed, if_not, value = 1.0
    cdef double[BLOCK_ROWS] gains, terms
    for k in range(state.width):
        above = state.sums + ((depth - 1) * state.width + k) * size
        below = above + state.width * size
        if element.node < 0:
            value = state.values[~element.node * state.width + k]
            below = state.products + depth * size
            if value == 0:
                continue
        for i in range(n_rows):
            gains[i] = 0.0
        for point in range(state.n_points):
            t, weight = state.points[point], state.points[state.n_points + point]
            earlier = (1 - before.zero_fraction) / (before.zero_fraction * (1 - t) + t)
            if_passed = weight * (
                (1 - element.zero_fraction) / (element.zero_fraction * (1 - t) + t)
                - earlier
            )
            if_not = weight * (-1 / (1 - t) - earlier)
            for i in range(n_rows):
                terms[i] = value * below[point * n_rows + i]
                gains[i] += terms[i] * (if_passed if element.one_fraction[i] else if_not)
            for i in range(n_rows):
                above[point * n_rows + i] += terms[i]
        contributions = (
            state.contributions + (state.columns[split] * state.n_scores + k) * n_rows
        )
        for i in range(n_rows):
            gains[i] = gains[i] if before.one_fraction[i] else 0.0
        for i in range(n_rows):
            contributions[i] += gains[i]
