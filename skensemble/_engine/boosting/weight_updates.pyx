"""The sample weight updates of AdaBoost and its relatives.

A member's output for row i is `values[leaves[i]]`, so a tree needs only one `exp` per leaf.
With two classes, `values` may hold only the second class. Each `update_` function returns
the member's error and weight. A member no better than chance gets weight 0 and changes
nothing.
"""
from libc.math cimport exp, fabs, log
from libc.stdint cimport int32_t
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

from ..common.ordered_sums cimport ordered_sum
from ..common.portable cimport keep_scalar, run_vectorized

import numpy as np

# A floor on the error, which keeps the weight of a perfect member finite.
cdef double MIN_ERROR = 1e-10
# An error this close to chance counts as chance, so that rounding does not decide.
cdef double CHANCE_MARGIN = 1e-9
# No row's weight falls to zero, or into the slow subnormal range.
cdef double MIN_WEIGHT = 1e-100
# A cap on AdaUBoost's step, which is unbounded if the wrong rows hardly affect the loss.
cdef double MAX_ADAUBOOST_STEP = 100.0

cdef enum:
    BLOCK_ROWS = 512
    FEW_COST_GROUPS = 4
    PROBED_ROWS = 31


cpdef double member_weight(double error, double rate, int n_choices) noexcept nogil:
    """SAMME's weight of a member, or 0 if it is no better than chance."""
    if error >= 1.0 - 1.0 / n_choices - CHANCE_MARGIN:
        return 0.0
    error = max(error, MIN_ERROR)
    return rate * (log((1.0 - error) / error) + log(n_choices - 1.0))


cdef void write_losses(
    const double[:, ::1] values, int n_classes, bint votes, double* table
) noexcept nogil:
    """Write 1 minus each leaf's probability of each class.

    With `votes`, the first most probable class counts as probability 1.
    """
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


cdef inline double look_up(
    const double* table, int32_t leaf, int32_t label, int n_classes, bint is_stump
) noexcept nogil:
    """A row's entry in a table of leaves by classes. `is_stump` says that it is 2 by 2."""
    cdef double a, b, c, d
    if is_stump:  # Choosing among four values vectorises well, and a gather does not.
        a, b, c, d = table[0], table[1], table[2], table[3]
        a, c = b if label else a, d if label else c
        return c if leaf else a
    cdef Py_ssize_t index = <Py_ssize_t>leaf * n_classes + label
    keep_scalar(index)
    return table[index]


cdef inline void sum_losses(
    const double* weights, const int32_t* leaves, const int32_t* labels, Py_ssize_t n,
    const double* table, int n_classes, bint is_stump, double* sums,
) noexcept nogil:
    """Add up the weights, and the weighted losses."""
    cdef double[BLOCK_ROWS] losses
    cdef Py_ssize_t start, size
    sums[0] = sums[1] = 0.0
    for start from 0 <= start < n by BLOCK_ROWS:
        size = min(BLOCK_ROWS, n - start)
        multiply(
            weights + start, leaves + start, labels + start, size, table, n_classes,
            is_stump, 0.0, losses,
        )
        sums[1] += ordered_sum(losses, size)
        sums[0] += ordered_sum(weights + start, size)


cdef inline void multiply(
    const double* weights, const int32_t* leaves, const int32_t* labels, Py_ssize_t n,
    const double* table, int n_classes, bint is_stump, double floor, double* out,
) noexcept nogil:
    """Write each row's weight times its entry in the table, or `floor` if that is more."""
    cdef double[4] own
    cdef Py_ssize_t i
    if is_stump:
        for i in range(4):
            own[i] = table[i]
        for i in range(n):
            out[i] = max(weights[i] * look_up(own, leaves[i], labels[i], 2, True), floor)
    else:
        for i in range(n):
            out[i] = max(
                weights[i] * look_up(table, leaves[i], labels[i], n_classes, False), floor
            )


