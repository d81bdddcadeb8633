"""The losses of gradient boosting: a row's loss, negative gradient and Hessian.

Where the true Hessian is zero or negative, a positive substitute is used. Python names a
loss by its member of `LossKernel`.
"""
from libc.math cimport M_LN2, NAN, fabs, isnan
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from ..common.ordered_sums cimport ordered_sum
from ..common.portable cimport from_bits, round_to_int, vectorized
from ..common.thread_pool cimport CHUNK_ROWS, ThreadPool
from ..tree.criteria cimport binary_log


cpdef enum LossKernel:
    LOG_LOSS
    EXPONENTIAL
    FOCAL
    SQUARED_ERROR
    QUANTILE
    HUBER
    POISSON
    GAMMA
    TWEEDIE


cdef enum:
    MIN_ROWS_FOR_THREADS = 2 * CHUNK_ROWS


cdef struct RowLoss:
    double loss, neg_gradient, hessian


cdef inline double exp(double x) noexcept nogil:
    """exp to 1e-15, in operations that vectorise. The argument is clipped to +-600."""
    x = min(max(x, -600.0), 600.0)
    cdef double power = (x * (1.0 / M_LN2) + 6755399441055744.0) - 6755399441055744.0
    cdef double r = x - power * 0.6931471803691238 - power * 1.9082149292705877e-10
    cdef double square = r * r
    cdef double even = 1.0 / 40320 + square * (1.0 / 3628800 + square * (1.0 / 479001600))
    cdef double odd = 1.0 / 5040 + square * (1.0 / 362880 + square * (1.0 / 39916800))
    even = 1.0 + square * (0.5 + square * (1.0 / 24 + square * (1.0 / 720 + square * even)))
    odd = 1.0 + square * (1.0 / 6 + square * (1.0 / 120 + square * odd))
    return (even + r * odd) * from_bits((round_to_int(power) + 1023) << 52)


cdef inline RowLoss log_loss(double target, double score) noexcept nogil:
    cdef double sign = 2 * target - 1, margin = sign * score, small = exp(-fabs(score))
    cdef double likelier = 1.0 / (1.0 + small)
    return RowLoss(
        M_LN2 * binary_log(1.0 + small) - min(margin, 0.0),
        sign * (small * likelier if margin > 0 else likelier), small * likelier * likelier,
    )


cdef inline RowLoss exponential(double target, double score) noexcept nogil:
    cdef double sign = 2 * target - 1, loss = exp(-sign * score)
    return RowLoss(loss, sign * loss, loss)


cdef inline RowLoss focal(double target, double score, double gamma) noexcept nogil:
    """The Hessian is negative on very wrong rows, so it is kept above a floor."""
    cdef RowLoss plain = log_loss(target, score)
    cdef double wrong = fabs(plain.neg_gradient), right = 1.0 - wrong
    cdef double modulator = exp(gamma * M_LN2 * binary_log(wrong))
    cdef double slope = gamma * right * plain.loss + wrong
    cdef double hessian = (
        right * (gamma * slope + wrong * (1.0 + gamma - gamma * plain.loss))
    )
    return RowLoss(
        modulator * plain.loss, (2 * target - 1) * modulator * slope,
        modulator * max(hessian, plain.hessian),
    )


cdef inline RowLoss squared_error(double target, double score) noexcept nogil:
    return RowLoss(0.5 * (target - score) * (target - score), target - score, 1.0)


cdef inline RowLoss quantile(double target, double score, double alpha) noexcept nogil:
    cdef double neg_gradient = alpha * (target > score) - (1.0 - alpha) * (target < score)
    return RowLoss(neg_gradient * (target - score), neg_gradient, 1.0)


cdef inline RowLoss huber(double target, double score, double delta) noexcept nogil:
    cdef double neg_gradient = min(max(target - score, -delta), delta)
    return RowLoss(neg_gradient * (target - score - 0.5 * neg_gradient), neg_gradient, 1.0)


cdef inline RowLoss poisson(double target, double score) noexcept nogil:
    """Half the deviance."""
    cdef double mean = exp(score), log_target = M_LN2 * binary_log(max(target, 1e-300))
    return RowLoss(target * (log_target - score) - target + mean, target - mean, mean)


cdef inline RowLoss gamma_deviance(double target, double score) noexcept nogil:
    """Half the deviance."""
    cdef double ratio = target * exp(-score)
    cdef double log_target = M_LN2 * binary_log(max(target, 1e-300))
    return RowLoss(ratio - 1.0 + (score - log_target), ratio - 1.0, ratio)


