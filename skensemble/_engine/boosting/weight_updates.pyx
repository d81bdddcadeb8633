"""The weight updates of the boosting rules.

A member's output comes as `values[leaves[i]]`, so that a tree pays for `exp` once a
leaf. With two classes, `values` may hold the second class alone. Each `update_`
returns the member's error and weight. A useless member gets 0 and changes nothing.
"""
from libc.math cimport exp, fabs, log
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from ..common.portable cimport vectorized
from ..common.ordered_sums cimport ordered_sum

import numpy as np

# The error of a perfect member, which keeps its weight finite.
cdef double LEAST_ERROR = 1e-10
# An error this near to chance is chance, whatever the rounding.
cdef double CHANCE_MARGIN = 1e-9
# No row's weight falls to zero, or into the slow subnormal range.
cdef double LEAST_WEIGHT = 1e-100
# AdaUBoost's loss has no minimum while its wrong rows hardly move.
cdef double LARGEST_PACED_STEP = 100.0

cdef enum:
    BLOCK_ROWS = 512
    FEW_LEVELS = 4


cpdef double member_weight(double error, double rate, int n_choices) noexcept nogil:
    if error >= 1.0 - 1.0 / n_choices - CHANCE_MARGIN:
        return 0.0
    error = max(error, LEAST_ERROR)
    return rate * (log((1.0 - error) / error) + log(n_choices - 1.0))


cdef void write_losses(
    const double[:, ::1] values, int n_classes, bint votes, double* table
) noexcept nogil:
    """1 less each leaf's support for each class. A vote goes to the first best."""
    cdef Py_ssize_t leaf, label, best
    cdef double* row
    for leaf in range(values.shape[0]):
        row = table + leaf * n_classes
        row[0] = 1.0 - values[leaf, 0]
        for label in range(values.shape[1]):
            row[n_classes - values.shape[1] + label] = values[leaf, label]
        best = 0
        for label in range(n_classes):
            best = label if row[label] > row[best] else best
        for label in range(n_classes):
            row[label] = <double>(label != best) if votes else 1.0 - row[label]


cdef vectorized sum_losses(
    const double* weights, const int32_t* leaves, const int32_t* labels, Py_ssize_t n,
    const double* table, int n_classes, double* sums,
) noexcept nogil:
    """Add up the weights, the weighted losses, and the plain losses."""
    cdef double[BLOCK_ROWS] losses
    cdef Py_ssize_t start, size, i
    sums[0] = sums[1] = sums[2] = 0.0
    for start from 0 <= start < n by BLOCK_ROWS:
        size = min(BLOCK_ROWS, n - start)
        for i in range(size):
            losses[i] = table[
                <Py_ssize_t>leaves[start + i] * n_classes + labels[start + i]
            ]
        sums[2] += ordered_sum(losses, size)
        for i in range(size):
            losses[i] *= weights[start + i]
        sums[1] += ordered_sum(losses, size)
        sums[0] += ordered_sum(weights + start, size)


