"""What the targets mean: their sums in fixed point, a split's gain, a leaf's value.

In regression an entry adds its moment to an extra lane: its weight times its target,
measured from an origin in units of a span. For absolute error, `absolute` states the
moments.
"""
cimport cython
from libc.float cimport DBL_MIN
from libc.stdint cimport int64_t
from libc.math cimport INFINITY, copysign, fabs, frexp, ldexp

from .histogram cimport WEIGHT_BITS, Entry
from .criteria cimport ABSOLUTE_ERROR, NEWTON, POISSON, class_cost, gain_factor, has_formulas, is_for_classes, shrink, target_loss
from .fixed_point cimport MOMENT_BITS, TARGET_BITS, moment_of
from ..common.quantiles cimport select_quantile


cdef enum:
    LEAST_TARGET_BITS = 16  # a node whose targets span fewer bits is scaled afresh
    LEAST_MOMENT_BITS = 46  # and so is a Poisson node whose moments sum to fewer
    # Poisson moments are multiples of this, so that their sums are exact as doubles. The
    # scan then tells a side of zeros from a side of small targets.
    POISSON_STEP = 1 << (MOMENT_BITS - WEIGHT_BITS)


cdef inline double target_of(
    const Rows* rows, const Entry* entry, int output
) noexcept nogil:
    return rows.targets[<Py_ssize_t>entry.row * rows.n_outputs + output]


cdef inline double poisson_span(const Rows* rows, Span span) noexcept nogil:
    """A power of two at which the moments fill their bits, however the rows weigh."""
    cdef double total = 0.0
    cdef Py_ssize_t i
    cdef int output, exponent
    for i in range(span.n):
        for output in range(rows.n_outputs):
            total += span.entries[i].weight * target_of(rows, &span.entries[i], output)
    frexp(total, &exponent)
    return max(ldexp(1.0, exponent - WEIGHT_BITS), DBL_MIN)


cdef inline bint has_small_moments(const Rows* rows, Span span) noexcept nogil:
    cdef int output
    for output in range(rows.n_outputs):
        if span.sums[1 + output] >> LEAST_MOMENT_BITS:
            return False
    return True


cdef inline double mean_of(
    const Rows* rows, Span span, double weight, int output
) noexcept nogil:
    """Measured from the heaviest row, so that a light outlier costs no precision."""
    cdef const Entry* heaviest = span.entries
    cdef double origin, shift = 0.0
    cdef Py_ssize_t i
    for i in range(1, span.n):
        if span.entries[i].weight > heaviest.weight:
            heaviest = &span.entries[i]
    origin = target_of(rows, heaviest, output)
    for i in range(span.n):
        shift += span.entries[i].weight * (
            target_of(rows, &span.entries[i], output) - origin
        )
    return origin + shift / weight


