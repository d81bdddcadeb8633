# Minimal cost-complexity pruning.
from libc.stdint cimport int64_t
from libc.string cimport memmove
from libcpp.vector cimport vector

from .nodes cimport Node


cdef inline Py_ssize_t prune(
    Node* nodes, Py_ssize_t n_nodes, int64_t* sums, Py_ssize_t n_lanes, double price
) except -1 nogil:
    """Drop each subtree that gains no more than `price` a leaf. Count the nodes left."""
    cdef vector[double] profits
    cdef vector[Py_ssize_t] places
    cdef Py_ssize_t index, left, n_kept = 0
    profits.resize(n_nodes)
    for index in range(n_nodes - 1, -1, -1):
        left = nodes[index].left
        if left:
            # The margin lets a price taken from the pruning path act, despite rounding.
            profits[index] = nodes[index].gain - price * (1 + 1e-9)
            profits[index] += profits[left] + profits[left + 1]
            if profits[index] <= 0:
                profits[index], nodes[index].left = 0.0, 0

    places.resize(n_nodes, -1)
    places[0] = 0
    for index in range(n_nodes):
        if places[index] >= 0:
            places[index] = n_kept
            n_kept += 1
            if nodes[index].left:
                places[nodes[index].left] = places[nodes[index].left + 1] = 0
    for index in range(n_nodes):
        if places[index] >= 0:
            nodes[places[index]] = nodes[index]
            nodes[places[index]].left = places[nodes[index].left]
            memmove(sums + places[index] * n_lanes, sums + index * n_lanes, 8 * n_lanes)
    return n_kept