cdef vectorized multiply(
    double* weights, const int32_t* leaves, const int32_t* labels, Py_ssize_t n,
    const double* table, int n_classes,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double least = LEAST_WEIGHT
    for i in range(n):
        weights[i] = max(
            weights[i] * table[<Py_ssize_t>leaves[i] * n_classes + labels[i]], least
        )


cdef vectorized normalize(double* weights, Py_ssize_t n) noexcept nogil:
    cdef double least = LEAST_WEIGHT, scale = 1.0 / ordered_sum(weights, n)
    cdef Py_ssize_t i
    for i in range(n):
        weights[i] = max(weights[i] * scale, least)


def update_rows(
    double[::1] weights, const int32_t[::1] labels, const int32_t[::1] leaves,
    const double[:, ::1] values, int n_classes, double rate, bint votes,
):
    """SAMME if `votes`; otherwise AdaBoost.M2 for two classes.

    The weights are right up to a common factor. That lets the more numerous of the right
    and the wrong rows keep theirs, which saves the next tree most of its work.
    """
    cdef vector[double] table
    cdef Py_ssize_t n = weights.shape[0]
    cdef double[3] sums
    cdef double error, alpha, unchanged_loss
    cdef size_t cell
    with nogil:
        table.resize(values.shape[0] * n_classes)
        write_losses(values, n_classes, votes, table.data())
        sum_losses(&weights[0], &leaves[0], &labels[0], n, table.data(), n_classes, sums)
        error = sums[1] / sums[0]
        alpha = member_weight(error, rate, max(n_classes, 2))
        if alpha > 0 and error > 0:
            unchanged_loss = 2 * sums[2] > n or alpha > 20
            for cell in range(table.size()):
                table[cell] = exp(alpha * (table[cell] - unchanged_loss))
            multiply(&weights[0], &leaves[0], &labels[0], n, table.data(), n_classes)
            if not 1e-6 < sums[0] < 1e6:
                normalize(&weights[0], n)
    return error, alpha


def update_pairs(
    double[:, ::1] pair_weights, double[::1] weights, const int32_t[::1] labels,
    const int32_t[::1] leaves, const double[:, ::1] values, double rate,
):
    """AdaBoost.M2. A pair is a row and a wrong class; `weights` gets the row sums."""
    cdef Py_ssize_t i, label, n = weights.shape[0], n_classes = values.shape[1]
    cdef vector[double] if_right, if_wrong
    cdef const double* support
    cdef double alpha, factor, total, error = 0.0
    cdef double* pairs
    with nogil:
        for i in range(n):
            support, pairs = &values[leaves[i], 0], &pair_weights[i, 0]
            total = weights[i] * (1.0 - support[labels[i]])
            for label in range(n_classes):
                total += pairs[label] * support[label]
            error += 0.5 * total
        alpha = member_weight(error, rate, 2)
        if alpha > 0 and error > 0:
            support = &values[0, 0]
            for i in range(values.shape[0] * n_classes):
                if_right.push_back(max(exp(-0.5 * alpha * support[i]), 1e-50))
                if_wrong.push_back(max(exp(-0.5 * alpha * (1.0 - support[i])), 1e-50))
            for i in range(n):
                support, pairs = &if_wrong[leaves[i] * n_classes], &pair_weights[i, 0]
                factor = if_right[leaves[i] * n_classes + labels[i]]
                for label in range(n_classes):
                    pairs[label] *= factor * support[label]
            normalize(&pair_weights[0, 0], n * n_classes)
            for i in range(n):
                pairs = &pair_weights[i, 0]
                pairs[labels[i]] = total = 0.0
                for label in range(n_classes):
                    total += pairs[label]
                weights[i] = total
    return error, alpha


def update_regression(
    double[::1] weights, const double[:, ::1] targets, const int32_t[::1] leaves,
    const double[:, ::1] values, str loss, double rate,
):
    """AdaBoost.R2 with a linear, square or exponential loss."""
    if loss not in ("linear", "square", "exponential"):
        raise ValueError(f"loss must be 'linear', 'square' or 'exponential', not {loss!r}.")
    cdef bint is_square = loss == "square", is_exponential = loss == "exponential"
    cdef Py_ssize_t i, n = weights.shape[0]
    cdef double alpha, worst = 0.0, error = 0.0
    cdef vector[double] losses
    with nogil:
        losses.resize(n)
        for i in range(n):
            losses[i] = fabs(values[leaves[i], 0] - targets[i, 0])
            worst = max(worst, losses[i])
        for i in range(n if worst > 0 else 0):
            losses[i] /= worst
            if is_square:
                losses[i] *= losses[i]
            elif is_exponential:
                losses[i] = 1.0 - exp(-losses[i])
            error += weights[i] * losses[i]
        alpha = member_weight(error, rate, 2)
        if alpha > 0 and error > 0:
            for i in range(n):
                weights[i] *= max(exp(alpha * (losses[i] - 1.0)), LEAST_WEIGHT)
            normalize(&weights[0], n)
    return error, alpha


def add_losses(
    double[::1] totals, const int32_t[::1] labels, const int32_t[::1] leaves,
    const double[:, ::1] values, int n_classes,
):
    """Add 1 less the member's probability of each row's own class."""
    cdef vector[double] table
    cdef Py_ssize_t i
    with nogil:
        table.resize(values.shape[0] * n_classes)
        write_losses(values, n_classes, False, table.data())
        for i in range(totals.shape[0]):
            totals[i] += table[<Py_ssize_t>leaves[i] * n_classes + labels[i]]


cdef vectorized write_cells(
    const int32_t* labels, const int32_t* levels, const int32_t* leaves,
    const int32_t* votes, Py_ssize_t n, int32_t* cells, Py_ssize_t* n_wrong,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int32_t is_wrong, count = 0
    for i in range(n):
        is_wrong = votes[leaves[i]] != labels[i]
        cells[i] = 2 * levels[i] + is_wrong
        count += is_wrong
    n_wrong[0] = count


cdef vectorized sum_few_cells(
    const double* weights, const int32_t* cells, Py_ssize_t n, double* masses,
    int n_cells,
) noexcept nogil:
    # A masked pass for each cell beats adding rows to the same few sums one by one.
    cdef double[BLOCK_ROWS] own
    cdef Py_ssize_t start, size, i
    cdef int32_t cell
    cdef double weight
    for start from 0 <= start < n by BLOCK_ROWS:
        size = min(BLOCK_ROWS, n - start)
        for cell in range(n_cells):
            for i in range(size):
                weight = weights[start + i]
                own[i] = weight if cells[start + i] == cell else 0.0
            masses[cell] += ordered_sum(own, size)


def sum_cells(
    const double[::1] weights, const int32_t[::1] labels, const int32_t[::1] levels,
    Py_ssize_t n_levels, const int32_t[::1] leaves, const double[:, ::1] values,
    int n_classes, int32_t[::1] cells,
):
    """The weight of each level's right and wrong rows, and whether most rows are wrong.

    `cells` gets each row's place in that table.
    """
    result = np.zeros((n_levels, 2))
    cdef double[:, ::1] view = result
    cdef double* masses = &view[0, 0]
    cdef Py_ssize_t i, n_wrong, n = weights.shape[0]
    cdef vector[double] table
    cdef vector[int32_t] votes
    with nogil:
        table.resize(values.shape[0] * n_classes)
        write_losses(values, n_classes, True, table.data())
        for i in range(values.shape[0] * n_classes):
            if table[i] == 0:
                votes.push_back(i % n_classes)
        write_cells(
            &labels[0], &levels[0], &leaves[0], votes.data(), n, &cells[0], &n_wrong
        )
        if n_levels <= FEW_LEVELS:
            sum_few_cells(&weights[0], &cells[0], n, masses, 2 * n_levels)
        else:
            for i in range(n):
                masses[cells[i]] += weights[i]
    return result, 2 * n_wrong > n


def scale_cells(
    double[::1] weights, const int32_t[::1] cells, double[:, ::1] factors,
    Py_ssize_t unchanged,
):
    """Multiply by each cell's factor, over that of the cell whose rows keep theirs."""
    cdef double* table = &factors[0, 0]
    cdef double common = table[unchanged]
    cdef Py_ssize_t cell, n = weights.shape[0]
    with nogil:
        for cell in range(2 * factors.shape[0]):
            table[cell] /= common
        multiply(&weights[0], &cells[0], &cells[0], n, table, 0)
        if not 1e-6 < ordered_sum(&weights[0], n) < 1e6:
            normalize(&weights[0], n)


def paced_weight(
    const double[:, ::1] masses, const double[:, ::1] paces, int n_classes, double least
):
    """AdaUBoost's weight of a member, on SAMME's scale, by Newton's method.

    At the minimum of the loss, the right and the wrong rows pull equally. No pace is
    above 1, so the answer is at least `least`, which is SAMME's at the paced error.
    """
    cdef double alpha = least / 2, low = alpha, high = LARGEST_PACED_STEP
    cdef double pace, growth, right, wrong, right_slope, wrong_slope, gap, step
    cdef Py_ssize_t level, _step
    with nogil:
        for _step in range(100):
            right = wrong = right_slope = wrong_slope = 0.0
            for level in range(masses.shape[0]):
                pace = paces[level, 0]
                growth = exp(alpha * pace)
                right += masses[level, 0] * pace / growth
                wrong += masses[level, 1] * pace * growth
                right_slope += masses[level, 0] * pace * pace / growth
                wrong_slope += masses[level, 1] * pace * pace * growth
            gap = log((n_classes - 1) * right / wrong)
            step = gap / (right_slope / right + wrong_slope / wrong)
            if fabs(step) < 1e-12 * alpha or high - low < 1e-12 * alpha:
                break
            low, high = (alpha, high) if gap > 0 else (low, alpha)
            alpha = alpha + step if low < alpha + step < high else (low + high) / 2
    return 2 * alpha
