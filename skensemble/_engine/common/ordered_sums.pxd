# Floating-point sums in a fixed order, so that the result is the same for every SIMD width.
cdef enum:
    N_PARTIAL_SUMS = 16


cdef inline double ordered_sum(const double* values, Py_ssize_t n) noexcept nogil:
    cdef double[N_PARTIAL_SUMS] partial
    cdef double total = 0.0
    cdef Py_ssize_t i, j
    for j in range(N_PARTIAL_SUMS):
        partial[j] = 0.0
    for i in range(n // N_PARTIAL_SUMS):
        for j in range(N_PARTIAL_SUMS):
            partial[j] += values[i * N_PARTIAL_SUMS + j]
    for i in range(n // N_PARTIAL_SUMS * N_PARTIAL_SUMS, n):
        total += values[i]
    for j in range(N_PARTIAL_SUMS):
        total += partial[j]
    return total
