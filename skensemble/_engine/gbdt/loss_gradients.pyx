"""The losses of gradient boosting: a row's loss, pull and curvature at its score.

The pull is the negative gradient, and the curvature the Hessian or its stand-in.
"""
from libc.math cimport M_LN2, NAN, fabs, isnan
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from ..tree.criteria cimport binary_log
from ..common.portable cimport from_bits, to_whole, vectorized
from ..common.ordered_sums cimport ordered_sum
from ..common.thread_pool cimport OWNED_ROWS, Team


cpdef enum LossKernel:
    LOG_LOSS
    EXPONENTIAL
    FOCAL
    SQUARED_ERROR
    QUANTILE
    HUBER
    POISSON


cdef enum:
    ROWS_WORTH_THREADS = 2 * OWNED_ROWS


cdef struct Point:
    double loss, pull, curvature


cdef inline double exp(double x) noexcept nogil:
    """To 1e-15, in operations that vectorise. It levels off beyond 600 either way."""
    x = min(max(x, -600.0), 600.0)
    cdef double power = (x * (1.0 / M_LN2) + 6755399441055744.0) - 6755399441055744.0
    cdef double r = x - power * 0.6931471803691238 - power * 1.9082149292705877e-10
    cdef double square = r * r
    cdef double even = 1.0 / 40320 + square * (1.0 / 3628800 + square * (1.0 / 479001600))
    cdef double odd = 1.0 / 5040 + square * (1.0 / 362880 + square * (1.0 / 39916800))
    even = 1.0 + square * (0.5 + square * (1.0 / 24 + square * (1.0 / 720 + square * even)))
    odd = 1.0 + square * (1.0 / 6 + square * (1.0 / 120 + square * odd))
    return (even + r * odd) * from_bits((to_whole(power) + 1023) << 52)


cdef inline Point log_loss(double target, double score) noexcept nogil:
    cdef double sign = 2 * target - 1, margin = sign * score, small = exp(-fabs(score))
    cdef double likelier = 1.0 / (1.0 + small)
    return Point(
        M_LN2 * binary_log(1.0 + small) - min(margin, 0.0),
        sign * (small * likelier if margin > 0 else likelier), small * likelier * likelier,
    )


cdef inline Point exponential(double target, double score) noexcept nogil:
    cdef double sign = 2 * target - 1, loss = exp(-sign * score)
    return Point(loss, sign * loss, loss)


cdef inline Point focal(double target, double score, double gamma) noexcept nogil:
    """The Hessian is negative on very wrong rows, so it is kept above a floor."""
    cdef Point plain = log_loss(target, score)
    cdef double wrong = fabs(plain.pull), right = 1.0 - wrong
    cdef double focus = exp(gamma * M_LN2 * binary_log(wrong))
    cdef double slope = gamma * right * plain.loss + wrong
    cdef double bend = right * (gamma * slope + wrong * (1.0 + gamma - gamma * plain.loss))
    return Point(
        focus * plain.loss, (2 * target - 1) * focus * slope,
        focus * max(bend, plain.curvature),
    )


cdef inline Point squared_error(double target, double score) noexcept nogil:
    return Point(0.5 * (target - score) * (target - score), target - score, 1.0)


cdef inline Point quantile(double target, double score, double alpha) noexcept nogil:
    cdef double pull = alpha * (target > score) - (1.0 - alpha) * (target < score)
    return Point(pull * (target - score), pull, 1.0)


cdef inline Point huber(double target, double score, double delta) noexcept nogil:
    cdef double pull = min(max(target - score, -delta), delta)
    return Point(pull * (target - score - 0.5 * pull), pull, 1.0)


cdef inline Point poisson(double target, double score) noexcept nogil:
    """Half the deviance."""
    cdef double mean = exp(score), own = M_LN2 * binary_log(max(target, 1e-300))
    return Point(target * (own - score) - target + mean, target - mean, mean)


cdef inline Point evaluate_row(
    LossKernel loss, double target, double score, double parameter
) noexcept nogil:
    if loss == LOG_LOSS:
        return log_loss(target, score)
    if loss == EXPONENTIAL:
        return exponential(target, score)
    if loss == FOCAL:
        return focal(target, score, parameter)
    if loss == SQUARED_ERROR:
        return squared_error(target, score)
    if loss == QUANTILE:
        return quantile(target, score, parameter)
    if loss == HUBER:
        return huber(target, score, parameter)
    if loss == POISSON:
        return poisson(target, score)
    return Point(NAN, NAN, NAN)


cdef struct Descent:
    LossKernel loss
    double parameter, rate
    Py_ssize_t n_rows, n_scores, n_values
    const double* targets
    const double* weights  # or NULL
    const int32_t* leaves  # or NULL if the scores stay as they are
    const double* values
    # With a row for each score.
    double* scores
    double* pulls
    double* curvatures
    double* losses  # of each block
    double* row_losses  # or NULL


cdef inline void measure(
    const Descent* job, LossKernel loss, Py_ssize_t start, Py_ssize_t n, double* losses
) noexcept nogil:
    """The loss is a constant once inlined."""
    cdef const double* targets = job.targets + start
    cdef const double* scores = job.scores + start
    cdef double* pulls = job.pulls + start
    cdef double* curvatures = job.curvatures + start
    cdef double parameter = job.parameter
    cdef Point point
    cdef Py_ssize_t i
    for i in range(n):
        point = evaluate_row(loss, targets[i], scores[i], parameter)
        losses[i], pulls[i], curvatures[i] = point.loss, point.pull, point.curvature


