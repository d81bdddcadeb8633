"""A criterion applied to a node: its fixed-point targets, split gain and leaf value.

In regression each sample adds its *moment* to an extra statistic: its weight times (target
- origin) / range. For absolute error, `absolute_error.pyx` writes moments of ranks instead.
"""
cimport cython
from libc.float cimport DBL_MIN
from libc.stdint cimport int64_t
from libc.math cimport INFINITY, copysign, fabs, frexp, ldexp

from ..common.quantiles cimport select_quantile
from .criteria cimport (
    ABSOLUTE_ERROR, NEWTON, POISSON, class_cost, gain_factor, has_formulas, is_for_classes,
    soft_threshold, target_loss,
)
from .fixed_point cimport MOMENT_BITS, TARGET_BITS, moment_of
from .histogram cimport WEIGHT_BITS, WeightedSample


cdef enum:
    MIN_TARGET_BITS = 16  # a node whose targets span fewer bits is rescaled
    MIN_MOMENT_BITS = 46  # and so is a Poisson node whose moments sum to fewer
    # Poisson moments are multiples of this, so that their sums are exact as doubles. The
    # scan can then distinguish a child of zeros from one of small targets.
    POISSON_STEP = 1 << (MOMENT_BITS - WEIGHT_BITS)


cdef inline double target_of(
    const DatasetView* dataset, const WeightedSample* sample, int output
) noexcept nogil:
    return dataset.targets[<Py_ssize_t>sample.row * dataset.n_outputs + output]


cdef inline double poisson_range(const DatasetView* dataset, NodeData data) noexcept nogil:
    """A power of two that scales the sum of the moments to fill its bits."""
    cdef double total = 0.0
    cdef Py_ssize_t i
    cdef int output, exponent
    for i in range(data.n):
        for output in range(dataset.n_outputs):
            total += data.samples[i].weight * target_of(dataset, &data.samples[i], output)
    frexp(total, &exponent)
    return max(ldexp(1.0, exponent - WEIGHT_BITS), DBL_MIN)


cdef inline bint has_small_moments(
    const DatasetView* dataset, NodeData data
) noexcept nogil:
    cdef int output
    for output in range(dataset.n_outputs):
        if data.sums[1 + output] >> MIN_MOMENT_BITS:
            return False
    return True


cdef inline double mean_of(
    const DatasetView* dataset, NodeData data, double weight, int output
) noexcept nogil:
    """The weighted mean, centred on the heaviest row so that outliers cost no precision."""
    cdef const WeightedSample* heaviest = data.samples
    cdef double origin, shift = 0.0
    cdef Py_ssize_t i
    for i in range(1, data.n):
        if data.samples[i].weight > heaviest.weight:
            heaviest = &data.samples[i]
    origin = target_of(dataset, heaviest, output)
    for i in range(data.n):
        shift += data.samples[i].weight * (
            target_of(dataset, &data.samples[i], output) - origin
        )
    return origin + shift / weight


