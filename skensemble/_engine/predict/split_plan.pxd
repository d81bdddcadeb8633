cimport cython
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from .row_sets cimport ColumnSets
from .vectorized_splits cimport VectorSplit


@cython.final
cdef class SplitPlan:
    cdef vector[VectorSplit] splits
    cdef vector[int64_t] starts  # each tree's offset in `splits`
    cdef vector[int32_t] ends  # tree after tree, each node id's split or ~leaf
    cdef vector[int32_t] level_items  # see `unite_levels`
    cdef vector[int64_t] level_starts
    cdef vector[ColumnSets] columns
    cdef vector[int64_t] thresholds
    cdef readonly Py_ssize_t n_words  # in the sets of a page
    cdef readonly Py_ssize_t n_vectorized, n_search_steps
    # The splits of the trees that are not vectorised whole: of all, and of the largest.
    cdef readonly Py_ssize_t n_traversed, max_traversed
    # How many splits a row passes in all trees, and how many of those are not vectorised.
    cdef readonly double n_steps, n_remaining_steps
