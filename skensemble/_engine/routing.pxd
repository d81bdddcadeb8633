from libc.stdint cimport int32_t

from .buckets cimport Entry
from .nodes cimport Node
from .table cimport Rows


cdef int route(
    const Node* nodes, Py_ssize_t n_nodes, const int32_t* level_sets, const Rows* rows,
    int32_t* leaves,
) except -1 nogil
cdef void read_leaves(
    const Node* nodes, Py_ssize_t n_nodes, const Entry* entries, int32_t[::1] leaves
) noexcept nogil
