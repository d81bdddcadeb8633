# Floating-point sums in a fixed order, which no vector width can change.
cdef enum:
    WAYS = 16


cdef inline double ordered_sum(const double* values, Py_ssize_t n) noexcept nogil:
    cdef double[WAYS] partial
    cdef double total = 0.0
    cdef Py_ssize_t i, way
    for way in range(WAYS):
        partial[way] = 0.0
    for i in range(n // WAYS):
        for way in range(WAYS):
            partial[way] += values[i * WAYS + way]
    for i in range(n // WAYS * WAYS, n):
        total += values[i]
    for way in range(WAYS):
        total += partial[way]
    return total
