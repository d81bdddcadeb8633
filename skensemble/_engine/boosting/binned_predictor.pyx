"""Sending binned rows down the tree that was just grown, as boosting does.

The busiest splits each sweep over a whole block of rows, a vector of bytes at a time.
Rows that end at another split, or whose bin does not decide, then walk on one by one.
"""
cimport cython
from libc.string cimport memset
from libcpp.pair cimport pair
from libcpp.queue cimport priority_queue

from ..binning.bin_codes cimport MISSING, N_CODES
from ..common.portable cimport rarely, vectorized
from ..tree.sparse_columns cimport sparse_code
from ..tree.splits cimport UNDECIDED, Split, assign_sides, goes_right, locate_threshold
from ..binning.dataset cimport Rows, raw_value


cdef enum:
    BLOCK_ROWS = 2048
    MOST_SWEEPS = 127


cdef inline int32_t destination(const Node* nodes, int32_t index) noexcept nogil:
    return ~index if nodes[index].left else ~nodes[index].number


@cython.final
cdef class Router:
    cdef int visit(self, Table table) except -1:
        if table is not self.table:
            self.table = table
            self.columns.clear()
            self.columns.resize(table.rows.n_columns if table.rows.codes else 0)
        return 0

    cdef int route(
        self, const Node* nodes, Py_ssize_t n_nodes, const int32_t* level_sets,
        int32_t* leaves,
    ) except -1 nogil:
        cdef Py_ssize_t index, side
        cdef uint8_t* sides
        cdef Step* step
        self.sides.resize(n_nodes // 2 * N_CODES)
        self.steps.resize(n_nodes)
        for index in range(n_nodes):
            if nodes[index].left:
                sides = self.sides.data() + nodes[index].number * <Py_ssize_t>N_CODES
                assign_sides(nodes[index].split, level_sets, &self.table.rows, sides)
                step = &self.steps[index]
                step.sides, step.column = sides, nodes[index].split.column
                for side in range(2):
                    step.children[side] = destination(nodes, nodes[index].left + side)
        self.plan_sweeps(nodes)
        descend(
            nodes, level_sets, self.steps.data(), self.sweeps.data(), self.sweeps.size(),
            self.named.data(), self.table.rows, leaves,
        )
        return 0

    cdef int plan_sweeps(self, const Node* nodes) except -1 nogil:
        cdef priority_queue[pair[int32_t, int32_t]] frontier  # (rows, name)
        cdef int32_t name, index, left
        cdef const Node* node
        cdef Split split
        self.sweeps.clear()
        self.named.assign(1, destination(nodes, 0))
        if self.table.rows.codes:
            frontier.push(pair[int32_t, int32_t](0, 0))
        while not frontier.empty() and self.sweeps.size() < MOST_SWEEPS:
            name = frontier.top().second
            frontier.pop()
            if self.named[name] >= 0 or nodes[~self.named[name]].split.levels >= 0:
                continue
            node, left = &nodes[~self.named[name]], self.named.size()
            split = node.split
            locate_threshold(&split, &self.table.rows)
            self.sweeps.push_back(Sweep(
                self.column(split.column), name, left, left + (not split.missing_left),
                split.first_undecided, split.first_right,
            ))
            for index in range(node.left, node.left + 2):
                frontier.push(pair[int32_t, int32_t](nodes[index].n, self.named.size()))
                self.named.push_back(destination(nodes, index))
        return 0

    cdef const uint8_t* column(self, Py_ssize_t column) except NULL nogil:
        cdef Py_ssize_t row, n_rows = self.table.rows.n_rows
        cdef Py_ssize_t width = self.table.rows.n_columns
        cdef const uint8_t* codes = self.table.rows.codes + column
        cdef uint8_t* copy
        if self.columns[column].empty():
            self.columns[column].resize((n_rows // BLOCK_ROWS + 1) * BLOCK_ROWS)
            copy = self.columns[column].data()
            for row in range(n_rows):
                copy[row] = codes[row * width]
        return self.columns[column].data()


cdef inline void sweep(
    Sweep split, Py_ssize_t start, Py_ssize_t n, uint8_t* names
) noexcept nogil:
    cdef const uint8_t* codes = split.codes + start
    cdef uint8_t code, name, onward, right = split.left + 1
    cdef uint8_t own = split.name, left = split.left, missing = split.missing
    cdef uint8_t first_undecided = split.first_undecided, first_right = split.first_right
    cdef Py_ssize_t i
    for i in range(n):
        code, name = codes[i], names[i]
        onward = left if code < first_undecided else own
        onward = right if code >= first_right else onward
        onward = missing if code == <uint8_t>MISSING else onward
        names[i] = onward if name == own else name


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
    return step.children[side]


cdef vectorized descend(
    const Node* nodes, const int32_t* level_sets, const Step* steps, const Sweep* sweeps,
    Py_ssize_t n_sweeps, const int32_t* named, Rows rows, int32_t* places,
) noexcept nogil:
    cdef uint8_t[BLOCK_ROWS] names
    cdef int32_t[BLOCK_ROWS] moving
    cdef Py_ssize_t start, n, i, n_moving, n_left
    cdef int32_t row, place, node
    for start from 0 <= start < rows.n_rows by BLOCK_ROWS:
        n = min(BLOCK_ROWS, rows.n_rows - start)
        memset(names, 0, BLOCK_ROWS)
        for i in range(n_sweeps):
            sweep(sweeps[i], start, (n + 63) & ~63, names)  # The copies are padded.
        n_moving = 0
        for i in range(n):
            places[start + i] = place = named[names[i]]
            moving[n_moving] = start + i
            n_moving += place < 0
        while n_moving:
            for i in range(n_moving):
                row = moving[i]
                node = ~places[row]
                places[row] = advance(nodes + node, level_sets, steps + node, &rows, row)
            n_left = 0
            for i in range(n_moving):
                moving[n_left] = row = moving[i]
                n_left += places[row] < 0
            n_moving = n_left