cdef inline RowLoss tweedie(double target, double score, double power) noexcept nogil:
    """Half the deviance, for a power strictly between 1 and 2."""
    cdef double low = 1.0 - power, high = 2.0 - power
    cdef double observed = target * exp(low * score), expected = exp(high * score)
    cdef double perfect = target * exp(low * M_LN2 * binary_log(max(target, 1e-300)))
    return RowLoss(
        (perfect - observed) * (1.0 / low) + (expected - perfect) * (1.0 / high),
        observed - expected, high * expected - low * observed,
    )


cdef inline RowLoss evaluate_row(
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
    if loss == GAMMA:
        return gamma_deviance(target, score)
    if loss == TWEEDIE:
        return tweedie(target, score, parameter)
    return RowLoss(NAN, NAN, NAN)


cdef struct LossTask:
    LossKernel loss
    double parameter, rate
    Py_ssize_t n_rows, n_scores, n_values
    const double* targets
    const double* weights  # or NULL
    const int32_t* leaves  # or NULL if the scores stay as they are
    const double* values
    # Each of shape (n_scores, n_rows).
    double* scores
    double* neg_gradients
    double* hessians
    double* losses  # of each block
    double* row_losses  # or NULL


cdef inline void evaluate_rows(
    const LossTask* job, LossKernel loss, Py_ssize_t start, Py_ssize_t n, double* losses
) noexcept nogil:
    """Evaluate a block of rows that have one score each."""
    cdef const double* targets = job.targets + start
    cdef const double* scores = job.scores + start
    cdef double* neg_gradients = job.neg_gradients + start
    cdef double* hessians = job.hessians + start
    cdef double parameter = job.parameter
    cdef RowLoss row
    cdef Py_ssize_t i
    for i in range(n):
        row = evaluate_row(loss, targets[i], scores[i], parameter)
        losses[i], neg_gradients[i], hessians[i] = row.loss, row.neg_gradient, row.hessian


cdef inline void evaluate_softmax(
    const LossTask* job, Py_ssize_t start, Py_ssize_t n, double* losses
) noexcept nogil:
    """The multinomial log loss. The Hessian's diagonal is multiplied by `parameter`."""
    cdef double[CHUNK_ROWS] max_scores, totals
    cdef const double* targets = job.targets + start
    cdef const double* scores
    cdef double* neg_gradients
    cdef double* hessians
    cdef double probability, code, factor = job.parameter
    cdef Py_ssize_t i, label
    for i in range(n):
        max_scores[i], totals[i], losses[i] = job.scores[start + i], 0.0, 0.0
    for label in range(1, job.n_scores):
        for i in range(n):
            max_scores[i] = max(job.scores[label * job.n_rows + start + i], max_scores[i])
    for label in range(job.n_scores):
        scores, code = job.scores + label * job.n_rows + start, label
        neg_gradients = job.neg_gradients + label * job.n_rows + start
        for i in range(n):
            losses[i] += (max_scores[i] - scores[i]) * (targets[i] == code)
            neg_gradients[i] = exp(scores[i] - max_scores[i])
            totals[i] += neg_gradients[i]
    for i in range(n):
        losses[i] += M_LN2 * binary_log(totals[i])
        totals[i] = 1.0 / totals[i]
    for label in range(job.n_scores):
        neg_gradients, code = job.neg_gradients + label * job.n_rows + start, label
        hessians = job.hessians + label * job.n_rows + start
        for i in range(n):
            probability = neg_gradients[i] * totals[i]
            neg_gradients[i] = (targets[i] == code) - probability
            hessians[i] = probability * (1.0 - probability) * factor


cdef inline void update_blocks(void* shared, int part, int n_parts) noexcept nogil:
    cdef LossTask job = (<LossTask*>shared)[0]
    cdef double[CHUNK_ROWS] losses
    cdef Py_ssize_t block, start, first, i, n, label
    cdef Py_ssize_t n_blocks = (job.n_rows + CHUNK_ROWS - 1) // CHUNK_ROWS
    for block from part <= block < n_blocks by n_parts:
        start = block * CHUNK_ROWS
        n = min(CHUNK_ROWS, job.n_rows - start)
        if job.leaves:
            for label in range(job.n_scores):
                first = label * job.n_rows + start
                for i in range(first, first + n):
                    job.scores[i] += (
                        job.rate * job.values[label * job.n_values + job.leaves[i]]
                    )
        # Passing the loss as a constant gives each one a vectorised loop of its own.
        if job.n_scores > 1:
            evaluate_softmax(&job, start, n, losses)
        elif job.loss == LOG_LOSS:
            evaluate_rows(&job, LOG_LOSS, start, n, losses)
        elif job.loss == EXPONENTIAL:
            evaluate_rows(&job, EXPONENTIAL, start, n, losses)
        elif job.loss == FOCAL:
            evaluate_rows(&job, FOCAL, start, n, losses)
        elif job.loss == SQUARED_ERROR:
            evaluate_rows(&job, SQUARED_ERROR, start, n, losses)
        elif job.loss == QUANTILE:
            evaluate_rows(&job, QUANTILE, start, n, losses)
        elif job.loss == HUBER:
            evaluate_rows(&job, HUBER, start, n, losses)
        elif job.loss == POISSON:
            evaluate_rows(&job, POISSON, start, n, losses)
        elif job.loss == GAMMA:
            evaluate_rows(&job, GAMMA, start, n, losses)
        elif job.loss == TWEEDIE:
            evaluate_rows(&job, TWEEDIE, start, n, losses)
        else:  # correct for any loss, but not vectorised
            evaluate_rows(&job, job.loss, start, n, losses)
        if job.weights:
            for i in range(n):
                losses[i] *= job.weights[start + i]
        if job.row_losses:
            for i in range(n):
                job.row_losses[start + i] = losses[i]
        job.losses[block] = ordered_sum(losses, n)


def update_gradients(
    ThreadPool thread_pool, loss, double parameter, const double[::1] targets,
    const double[::1] weights, double[:, ::1] scores, double[:, ::1] neg_gradients,
    double[:, ::1] hessians, double[::1] row_losses, const int32_t[:, ::1] leaves=None,
    const double[:, ::1] values=None, double rate=0.0,
):
    """Add `rate * values[k, leaves[k]]` to each `scores[k]`. Return the weighted loss.

    This also writes `neg_gradients` and `hessians`, which are not weighted, and
    `row_losses`, which are.
    """
    if not isinstance(loss, int):
        raise ValueError(f"loss must be a member of LossKernel, not {loss!r}.")
    if isnan(evaluate_row(loss, 1.0, 0.5, 0.5).loss):
        raise NotImplementedError(f"evaluate_row lacks a branch for the loss {loss!r}.")
    if scores.shape[0] == 0 or scores.shape[0] > 1 and loss != LOG_LOSS:
        raise ValueError(f"The loss {loss!r} takes only one score for each row.")
    cdef vector[double] losses
    losses.resize((scores.shape[1] + CHUNK_ROWS - 1) // CHUNK_ROWS)
    cdef LossTask job = LossTask(
        loss, parameter, rate, scores.shape[1], scores.shape[0], 0, &targets[0], NULL, NULL,
        NULL, &scores[0, 0], &neg_gradients[0, 0], &hessians[0, 0], losses.data(), NULL,
    )
    if row_losses is not None:
        job.row_losses = &row_losses[0]
    if weights is not None:
        job.weights = &weights[0]
    if leaves is not None:
        job.leaves, job.values, job.n_values = &leaves[0, 0], &values[0, 0], values.shape[1]
    with nogil:
        thread_pool.run(vectorized(update_blocks), &job, job.n_rows >= MIN_ROWS_FOR_THREADS)
    return ordered_sum(losses.data(), losses.size())


def add_leaf_values(
    double[:, ::1] scores, const int32_t[:, ::1] leaves, const double[:, ::1] values,
    double rate,
):
    """Add `rate * values[k, leaves[k]]` to each `scores[k]`."""
    cdef Py_ssize_t label, i
    with nogil:
        for label in range(scores.shape[0]):
            for i in range(scores.shape[1]):
                scores[label, i] += rate * values[label, leaves[label, i]]


def integrate_gradients(
    const double[:, :] gradients, const double[:, ::1] scores, const double[::1] weights,
    double[:, ::1] last_scores, double[:, ::1] neg_gradients, double[::1] row_losses,
):
    """Add the change in each row's weighted loss, by the trapezoidal rule.

    `neg_gradients` are those at `last_scores`. Both are then brought up to date.
    """
    cdef Py_ssize_t label, i
    cdef double change
    cdef bint is_weighted = weights is not None
    with nogil:
        for label in range(scores.shape[0]):
            for i in range(scores.shape[1]):
                change = 0.5 * (gradients[label, i] - neg_gradients[label, i])
                change *= scores[label, i] - last_scores[label, i]
                row_losses[i] += change * weights[i] if is_weighted else change
                last_scores[label, i] = scores[label, i]
                neg_gradients[label, i] = -gradients[label, i]


def sum_leaves(
    const int32_t[::1] leaves, const double[::1] neg_gradients, const double[::1] hessians,
    const double[::1] weights, double[:, ::1] sums,
):
    """Sum each leaf's weighted negative gradients and Hessians, weights and rows."""
    cdef Py_ssize_t i
    cdef double* leaf_sums
    cdef double weight
    cdef bint has_weights = weights is not None
    with nogil:
        for i in range(leaves.shape[0]):
            leaf_sums, weight = &sums[leaves[i], 0], weights[i] if has_weights else 1.0
            leaf_sums[0] += weight * neg_gradients[i]
            leaf_sums[1] += weight * hessians[i]
            leaf_sums[2] += weight
            leaf_sums[3] += 1
