# A tree while it grows. Children are stored side by side, after their parent.
from libc.stdint cimport int32_t

from .splits cimport SplitInfo


cdef struct TreeNode:
    int32_t start, n  # its samples; in gradient boosting, `start` is its first partition
    int32_t depth
    int32_t left  # the index of the left child, or 0 for a leaf
    int32_t slot  # of its full histogram in the pool, or -1
    int32_t number  # its index among the stored splits, or ~index among the leaves
    SplitInfo split
    double weight
    double gain  # how much the split lowers weight times impurity
    double target_origin, target_range  # the fixed-point scale of its targets
    double lower, upper  # the bounds that monotonic constraints put on its value


cdef inline const TreeNode* largest_leaf(
    const TreeNode* nodes, Py_ssize_t n
) noexcept nogil:
    cdef const TreeNode* largest = NULL
    cdef Py_ssize_t index
    for index in range(n):
        if not nodes[index].left and (largest == NULL or nodes[index].n > largest.n):
            largest = &nodes[index]
    return largest


cdef inline void list_splits_then_leaves(
    const TreeNode* nodes, Py_ssize_t n, int32_t* indices
) noexcept nogil:
    """Write the indices of the n // 2 splits and then of the leaves, each in order.

    A loop over either list needs no test of the node's kind, which would be mispredicted.
    """
    cdef Py_ssize_t index, is_split, n_splits = 0
    for index in range(n):
        is_split = nodes[index].left != 0
        indices[n_splits + (n // 2 + index - 2 * n_splits) * (1 - is_split)] = index
        n_splits += is_split