@cython.final
cdef class Objective:
    def __init__(self, Criterion criterion):
        if not has_formulas(criterion):
            raise NotImplementedError("criteria.pxd lacks a formula for this criterion.")
        self.criterion = criterion
        self.memory = Buffer()

    cdef int prepare(self, const Rows* rows, const Lanes* lanes) except -1 nogil:
        cdef Py_ssize_t n_ranked = rows.n_rows if self.criterion == ABSOLUTE_ERROR else 0
        if is_for_classes(self.criterion) != (rows.labels != NULL):
            raise ValueError("The criterion does not suit the type of the target.")
        self.rows, self.lanes = rows, lanes
        self.origins = <double*>self.memory.reserve(
            8 * rows.n_outputs + n_ranked * sizeof(Weighted)
        )
        self.ranked = <Weighted*>(self.origins + rows.n_outputs)
        return 0

    cdef bint is_mixed(self, Node* node, Span span) noexcept nogil:
        """Whether the targets differ. If so, make the moments fit for a search."""
        if self.criterion == NEWTON:
            return True
        if self.rows.labels:
            return span.sums[span.entries[0].lane] != node.weight
        cdef double enough = 0.0
        if self.criterion not in (ABSOLUTE_ERROR, POISSON):
            enough = ldexp(node.target_span, LEAST_TARGET_BITS - TARGET_BITS)
        cdef double spread = self.target_spread(span, enough)
        if spread == 0:
            return False
        if spread <= enough or self.criterion == POISSON and (
            node.target_span == INFINITY or has_small_moments(self.rows, span)
        ):
            self.state_moments(node, span)
        return True

    cdef double target_spread(self, Span span, double enough) noexcept nogil:
        """How far the targets lie from the first row's. Stops once past `enough`."""
        cdef double spread = 0.0
        cdef Py_ssize_t i
        cdef int output
        for i in range(1, span.n):
            for output in range(self.rows.n_outputs):
                spread = max(spread, fabs(
                    target_of(self.rows, &span.entries[i], output)
                    - target_of(self.rows, span.entries, output)
                ))
            if spread > enough:
                break
        return spread

    cdef void state_moments(self, Node* node, Span span) noexcept nogil:
        cdef const Rows* rows = self.rows
        cdef double low, high, share, reach = 0.0
        cdef int64_t moment
        cdef Py_ssize_t i
        cdef int output
        for output in range(rows.n_outputs):
            low, high = INFINITY, -INFINITY
            for i in range(span.n):
                low = min(target_of(rows, &span.entries[i], output), low)
                high = max(target_of(rows, &span.entries[i], output), high)
            self.origins[output] = 0.0 if self.criterion == POISSON else low
            reach = max(reach, high - low)
        if self.criterion == POISSON:
            reach = poisson_span(rows, span)
        node.target_origin, node.target_span = self.origins[0], reach

        for output in range(rows.n_outputs):
            span.sums[1 + output] = 0
            for i in range(span.n):
                share = target_of(rows, &span.entries[i], output) - self.origins[output]
                moment = moment_of(span.entries[i].weight, share / reach)
                if self.criterion == POISSON and share > 0:
                    moment = max(moment - moment % POISSON_STEP, <int64_t>POISSON_STEP)
                self.lanes.extras[output * rows.n_rows + span.entries[i].row] = moment
                span.sums[1 + output] += moment

    cdef double unit(self, const Node* node) noexcept nogil:
        """The target that 1 in moment over weight stands for."""
        if self.criterion == NEWTON:
            return self.step_unit
        return ldexp(node.target_span, WEIGHT_BITS - MOMENT_BITS)

    cdef double gain(self, const Node* node, Span span) noexcept nogil:
        """The fall in weight times impurity, from the cost that the scan gave."""
        cdef double gain = node.split.doubt - node.split.cost
        cdef int lane
        if self.rows.labels:
            for lane in range(self.lanes.n_own):
                if span.sums[lane]:
                    gain += class_cost(self.criterion, span.sums[lane], node.weight)
        elif self.criterion == ABSOLUTE_ERROR:
            gain /= self.rows.n_outputs
        else:
            gain *= self.unit(node) / self.rows.n_outputs
            gain *= gain_factor(self.criterion, self.unit(node))
        return max(gain, 0.0)

    cdef double summarize(self, Span span, double weight, double* values) noexcept nogil:
        """Write what a leaf of these rows predicts. In regression, return its impurity.

        Of two classes, only the second is written.
        """
        cdef const Rows* rows = self.rows
        cdef double shift, target, loss, impurity = 0.0
        cdef int output, skipped = rows.n_outputs == 2
        cdef Py_ssize_t i
        if self.criterion == NEWTON:
            shift = shrink(self.penalty, span.sums[1]) / (weight + self.penalty.l2)
            shift = min(shift * self.step_unit, self.longest_step)
            values[0] = copysign(shift, span.sums[1])
            return 0.0
        if rows.labels:
            for output in range(rows.n_outputs - skipped):
                values[output] = span.sums[skipped + output] / weight
            return 0.0
        for output in range(rows.n_outputs):
            if self.criterion == ABSOLUTE_ERROR:
                values[output] = self.median(span, weight, output)
            else:
                values[output] = mean_of(rows, span, weight, output)
            for i in range(span.n):
                target = target_of(rows, &span.entries[i], output)
                loss = target_loss(self.criterion, target, values[output])
                impurity += span.entries[i].weight / weight * loss
        return impurity / rows.n_outputs

    cdef double median(self, Span span, double weight, int output) noexcept nogil:
        cdef Weighted* ranked = self.ranked
        cdef Py_ssize_t i
        for i in range(span.n):
            ranked[i].first = target_of(self.rows, &span.entries[i], output)
            ranked[i].second = span.entries[i].weight
        return select_quantile(ranked, span.n, 0.5 * weight, True)
