"""Sending binned rows down the tree that was just grown, as boosting does."""
from libc.stdint cimport uint8_t
from libcpp.algorithm cimport fill
from libcpp.vector cimport vector

from .binning cimport N_CODES
from .portable cimport rarely, vectorized
from .sparse cimport sparse_code
from .splits cimport UNDECIDED, assign_sides, goes_right
from .table cimport raw_value


cdef enum:
    BLOCK_ROWS = 512


cdef struct Step:
    # A leaf leads to itself, so every row can take the same number of steps.
    const uint8_t* sides
    int32_t column, left


cdef void read_leaves(
    const Node* nodes, Py_ssize_t n_nodes, const Entry* entries, int32_t[::1] leaves
) noexcept nogil:
    """For rows that the tree grew on, growing has already done the work."""
    cdef Py_ssize_t index, i, n_rows = leaves.shape[0]
    cdef int32_t* out = &leaves[0]
    cdef const Node* largest = NULL
    cdef const Node* node
    for index in range(n_nodes):
        if not nodes[index].left and (largest == NULL or nodes[index].n > largest.n):
            largest = &nodes[index]
    fill(out, out + n_rows, <int32_t>~largest.number)
    for index in range(n_nodes):
        node = &nodes[index]
        if not node.left and node != largest:
            for i in range(node.start, node.start + node.n):
                if entries[i].row < n_rows:  # and not synthetic
                    out[entries[i].row] = ~node.number


cdef int route(
    const Node* nodes, Py_ssize_t n_nodes, const int32_t* level_sets, const Rows* rows,
    int32_t* leaves,
) except -1 nogil:
    cdef vector[uint8_t] sides
    cdef vector[Step] steps
    cdef Py_ssize_t index
    cdef uint8_t* own_sides
    cdef int depth = 1
    sides.resize((n_nodes // 2 + 1) * N_CODES)
    steps.resize(n_nodes)
    for index in range(n_nodes):
        depth = max(depth, nodes[index].depth)
        steps[index] = Step(sides.data(), 0, index)
        if nodes[index].left:
            own_sides = sides.data() + (nodes[index].number + 1) * N_CODES
            assign_sides(nodes[index].split, level_sets, rows, own_sides)
            steps[index] = Step(own_sides, nodes[index].split.column, nodes[index].left)
    walk(nodes, level_sets, steps.data(), depth, rows[0], leaves)
    return 0


cdef inline int32_t advance(
    const Node* node, const int32_t* level_sets, const Step* step, const Rows* rows,
    Py_ssize_t row,
) noexcept nogil:
    cdef int side = step.sides[
        rows.codes[row * rows.n_columns + step.column] if rows.codes
        else sparse_code(rows, row, step.column)
    ]
    if rarely(side == UNDECIDED):
        side = goes_right(&node.split, level_sets, raw_value(rows, row, step.column))
    return step.left + side


cdef vectorized walk(
    const Node* nodes, const int32_t* level_sets, const Step* steps, int depth, Rows rows,
    int32_t* places,
) noexcept nogil:
    cdef Py_ssize_t start, stop, row, _level
    cdef Step root = steps[0]
    for start from 0 <= start < rows.n_rows by BLOCK_ROWS:
        stop = min(start + BLOCK_ROWS, rows.n_rows)
        for row in range(start, stop):
            places[row] = advance(nodes, level_sets, &root, &rows, row)
        for _level in range(1, depth):
            for row in range(start, stop):
                places[row] = advance(
                    nodes + places[row], level_sets, steps + places[row], &rows, row
                )
        for row in range(start, stop):
            places[row] = ~nodes[places[row]].number