cdef inline void measure_classes(
    const Descent* job, Py_ssize_t start, Py_ssize_t n, double* losses
) noexcept nogil:
    """The log loss of a softmax, with a multiple of its Hessian's diagonal."""
    cdef double[OWNED_ROWS] tops, totals
    cdef const double* targets = job.targets + start
    cdef const double* scores
    cdef double* pulls
    cdef double* curvatures
    cdef double share, code, factor = job.parameter
    cdef Py_ssize_t i, label
    for i in range(n):
        tops[i], totals[i], losses[i] = job.scores[start + i], 0.0, 0.0
    for label in range(1, job.n_scores):
        for i in range(n):
            tops[i] = max(job.scores[label * job.n_rows + start + i], tops[i])
    for label in range(job.n_scores):
        scores, code = job.scores + label * job.n_rows + start, label
        pulls = job.pulls + label * job.n_rows + start
        for i in range(n):
            losses[i] += (tops[i] - scores[i]) * (targets[i] == code)
            pulls[i] = exp(scores[i] - tops[i])
            totals[i] += pulls[i]
    for i in range(n):
        losses[i] += M_LN2 * binary_log(totals[i])
        totals[i] = 1.0 / totals[i]
    for label in range(job.n_scores):
        pulls, code = job.pulls + label * job.n_rows + start, label
        curvatures = job.curvatures + label * job.n_rows + start
        for i in range(n):
            share = pulls[i] * totals[i]
            pulls[i] = (targets[i] == code) - share
            curvatures[i] = share * (1.0 - share) * factor


cdef vectorized descend_blocks(void* shared, int part, int n_parts) noexcept nogil:
    cdef Descent job = (<Descent*>shared)[0]
    cdef double[OWNED_ROWS] losses
    cdef Py_ssize_t block, start, first, i, n, label
    cdef Py_ssize_t n_blocks = (job.n_rows + OWNED_ROWS - 1) // OWNED_ROWS
    for block from part <= block < n_blocks by n_parts:
        start = block * OWNED_ROWS
        n = min(OWNED_ROWS, job.n_rows - start)
        for label in range(job.n_scores if job.leaves else 0):
            first = label * job.n_rows + start
            for i in range(first, first + n):
                job.scores[i] += job.rate * job.values[label * job.n_values + job.leaves[i]]
        # Passing the loss as a constant gives each one a vectorised loop of its own.
        if job.n_scores > 1:
            measure_classes(&job, start, n, losses)
        elif job.loss == LOG_LOSS:
            measure(&job, LOG_LOSS, start, n, losses)
        elif job.loss == EXPONENTIAL:
            measure(&job, EXPONENTIAL, start, n, losses)
        elif job.loss == FOCAL:
            measure(&job, FOCAL, start, n, losses)
        elif job.loss == SQUARED_ERROR:
            measure(&job, SQUARED_ERROR, start, n, losses)
        elif job.loss == QUANTILE:
            measure(&job, QUANTILE, start, n, losses)
        elif job.loss == HUBER:
            measure(&job, HUBER, start, n, losses)
        elif job.loss == POISSON:
            measure(&job, POISSON, start, n, losses)
        else:  # correct for any loss, but not vectorised
            measure(&job, job.loss, start, n, losses)
        for i in range(n if job.weights else 0):
            losses[i] *= job.weights[start + i]
        for i in range(n if job.row_losses else 0):
            job.row_losses[start + i] = losses[i]
        job.losses[block] = ordered_sum(losses, n)


def descend(
    Team team, loss, double parameter, const double[::1] targets,
    const double[::1] weights, double[:, ::1] scores, double[:, ::1] pulls,
    double[:, ::1] curvatures, double[::1] row_losses, const int32_t[:, ::1] leaves=None,
    const double[:, ::1] values=None, double rate=0.0,
):
    """Add `rate * values[k, leaves[k]]` to each `scores[k]`. Return the weighted loss.

    The pulls and curvatures, which it writes, are not weighted; `row_losses` are.
    """
    if isinstance(loss, str):
        loss = LossKernel[loss.upper()]
    if isnan(evaluate_row(loss, 1.0, 0.5, 0.5).loss):
        raise NotImplementedError(f"evaluate_row lacks a branch for the loss {loss!r}.")
    if scores.shape[0] > 1 and loss != LOG_LOSS:
        raise ValueError(f"The loss {loss!r} takes only one score for each row.")
    cdef vector[double] losses
    losses.resize((scores.shape[1] + OWNED_ROWS - 1) // OWNED_ROWS)
    cdef Descent job = Descent(
        loss, parameter, rate, scores.shape[1], scores.shape[0], 0, &targets[0],
        NULL, NULL, NULL, &scores[0, 0], &pulls[0, 0], &curvatures[0, 0], losses.data(),
        NULL,
    )
    if row_losses is not None:
        job.row_losses = &row_losses[0]
    if weights is not None:
        job.weights = &weights[0]
    if leaves is not None:
        job.leaves, job.values, job.n_values = &leaves[0, 0], &values[0, 0], values.shape[1]
    with nogil:
        team.run(descend_blocks, &job, job.n_rows >= ROWS_WORTH_THREADS)
    return ordered_sum(losses.data(), losses.size())


def sum_leaves(
    const int32_t[::1] leaves, const double[::1] pulls, const double[::1] curvatures,
    const double[::1] weights, double[:, ::1] sums,
):
    """Add up each leaf's weighted gradients, weighted Hessians, weights and rows."""
    cdef Py_ssize_t i
    cdef double* own
    with nogil:
        for i in range(leaves.shape[0]):
            own = &sums[leaves[i], 0]
            own[0] += weights[i] * pulls[i]
            own[1] += weights[i] * curvatures[i]
            own[2] += weights[i]
            own[3] += 1