@cython.final
cdef class Objective:
    def __init__(self, Criterion criterion):
        if not has_formulas(criterion):
            raise NotImplementedError("criteria.pxd lacks a formula for this criterion.")
        self.criterion = criterion
        self.memory = Buffer()

    cdef int prepare(
        self, const DatasetView* dataset, const StatLayout* stats
    ) except -1 nogil:
        cdef Py_ssize_t n_weighted = (
            dataset.n_rows if self.criterion == ABSOLUTE_ERROR else 0
        )
        if is_for_classes(self.criterion) != (dataset.labels != NULL):
            raise ValueError("The criterion does not suit the type of the target.")
        self.dataset, self.stats = dataset, stats
        self.origins = <double*>self.memory.reserve(
            8 * dataset.n_outputs + n_weighted * sizeof(WeightedValue)
        )
        self.weighted_targets = <WeightedValue*>(self.origins + dataset.n_outputs)
        return 0

    cdef bint is_impure(self, TreeNode* node, NodeData data) noexcept nogil:
        """Whether the node's targets differ. If so, rescale its moments where needed."""
        if self.criterion == NEWTON:
            return True
        if self.dataset.labels:
            return data.sums[data.samples[0].stat] != node.weight
        cdef double enough = 0.0
        if self.criterion not in (ABSOLUTE_ERROR, POISSON):
            enough = ldexp(node.target_range, MIN_TARGET_BITS - TARGET_BITS)
        cdef double spread = self.target_spread(data, enough)
        if spread == 0:
            return False
        if spread <= enough or self.criterion == POISSON and (
            node.target_range == INFINITY or has_small_moments(self.dataset, data)
        ):
            self.write_moments(node, data)
        return True

    cdef double target_spread(self, NodeData data, double enough) noexcept nogil:
        """How far the targets lie from the first row's. Stops once past `enough`."""
        cdef double spread = 0.0
        cdef Py_ssize_t i
        cdef int output
        for i in range(1, data.n):
            for output in range(self.dataset.n_outputs):
                spread = max(spread, fabs(
                    target_of(self.dataset, &data.samples[i], output)
                    - target_of(self.dataset, data.samples, output)
                ))
            if spread > enough:
                break
        return spread

    cdef void write_moments(self, TreeNode* node, NodeData data) noexcept nogil:
        """Choose the node's origin and range, and convert its targets to fixed point."""
        cdef const DatasetView* dataset = self.dataset
        cdef double low, high, share, extent = 0.0
        cdef int64_t moment
        cdef Py_ssize_t i
        cdef int output
        for output in range(dataset.n_outputs):
            low, high = INFINITY, -INFINITY
            for i in range(data.n):
                low = min(target_of(dataset, &data.samples[i], output), low)
                high = max(target_of(dataset, &data.samples[i], output), high)
            self.origins[output] = 0.0 if self.criterion == POISSON else low
            extent = max(extent, high - low)
        if self.criterion == POISSON:
            extent = poisson_range(dataset, data)
        node.target_origin, node.target_range = self.origins[0], extent

        for output in range(dataset.n_outputs):
            data.sums[1 + output] = 0
            for i in range(data.n):
                share = target_of(dataset, &data.samples[i], output) - self.origins[output]
                moment = moment_of(data.samples[i].weight, share / extent)
                if self.criterion == POISSON and share > 0:
                    moment = max(moment - moment % POISSON_STEP, <int64_t>POISSON_STEP)
                self.stats.extras[output * dataset.n_rows + data.samples[i].row] = moment
                data.sums[1 + output] += moment

    cdef double unit(self, const TreeNode* node) noexcept nogil:
        """The factor that converts fixed-point moment / weight to the target's units."""
        if self.criterion == NEWTON:
            return self.step_unit
        return ldexp(node.target_range, WEIGHT_BITS - MOMENT_BITS)

    cdef double gain(self, const TreeNode* node, NodeData data) noexcept nogil:
        """The decrease in weight times impurity, computed from the split's cost."""
        cdef double gain = node.split.discount - node.split.cost
        cdef int stat
        if self.dataset.labels:
            for stat in range(self.stats.n_weights):
                if data.sums[stat]:
                    gain += class_cost(self.criterion, data.sums[stat], node.weight)
        elif self.criterion == ABSOLUTE_ERROR:
            gain /= self.dataset.n_outputs
        else:
            gain *= self.unit(node) / self.dataset.n_outputs
            gain *= gain_factor(self.criterion, self.unit(node))
        return max(gain, 0.0)

    cdef double evaluate_leaf(
        self, NodeData data, double weight, double* values
    ) noexcept nogil:
        """Write what a leaf of these rows predicts. In regression, return its impurity.

        Of two classes, only the second is written.
        """
        cdef const DatasetView* dataset = self.dataset
        cdef double shift, target, loss, impurity = 0.0
        cdef int output, skipped = dataset.n_outputs == 2
        cdef Py_ssize_t i
        if self.criterion == NEWTON:
            shift = soft_threshold(self.penalty, data.sums[1]) / (weight + self.penalty.l2)
            shift = min(shift * self.step_unit, self.max_step)
            values[0] = copysign(shift, data.sums[1])
            return 0.0
        if dataset.labels:
            for output in range(dataset.n_outputs - skipped):
                values[output] = data.sums[skipped + output] / weight
            return 0.0
        for output in range(dataset.n_outputs):
            if self.criterion == ABSOLUTE_ERROR:
                values[output] = self.median(data, weight, output)
            else:
                values[output] = mean_of(dataset, data, weight, output)
            for i in range(data.n):
                target = target_of(dataset, &data.samples[i], output)
                loss = target_loss(self.criterion, target, values[output])
                impurity += data.samples[i].weight / weight * loss
        return impurity / dataset.n_outputs

    cdef double median(self, NodeData data, double weight, int output) noexcept nogil:
        cdef WeightedValue* weighted_targets = self.weighted_targets
        cdef Py_ssize_t i
        for i in range(data.n):
            weighted_targets[i].first = target_of(self.dataset, &data.samples[i], output)
            weighted_targets[i].second = data.samples[i].weight
        return select_quantile(weighted_targets, data.n, 0.5 * weight, True)
