# A tree while it grows. Children are stored side by side, after their parent.
from libc.stdint cimport int32_t

from .splits cimport Split


cdef struct Node:
    int32_t start, n  # its entries; in a Newton tree, `start` is its first shard
    int32_t depth
    int32_t left  # 0 for a leaf
    int32_t slot  # of its whole histogram, or -1
    int32_t number  # among the splits, or as ~number among the leaves
    Split split
    double weight
    double gain  # how much the split lowers weight times impurity
    double target_origin, target_span  # the scale of its moments
    double lower, upper  # the bounds that monotonic constraints put on its value


cdef inline const Node* largest_leaf(const Node* nodes, Py_ssize_t n) noexcept nogil:
    cdef const Node* largest = NULL
    cdef Py_ssize_t index
    for index in range(n):
        if not nodes[index].left and (largest == NULL or nodes[index].n > largest.n):
            largest = &nodes[index]
    return largest
