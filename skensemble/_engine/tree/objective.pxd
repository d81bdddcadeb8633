cimport cython

from ..binning.dataset cimport DatasetView
from ..common.buffer cimport Buffer
from ..common.quantiles cimport WeightedValue
from .criteria cimport Criterion, Penalty
from .histogram cimport StatLayout
from .nodes cimport TreeNode
from .search_state cimport NodeData


@cython.final
cdef class Objective:
    cdef Criterion criterion
    cdef const DatasetView* dataset
    cdef const StatLayout* stats
    cdef Buffer memory
    cdef WeightedValue* weighted_targets
    cdef double* origins
    # For gradient boosting.
    cdef Penalty penalty
    cdef double step_unit  # converts fixed-point gradient / Hessian to a leaf value
    cdef double max_step

    cdef int prepare(
        self, const DatasetView* dataset, const StatLayout* stats
    ) except -1 nogil
    cdef bint is_impure(self, TreeNode* node, NodeData data) noexcept nogil
    cdef double unit(self, const TreeNode* node) noexcept nogil
    cdef double gain(self, const TreeNode* node, NodeData data) noexcept nogil
    cdef double evaluate_leaf(
        self, NodeData data, double weight, double* values
    ) noexcept nogil
    cdef double target_spread(self, NodeData data, double enough) noexcept nogil
    cdef void write_moments(self, TreeNode* node, NodeData data) noexcept nogil
    cdef double median(self, NodeData data, double weight, int output) noexcept nogil
