cimport cython

from .histogram cimport Lanes
from ..common.buffer cimport Buffer
from .criteria cimport Criterion, Penalty
from .nodes cimport Node
from ..common.quantiles cimport Weighted
from .search_state cimport Span
from ..binning.dataset cimport Rows


@cython.final
cdef class Objective:
    cdef Criterion criterion
    cdef const Rows* rows
    cdef const Lanes* lanes
    cdef Buffer memory
    cdef Weighted* ranked
    cdef double* origins
    # For Newton trees.
    cdef Penalty penalty
    cdef double step_unit  # the step that 1 in pull over weight stands for
    cdef double longest_step

    cdef int prepare(self, const Rows* rows, const Lanes* lanes) except -1 nogil
    cdef bint is_mixed(self, Node* node, Span span) noexcept nogil
    cdef double unit(self, const Node* node) noexcept nogil
    cdef double gain(self, const Node* node, Span span) noexcept nogil
    cdef double summarize(self, Span span, double weight, double* values) noexcept nogil
    cdef double target_spread(self, Span span, double enough) noexcept nogil
    cdef void state_moments(self, Node* node, Span span) noexcept nogil
    cdef double median(self, Span span, double weight, int output) noexcept nogil