cdef double median_loss(
    const int32_t* leaves, const int32_t* labels, Py_ssize_t n, const double* table,
    int n_classes,
) noexcept nogil:
    """The median of a few evenly spaced rows. If most rows share a loss, it is that."""
    cdef double[PROBED_ROWS] losses
    cdef Py_ssize_t i, row
    for i in range(PROBED_ROWS):
        row = (2 * i + 1) * n // (2 * PROBED_ROWS)
        losses[i] = look_up(table, leaves[row], labels[row], n_classes, False)
    nth_element(&losses[0], &losses[PROBED_ROWS // 2], &losses[0] + PROBED_ROWS)
    return losses[PROBED_ROWS // 2]


cdef inline void normalize(double* weights, Py_ssize_t n) noexcept nogil:
    cdef double floor = MIN_WEIGHT, scale = 1.0 / ordered_sum(weights, n)
    cdef Py_ssize_t i
    for i in range(n):
        weights[i] = max(weights[i] * scale, floor)


def update_rows(
    double[::1] weights, const int32_t[::1] labels, const int32_t[::1] leaves,
    const double[:, ::1] values, int n_classes, double rate, bint votes,
):
    """SAMME if `votes`, and otherwise AdaBoost.M2 for two classes.

    The weights are correct only up to a common factor. So the rows with the most common
    loss keep their weights, and the next root histogram needs only a small update.
    """
    cdef vector[double] table
    cdef Py_ssize_t n = weights.shape[0]
    cdef bint is_stump = values.shape[0] == 2 and n_classes == 2
    cdef double[2] sums
    cdef double error, alpha, unchanged_loss = 1.0
    cdef size_t index
    with nogil:
        table.resize(values.shape[0] * n_classes)
        write_losses(values, n_classes, votes, table.data())
        run_vectorized(
            sum_losses, &weights[0], &leaves[0], &labels[0], n, table.data(), n_classes,
            is_stump, sums,
        )
        error = sums[1] / sums[0]
        alpha = member_weight(error, rate, max(n_classes, 2))
        if alpha > 0 and error > 0:
            if alpha <= 20:  # Otherwise no weight may grow, or it could overflow.
                unchanged_loss = median_loss(
                    &leaves[0], &labels[0], n, table.data(), n_classes
                )
            for index in range(table.size()):
                table[index] = exp(alpha * (table[index] - unchanged_loss))
            run_vectorized(
                multiply, &weights[0], &leaves[0], &labels[0], n, table.data(), n_classes,
                is_stump, MIN_WEIGHT, &weights[0],
            )
            if not 1e-6 < sums[0] < 1e6:
                run_vectorized(normalize, &weights[0], n)
    return error, alpha


def update_pairs(
    double[:, ::1] pair_weights, double[::1] weights, const int32_t[::1] labels,
    const int32_t[::1] leaves, const double[:, ::1] values, double rate,
):
    """AdaBoost.M2. A pair is a row and a wrong class; `weights` gets the row sums."""
    cdef Py_ssize_t i, label, n = weights.shape[0], n_classes = values.shape[1]
    cdef vector[double] if_right, if_wrong
    cdef const double* proba
    cdef double alpha, factor, total, error = 0.0
    cdef double* pairs
    with nogil:
        for i in range(n):
            proba, pairs = &values[leaves[i], 0], &pair_weights[i, 0]
            total = weights[i] * (1.0 - proba[labels[i]])
            for label in range(n_classes):
                total += pairs[label] * proba[label]
            error += 0.5 * total
        alpha = member_weight(error, rate, 2)
        if alpha > 0 and error > 0:
            proba = &values[0, 0]
            for i in range(values.shape[0] * n_classes):
                if_right.push_back(max(exp(-0.5 * alpha * proba[i]), 1e-50))
                if_wrong.push_back(max(exp(-0.5 * alpha * (1.0 - proba[i])), 1e-50))
            for i in range(n):
                proba, pairs = &if_wrong[leaves[i] * n_classes], &pair_weights[i, 0]
                factor = if_right[leaves[i] * n_classes + labels[i]]
                for label in range(n_classes):
                    pairs[label] *= factor * proba[label]
            run_vectorized(normalize, &pair_weights[0, 0], n * n_classes)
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
        if worst > 0:
            for i in range(n):
                losses[i] /= worst
                if is_square:
                    losses[i] *= losses[i]
                elif is_exponential:
                    losses[i] = 1.0 - exp(-losses[i])
                error += weights[i] * losses[i]
        alpha = member_weight(error, rate, 2)
        if alpha > 0 and error > 0:
            for i in range(n):
                weights[i] *= max(exp(alpha * (losses[i] - 1.0)), MIN_WEIGHT)
            run_vectorized(normalize, &weights[0], n)
    return error, alpha


def add_losses(
    double[::1] totals, const int32_t[::1] labels, const int32_t[::1] rows,
    const int32_t[::1] leaves, const double[:, ::1] values, int n_classes, bint accumulates,
):
    """Add, or else write, 1 minus the member's probability of each row's true class.

    `leaves` are those of `rows`, or of all rows if that is None.
    """
    cdef vector[double] table
    cdef Py_ssize_t i, row
    cdef bint is_all = rows is None
    with nogil:
        table.resize(values.shape[0] * n_classes)
        write_losses(values, n_classes, False, table.data())
        for i in range(leaves.shape[0]):
            row = i if is_all else rows[i]
            totals[row] = (
                accumulates * totals[row]
                + table[<Py_ssize_t>leaves[i] * n_classes + labels[row]]
            )


cdef inline void write_outcomes(
    const int32_t* labels, const int32_t* cost_groups, const int32_t* leaves,
    const int32_t* votes, Py_ssize_t n, int32_t* outcomes, Py_ssize_t* n_wrong,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int32_t is_wrong, count = 0
    for i in range(n):
        is_wrong = votes[leaves[i]] != labels[i]
        outcomes[i] = 2 * cost_groups[i] + is_wrong
        count += is_wrong
    n_wrong[0] = count


cdef inline void sum_few_outcomes(
    const double* weights, const int32_t* outcomes, Py_ssize_t n, double* weight_sums,
    int n_outcomes,
) noexcept nogil:
    # One masked SIMD pass per outcome is faster than scattering into a few sums.
    cdef double[BLOCK_ROWS] masked
    cdef Py_ssize_t start, size, i
    cdef int32_t index
    cdef double weight
    for start from 0 <= start < n by BLOCK_ROWS:
        size = min(BLOCK_ROWS, n - start)
        for index in range(n_outcomes):
            for i in range(size):
                weight = weights[start + i]
                masked[i] = weight if outcomes[start + i] == index else 0.0
            weight_sums[index] += ordered_sum(masked, size)


def sum_by_outcome(
    const double[::1] weights, const int32_t[::1] labels, const int32_t[::1] cost_groups,
    Py_ssize_t n_groups, const int32_t[::1] leaves, const double[:, ::1] values,
    int n_classes, int32_t[::1] outcomes,
):
    """Sum the weights of the right and the wrong rows of each cost group.

    Also return whether most rows are wrong. `outcomes` receives each row's flat index in
    the table of sums: 2 * cost group + is_wrong.
    """
    result = np.zeros((n_groups, 2))
    cdef double[:, ::1] view = result
    cdef double* weight_sums = &view[0, 0]
    cdef Py_ssize_t i, n_wrong, n = weights.shape[0]
    cdef vector[double] table
    cdef vector[int32_t] votes
    with nogil:
        table.resize(values.shape[0] * n_classes)
        write_losses(values, n_classes, True, table.data())
        for i in range(values.shape[0] * n_classes):
            if table[i] == 0:
                votes.push_back(i % n_classes)
        run_vectorized(
            write_outcomes, &labels[0], &cost_groups[0], &leaves[0], votes.data(), n,
            &outcomes[0], &n_wrong,
        )
        if n_groups <= FEW_COST_GROUPS:
            run_vectorized(
                sum_few_outcomes, &weights[0], &outcomes[0], n, weight_sums, 2 * n_groups
            )
        else:
            for i in range(n):
                weight_sums[outcomes[i]] += weights[i]
    return result, 2 * n_wrong > n


def scale_by_outcome(
    double[::1] weights, const int32_t[::1] outcomes, double[:, ::1] factors,
    Py_ssize_t unchanged,
):
    """Multiply each weight by its outcome's factor, relative to outcome `unchanged`."""
    cdef double* table = &factors[0, 0]
    cdef double common = table[unchanged]
    cdef Py_ssize_t index, n = weights.shape[0]
    with nogil:
        for index in range(2 * factors.shape[0]):
            table[index] /= common
        run_vectorized(
            multiply, &weights[0], &outcomes[0], &outcomes[0], n, table, 0, False,
            MIN_WEIGHT, &weights[0],
        )
        if not 1e-6 < ordered_sum(&weights[0], n) < 1e6:
            run_vectorized(normalize, &weights[0], n)


def adauboost_weight(
    const double[:, ::1] weight_sums, const double[:, ::1] inverse_costs, int n_classes,
    double lower_bound,
):
    """AdaUBoost's weight of a member, on SAMME's scale, found by Newton's method.

    At the minimum of the loss, the derivatives of the right and the wrong rows cancel. No
    inverse cost exceeds 1, so the result is at least `lower_bound`: SAMME's weight for the
    error weighted by the inverse costs.
    """
    cdef double alpha = lower_bound / 2, low = alpha, high = MAX_ADAUBOOST_STEP
    cdef double inverse_cost, growth, right, wrong, right_slope, wrong_slope, gap, step
    cdef Py_ssize_t group, _step
    with nogil:
        for _step in range(100):
            right = wrong = right_slope = wrong_slope = 0.0
            for group in range(weight_sums.shape[0]):
                inverse_cost = inverse_costs[group, 0]
                growth = exp(alpha * inverse_cost)
                right += weight_sums[group, 0] * inverse_cost / growth
                wrong += weight_sums[group, 1] * inverse_cost * growth
                right_slope += weight_sums[group, 0] * inverse_cost * inverse_cost / growth
                wrong_slope += weight_sums[group, 1] * inverse_cost * inverse_cost * growth
            gap = log((n_classes - 1) * right / wrong)
            step = gap / (right_slope / right + wrong_slope / wrong)
            if fabs(step) < 1e-12 * alpha or high - low < 1e-12 * alpha:
                break
            low, high = (alpha, high) if gap > 0 else (low, alpha)
            alpha = alpha + step if low < alpha + step < high else (low + high) / 2
    return 2 * alpha
