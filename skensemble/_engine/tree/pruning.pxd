# Minimal cost-complexity pruning.
from libc.stdint cimport int64_t
from libc.string cimport memmove
from libcpp.vector cimport vector

from .nodes cimport TreeNode


cdef inline Py_ssize_t prune(
    TreeNode* nodes, Py_ssize_t n_nodes, int64_t* sums, Py_ssize_t n_stats, double alpha
) except -1 nogil:
    """Drop subtrees that gain at most `alpha` per leaf. Return the new number of nodes."""
    cdef vector[double] net_gains
    cdef vector[Py_ssize_t] new_index
    cdef Py_ssize_t index, left, n_kept = 0
    net_gains.resize(n_nodes)
    for index in range(n_nodes - 1, -1, -1):
        left = nodes[index].left
        if left:
            # The margin makes an alpha from the pruning path prune, despite rounding.
            net_gains[index] = nodes[index].gain - alpha * (1 + 1e-9)
            net_gains[index] += net_gains[left] + net_gains[left + 1]
            if net_gains[index] <= 0:
                net_gains[index], nodes[index].left = 0.0, 0

    new_index.resize(n_nodes, -1)
    new_index[0] = 0
    for index in range(n_nodes):
        if new_index[index] >= 0:
            new_index[index] = n_kept
            n_kept += 1
            if nodes[index].left:
                new_index[nodes[index].left] = new_index[nodes[index].left + 1] = 0
    for index in range(n_nodes):
        if new_index[index] >= 0:
            nodes[new_index[index]] = nodes[index]
            nodes[new_index[index]].left = new_index[nodes[index].left]
            memmove(sums + new_index[index] * n_stats, sums + index * n_stats, 8 * n_stats)
    return n_kept
