# The formulas of the split criteria.
#
# The *cost* of a set of rows is its weight times its impurity, and the *gain* of a split is
# the decrease in cost. A *moment* is a sum of weight times target. A formula returns NaN
# for a criterion that it lacks, which `has_formulas` detects before a fit.
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, M_LN2, NAN, fabs, isnan, log, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef enum Criterion:
    GINI
    ENTROPY
    HELLINGER
    SQUARED_ERROR
    ABSOLUTE_ERROR
    POISSON
    NEWTON


cdef struct Penalty:
    double l1, l2


cdef inline bint is_for_classes(Criterion criterion) noexcept nogil:
    return criterion in (GINI, ENTROPY, HELLINGER)


cdef inline double binary_log(double x) noexcept nogil:
    """log2 of a positive normal number to 1e-13, in operations that vectorise."""
    cdef uint64_t bits, exponent_bits
    cdef double mantissa, exponent, ratio, square, series
    memcpy(&bits, &x, 8)
    # The offset puts the mantissa between sqrt(1/2) and sqrt(2).
    bits += 0x3FF0000000000000ULL - 0x3FE6A09E667F3BCDULL
    exponent_bits = (bits >> 52) | 0x4330000000000000ULL
    bits = (bits & 0x000FFFFFFFFFFFFFULL) + 0x3FE6A09E667F3BCDULL
    memcpy(&mantissa, &bits, 8)
    memcpy(&exponent, &exponent_bits, 8)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = 1.0 / 11 + square * (1.0 / 13 + square * (1.0 / 15))
    series = 1.0 / 5 + square * (1.0 / 7 + square * (1.0 / 9 + square * series))
    series = 1.0 + square * (1.0 / 3 + square * series)
    return (exponent - 4503599627371519.0) + 2.8853900817779268 * ratio * series


cdef inline double class_cost(
    Criterion criterion, double class_weight, double total
) noexcept nogil:
    """One class's term of the cost. Weights are whole numbers."""
    if criterion == GINI:
        return class_weight * (total - class_weight) / total
    if criterion == ENTROPY:
        return class_weight * binary_log(total / max(class_weight, 1.0))
    if criterion == HELLINGER:
        return 0.5 * sqrt(class_weight * (total - class_weight))
    return NAN


cdef inline double two_class_cost(
    Criterion criterion, double left_first, double left_second, double right_first,
    double right_second,
) noexcept nogil:
    """The cost of both sides of a split, from the weight of each class in each."""
    cdef double left = left_first + left_second, right = right_first + right_second
    if criterion == GINI:  # with one division
        return 2.0 * (
            left_first * left_second * right + right_first * right_second * left
        ) / (left * right)
    if criterion == HELLINGER:
        return sqrt(left_first * left_second) + sqrt(right_first * right_second)
    return (
        class_cost(criterion, left_first, left) + class_cost(criterion, left_second, left)
    ) + (
        class_cost(criterion, right_first, right)
        + class_cost(criterion, right_second, right)
    )


cdef inline double squared_error_gain(
    double left_weight, double left_moment, double weight, double moment
) noexcept nogil:
    """The decrease in the sum of squared errors."""
    cdef double gap = left_moment * weight - left_weight * moment
    return gap * gap / (left_weight * (weight - left_weight) * weight)


cdef inline double poisson_gain(
    double left_weight, double left_moment, double weight, double moment
) noexcept nogil:
    """The decrease in deviance, in bits. A child may not predict 0."""
    cdef double right_moment = moment - left_moment, mean = moment / weight
    if moment == 0:
        return 0.0
    if min(left_moment, right_moment) <= 0:
        return -INFINITY
    return left_moment * binary_log(left_moment / left_weight / mean) + (
        right_moment * binary_log(right_moment / (weight - left_weight) / mean)
    )


cdef inline double target_gain(
    Criterion criterion, double left_weight, double left_moment, double weight,
    double moment,
) noexcept nogil:
    """One target's gain from a regression split, in fixed-point units."""
    if criterion == SQUARED_ERROR:
        return squared_error_gain(left_weight, left_moment, weight, moment)
    if criterion == POISSON:
        return poisson_gain(left_weight, left_moment, weight, moment)
    return NAN


cdef inline double gain_factor(Criterion criterion, double unit) noexcept nogil:
    """This times `unit` converts a gain from fixed point to the target's units."""
    if criterion in (SQUARED_ERROR, NEWTON):
        return unit
    if criterion == POISSON:
        return M_LN2
    return NAN


cdef inline double target_loss(
    Criterion criterion, double target, double prediction
) noexcept nogil:
    """One row's term of the impurity of a regression leaf."""
    cdef double ratio
    if criterion == SQUARED_ERROR:
        return (target - prediction) * (target - prediction)
    if criterion == ABSOLUTE_ERROR:
        return fabs(target - prediction)
    if criterion == POISSON:
        ratio = target / max(prediction, DBL_MIN)
        return target * log(ratio) if ratio > 0 else 0.0
    return NAN


cdef inline bint has_formulas(Criterion criterion) noexcept nogil:
    """Whether each function above that the criterion needs has a branch for it."""
    if criterion in (ABSOLUTE_ERROR, NEWTON):  # They compute their own gains.
        return True
    if is_for_classes(criterion):
        return not isnan(class_cost(criterion, 1.0, 2.0))
    return not isnan(
        target_gain(criterion, 1.0, 1.0, 2.0, 3.0) + gain_factor(criterion, 1.0)
        + target_loss(criterion, 1.0, 2.0)
    )


cdef inline double soft_threshold(Penalty penalty, double neg_gradient) noexcept nogil:
    """The magnitude of a gradient sum after the L1 penalty."""
    return max(fabs(neg_gradient) - penalty.l1, 0.0)


cdef inline double leaf_score(
    Penalty penalty, double neg_gradient, double hessian
) noexcept nogil:
    """G^2 / (H + l2), twice the decrease in loss that a Newton step predicts."""
    return (
        soft_threshold(penalty, neg_gradient) * soft_threshold(penalty, neg_gradient)
        / (hessian + penalty.l2)
    )


cdef inline double newton_score(
    Penalty penalty, double left_neg_gradient, double left_hessian,
    double right_neg_gradient, double right_hessian,
) noexcept nogil:
    """The sum of both children's `leaf_score`, computed with one division."""
    cdef double left = soft_threshold(penalty, left_neg_gradient)
    cdef double right = soft_threshold(penalty, right_neg_gradient)
    left_hessian, right_hessian = left_hessian + penalty.l2, right_hessian + penalty.l2
    return (left * left * right_hessian + right * right * left_hessian) / (
        left_hessian * right_hessian
    )
